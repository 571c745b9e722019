// The readers of other tools' output, and what the other commands make of their results.
#include "tools/import.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/json.hpp"
#include "io/text.hpp"
#include "results/other_tools.hpp"
#include "results/rates.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/process.hpp"
#include "tests/tools/samples.hpp"
#include "tools/output.hpp"

namespace gpubench::testing {
namespace {

io::Json expectations() { return io::parse_json(sample("./expected.json")); }

std::string failure_of(const std::string& text) {
  const Result result = first_of(text);
  return result.status == Status::failed && result.metrics.empty() ? result.reason : "did not fail";
}

TEST(Import, EachSampleGivesItsHeadlineFirst) {
  const io::Json all = expectations();
  for (const auto& entry : all.items()) {
    SCOPED_TRACE(entry.key());
    const io::Json& expected = entry.value();
    const results::ResultFile file = imported(sample(entry.key()));
    const Result& result = file.results.at(0);
    ASSERT_EQ(result.status, Status::ok) << result.reason;
    EXPECT_EQ(result.tool, expected.value("tool", ""));
    EXPECT_DOUBLE_EQ(results::headline_of(result), expected["value"].get<double>());
    const std::string unit = expected["unit"] == "images/s" ? "examples/s" : expected["unit"].get<std::string>();
    EXPECT_EQ(result.headline.unit, result.tool == "vllm" ? "total " + unit : unit);
    EXPECT_FALSE(result.verification);
    EXPECT_EQ(result.warnings.at(0).text, results::kNotVerified);
    ASSERT_EQ(file.devices.size(), 1U);
    EXPECT_EQ(file.devices[0].card.empty(), !expected.contains("device"));
    EXPECT_EQ(file.devices[0].name,
              expected.value("device", result.tool == "sysbench" ? "unnamed CPU" : "unnamed GPU"));

    std::vector<double> figures;
    for (const Result& one : file.results) {
      for (const auto& metric : one.metrics) figures.push_back(metric.second);
      for (const auto& condition : one.conditions.entries())
        figures.push_back(io::parse_number(to_text(condition.second)).value_or(0));
    }
    for (const io::Json& also : expected.value("also", io::Json::object())) {
      const auto is_it = [&](double figure) { return std::abs(figure / also.get<double>() - 1) < 1e-9; };
      EXPECT_TRUE(also.is_null() || std::ranges::any_of(figures, is_it)) << also;
    }
  }
}

TEST(Import, ColoursLineEndsAndLogsAroundItChangeNothing) {
  const io::Json all = expectations();
  for (const auto& entry : all.items()) {
    SCOPED_TRACE(entry.key());
    const std::string text = sample(entry.key()) + "\n";
    const std::string plain = results::to_json_text(imported(text));
    EXPECT_EQ(results::to_json_text(imported(replaced(text, "\n", "\x1b[0m\r\n\x1b[1;32m"))), plain);
    EXPECT_EQ(results::to_json_text(imported(std::string(io::trimmed(text)))), plain);
    std::string pasted = "alice@box:/home/alice$ ./bench\n 50% [===>   ] {1/2}\r" + text + "[INFO] done {ok}\n";
    std::ranges::replace(pasted, '\t', ' ');
    EXPECT_EQ(results::to_json_text(imported(pasted)), plain);
  }
}

TEST(Import, OutputCutAnywhereNeverGivesAnotherNumber) {
  for (const char* folder : {"made_up", "real"}) {
    for (const auto& file : std::filesystem::directory_iterator(data_path("other_tools") / folder)) {
      const std::string text = io::read_text_file(file.path(), 1 << 20);
      std::vector<double> whole;
      for (const Result& result : imported(text).results) {
        for (const auto& metric : result.metrics) whole.push_back(metric.second);
      }
      const std::size_t stride = contains(file.path().extension().string(), "json") ? 23 : 1;  // JSON is slow to read.
      for (std::size_t length = 0; length < text.size(); length += stride) {
        results::ResultFile cut;
        try {
          tools::import_output(cut, text.substr(0, length));
        } catch (const BadInput&) {
          continue;
        }
        for (const Result& result : cut.results) {
          for (const auto& [key, value] : result.metrics)
            ASSERT_GT(std::ranges::count(whole, value), 0) << file.path() << " at " << length << ": " << key;
        }
      }
    }
  }
}

TEST(Import, RealOutputsAreRead) {
  const std::map<std::string, double> headlines = {
      {"llama-bench.json", 61.216278},  {"llama-bench.jsonl", 71.561618},   {"llama-bench.csv", 71.23417},
      {"llama-bench.txt", 65.33},       {"llama-bench.sql", 72.437244},     {"sysbench-cpu.txt", 537.87},
      {"sysbench-memory.txt", 3065.61}, {"blender.txt", 1073.8781292802257}};
  for (const auto& [name, value] : headlines) {
    const Result result = first_of(sample("real/" + name));
    ASSERT_EQ(result.status, Status::ok) << name;
    EXPECT_EQ(results::headline_of(result), value) << name;
    EXPECT_EQ(result.device, "cpu") << name;
    if (result.tool != "llama-bench") continue;
    EXPECT_EQ(result.id,
              "external/tool=llama-bench,test=tg4,model=llama 256M Q4_0,backend=CPU,threads=1,version=f5e6915");
  }
  EXPECT_CONTAINS(failure_of(sample("real/llama-bench-no-model.txt")), "could not load the model");
}

TEST(Import, AFailedRunIsFailedWhateverElseItPrinted) {
  const std::string burn = sample("gpu-burn.txt"), nccl = sample("nccl-all-reduce.txt");
  const std::string traceback =
      "Traceback (most recent call last):\n  File \"/home/alice/PART/x.py\"\nKeyError: 'box'\n";
  const std::vector<std::pair<std::string, std::string>> runs = {
      {replaced(burn, "GPU 1: OK", "GPU 1: FAULTY"), "FAULTY"},
      {replaced(burn, "(8590 Gflop/s)   errors: 0 - 0", "(8590 Gflop/s)   errors: 0 - -7"), "wrong results"},
      {replaced(burn, "0 - 0   temps: 63", "0 - 0  (DIED!)  temps: 63"), "DIED"},
      {replaced(burn, "432 (8544", "0 (0"), "GPU 1 did no work"},
      {up_to("gpu-burn.txt", "\tGPU 1: OK"), "no verdict"},
      {up_to("fahbench.txt", "Starting") + "Something went wrong:\nForce RMSE error of 9\n", "accuracy check"},
      {replaced(sample("fahbench.txt"), "123.4567", "nan"), "no figure"},
      {replaced(sample("tf-cnn-benchmarks.txt"), "7.873", "nan"), "loss"},
      {up_to("tf-cnn-benchmarks.txt", "-----------\ntotal") + traceback, "KeyError"},
      {up_to("ai-benchmark.txt", "Device Training"), "no figure"},
      {replaced(nccl, "0 OK", "12 FAILED"), "wrong values"},
      {replaced(nccl, "25.88       0", "25.88   3e+06"), "wrong values"},
      {up_to("nccl-all-reduce.txt", "  1073741824 "), "stopped before"},
      {replaced(nccl, "74.88", "0.00"), "not above zero"},
      {up_to("mmapeak.txt", "run: 3008.7") + "out of memory in /home/alice/mmapeak.cu at line 3\n", "out of memory"},
      {replaced(sample("mamf-finder.txt"), "** Results", "^C** Results"), "interrupted"},
      {replaced(sample("vllm-throughput.json"), "4800.0", "NaN"), "no figure"},
      {replaced(traceback, "PART", "vllm"), "KeyError"},
      {replaced(traceback, "PART", "genai_perf"), "KeyError"},
      {"$ ./benchmark-launcher-cli benchmark monster\nERROR: no device on box\n", "an error"},
      {sample("ik-llama-bench.json") + "llama_decode: failed to decode, ret = -3\n", "failed to decode"},
      {"sysbench 1.0.20 (using system LuaJIT 2.1.0-beta3)\n\nFATAL: Invalid value for --threads: 0.\n", "gave up"},
      {"invalid option: --bogus\n", "an option"}};
  for (const auto& [text, reason] : runs) {
    EXPECT_CONTAINS(failure_of(text), reason);
    const std::string saved = results::to_json_text(imported(text));
    for (const char* secret : {"alice", "box", "testhost", "GPU-0000"}) EXPECT_FALSE(contains(saved, secret)) << saved;
  }
}

TEST(Import, WhatFinishedIsKeptAndCalledPartial) {
  const results::ResultFile stopped = imported(up_to("llama-bench.json", "]"));
  ASSERT_EQ(stopped.results.size(), 3U);
  EXPECT_EQ(stopped.results[0].status, Status::failed);
  EXPECT_EQ(results::headline_of(stopped.results[1]), 150.077853);
  EXPECT_CONTAINS(stopped.results[1].warnings.back().text, "partial");

  const results::ResultFile two_scenes = imported(replaced(sample("blender.json"), "classroom", "bmw27"));
  EXPECT_EQ(two_scenes.results.at(0).status, Status::skipped);
  EXPECT_CONTAINS(two_scenes.results[0].reason, "no score without classroom");
  EXPECT_EQ(results::headline_of(two_scenes.results.at(1)), 1020);

  const Result half = first_of("*  TF Version: 2.10.0\n*  CPU: N/A\nDevice Inference Score: 900\n");
  EXPECT_EQ(half.id, "external/tool=ai-benchmark,test=inference,tensorflow=2.10.0");
  EXPECT_EQ(half.device, "cpu");
  EXPECT_CONTAINS(half.warnings.back().text, "partial");
}

TEST(Import, OtherVersionsAndSpellingsGiveTheRightFigure) {
  const std::string tf = sample("tf-cnn-benchmarks.txt");
  const std::vector<std::pair<std::string, double>> runs = {
      {"Throughput: 4.17 requests/s, 4800.00 total tokens/s, 533.33 output tokens/s\n", 4800},
      {"** Dtype: torch.bfloat16\nTried 9 shapes => the best outcomes were:\nmean:   150.1 TFLOPS @ 1x2x3 (MxNxK)\n"
       "median: 151.2 TFLOPS @ 1x2x3 (MxNxK)\nmax:    160.3 TFLOPS @ 1x2x3 (MxNxK)\ngeometric mean: 99 TFLOPS\n",
       151.2},
      {tf + "\ntotal images/sec: 215.21\n", 215.21},
      {replaced(sample("fahbench.txt"), "123.4567", "123,4567"), 123.4567},
      {replaced(sample("llama-bench-table.txt"), "71.25", "71,25"), 71.25},
      {replaced(sample("llama-bench-table.txt"), " tg128", "tg 128"), 71.25},
      {replaced(sample("nccl-all-reduce.txt"), "-1  21510.4", "-1testhost:42:42 [0] NCCL INFO Launch\n  2.2e+04"),
       74.88},
      {replaced(sample("nccl-all-reduce.txt"), "-1  21510.4", "-1 testhost:42:42 [0] NCCL INFO Launch\n 21510.4"),
       74.88},
      {replaced(sample("blender.json"), "\"samples_per_minute\": 1020.0", "\"samples_per_minute\": \"1020\""), 2200}};
  for (const auto& [text, value] : runs) {
    const Result result = first_of(text);
    ASSERT_EQ(result.status, Status::ok) << result.reason << '\n' << text;
    EXPECT_EQ(results::headline_of(result), value);
  }
  EXPECT_EQ(first_of(runs[0].first).metrics.at("output_tokens_per_s"), 533.33);
  EXPECT_EQ(imported(runs[2].first).results.size(), 1U);
  EXPECT_EQ(first_of(replaced(sample("llama-bench.json"), "\"n_gpu_layers\": 99", "\"n_gpu_layers\": 0")).device,
            "cpu");
  const std::string older = replaced(sample("blender.json"), "samples_per_minute", "other");
  EXPECT_TRUE(results::is_better_lower(first_of(replaced(older, "number_of_samples", "more")).headline));
}

TEST(Import, CommasAreReadOnlyWhereTheyMeanOneThing) {
  EXPECT_EQ(tools::figure_in("12,5"), 12.5);
  EXPECT_EQ(tools::figure_in("0,125"), 0.125);
  EXPECT_EQ(tools::figure_in("1,234.5"), 1234.5);
  EXPECT_EQ(tools::figure_in("1,234,567"), 1234567);
  for (const char* text : {"1,234", "1.234,5", "1,2,3", ",", "inf", ""}) EXPECT_FALSE(tools::figure_in(text)) << text;
}

TEST(Import, RunsThatDifferInASettingAreDifferentCases) {
  const std::string rows = sample("llama-bench.jsonl");
  for (const std::string& other :
       {replaced(rows, "\"n_ubatch\": 512", "\"n_ubatch\": 64"), replaced(rows, "\"poll\": 50", "\"poll\": 0"),
        replaced(rows, "1a2b3c4d5", "5d4c3b2a1"), replaced(rows, "models/llama", "/home/alice/tuned"),
        replaced(rows, "\"devices\": \"auto\"", "\"devices\": \"RPC0[alice:50052]\"")}) {
    const results::ResultFile file = imported(rows + other);
    std::set<std::string> ids;
    for (const Result& result : file.results) ids.insert(result.id);
    EXPECT_EQ(ids.size(), 6U);
    EXPECT_FALSE(contains(results::to_json_text(file), "alice"));
  }
  const std::string mmapeak = sample("mmapeak.txt");
  EXPECT_EQ(imported(mmapeak + replaced(mmapeak, "Device 0", "Device 1")).devices.size(), 2U);
  EXPECT_EQ(imported(sample("sysbench-cpu.txt") + sample("sysbench-memory.txt") + mmapeak).results.size(), 14U);
}

class ImportCommand : public ::testing::Test {
 protected:
  std::string saved(const std::string& name, const std::string& text) const {
    EXPECT_EQ(run_program({"gpubench", "import", "-", "-o", folder.path(name)}, {.input = text}).status, 0);
    return folder.path(name);
  }
  TemporaryFolder folder;
};

TEST_F(ImportCommand, AFailedRunIsSavedAndUnknownInputReplacesNothing) {
  const std::string output = folder.path("r.json");
  const std::string faulty = folder.write("llama-bench.json", replaced(sample("gpu-burn.txt"), ": OK", ": FAULTY"));
  EXPECT_EQ(
      run_program({"gpubench", "import", faulty, sample_path("fahbench.txt"), "--card", "p40", "-o", output}).status,
      1);
  const results::ResultFile file = results::load_result_file(output);
  EXPECT_EQ(file.results.at(0).tool, "gpu-burn");
  EXPECT_EQ(file.devices.at(1).card, "tesla-p40");

  const std::string before = folder.read("r.json");
  std::filesystem::resize_file(folder.write("huge", ""), tools::kMaxOutputBytes + 1);
  for (const std::string& input : {folder.write("a", "score: 12\n"), folder.write("b", ""), folder.write("c", before),
                                   folder.path("huge"), folder.path("none"), output}) {
    const Outcome run = run_program({"gpubench", "import", sample_path("fahbench.txt"), input, "-o", output});
    EXPECT_EQ(run.status, 2);
    EXPECT_CONTAINS(run.err, input);
    EXPECT_EQ(folder.read("r.json"), before);
  }
}

TEST_F(ImportCommand, EveryFormatOfEveryCommandSaysNotVerified) {
  const std::string file = saved("r.json", sample("fahbench.txt"));
  const auto expect_marked = [](const std::vector<std::string>& words) {
    const Outcome run = run_program(words);
    EXPECT_EQ(run.status, 0) << run.err;
    EXPECT_CONTAINS(run.out, "not verified") << io::joined(words, " ");
  };
  for (const char* format : {"table", "json", "csv", "markdown"}) {
    expect_marked({"gpubench", "import", sample_path("fahbench.txt"), "--format", format});
    expect_marked({"gpubench", "compare", file, file, "--format", format});
  }
  for (const char* format : {"table", "json", "csv", "markdown", "junit", "github-action-benchmark"})
    expect_marked(
        {"gpubench", "check", saved("new.json", sample("fahbench.txt")), "--baseline", file, "--format", format});
  expect_marked({"gpubench", "report", file, "-o", "/dev/stdout"});
}

TEST_F(ImportCommand, TheGateTakesBaselinesThatNameNoCardAndNoOtherModel) {
  const auto table = [](const std::string& size, const std::string& rate) {
    return "| model | size | params | backend | ngl | test | t/s |\n|-|-|-|-|-|-|-|\n| llama 7B Q4_0 | " + size +
           " | Vulkan | 99 | tg128 | " + rate + " |\n";
  };
  const std::string baseline = saved("old.json", table("3.56 GiB | 6.74 B", "50"));
  const auto check = [&](const std::string& size) {
    const std::string path = folder.path("new.json");
    run_program({"gpubench", "import", "-", "--card", "p40", "-o", path}, {.input = table(size, "30")});
    return run_program({"gpubench", "check", path, "--baseline", baseline}).out;
  };
  EXPECT_CONTAINS(check("3.56 GiB | 6.74 B"), "FAILED: 1 slower\nChanged since the baseline: card: unnamed GPU -> ");
  EXPECT_CONTAINS(check("3.83 GiB | 7.24 B"), "no case could be judged");
  EXPECT_CONTAINS(run_program({"gpubench", "history", folder.path()}).out, "2 cases");
}

TEST_F(ImportCommand, TheGateTakesBaselinesThatLackTheBuildOrTheCountOfUnnamedCards) {
  const auto table = [](const char* rate) {
    return fmt::format(
        "| model | backend | ngl | test | t/s |\n|-|-|-|-|-|\n| llama 7B Q4_0 | CUDA | 99 | tg128 | {} |\n", rate);
  };
  const auto card = [](int index) { return fmt::format("  Device {}: Tesla P40, compute capability 6.1\n", index); };
  const std::string now = saved("new.json", card(0) + card(1) + table("30") + "\nbuild: aaaaaaa (1)\n");
  const auto check = [&](const std::string& old) {
    return run_program({"gpubench", "check", now, "--baseline", saved("old.json", old)}).out;
  };
  EXPECT_CONTAINS(check(table("50")), "FAILED: 1 slower\n");
  EXPECT_CONTAINS(check(card(0) + table("50")), "no case could be judged") << "one card is not two";
}

TEST_F(ImportCommand, TheGateFailsASlowerToolButComparesNoOtherVersion) {
  const std::string text = sample("sysbench-cpu.txt");
  const std::string baseline = saved("old.json", text);
  const auto check = [&](const std::string& from, const std::string& to) {
    return run_program({"gpubench", "check", saved("new.json", replaced(text, from, to)), "--baseline", baseline});
  };
  EXPECT_CONTAINS(check("8124.68", "7000.00").out, "FAILED: 1 slower");
  EXPECT_CONTAINS(check("8124.68", "9000.00").out, "PASSED: 1 faster");
  EXPECT_CONTAINS(check("1.0.20", "1.1.0").out, "no case could be judged");
}

TEST_F(ImportCommand, LlamaBenchSharesARowWithThePublishedFigureAndWithOtherBuilds) {
  const auto table = [](const char* parameters, const char* rate, const char* build) {
    return fmt::format(
        "| model | size | params | backend | ngl | test | t/s |\n| - | -: | -: | - | -: | -: | -: |\n"
        "| llama 7B Q4_0 | 3.56 GiB | {} B | CUDA | 99 | tg128 | {} \u00b1 0.10 |\n\nbuild: {} (1)\n",
        parameters, rate, build);
  };
  const auto imported = [&](const std::string& name, const std::string& text) {
    std::string path = folder.path(name);
    EXPECT_EQ(run_program({"gpubench", "import", "-", "--card", "p40", "-o", path}, {.input = text}).status, 0);
    return path;
  };
  const std::string old = imported("old.json", table("6.74", "50.00", "aaaaaaa"));
  const std::string next = imported("new.json", table("6.74", "60.00", "bbbbbbb"));
  const std::string mistral = imported("mistral.json", table("7.24", "45.00", "aaaaaaa"));
  const io::Json cells = io::parse_json(
      run_program({"gpubench", "compare", "p40", old, next, mistral, "--format", "json"}).out)["rows"][0]["cells"];
  EXPECT_EQ(cells[0]["basis"], "published");
  EXPECT_EQ(cells[1]["basis"], "unverified");
  EXPECT_EQ(cells[2]["value"], 60);
  EXPECT_TRUE(cells[3]["value"].is_null());

  const Outcome builds = run_program({"gpubench", "compare", old, next});
  EXPECT_EQ(builds.status, 0);
  for (const char* part : {"1.20x", "aaaaaaa", "bbbbbbb"}) EXPECT_CONTAINS(builds.out, part);
  EXPECT_CONTAINS(run_program({"gpubench", "plan", next, "--model", "llama2-7b", "--weights", "q4_0"}).out,
                  "60.0 tool");

  // Its 32 layers and the output make 33.
  for (const auto& [layers, shares_the_row] : {std::pair{"| 33 |", true}, {"| 32 |", false}}) {
    const std::string file = imported("ngl.json", replaced(table("6.74", "55.00", "aaaaaaa"), "| 99 |", layers));
    const Outcome beside = run_program({"gpubench", "compare", "p40", file, "--format", "json"});
    EXPECT_EQ(io::parse_json(beside.out)["rows"][0]["cells"][1]["value"] == 55, shares_the_row) << layers;
    EXPECT_EQ(
        contains(run_program({"gpubench", "plan", file, "--model", "llama2-7b", "--weights", "q4_0"}).out, "55.0 tool"),
        shares_the_row);
  }

  const std::string card = ": Tesla P40, compute capability 6.1, VMM: yes\n";
  const std::string pair =
      imported("pair.json", fmt::format("  Device 0{0}  Device 1{0}{1}", card, table("6.74", "58.00", "aaaaaaa")));
  const std::string screen =
      single_spaced(run_program({"gpubench", "compare", pair, "2xp40", "--price", "p40=200"}).out);
  for (const char* part : {"58.0 unverified 54.7", "Card 2x tesla-p40", "Rated power, W 500 500", "Price 400 400"})
    EXPECT_CONTAINS(screen, part);
  EXPECT_CONTAINS(screen, "per 100 spent 1");
  EXPECT_CONTAINS(run_program({"gpubench", "plan", pair, "--model", "llama3-70b"}).out, "2x p40");
}

}  // namespace
}  // namespace gpubench::testing
