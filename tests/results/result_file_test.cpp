#include "results/result_file.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <tuple>

#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/text.hpp"
#include "results/run_output.hpp"
#include "results/table.hpp"
#include "results/wording.hpp"
#include "samples.hpp"
#include "tests/support/process.hpp"

namespace gpubench::testing {
namespace {

// Every field, in the order and the layout that gpubench writes. Text without its white space is compared.
constexpr std::string_view kFullFile = R"({"format": "gpubench-result", "version": 1, "started": "2026-01-02T03:04:05Z",
  "complete": true, "label": "a", "suite": "b", "filter": "c",
  "build": {"version": "1", "commit": "abc", "compiler": "g", "architectures": ["sm_61"], "libraries": {"cudnn": "9"}},
  "host": {"cpu": "x", "cores": 2, "memory_bytes": 8, "kernel": "6", "virtualisation": "vm", "driver": "550"},
  "devices": [{"id": "cuda:0", "name": "n", "card": "p40", "memory_bytes": 25769803776, "cache_bytes": 3, "threads": 4,
    "compute_capability": "12.0", "sm_count": 30, "clock_mhz": 1531.5, "max_clock_mhz": 1600, "memory_clock_mhz": 3615,
    "bus_width_bits": 384, "pci_address": "0000:01:00.0", "integrated": true, "mig": true, "peers": [0, 2],
    "rank": 0, "host": 0}],
  "results": [{"id": "w/a=1", "workload": "w", "device": "cuda:0",
    "params": {"z": 9223372036854775807, "a": "fp16", "graph": false, "max_time": 5.0}, "status": "ok", "reason": "r",
    "work": {"flops": 1099511627776, "bytes": 2, "examples": 3, "tokens": 4, "parameters": 25557032},
    "time": {"median_s": 0.5, "ci95_s": [0.25, 0.75], "wall_s": 0.6, "samples_s": [0.25, 0.5, 0.75]},
    "headline": "tflops", "unit": "u", "better": "lower",
    "metrics": {"gbps": 1.5, "tflops": 2.5}, "peak": "fp32", "plan": "p", "fp16_sums": true,
    "dropped_plans": [{"op": "o", "plan": "d", "library": false, "cause": "wrong_answer", "detail": "e"}], "memory_bytes": 7,
    "verification": {"passed": true, "error": 0, "tolerance": 0.1, "losses": [6.9, null], "tokens": [0, 5], "loss_scale": 1024},
    "telemetry": {"sm_clock_mhz": 1, "memory_clock_mhz": 2, "power_w": 3, "power_limit_w": 4, "temperature_c": 5,
      "pcie_generation": 3, "pcie_width": 16, "other_processes": 0, "throttling": ["thermal"],
      "series": [{"time_s": 0, "sm_clock_mhz": 1, "memory_clock_mhz": 2, "power_w": 3, "temperature_c": 4}]},
    "profile": [{"kind": "Conv", "op": "o", "plan": "q", "calls": 2, "seconds": 0.5, "flops": 1000000000000,
      "bytes": 4000000000, "roofline_s": 0.125}],
    "ranks": [{"rank": 0, "device": "cuda:0", "name": "n", "median_s": 0.5, "metrics": {"gbps": 1}, "outlier": false,
      "telemetry": {"power_w": 3}}],
    "tool": "t", "conditions": {"model": "m", "threads": 2}, "warnings": ["careful"], "warning_kinds": ["noisy"]}]})";

std::string squeezed(std::string text) {
  std::erase_if(text, [](char letter) { return letter == ' ' || letter == '\n'; });
  return text;
}

std::string edited(const std::string& before, const std::string& after) {
  std::string text(kFullFile);
  return text.replace(text.find(before), before.size(), after);
}

std::string refusal(const std::string& text) {
  try {
    results::parse_result_file(text, "r.json");
  } catch (const BadInput& error) {
    return error.what();
  }
  return "accepted";
}

TEST(ResultFile, EveryFieldIsReadAndWritten) {
  const results::ResultFile file = results::parse_result_file(kFullFile, "r.json");
  EXPECT_EQ(squeezed(results::to_json_text(file)), squeezed(std::string(kFullFile)));
  EXPECT_EQ(file.devices[0].compute_capability, 120);
  EXPECT_EQ(file.results[0].params.integer("z"), INT64_MAX);
  EXPECT_EQ(file.results[0].telemetry->other_processes, 0);
  EXPECT_TRUE(std::isnan(file.results[0].verification->losses[1]));
}

TEST(ResultFile, WhatIsNotKnownIsAbsent) {
  const std::string text = results::to_json_text(file_of({without_rate(gemm_result(8, 1), Status::skipped)}));
  for (const char* key : {"metrics", "time", "\"work\"", "telemetry", "sm_count", "cores", "label", "null"}) {
    EXPECT_FALSE(contains(text, key)) << key;
  }
}

TEST(ResultFile, RandomFilesSurviveARoundTripExactly) {
  std::mt19937 random(2);
  std::uniform_real_distribution<double> exponent(-20, 20);
  const std::string pieces[] = {"\"", "\\", "\n", "\x1b", "\xC3\xA9", "\xF0\x9F\x98\x80", "//", "a"};
  for (int trial = 0; trial < 100; ++trial) {
    results::ResultFile file =
        file_of({gemm_result(1 + static_cast<std::int64_t>(random()), std::exp(exponent(random)))});
    for (unsigned i = random() % 8; i > 0; --i) file.label += pieces[random() % std::size(pieces)];
    file.results[0].work.bytes = std::exp(3 * exponent(random));
    const results::ResultFile read = results::parse_result_file(results::to_json_text(file), "r.json");
    EXPECT_EQ(read.label, file.label);
    EXPECT_EQ(read.results[0].work.bytes, file.results[0].work.bytes);
    EXPECT_EQ(read.results[0].time->samples_s, file.results[0].time->samples_s);
    EXPECT_EQ(read.results[0].metrics, file.results[0].metrics);
    EXPECT_EQ(read.results[0].params.entries(), file.results[0].params.entries());
  }
}

TEST(ResultFile, SoDoThoseOfRandomTeamsAndTools) {
  std::mt19937 random(3);
  const auto below = [&](unsigned bound) { return static_cast<int>(random() % bound); };
  const auto figure = [&] { return std::exp(std::uniform_real_distribution<double>(-20, 20)(random)); };
  for (int trial = 0; trial < 100; ++trial) {
    results::ResultFile file = file_of({gemm_result(8, figure())});
    Result& result = file.results[0];
    file.devices.resize(1 + below(5), file.devices[0]);
    for (int rank = 0; DeviceInfo & device : file.devices) {
      device.rank = rank;
      device.host = below(2);
      for (int peer = below(3); peer < 2; ++peer) device.peers.push_back(peer);
      result.ranks.push_back({.rank = rank++,
                              .device = device.id,
                              .median_s = figure(),
                              .metrics = {{"gbps", figure()}},
                              .outlier = below(2) == 0});
    }
    if (below(2) == 0) result.tool = "tool";
    const Value conditions[] = {figure(), std::int64_t{below(3)}, below(2) == 0, std::string(below(3), '1')};
    for (const Value& value : conditions) result.conditions.set(std::to_string(below(9)), value);

    const results::ResultFile read = results::parse_result_file(results::to_json_text(file), "r.json");
    EXPECT_EQ(read.results[0].tool, result.tool);
    EXPECT_EQ(read.results[0].conditions.entries(), result.conditions.entries());
    for (std::size_t i = 0; i < file.devices.size(); ++i) {
      const auto place = [](const DeviceInfo& one) { return std::tie(one.rank, one.host, one.peers); };
      const auto own = [](const RankResult& one) { return std::tie(one.rank, one.median_s, one.metrics, one.outlier); };
      EXPECT_EQ(place(read.devices.at(i)), place(file.devices[i]));
      EXPECT_EQ(own(read.results[0].ranks.at(i)), own(result.ranks[i]));
    }
  }
}

TEST(ResultFile, ADamagedForeignOrNewerFileIsRefusedWithTheCause) {
  EXPECT_EQ(refusal(" \n"), "r.json: the file is empty");
  EXPECT_CONTAINS(refusal(std::string(kFullFile.substr(0, 300))), "r.json: not valid JSON");
  EXPECT_CONTAINS(refusal("[1]"), "not a gpubench result");
  EXPECT_CONTAINS(refusal(edited(R"("version": 1)", R"("version": 2)")), "newer");
  EXPECT_CONTAINS(refusal(edited(R"("median_s": 0.5)", R"("median_s": "fast")")),
                  "results[0].time.median_s must be a number");
  EXPECT_CONTAINS(refusal(edited(R"("median_s": 0.5)", R"("median_s": 0)")),
                  "results[0].time.median_s must be above zero");
  EXPECT_CONTAINS(refusal(edited(R"("tflops": 2.5)", R"("tflops": -1)")), "metrics.tflops must be above zero");
  EXPECT_CONTAINS(refusal(edited(R"("status": "ok",)", "")), "results[0].status is missing");
  EXPECT_CONTAINS(refusal(edited(R"("peak")", R"("plan")")), "results[0]: duplicate key 'plan'");
  EXPECT_CONTAINS(refusal(edited(R"("passed": true)", R"("passed": false)")), "verification did not pass");
  EXPECT_CONTAINS(refusal(edited(R"("device": "cuda:0")", R"("device": "cuda:1")")), "not among the devices");
  EXPECT_CONTAINS(refusal(edited(R"("cores": 2)", R"("cores": 1e30)")), "host.cores must be a whole number");
}

TEST(ResultFile, AFileThatWentThroughAnotherToolStillReads) {
  const TemporaryFolder folder;
  const std::string text = edited(R"("cores": 2)", "\"cores\": 2.0, // Two\r\n\"later\": {}");
  EXPECT_EQ(results::load_result_file(folder.write("r.json", "\xEF\xBB\xBF" + text)).host.cores, 2);
  EXPECT_EQ(results::parse_result_file(edited(R"("headline": "tflops",)", ""), "r.json").results[0].headline.key,
            "tflops");
  EXPECT_TRUE(results::parse_result_file(edited(R"("ok")", R"("failed")"), "r.json").results[0].metrics.empty());
}

TEST(Files, SavingFollowsALinkAndLeavesNothingBehind) {
  const TemporaryFolder folder;
  std::filesystem::create_symlink(folder.write("real", "old"), folder.path("link"));
  io::require_writable(folder.path("link"));
  EXPECT_EQ(folder.read("real"), "old");
  io::write_file(folder.path("link"), "new");
  EXPECT_EQ(folder.read("real"), "new");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 2);
  EXPECT_TRUE(io::is_same_file(folder.path("link"), folder.path("./real")));
  EXPECT_THROW(io::require_writable(folder.path()), BadInput);
  EXPECT_THROW(io::require_writable(folder.path("absent/r.json")), BadInput);
}

TEST(Table, UsersTextStaysText) {
  const results::Table table{{{"Name"}, {"Rate", results::Align::right}},
                             {{{"=1+2", "-1.5"}}, {{"a|<b>*\x1b[1m\n", "2"}, {"say \"so\", _x_"}}}};
  EXPECT_EQ(results::to_csv(table), "Name,Rate,notes\n'=1+2,-1.5,\na|<b>*\\x1b[1m\\x0a,2,\"say \"\"so\"\", _x_\"\n");
  EXPECT_EQ(results::to_markdown(table),
            "| Name | Rate | Notes |\n| --- | ---: | --- |\n| =1+2 | -1.5 |  |\n"
            R"(| a\|&lt;b&gt;\*\\x1b\[1m\\x0a | 2 | say "so", \_x\_ |)"
            "\n");
  EXPECT_EQ(results::to_aligned_text(table),
            "Name               Rate\n=1+2               -1.5\na|<b>*\\x1b[1m\\x0a     2\n    say \"so\", _x_\n");
  EXPECT_EQ(io::printable("caf\xC3\xA9 \xC2\x9B \xFF"), "caf\xC3\xA9 \\xc2\\x9b \\xff");
  EXPECT_EQ(io::xml_escaped("<a href=\"&\">\x01"), "&lt;a href=&quot;&amp;&quot;&gt;\\x01");
}

TEST(Table, LongTextWrapsToFit) {
  const std::string words = io::joined(std::vector<std::string>(60, "word"), " ");
  const std::string text =
      results::to_aligned_text({{{"A"}, {"B", results::Align::right}, {"C"}}, {{{words, "1", words}, {words}}}});
  for (const std::string& line : io::split(text, '\n')) EXPECT_LE(line.size(), 120U);
  EXPECT_EQ(std::ranges::count(text, 'w'), 180);
}

TEST(RunOutput, ShowsWhatRanItsRateTimeSpreadPeakAndWarnings) {
  results::ResultFile file =
      file_of({gemm_result(8, 0.1, 0.01), without_rate(gemm_result(9, 1), Status::failed, "wrong answer")});
  file.results[0].work.parameters = 25557032;
  file.results[0].metrics["percent_of_peak"] = 85;
  file.results[0].warnings = {"it throttled"};
  EXPECT_EQ(results::format_results(file, "table"),
            "cuda:0: Tesla P40, 24.0 GiB\n"
            "Case      Params          Rate    Time  Spread  Of peak\n"
            "gemm m=8   25.6M  10.0 TFLOP/s  100 ms   ±1.0%      85%\n"
            "    it throttled\n"
            "gemm m=9                FAILED\n"
            "    wrong answer\n");
  EXPECT_CONTAINS(results::format_results(file, "markdown"), "| gemm m=9 |  | FAILED |  |  |  | wrong answer |");
  EXPECT_CONTAINS(results::format_results(file, "csv"), "gemm/size=9,gemm,cuda:0,Tesla P40,,failed,wrong answer,");
}

TEST(RunOutput, SecondsOfAudioComeWithTheirTokenCount) {
  results::ResultFile file = results::parse_result_file(kFullFile, "r.json");
  Result& result = file.results[0];
  result.headline = metric::audio_s_per_s;
  result.work.tokens = 128;
  result.metrics = {{"audio_s_per_s", 300}, {"tokens_per_s", 1280}, {"encoder_ms", 12.5}};
  for (const char* text : {"300 audio s/s", "128 tokens at 1280 tokens/s", "encoder_ms 12.5"}) {
    EXPECT_CONTAINS(results::format_results(file, "table"), text);
  }
}

TEST(RunOutput, AProfileIsComparedWithTheRooflineByOpAndByKind) {
  results::ResultFile file = results::parse_result_file(kFullFile, "r.json");
  file.results[0].profile.push_back({"Conv", "p", "", 1, 1.5, 1e12, 0, 0.875});
  const std::string text = squeezed(results::format_profile(file.results[0], "markdown"));
  EXPECT_CONTAINS(text, "|Conv|3|2.00s|100.0%|1.00|2.00|50.0%|");
  EXPECT_CONTAINS(text, "|o|2|500ms|25.0%|2.00|8.00|25.0%|q|");
  EXPECT_CONTAINS(squeezed(results::chrome_trace(file)),
                  R"("name":"p","cat":"Conv","ph":"X","pid":1,"tid":1,"ts":500000.0,"dur":1500000.0)");
}

}  // namespace
}  // namespace gpubench::testing
