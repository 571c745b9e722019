// `gpubench burn` as users run it: on the CPU, and on virtual cards with planted faults.
#include <gtest/gtest.h>

#include <csignal>
#include <fstream>

#include "results/result_file.hpp"
#include "tests/support/mpirun.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/process.hpp"

namespace gpubench::testing {
namespace {

TEST(BurnOnCpu, PassesAndSavesItsSeries) {
  const TemporaryFolder folder;
  const Outcome outcome = run_program(
      {"gpubench", "burn", "-d", "cpu", "--duration", "300ms", "--memory", "16 MiB", "-o", folder.path("burn.json")});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_CONTAINS(outcome.out, "PASS: cpu");
  const results::ResultFile file = results::load_result_file(folder.path("burn.json"));
  const Result& result = file.results.at(0);
  EXPECT_TRUE(file.complete);
  EXPECT_GE(result.metrics.at("memory_rounds"), 1);
  EXPECT_GE(result.metrics.at("duration_s"), 0.29);
  EXPECT_GT(result.memory_bytes, 15 << 20);
  EXPECT_LE(result.memory_bytes, 16 << 20);
  EXPECT_DOUBLE_EQ(result.metrics.at("tflops"), *result.work.flops / 1e12 / result.time->median_s);
  EXPECT_GT(result.telemetry->series.front().tflops, 0);
  EXPECT_EQ(result.telemetry->series.back().errors, 0);
}

TEST(BurnOnCpu, RefusesBadInputBeforeAnyLoad) {
  for (const auto& [option, value] : std::vector<std::pair<std::string, std::string>>{{"--duration", "0"},
                                                                                      {"--duration", "soon"},
                                                                                      {"--memory", "1KiB"},
                                                                                      {"--max-temp", "900"},
                                                                                      {"--dtype", "int4"}}) {
    const Outcome outcome = run_program({"gpubench", "burn", "-d", "cpu", option, value});
    EXPECT_EQ(outcome.status, 2) << option;
    EXPECT_CONTAINS(outcome.err, option);
  }
}

TEST(BurnOnCpu, TestingNothingIsNoPassAndKeepsAnEarlierFile) {
  const TemporaryFolder folder;
  const std::string earlier = R"({"format": "gpubench-result", "version": 1, "results": [)";  // Cut short.
  const Outcome outcome =
      run_program({"gpubench", "burn", "-d", "cpu", "--memory", "15TiB", "-o", folder.write("burn.json", earlier)});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_CONTAINS(outcome.out, "NOT TESTED: cpu");
  EXPECT_EQ(folder.read("burn.json"), earlier);
}

TEST(BurnOnCpu, CtrlCLeavesTheVerdictSoFarAndNoProcess) {
  Process burn({"gpubench", "burn", "-d", "cpu", "--duration", "1h", "--memory", "8MiB", "--format", "json"});
  ASSERT_TRUE(burn.wait_for_log("/1:00:00"));
  pid_t worker = 0;
  const std::string id = std::to_string(burn.id());
  std::ifstream("/proc/" + id + "/task/" + id + "/children") >> worker;
  kill(burn.id(), SIGINT);
  const Outcome outcome = burn.wait();
  EXPECT_EQ(outcome.status, 130);
  const results::ResultFile file = results::parse_result_file(outcome.out, "output");
  EXPECT_FALSE(file.complete);
  EXPECT_EQ(file.results.at(0).status, Status::ok);
  EXPECT_FALSE(worker != 0 && std::filesystem::exists("/proc/" + std::to_string(worker)));
}

class BurnOnVirtualGpu : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(binary_path("gpubench-virtual"))) GTEST_SKIP() << "built without CUDA";
  }
  void burn(const std::string& cards, std::vector<std::string> more = {}) {
    more.insert(more.begin(), {"gpubench-virtual", "burn", "--duration", "10s", "-o", folder_.path("burn.json")});
    outcome_ = run_program(more, {{"GPUBENCH_VIRTUAL=" + cards}});
    results_ = results::load_result_file(folder_.path("burn.json")).results;
  }

  TemporaryFolder folder_;
  Outcome outcome_;
  std::vector<Result> results_;
};

TEST_F(BurnOnVirtualGpu, SoundCardsPassTogetherOverNearlyAllTheirMemory) {
  burn("pascal+memory=8+throttle,hopper+memory=4", {"--dtype", "Half"});
  ASSERT_EQ(outcome_.status, 0) << outcome_.err;
  ASSERT_EQ(results_.size(), 2U);
  EXPECT_EQ(results_[0].params.text("dtype"), "fp16");
  EXPECT_GT(results_[1].memory_bytes, 0.9 * (4 << 20));
  EXPECT_TRUE(results_[0].metrics.contains("throttled_after_s"));
  EXPECT_FALSE(results_[1].metrics.contains("throttled_after_s"));
  EXPECT_EQ(results_[1].telemetry->series.back().temperature_c, 51);
  EXPECT_CONTAINS(outcome_.err, "TFLOP/s  51 C  200 W  1500 MHz  0 errors");
}

TEST_F(BurnOnVirtualGpu, EachFaultIsFoundOnItsOwnCard) {
  for (const auto& [fault, words] :
       std::vector<std::pair<std::string, std::string>>{{"flipped-bit=20", "1 wrong word in the output of"},
                                                        {"nan-later=20", "wrong words in the output of"},
                                                        {"nan", "the first matrix product was wrong"},
                                                        {"wrong-output", "the first matrix product was wrong"},
                                                        {"stuck-bit", "(bits 0x00000010)"},
                                                        {"aliased-memory", "in the memory test"},
                                                        {"overheat=6", "poor cooling"},
                                                        {"lost-card=6", "fell off the bus"},
                                                        {"ecc-error=6", "ncorrectable"},
                                                        {"crash", "crashed"}}) {
    SCOPED_TRACE(fault);
    burn("hopper+memory=4,hopper+memory=4+" + fault);
    EXPECT_EQ(outcome_.status, 1);
    EXPECT_CONTAINS(outcome_.err, "FAULT: cuda:1 (Virtual Hopper, PCI 0000:");
    EXPECT_EQ(results_.at(0).status, Status::ok);
    EXPECT_EQ(results_.at(1).status, Status::failed);
    EXPECT_CONTAINS(results_.at(1).reason, words);
    EXPECT_TRUE(results_.at(1).metrics.empty());
  }
}

TEST_F(BurnOnVirtualGpu, TheLoadStopsAtTheTemperatureLimit) {
  burn("hopper+memory=4+overheat=6");
  EXPECT_LT(results_.at(0).telemetry->series.back().time_s, 7);
  EXPECT_EQ(results_.at(0).telemetry->temperature_c, 90);
  burn("hopper+memory=4", {"--max-temp", "45"});
  EXPECT_EQ(outcome_.status, 1);
  EXPECT_CONTAINS(outcome_.out, "poor cooling");
}

TEST_F(BurnOnVirtualGpu, AHungCardIsAFault) {
  burn("hopper+memory=4+hang", {"--timeout", "1"});
  EXPECT_EQ(outcome_.status, 1);
  EXPECT_CONTAINS(results_.at(0).reason, "no work was completed for 1 s");
}

TEST_F(BurnOnVirtualGpu, UnderMpiNoPassingRankHidesAFault) {
  if (!has_mpirun()) GTEST_SKIP() << "Open MPI's mpirun is not installed";
  for (const auto& [faulty, cards] :
       std::vector<std::pair<std::size_t, std::string>>{{1, "hopper+memory=4,hopper+memory=4+stuck-bit"},
                                                        {0, "hopper+memory=4+crash,hopper+memory=4"},
                                                        {1, "hopper+memory=4,hopper+memory=4+hang"}}) {
    SCOPED_TRACE(cards);
    const Outcome job = run_program(under_mpirun(2, {"gpubench-virtual", "burn", "--duration", "10s", "--timeout", "3",
                                                     "--format", "json", "-o", folder_.path("burn.json")}),
                                    {{"GPUBENCH_VIRTUAL=" + cards}});
    EXPECT_EQ(job.status, 1);
    EXPECT_CONTAINS(job.err, "FAULT: rank " + std::to_string(faulty));
    EXPECT_EQ(job.out, folder_.read("burn.json"));
    const results::ResultFile file = results::load_result_file(folder_.path("burn.json"));
    EXPECT_TRUE(file.complete);
    EXPECT_EQ(file.results.at(faulty).status, Status::failed);
    EXPECT_EQ(file.results.at(faulty).ranks.at(0).rank, static_cast<int>(faulty));
    EXPECT_EQ(file.results.at(1 - faulty).status, Status::ok);
  }
}

}  // namespace
}  // namespace gpubench::testing
