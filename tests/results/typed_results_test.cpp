// Causes, units, kinds of warnings and titles: as they are saved, as released files get them, and on the screen.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "io/text.hpp"
#include "results/run_output.hpp"
#include "results/wording.hpp"
#include "suite/suite.hpp"
#include "tests/results/samples.hpp"
#include "tests/support/process.hpp"

namespace gpubench::testing {
namespace {

Result read_back(std::string_view fields) {
  const std::string text = fmt::format(R"({{"format": "gpubench-result", "version": 1, "devices": [{{"id": "cpu"}}],
      "results": [{{"id": "a", "workload": "external", "device": "cpu", "tool": "t", {}}}]}})",
                                       fields);
  return results::parse_result_file(text, "f").results.at(0);
}

TEST(TypedResult, IsSavedWhateverItsTextSays) {
  results::ResultFile file = file_of({gemm_result(8, 1), gemm_result(9, 1)});
  file.results[0].fail(Cause::timeout, "poor cooling");
  file.results[1].tool = "mine";
  file.results[1].headline = {"tflops", "furlongs", Better::lower};
  file.results[1].warnings = {"plain", {"loud", Warning::Kind::noisy}};
  file.verdict = file.verdicts["cuda:0"] = results::Verdict::fix_host;
  const results::ResultFile read = results::parse_result_file(results::to_json_text(file), "f");
  EXPECT_EQ(read.results[0].cause, Cause::timeout);
  EXPECT_EQ(read.results[1].headline.unit, "furlongs");
  EXPECT_EQ(read.results[1].headline.better, Better::lower);
  EXPECT_EQ(read.results[1].warnings, file.results[1].warnings);
  EXPECT_EQ(read.verdict, results::Verdict::fix_host);
  EXPECT_EQ(read.verdicts, file.verdicts);
  EXPECT_EQ(read_back(R"("status": "failed", "cause": "of_a_later_version")").cause, Cause::error);
}

TEST(TypedResult, AReleasedFileGetsItsCause) {
  const std::pair<const char*, Cause> failures[] = {
      {"poor cooling: the card reached 95 C", Cause::overheated},
      {"3 wrong words in the output of 9 matrix products; 1 wrong word in the memory test, the highest",
       Cause::bad_memory},
      {"wrong answer from Matmul (plan 0)", Cause::wrong_answer},
      {"the worker made no progress for 3 s (timeout), and was stopped", Cause::timeout},
      {"the worker crashed with signal 11", Cause::fault},
      {"the card was lost: it fell off the bus", Cause::device_lost},
      {"its figure is not above zero", Cause::error}};
  for (const auto& [reason, cause] : failures)
    EXPECT_EQ(read_back(fmt::format(R"("status": "failed", "reason": "{}")", reason)).cause, cause) << reason;
  EXPECT_EQ(read_back(R"("status": "skipped", "reason": "does not fit: needs 2 GiB")").cause, Cause::out_of_memory);
  EXPECT_EQ(read_back(R"("status": "skipped", "reason": "no bf16")").cause, Cause::unsupported);
}

TEST(TypedResult, AReleasedFileGetsItsUnitAndDirection) {
  const std::tuple<const char*, const char*, Better> keys[] = {
      {"busbw_gbps", "GB/s", Better::higher},         {"latency_us", "us", Better::lower},
      {"render_time_s", "s", Better::lower},          {"ns_per_day", "ns/day", Better::higher},
      {"time_ms_higher", "ms", Better::higher},       {"joules_lower", "joules", Better::lower},
      {"audio_s_per_s", "audio s/s", Better::higher}, {"msec", "msec", Better::lower}};
  for (const auto& [key, unit, better] : keys) {
    const Result result = read_back(fmt::format(
        R"("status": "ok", "headline": "{0}", "metrics": {{"{0}": 1}}, "warnings": ["not verified by gpubench"])",
        key));
    EXPECT_EQ(result.headline.unit, unit);
    EXPECT_EQ(result.headline.better, better) << key;
    EXPECT_EQ(result.warnings.at(0).kind, Warning::Kind::not_verified);
  }
}

TEST(CaseTitle, IsAsPeopleWriteIt) {
  const std::pair<const char*, const char*> titles[] = {
      {"llm weights=q4_0 depth=512", "SmolLM2-135M Q4_0 tg128 @512"},
      {"llm model=llama3.2-1b weights=q4_k_m phase=prefill dtype=bf16", "Llama-3.2-1B Q4_K_M pp512 dtype=bf16"},
      {"llm model=tinyllama-1.1b dtype=fp32 prompt=64 batch=2 graph=false",
       "TinyLlama-1.1B FP32 tg128 @64 batch=2 graph=false"},
      {"llm phase=serve", "SmolLM2-135M FP16 serve pp512+tg128 batch=16 requests=64"},
      {"gemm size=8 k=4 dtype=fp16 accumulate=fp16", "gemm 8x8x4 fp16 accumulate=fp16"},
      {"conv batch=2 channels=3 height=8 filters=6 kernel=7 pad=0 pass=data",
       "conv 2x3x8x8 filters=6x7x7 pad=0 fp32 data"},
      {"bandwidth size=1GB", "bandwidth copy 1GB"},
      {"train image=32", "train resnet50 batch=64 image=32 fp32"}};
  for (const auto& [words, title] : titles)
    EXPECT_EQ(results::case_title(suite::load_suite(io::split(words, ' ')).cases.at(0)), title);
}

TEST(RunOutput, FitsEightyColumnsAndSaysEachNoteOnce) {
  results::ResultFile file = file_of({});
  const suite::Suite sweep = suite::load_suite({"llm", "weights=q4_0,q8_0", "phase=prefill,decode", "depth=0,512"});
  for (const Case& benchmark : sweep.cases) {
    Result& result = file.results.emplace_back(gemm_result(8, 0.1));
    result.workload = benchmark.workload;
    result.params = benchmark.params;
    result.work.parameters = 135e6;
    result.headline = metric::tokens_per_s;
    result.metrics.insert({{metric::tokens_per_s, 1234}, {metric::percent_of_peak, 50}});
    result.warnings = {"of every case"};
    if (file.results.size() % 2 == 0)
      result.warnings.emplace_back(fmt::format("it waited {}%", file.results.size()), Warning::Kind::cpu_wait);
  }
  file.results[0].warnings.emplace_back("of the first alone");
  const std::string screen = results::format_results(file, "table");
  for (const std::string& line : io::split(screen, '\n')) EXPECT_LE(line.size(), 81U) << line;  // "±" has two bytes.
  EXPECT_EQ(std::ranges::count(screen, '\n'), 13) << screen;
  EXPECT_CONTAINS(screen, "50%\n    of the first alone\nSmolLM2-135M Q4_0 pp512 @512");
  EXPECT_TRUE(screen.ends_with("50%  [1]\n[1] the processor was busy with other work\nNote: of every case\n"))
      << screen;
  for (const char* detail : {"it waited 4%", "135M  1234", "10.0 TFLOP/s"})
    EXPECT_CONTAINS(results::format_results(file, "table", true), detail);
}

}  // namespace
}  // namespace gpubench::testing
