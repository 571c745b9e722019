// Logs as people post them: appended to, prefixed, trimmed and retyped.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "cards/card_table.hpp"
#include "gate/baselines.hpp"
#include "gpubench/errors.hpp"
#include "io/json.hpp"
#include "io/text.hpp"
#include "results/rates.hpp"
#include "tests/support/process.hpp"
#include "tests/tools/samples.hpp"

namespace gpubench::testing {
namespace {

std::string posted(const std::string& name) { return sample("posted/" + name); }

// "DEVICE TEST FIGURE" for each result, or "failed".
std::string figures_in(const std::string& text) {
  const results::ResultFile file = imported(text);
  std::vector<std::string> lines;
  for (const Result& result : file.results) {
    const DeviceInfo& device = *std::ranges::find(file.devices, result.device, &DeviceInfo::id);
    const Value* test = result.params.find("test");
    lines.push_back(result.status != Status::ok
                        ? "failed"
                        : fmt::format("{} {}{:g}", device.card.empty() ? device.name : device.card,
                                      test == nullptr ? "" : to_text(*test) + " ", results::headline_of(result)));
  }
  return io::joined(lines);
}

std::string refusal_of(const std::string& text) {
  try {
    return "read as " + figures_in(text);
  } catch (const BadInput& error) {
    return error.what();
  }
}

std::string versions_in(const std::string& text) {
  std::vector<std::string> versions;
  for (const Result& result : imported(text).results)
    versions.push_back(result.params.has("version") ? result.params.text("version") : "none");
  return io::joined(versions);
}

std::string llama_table(const std::string& backend, const std::string& rate, const std::string& column = "fa",
                        const std::string& value = "1") {
  return fmt::format(
      "| model | size | params | backend | ngl | {} | test | t/s |\n|---|---|---|---|---|---|---|---|\n"
      "| llama 7B Q4_0 | 3.56 GiB | 6.74 B | {} | 99 | {} | tg128 | {} ± 0.12 |\n",
      column, backend, value, rate);
}

constexpr const char* kP40Log = "  Device 0: Tesla P40, compute capability 6.1, VMM: yes\n";
constexpr const char* k3090Log = "  Device 0: NVIDIA GeForce RTX 3090, compute capability 8.6, VMM: yes\n";

TEST(PostedLogs, EachGivesItsFiguresUnderItsCard) {
  const std::map<std::string, std::string> expected = {
      {"two-runs-two-cards.txt",
       "tesla-p40 tg128 54.74, tesla-p40 pp512 1007.42, rtx-3090 pp512 5174.69, rtx-3090 tg128 158.16"},
      {"one-card-of-two.txt", "rtx-3090 tg128 158.16, tesla-p40 tg128 54.74"},
      {"device-line-not-cuda.txt", "rtx-3060-12gb tg128 59.12, rtx-3060-12gb pp512 1815.7"},
      {"sweep-bench.txt",
       "unnamed GPU tg128 50.04, unnamed GPU pp512 1054.84, unnamed GPU pp512 @ d512 936.23, unnamed GPU tg128 @ d512 "
       "47.8, unnamed GPU pp512 @ d1024 864.73, unnamed GPU tg128 @ d1024 46.23"},
      {"vllm-serve.json", "unnamed GPU serve 400"},
      {"nested-record.jsonl",
       "rtx-3070 score 3401, rtx-3070 monster 1600.5, rtx-3070 junkshop 1000.25, rtx-3070 classroom 800.25"},
      {"quoted-table.md", "unnamed GPU tg128 111.74, unnamed GPU pp512 3865.39"},
      {"other-table-after.md", "rtx-3090 tg128 158.16, rtx-3090 pp512 5174.69"},
      {"no-backend-column.md", "unnamed GPU tg32 73.18, unnamed GPU pp2048 8521.08"},
      {"older-format.txt", "a100-sxm4-80gb max 267.9"},
      {"burn-stalled.log", "failed"},
      {"half-score.txt", "tesla-v100-sxm2-16gb inference 17202"},
      {"gpu-burn-ok-then-died.txt", "tesla-p100-pcie-16gb 8544, failed"},
      {"gpu-burn-crash-then-ok.txt", "failed, tesla-p100-pcie-16gb 8544"},
      {"gpu-burn-two-runs.txt", "tesla-p100-pcie-16gb 4272, tesla-p100-pcie-16gb 8544"},
      {"tf-oom-then-ok.txt", "failed, unnamed GPU 215.21"},
      {"llama-bench-total-row.csv", "AMD EPYC tg4 71.2342, AMD EPYC pp8 166.089"},
      {"llama-bench-semicolon-3dp.csv", "AMD EPYC tg4 71.234, AMD EPYC pp8 166.089"},
      {"llama-bench-space-thousands.txt", "rtx-3060-12gb tg128 71.25, rtx-3060-12gb pp512 2210.47"}};
  for (const auto& [name, figures] : expected) EXPECT_EQ(figures_in(posted(name)), figures) << name;
  EXPECT_FALSE(contains(figures_in(posted("mmapeak-then-llama-bench.txt")), "3060 mma"));
  EXPECT_EQ(
      std::ranges::count(imported(posted("mmapeak-then-llama-bench.txt")).results, Status::failed, &Result::status), 0);
}

TEST(PostedLogs, NothingIsClaimedThatTheLogDoesNotSay) {
  const results::ResultFile slash = imported(posted("slash-in-name.json"));
  EXPECT_EQ(slash.devices.at(0).name, "AMD Instinct MI60 / MI50");
  EXPECT_FALSE(slash.results.at(0).params.has("cards"));
  const results::ResultFile benchy = imported(posted("no-backend-column.md"));
  EXPECT_EQ(benchy.results.at(0).id, "external/tool=llama-bench,test=tg32,model=chat-120b");
  EXPECT_EQ(benchy.results[0].metrics.at("peak_tokens_per_s"), 75.84);
  EXPECT_EQ(benchy.results.at(1).metrics.at("ttfr_ms"), 297.14);
  EXPECT_EQ(first_of(posted("wrong-cause.log")).reason, "its loss is not a number");
  EXPECT_CONTAINS(imported(posted("tf-oom-then-ok.txt")).results.at(0).reason, "out of memory");
  EXPECT_CONTAINS(first_of(posted("burn-stalled.log")).reason, "stalled");
  EXPECT_CONTAINS(first_of(posted("half-score.txt")).warnings.back().text, "partial");
  for (const char* name : {"other-table-after.md", "build-line-first.md", "quoted-table.md"})
    EXPECT_EQ(first_of(posted(name)).warnings.size(), 1U) << name;
}

TEST(PostedLogs, PrefixesChangeNothing) {
  const std::vector<std::string> prefixes = {"> ",
                                             "> > ",
                                             "2026-01-05T13:00:08.1234567Z ",
                                             "bench\tRun it\t2026-01-05T13:00:08.1234567Z ",
                                             "2026-01-05T13:00:08.123456Z 01O ",
                                             "[2026-01-05 13:00:08] ",
                                             "Jan 05 13:00:08 ",
                                             "Jan  5 13:00:08 box run.sh[4242]: ",
                                             "00:00:01 ",
                                             "10:00:00 AM ",
                                             "2026-01-01 10:00:00,123 - INFO - ",
                                             "2026-01-01 10:00:00,123 - bench.gpu - INFO - ",
                                             "2026-01-01 10:00:00,123 INFO ",
                                             "    12\t",
                                             " 0: ",
                                             "[1,0]<stdout>:",
                                             "[prterun-box-42@1,0]<stdout>: ",
                                             "bench-1  | ",
                                             "bench-1  | 2026-01-05T13:00:08.1Z ",
                                             "bench  | ",
                                             "node01: ",
                                             "[pod/bench-x7/main] "};
  for (const auto& file : std::filesystem::directory_iterator(data_path("other_tools/made_up"))) {
    const std::string text = sample(file.path().filename());
    const std::string plain = results::to_json_text(imported(text));
    for (const std::string& prefix : prefixes) {
      const std::string prefixed = fmt::format("{}{}\n", prefix, replaced(text + "\n", "\n", "\n" + prefix));
      EXPECT_EQ(results::to_json_text(imported(prefixed)), plain) << file.path() << prefix;
    }
  }
}

TEST(PostedLogs, AnUnknownPrefixBeforeATableIsTakenOffToo) {
  std::string plain, prefixed;
  int number = 7;
  for (const char* line :
       {"Device 0: Tesla P40, compute capability 6.1, VMM: yes", "| model | ngl | test | t/s |",
        "| --- | --: | ---: | --: |", "| llama 7B Q4_0 | 99 | tg128 | 54.74 ± 0.12 |", "build: 1a2b3c4d (6100)"}) {
    plain += fmt::format("{}\n", line);
    prefixed += fmt::format("<job {:2}> {}\n", ++number, line);
  }
  EXPECT_EQ(results::to_json_text(imported(prefixed)), results::to_json_text(imported(plain)));
}

TEST(PostedLogs, TheLoggedMemoryOrTheUserChoosesTheVariant) {
  const auto device_in = [](const std::string& logged, const char* given = "") {
    results::ResultFile file;
    tools::import_output(
        file,
        fmt::format(
            "  Device 0: {}\n| model | ngl | test | t/s |\n| - | - | - | - |\n| llama 7B Q4_0 | 99 | tg128 | 54.74 |\n",
            logged),
        cards::builtin_cards().find(given));
    return file.devices.at(0);
  };
  const std::string card = "NVIDIA GeForce RTX 5060 Ti, compute capability 12.0, VMM: yes";
  EXPECT_EQ(device_in(card).card, "rtx-5060-ti-16gb");
  EXPECT_EQ(device_in(card + ", VRAM: 7705 MiB").card, "rtx-5060-ti-8gb");
  EXPECT_EQ(device_in(card, "rtx-5060-ti-8gb").card, "rtx-5060-ti-8gb");
  EXPECT_EQ(device_in(card, "tesla-p40").card, "rtx-5060-ti-16gb");
  EXPECT_EQ(device_in("AMD Radeon Graphics, gfx906:sramecc+:xnack- (0x906), VMM: no", "mi50-32gb").card, "mi50-32gb");
  EXPECT_TRUE(gate::is_same_card(device_in(card), device_in(card, "rtx-5060-ti-8gb"))) << "older baselines must match";
}

TEST(PostedLogs, TheLastRanksLineTellsHowManyCardsRanNcclTests) {
  const std::string whole = sample("nccl-all-reduce.txt");
  std::string trimmed;
  for (const std::string& line : io::split(whole, '\n')) {
    if (!contains(line, " Pid ") || contains(line, "Rank  3")) trimmed += line + '\n';
  }
  EXPECT_EQ(results::to_json_text(imported(trimmed)), results::to_json_text(imported(whole)));
}

TEST(PostedLogs, AnyTwoRunsInOneFileGiveWhatEachGivesAlone) {
  std::vector<std::string> texts;
  for (const auto& file : std::filesystem::directory_iterator(data_path("other_tools/made_up")))
    texts.push_back(sample(file.path().filename()) + "\n");
  const auto sorted = [](const std::string& figures) {
    std::vector<std::string> each = io::split(figures, ',');
    std::ranges::sort(each);
    return each;
  };
  std::vector<std::string> alone(texts.size());
  std::ranges::transform(texts, alone.begin(), figures_in);
  for (std::size_t i = 0; i < texts.size(); ++i) {
    for (std::size_t j = 0; j < texts.size(); ++j)
      EXPECT_EQ(sorted(figures_in(texts[i] + texts[j])), sorted(alone[i] + ", " + alone[j]));
  }
}

TEST(PostedLogs, ContainersThatRanTogetherAreReadApart) {
  const std::vector<std::string> one = io::split(kP40Log + llama_table("CUDA", "54.74"), '\n');
  const std::vector<std::string> other = io::split(k3090Log + llama_table("CUDA", "158.16"), '\n');
  std::string mixed;
  for (std::size_t i = 0; i < one.size(); ++i) mixed += fmt::format("p40-1  | {}\nrtx-1  | {}\n", one[i], other[i]);
  EXPECT_EQ(figures_in(mixed), "tesla-p40 tg128 54.74, rtx-3090 tg128 158.16");
}

TEST(PostedLogs, EachBackendsLogNamesItsCard) {
  const std::string radv = "ggml_vulkan: 0 = Radeon 8060S Graphics (RADV GFX1151) (radv) | uma: 1 | fp16: 1\n";
  const std::vector<std::array<std::string, 3>> logs = {
      {"  Device 0: AMD Radeon RX 6700 XT, gfx1030 (0x1030), VMM: no, Wave Size: 32\n", "ROCm",
       "AMD Radeon RX 6700 XT"},
      {"Device 0: Radeon RX 7900 XTX, compute capability 11.0, VMM: no\n", "ROCm,RPC", "Radeon RX 7900 XTX"},
      {radv, "Vulkan", "Radeon 8060S Graphics (RADV GFX1151)"},
      {"Device 0: Radeon 8060S Graphics, gfx1151 (0x1151)\n" + radv, "ROCm,Vulkan", "Radeon 8060S Graphics"},
      {radv + "ggml_vulkan: 1 = Tesla P40 (NVIDIA) | uma: 0 | fp16: 0\n", "Vulkan", "Tesla P40"},
      {"Vulkan0: Intel(R) Arc(tm) A770 Graphics (DG2) (Intel open-source Mesa driver) | uma: 0 | fp16: 1\n", "Vulkan",
       "Intel(R) Arc(tm) A770 Graphics (DG2)"},
      {"ggml_metal_device_init: GPU name:   Apple M2 Max\n", "Metal,BLAS", "Apple M2 Max"},
      {"ggml_metal_device_init: GPU name:   MTL0 (Apple M4)\n", "BLAS,MTL", "Apple M4"},
      {"llama_model_load_from_file_impl: using device Metal (Apple M1) - 10922 MiB free\n", "Metal", "Apple M1"},
      {"Found 1 SYCL devices:\n|ID| Device Type| Name|Version|units|group|\n|--|--|--|--|--|--|\n"
       "| 0| [level_zero:gpu:0]| Intel Arc B580 Graphics| 20.1| 160| 1024|\n",
       "SYCL", "Intel Arc B580 Graphics"},
      {kP40Log, "Vulkan", "unnamed GPU"},
      {"ggml_cuda_init: failed to initialize CUDA: no CUDA-capable device is detected\n", "CUDA", "unnamed CPU"}};
  for (const auto& [log, backend, name] : logs) {
    const std::string table = llama_table(backend, "50.00");
    const std::size_t rows = table.find("| llama");
    // Standard error comes before the table, between its header and its rows, or after it.
    for (const std::string& text : {log + table, std::string(table).insert(rows, log), table + log}) {
      const results::ResultFile file = imported(text);
      ASSERT_EQ(file.results.size(), 1U) << text;
      EXPECT_EQ(file.devices.at(0).name, name) << text;
      EXPECT_FALSE(file.results[0].params.has("cards")) << text;
    }
  }
}

TEST(PostedLogs, OnlyTheCardsThatWorkedAreNamed) {
  const std::string both = k3090Log + replaced(kP40Log, "Device 0", "Device 1");
  EXPECT_EQ(figures_in(both + llama_table("CUDA", "80")), "NVIDIA GeForce RTX 3090 + Tesla P40 tg128 80");
  EXPECT_EQ(figures_in(both + llama_table("CUDA", "150", "sm", "none")), "rtx-3090 tg128 150");
  EXPECT_EQ(figures_in(both + llama_table("CUDA", "50", "sm | main_gpu", "none | 1")), "tesla-p40 tg128 50");
  EXPECT_EQ(figures_in(both + llama_table("CUDA", "50", "ts", "0.00/1.00")), "tesla-p40 tg128 50");
  const std::string json = replaced(sample("llama-bench.json"), "RTX 3090", "RTX 3090, Tesla P40");
  EXPECT_EQ(imported(replaced(json, "\"devices\": \"auto\"", "\"devices\": \"CUDA1\"")).devices.at(0).name,
            "Tesla P40");

  const std::string first = llama_table("CUDA", "50"), second = llama_table("CUDA", "150");
  EXPECT_EQ(figures_in(first + kP40Log + second + k3090Log), "tesla-p40 tg128 50, rtx-3090 tg128 150");
  EXPECT_EQ(figures_in(first + k3090Log + second), "unnamed GPU tg128 50, rtx-3090 tg128 150");
  EXPECT_EQ(figures_in(kP40Log + first + k3090Log + second.substr(second.find("| llama"))),
            "tesla-p40 tg128 50, rtx-3090 tg128 150");
  EXPECT_EQ(figures_in(kP40Log + std::string("Segmentation fault\n") + k3090Log + second),
            "rtx-3090 tg128 150, failed");
}

TEST(PostedLogs, ABuildLineGoesToItsOwnRun) {
  const std::string table = llama_table("CUDA", "50.00"), one = "build: aaaaaaa (1)\n", two = "build: bbbbbbb (2)\n";
  EXPECT_EQ(versions_in(table + one + table + two), "aaaaaaa, bbbbbbb");
  EXPECT_EQ(versions_in(one + table + two + table), "aaaaaaa, bbbbbbb");
  EXPECT_EQ(versions_in(table + table + two), "none, bbbbbbb");
  EXPECT_EQ(versions_in(table + one + kP40Log + table), "aaaaaaa, none");
  EXPECT_EQ(versions_in(table + kP40Log + two + table), "none, bbbbbbb");
  EXPECT_EQ(versions_in(posted("build-line-first.md")), "9f8e7d6c5, 9f8e7d6c5");
}

TEST(PostedLogs, ANumberIsReadWholeOrNamed) {
  for (const char* rate : {"2 210.47", "2,210.47", "2'210.47", "2\u202F210,47", "**2210.47**", "2.21047e3"})
    EXPECT_EQ(figures_in(llama_table("CUDA", rate)), "unnamed GPU tg128 2210.47") << rate;
  for (const char* rate : {"2,210", "2.2k", "22 10.47", "100 -> 125", "2O10.47"})
    EXPECT_CONTAINS(refusal_of(llama_table("CUDA", rate)), fmt::format("the rate '{}", rate));
  const std::string table = llama_table("CUDA", "50.25");
  for (const std::string& retyped :
       {replaced(table, "±", "+/-"), replaced(table, "±", "┬▒"), replaced(table, "| test", "| Test"),
        replaced(replaced(replaced("\n" + table, "\n| ", "\n"), " |\n", "\n"), " | ", "\t")})
    EXPECT_EQ(figures_in(retyped), "unnamed GPU tg128 50.25") << retyped;
  EXPECT_EQ(figures_in(replaced(sample("sysbench-cpu.txt"), "8124.68", "8 124.68")), "unnamed CPU cpu 8124.68");
  EXPECT_CONTAINS(refusal_of(replaced(sample("nccl-all-reduce.txt"), "21510.4", "21 510.4")), "disagrees");
  EXPECT_CONTAINS(refusal_of(posted("llama-bench-point-lost.csv")), "'166089245' disagrees with avg_ns");
  EXPECT_CONTAINS(refusal_of(posted("two-rate-columns.md")), "two columns named t/s");
  EXPECT_CONTAINS(refusal_of(llama_table("CUDA", "50", "fa", "1 | 0")), "has 9 cells");
}

TEST(PostedLogs, WhatIsNotUnderstoodIsNoFailedBenchmark) {
  const std::string batched =
      "| PP | TG | B | N_KV | T_PP s | S_PP t/s | T_TG s | S_TG t/s |\n|--|--|--|--|--|--|--|--|\n"
      "| 128 | 128 | 1 | 256 | 0.122 | 1048.05 | 1.935 | 66.14 |\n";
  EXPECT_CONTAINS(refusal_of(batched), "columns PP, TG, B");
  EXPECT_EQ(figures_in(batched + llama_table("CUDA", "50")), "unnamed GPU tg128 50");
  EXPECT_CONTAINS(refusal_of("| Model | Test | t/s old | t/s new |\n|-|-|-|-|\n| llama | tg128 | 1.5 | 2.5 |\n"),
                  "t/s old");
  EXPECT_CONTAINS(refusal_of("jq .build_commit results.json\n"), "'build_commit'");
  EXPECT_CONTAINS(refusal_of("{\"blender_version\": \"4.2\", \"score\": 1}\n"), "blender");
  EXPECT_CONTAINS(refusal_of(replaced(sample("mamf-finder.txt"), "TFLOPS @", "teraflops at")), "mamf-finder");
  EXPECT_CONTAINS(refusal_of(replaced(sample("sysbench-cpu.txt"), "8124.68", "8k124")), "sysbench");
  EXPECT_CONTAINS(refusal_of(replaced(posted("vllm-serve.json"), "}", ",}")), "trailing comma");
}

TEST(PostedLogs, VllmsServingTestIsOneCaseFromItsTextAndItsJson) {
  const std::string printed = R"(Namespace(seed=0, num_prompts=200, model='example/chat-8b', tokenizer=None)
Traffic request rate: inf
============ Serving Benchmark Result ============
Successful requests:                     200
Maximum request concurrency:             16
Benchmark duration (s):                  64.00
Total input tokens:                      204800
Total generated tokens:                  25600
Request throughput (req/s):              3.12
Output token throughput (tok/s):         400.00
Peak output token throughput (tok/s):    512.00
Total Token throughput (tok/s):          3600.00
Median TTFT (ms):                        280.40
==================================================
)";
  for (const std::string& text : {printed, posted("vllm-serve.json")}) {
    const Result result = first_of(text);
    EXPECT_EQ(result.id,
              "external/tool=vllm,test=serve,model=chat-8b,requests=200,concurrency=16,prompt_tokens=204800");
    EXPECT_EQ(results::condition_of(result, "output_tokens"), "25600");
    EXPECT_EQ(result.metrics.at("output_tokens_per_s"), 400);
    EXPECT_EQ(result.metrics.at("total_tokens_per_s"), 3600);
    EXPECT_EQ(result.metrics.at("ttft_median_ms"), 280.4);
  }
  EXPECT_EQ(figures_in(printed + replaced(printed, "400.00", "300.00")),
            "unnamed GPU serve 400, unnamed GPU serve 300");
  EXPECT_CONTAINS(first_of(replaced(printed, "   200\n", "   150\n")).reason, "50 of its 200 requests failed");
}

TEST(PostedLogs, WhatGpuBurnsChildrenFlushAtTheEndIsNoNewRun) {
  const std::string flushed = "Using compare file: compare.fatbin\nBurning for 60 seconds.\nFreed memory";
  EXPECT_EQ(figures_in(replaced(sample("gpu-burn.txt"), "Freed memory", flushed)), "tesla-p100-pcie-16gb 8544");
}

TEST(PostedLogs, OpenDatasRecordsAreKeptApart) {
  const std::string record = posted("nested-record.jsonl");
  EXPECT_EQ(figures_in(replaced(record, "classroom", "bmw27") + replaced(record, "monster", "koro")).find("score"),
            std::string::npos);
  EXPECT_EQ(figures_in(R"j({"data": {"blender_version": {"version": "2.79"}, "device_info": {"device_type": "CUDA",
      "compute_devices": ["Tesla P40 (Display)"]}, "scenes": [{"name": "bmw27", "stats": {"result": "OK",
      "total_render_time": 141.5}}, {"name": "koro", "stats": {"result": "CRASH"}}]}})j"),
            "tesla-p40 bmw27 141.5, failed");
}

TEST(PostedLogs, ModelsOfDifferentSizeAreDifferentCases) {
  std::set<std::string> ids;
  for (const Result& result : imported(posted("llama-bench-two-models.txt")).results) ids.insert(result.id);
  EXPECT_EQ(ids.size(), 4U);
  EXPECT_EQ(first_of(sample("llama-bench-table.txt")).id,
            "external/tool=llama-bench,test=tg128,model=llama 7B Q4_0,backend=CUDA,ngl=99,fa=1,version=1a2b3c4d5");
}

TEST(JsonErrors, NameTheirCause) {
  const std::map<std::string, std::string> causes = {
      {"loading...\n[info] done\n{\"a\": 1}\n", "it begins at line 3, after other text"},
      {"[12:00] start\n{\"a\": 1}\n", "it begins at line 2, after other text"},
      {"```json\n{\"a\": 1}\n```\n", "line 1 is a Markdown code fence"},
      {"{\"a\": [1,\n 2,\n]}", "line 2 has a trailing comma"},
      {"{\"a\": 1}\ndone\n", "more text follows it, from line 2"},
      {"{\"a\": [1, 2", "cut off"},
      {"{'a': 1}", "straight double quotes"},
      {"{\"a\": 1\n \"b\": 2}", "line 2, column 4: a comma"},
      {" \n", "it is empty"}};
  for (const auto& [text, cause] : causes) {
    try {
      io::parse_json(text);
      ADD_FAILURE() << text;
    } catch (const BadInput& error) {
      EXPECT_CONTAINS(error.what(), cause);
    }
  }
}

}  // namespace
}  // namespace gpubench::testing
