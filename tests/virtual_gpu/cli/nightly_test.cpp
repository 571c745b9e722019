// A runner's nights through the command line, and through the GitHub Action's script.
#include <fmt/format.h>

#include "gate/baselines.hpp"
#include "tests/support/paths.hpp"
#include "tests/virtual_gpu/cli/virtual_cli.hpp"

namespace gpubench::testing {
namespace {

class Nightly : public ::testing::Test {
 protected:
  Nightly() { folder.write("s.yaml", "benchmarks: [{workload: gemm, size: 8}]"); }

  Outcome shell(const std::string& profile, const std::string& script, std::vector<std::string> variables = {}) const {
    variables.insert(variables.end(), {"GPUBENCH_VIRTUAL=" + profile, "FOLDER=" + folder.path(),
                                       "GATE_PROGRAM=" + binary_path("gpubench-virtual").string()});
    return run_program({"/bin/bash", "-ec", R"(cd "$FOLDER"; gpubench() { "$GATE_PROGRAM" "$@"; }; )" + script},
                       {variables});
  }

  Outcome job(const std::string& profile, const std::string& inputs = "") const {
    return shell(profile,
                 "GATE_SUITE=s.yaml GATE_DEVICE=all GATE_THRESHOLD=5 GATE_SAVE=true GATE_COMMIT=abc GATE_HISTORY=h "
                 "GATE_REPORTS='the reports' GITHUB_STEP_SUMMARY=step.md GATE_TAGS=$'a b\\n$(touch run)' " +
                     inputs + R"( "$SCRIPT")",
                 {"SCRIPT=" + data_path("../../scripts/ci-gate").string()});
  }

  std::vector<std::string> history() const { return gate::baseline_paths({folder.path("h")}); }

  // Every virtual card has one speed, so it is the past that changes.
  void make_the_history_older(double speed) {
    for (const std::string& path : history()) {
      results::ResultFile file = results::load_result_file(path);
      file.started.replace(0, 4, std::to_string(std::stoi(file.started) - 1));
      if (speed != 1) file.host.driver = "470.1";
      for (Result& result : file.results) result.metrics[result.headline] *= speed;
      results::save_result_file(file, path);
    }
  }

  TemporaryFolder folder;
};

TEST_F(Nightly, ALostCardFailsEveryNightUntilItIsAccepted) {
  ASSERT_EQ(shell("pascal,pascal", "gpubench run s.yaml -d all --repeat 2 -o h/").status, 0);
  EXPECT_EQ(shell("pascal,pascal", "gpubench run s.yaml -d cuda:1 --baseline h/ -o h/").status, 0);
  const std::string night = "gpubench run s.yaml -d all --baseline h/ -o h/";
  for (int again = 0; again < 2; ++again) {
    make_the_history_older(1);
    const Outcome lost = shell("pascal", night);
    EXPECT_EQ(lost.status, 1);
    EXPECT_CONTAINS(lost.out, "FAILED: 1 lost card, 1 ok");
  }
  EXPECT_EQ(shell("pascal", "gpubench accept h; " + night).status, 0);
  EXPECT_EQ(history().size(), 6U);
}

TEST_F(Nightly, TheActionStartsAHistoryFailsASlowdownAndAcceptsIt) {
  const Outcome first = job("pascal");
  ASSERT_EQ(first.status, 0) << first.err;
  EXPECT_CONTAINS(first.out, "::warning::");
  EXPECT_EQ(history().size(), 6U);
  const results::ResultFile file = results::load_result_file(folder.path("the reports/result.json"));
  EXPECT_EQ(file.commit, "abc");
  EXPECT_EQ(file.tags, (std::vector<std::string>{"a b", "$(touch run)"}));

  make_the_history_older(1.25);
  EXPECT_EQ(job("pascal", "GATE_SAVE=false").status, 1);
  EXPECT_EQ(history().size(), 6U);
  for (int night = 0; night < 2; ++night) EXPECT_EQ(job("pascal").status, 1);
  EXPECT_CONTAINS(folder.read("the reports/junit.xml"), R"(failures="1")");
  EXPECT_CONTAINS(folder.read("the reports/benchmark.json"), R"("unit": "TFLOP/s")");
  EXPECT_CONTAINS(folder.read("step.md"), "| SLOWER |");
  EXPECT_CONTAINS(folder.read("step.md"), "1 step, 0 drifts");
  EXPECT_CONTAINS(folder.read("the reports/report.html"), "time +25.0%.</b> driver: 470.1 -&gt; ");

  make_the_history_older(1);
  EXPECT_EQ(job("pascal", "GATE_ACCEPT=true").status, 0);
  EXPECT_EQ(job("pascal").status, 0);
  EXPECT_EQ(history().size(), 10U);
  EXPECT_EQ(job("pascal", "GATE_STRICT=yes").status, 2);
  EXPECT_EQ(job("pascal+no-driver").status, 3);
}

TEST_F(Nightly, AcceptMarksOneCopyAndRefusesWhatCannotBeALevel) {
  ASSERT_EQ(shell("pascal", "gpubench run s.yaml -o h/").status, 0);
  make_the_history_older(2);
  const Outcome run = shell("pascal", R"(gpubench run s.yaml -o new.json
    gpubench accept h new.json --filter gemm; gpubench accept h new.json
    gpubench check new.json --baseline h; gpubench check h/*accepted.json --baseline h
    sed 's/"complete": true/"complete": false/' new.json > short.json; mkdir empty)");
  EXPECT_EQ(run.status, 0) << run.out << run.err;
  const std::pair<const char*, const char*> refusals[] = {
      {"accept new.json h", "is not a folder"},
      {"accept empty", "holds no baseline"},
      {"accept h s.yaml", "s.yaml"},
      {"accept empty short.json", "did not finish"},
      {"accept h --filter conv", "no case matches"},
      {"history h --filter conv", "no measured case matches"},
      {"history absent", "cannot read absent"},
      {"check new.json --baseline h --junit x --markdown x", "would overwrite"},
      {"check new.json --baseline h --benchmark-json new.json", "would overwrite"}};
  for (const auto& [command, message] : refusals) {
    const Outcome refused = shell("pascal", fmt::format("gpubench {}", command));
    EXPECT_EQ(refused.status, 2) << command;
    EXPECT_CONTAINS(refused.err, message);
  }
  EXPECT_EQ(history().size(), 2U);
}

}  // namespace
}  // namespace gpubench::testing
