// `run`, `check`, `list` and `devices`, through the binary and on the CPU.
#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "io/json.hpp"
#include "io/text.hpp"
#include "results/result_file.hpp"
#include "system/system_files.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/process.hpp"

namespace gpubench::testing {
namespace {

using Words = std::vector<std::string>;

// Samples for 30 seconds at most and one at least, so a test can catch it running.
constexpr std::string_view kSlowMiddle = R"(
defaults: {workload: gemm, max_time: 0.01}
benchmarks: [{size: 16}, {size: 512, max_time: 30, timeout: 5}, {size: 24}])";

class Cli : public ::testing::Test {
 protected:
  // '@' stands for the test's folder.
  Words words_of(const std::string& line) const {
    Words words = io::split("gpubench " + line, ' ');
    for (std::string& word : words) {
      if (word.starts_with('@')) word = folder.path(word.substr(1));
    }
    return words;
  }
  Outcome gpubench(const std::string& line, const std::string& input = "") const {
    return run_program(words_of(line), {.input = input});
  }
  Outcome tiny_run(const std::string& options) const {
    return gpubench("run gemm size=16 max_time=0.01 -d cpu " + options);
  }
  results::ResultFile saved(const std::string& name = "r.json") const {
    return results::load_result_file(folder.path(name));
  }

  // Returns the worker, once the first case has finished.
  pid_t start_slow_run() {
    folder.write("s.yaml", kSlowMiddle);
    running.emplace(words_of("run @s.yaml -d cpu -o @r.json"));
    EXPECT_TRUE(running->wait_for_log("[1/3]"));
    for (const std::filesystem::path& process : system::folder_entries("/proc")) {
      if (system::field_of(system::file_text(process / "status"), "PPid") == std::to_string(running->id()))
        return std::stoi(process.filename());
    }
    throw std::runtime_error("the run has no worker");
  }

  void expect_only_the_middle_case_lost(const std::string& reason) {
    EXPECT_EQ(running->wait().status, 1);
    const results::ResultFile file = saved();
    ASSERT_EQ(file.results.size(), 3U);
    EXPECT_TRUE(file.complete);
    EXPECT_EQ(file.results[0].status, Status::ok);
    EXPECT_EQ(file.results[1].status, Status::failed);
    EXPECT_CONTAINS(file.results[1].reason, reason);
    EXPECT_EQ(file.results[2].status, Status::ok);
  }

  TemporaryFolder folder;
  std::optional<Process> running;
};

TEST_F(Cli, RunPrintsResultsLogsProgressAndSavesTheSameJson) {
  const Outcome run = gpubench("run - -d cpu --format JSON -o @r.json --label box --filter m=(16|24),",
                               "benchmarks: [{workload: gemm, size: [16, 24, 160], max_time: 0.01}]");
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_EQ(run.out, folder.read("r.json"));
  EXPECT_CONTAINS(run.err, "[2/2] cpu gemm 24x24x24 fp32: ");
  EXPECT_EQ(run.err.find_first_of("\r\x1b"), std::string::npos);
  EXPECT_FALSE(contains(run.out, folder.path()));

  const results::ResultFile file = saved();
  EXPECT_TRUE(file.complete);
  EXPECT_EQ(file.label, "box");
  EXPECT_TRUE(file.build.libraries.contains("onednn"));
  ASSERT_EQ(file.results.size(), 2U);
  EXPECT_EQ(file.results[0].work.flops, 2 * 16 * 16 * 16);
  EXPECT_DOUBLE_EQ(file.results[0].metrics.at("tflops"), 8192 / 1e12 / file.results[0].time->median_s);
}

TEST_F(Cli, WhatALibraryPrintsStaysOutOfTheResults) {
  const Outcome run = run_program(words_of("run gemm size=256 max_time=0.01 -d cpu --format json"),
                                  {{"ONEDNN_VERBOSE=1", "DNNL_VERBOSE=1"}});
  EXPECT_CONTAINS(run.err, "_verbose");
  EXPECT_EQ(results::parse_result_file(run.out, "out").results.at(0).status, Status::ok);
}

TEST_F(Cli, BadInputIsStatusTwoBeforeAnythingRuns) {
  folder.write("s.yaml", kSlowMiddle);
  const std::pair<std::string, std::string> lines[] = {
      {"rn", "did you mean 'run'?"},
      {"run --dryrun", "did you mean '--dry-run'?"},
      {"run --format jsno", "did you mean 'json'?"},
      {"run gemm -d gpu0", "--device cannot be 'gpu0'"},
      {"run gemm --filter (", "not a POSIX extended regular expression"},
      {"run gemm --max-temp hot", "--max-temp must be a number"},
      {"run gemm --strict", "--strict needs a --baseline"},
      {"run gemm -o @absent/r.json", "cannot write"},
      {"run @s.yaml -o @./s.yaml", "would overwrite"},
      {"run gemm -o", "--output"},
      {"list gemn", "did you mean 'gemm'?"},
      {"check @s.yaml", "--baseline is required"},
      {"check @s.yaml --baseline @s.yaml", "s.yaml: not valid JSON"},
      {"check @s.yaml --baseline @", "holds no baseline"}};
  for (const auto& [line, message] : lines) {
    const Outcome run = gpubench(line);
    EXPECT_EQ(run.status, 2) << line;
    EXPECT_EQ(run.out, "") << line;
    EXPECT_CONTAINS(run.err, message);
  }
}

TEST_F(Cli, AGpuThatIsNotThereIsStatusThree) {
  const Outcome run = gpubench("run gemm -d cuda:999 -o @r.json");
  EXPECT_EQ(run.status, 3);
  EXPECT_CONTAINS(run.err, "there is no cuda:999");
  EXPECT_FALSE(std::filesystem::exists(folder.path("r.json")));
}

TEST_F(Cli, ASkippedCaseIsNoFailureUnlessNothingWasMeasured) {
  ASSERT_EQ(gpubench("run gemm size=16,1000000 max_time=0.01 -d cpu -o @r.json").status, 0);
  EXPECT_EQ(saved().results.at(1).status, Status::skipped);
  const std::string good = folder.read("r.json");
  EXPECT_EQ(gpubench("run gemm size=1000000 -d cpu -o @r.json").status, 1);
  EXPECT_EQ(tiny_run("--filter conv -o @r.json").status, 1);
  EXPECT_EQ(folder.read("r.json"), good);
}

TEST_F(Cli, ADryRunTellsMemoryAndDurationAndSavesNothing) {
  const Outcome run = gpubench("run gemm size=8192,1000000 -d cpu --dry-run --format json -o @r.json");
  ASSERT_EQ(run.status, 0) << run.err;
  const io::Json cases = io::parse_json(run.out)["cases"];
  EXPECT_GE(cases[0]["memory_bytes"].get<std::int64_t>(), 3LL * 8192 * 8192 * 4);
  EXPECT_GT(cases[0]["estimated_s"].get<double>(), 1);
  EXPECT_TRUE(cases[1].contains("reason"));
  EXPECT_FALSE(std::filesystem::exists(folder.path("r.json")));
}

TEST_F(Cli, AProfileIsATableAndATrace) {
  EXPECT_CONTAINS(tiny_run("--trace @t.json").out, "Profile of gemm 16x16x16 fp32");
  EXPECT_EQ(io::parse_json(folder.read("t.json"))["traceEvents"].back()["cat"].get<std::string>(), "Matmul");
}

TEST_F(Cli, AKilledWorkerCostsOneCase) {
  kill(start_slow_run(), SIGKILL);
  expect_only_the_middle_case_lost("ran out of memory");
}

TEST_F(Cli, AHungWorkerCostsOneCase) {
  kill(start_slow_run(), SIGSTOP);
  expect_only_the_middle_case_lost("no progress for 5 s");
}

TEST_F(Cli, AnInterruptKeepsWhatHasFinishedAndLeavesNoWorker) {
  for (const int signal : {SIGINT, SIGTERM}) {
    const pid_t worker = start_slow_run();
    kill(worker, SIGSTOP);
    kill(running->id(), signal);
    const Outcome run = running->wait();
    EXPECT_EQ(run.status, 130);
    EXPECT_CONTAINS(run.out, "gemm 16x16x16");
    EXPECT_FALSE(saved().complete);
    EXPECT_EQ(saved().results.size(), 1U);
    EXPECT_EQ(kill(worker, 0), -1);
  }
}

// A traced process that stops on its way out is as dead to its parent's wait as one that is stuck in the driver.
TEST_F(Cli, AWorkerThatCannotBeReapedHoldsNoResultBack) {
  const pid_t worker = start_slow_run();
  if (ptrace(PTRACE_SEIZE, worker, nullptr, PTRACE_O_TRACEEXIT) != 0) GTEST_SKIP() << "this machine forbids ptrace";
  kill(running->id(), SIGINT);
  const Outcome run = running->wait();
  ptrace(PTRACE_DETACH, worker, nullptr, nullptr);
  waitpid(worker, nullptr, WNOHANG);
  EXPECT_EQ(run.status, 130);
  EXPECT_CONTAINS(run.err, "was killed, but has not ended");
  EXPECT_CONTAINS(run.out, "gemm 16x16x16");
  EXPECT_EQ(saved().results.size(), 1U);
}

TEST_F(Cli, AKilledRunLeavesAValidFileAndTakesItsWorkerAlong) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);  // The orphan becomes this process's child.
  const pid_t worker = start_slow_run();
  kill(running->id(), SIGKILL);
  running->wait();
  int status = 0;
  ASSERT_EQ(waitpid(worker, &status, 0), worker);
  EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
  EXPECT_EQ(saved().results.at(0).status, Status::ok);
}

TEST_F(Cli, AFullDiskOrAClosedPipeBreaksNoFile) {
  const auto shell = [&](const std::string& script) {
    return run_program(
        {"/bin/bash", "-c",
         "set -o pipefail; run() { \"$0\" run gemm size=16,24 max_time=0.01 -d cpu -o \"$1\"; }; " + script,
         binary_path("gpubench"), folder.path("r.json")});
  };
  EXPECT_EQ(shell(R"(run "$1" 2>&1 | true)").status, 0);
  EXPECT_TRUE(saved().complete);
  EXPECT_EQ(shell(R"(run "$1" > /dev/full)").status, 1);

  const std::string good = folder.read("r.json");
  const Outcome full = shell(R"(ulimit -f 1; run "$1")");
  EXPECT_EQ(full.status, 1);
  EXPECT_CONTAINS(full.err, "File too large");
  EXPECT_CONTAINS(full.out, "gemm 24x24x24");
  EXPECT_EQ(folder.read("r.json"), good);
}

TEST_F(Cli, NoOtherCommandBreaksAFileOrReplacesItWithNothing) {
  ASSERT_EQ(tiny_run("-o @r.json").status, 0);
  const std::string good = folder.read("r.json");
  const auto shell = [&](const std::string& script) {
    return run_program({"/bin/bash", "-c", "set -o pipefail; cd \"$1\"; " + script, binary_path("gpubench"),
                        folder.path(), data_path("other_tools/real")});
  };
  EXPECT_CONTAINS(shell(R"("$0" doctor -d cpu --probes none -o r.json)").err, "left as it was");
  EXPECT_EQ(folder.read("r.json"), good);
  for (const std::string command : {R"("$0" import "$2/llama-bench.json")", R"("$0" doctor -d cpu --probes none)",
                                    R"("$0" burn -d cpu --duration 0.1 --memory 1MiB)", R"("$0" report r.json)"}) {
    SCOPED_TRACE(command);
    folder.write("out", "");
    shell(command + " -o out 2>&1 | true");
    const std::string whole = folder.read("out");
    EXPECT_TRUE(whole.ends_with("}\n") || whole.ends_with("</html>\n"));
    const Outcome full = shell("(ulimit -f 1; " + command + " -o out) 2>&1 | cat");
    EXPECT_EQ(full.status, 1);
    EXPECT_CONTAINS(full.out, "File too large");
    EXPECT_EQ(folder.read("out"), whole);
  }
  EXPECT_EQ(system::folder_entries(folder.path()).size(), 2U);
}

TEST_F(Cli, ADecimalCommaLocaleChangesNoNumber) {
  const Outcome made = run_program({"/bin/sh", "-c", R"(localedef -i de_DE -f ISO-8859-1 "$0")", folder.path("de_DE")});
  const Launch german{{"LOCPATH=" + folder.path(), "LC_ALL=de_DE"}};
  if (run_program({"/usr/bin/printf", "%.1f", "1"}, german).out != "1,0") GTEST_SKIP() << "no de_DE: " << made.err;
  folder.write("s.json", R"({"benchmarks": [{"workload": "bandwidth", "size": "0.5 MiB", "max_time": 0.01}]})");
  ASSERT_EQ(run_program(words_of("run @s.json -d cpu -o @r.json"), german).status, 0);
  EXPECT_EQ(saved().results.at(0).params.number("max_time"), 0.01);
  folder.write("tool.txt", system::file_text(data_path("other_tools/real/llama-bench.txt")));
  for (const char* line :
       {"run @s.json -d cpu --dry-run --format csv", "check @r.json --baseline @r.json --threshold 2.5",
        "compare @r.json p40 --price p40=179.5", "report @r.json -o /dev/stdout", "import @tool.txt --format csv"}) {
    const Outcome run = run_program(words_of(line), german);
    EXPECT_EQ(run.status, 0) << line << ": " << run.err;
    EXPECT_EQ(run.out, gpubench(line).out) << line;
  }
}

TEST_F(Cli, TheGateMeasuresASuspectAgainAndCheckAgrees) {
  ASSERT_EQ(tiny_run("-o @r.json").status, 0);
  EXPECT_EQ(gpubench("check @r.json --baseline @r.json").status, 0);
  results::ResultFile baseline = saved();
  baseline.results[0].metrics["tflops"] *= 1e12;  // Beyond any noise.
  results::save_result_file(baseline, folder.write("old/a.json", ""));

  const Outcome run = tiny_run("--baseline @old -o @r.json -v");
  EXPECT_EQ(run.status, 1);
  EXPECT_CONTAINS(run.out, "FAILED: 1 slower");
  EXPECT_EQ(saved().results.size(), 3U);
  EXPECT_EQ(std::ranges::count_if(io::split(run.err, '\n'),
                                  [](const std::string& line) {
                                    return line.starts_with("debug: worker ") && line.ends_with(" started");
                                  }),
            3);

  EXPECT_EQ(gpubench("check --baseline @old/a.json @r.json --format junit -o @j.xml --threshold 10%").status, 1);
  EXPECT_CONTAINS(folder.read("j.xml"), R"(failures="1")");
  EXPECT_EQ(tiny_run("--baseline @old -o @old/a.json").status, 2);
  EXPECT_EQ(gpubench("check @r.json --baseline @old -o @old/a.json").status, 2);

  baseline.devices[0].name = "Another";
  results::save_result_file(baseline, folder.path("old/a.json"));
  const Outcome other = tiny_run("--baseline @old");
  EXPECT_EQ(other.status, 2);
  EXPECT_EQ(other.out, "");
}

TEST_F(Cli, ListAndDevicesSayWhatThereIs) {
  const std::string overview = gpubench("list").out;
  for (const char* name : {"smoke", "gemm", "resnet50", "dtype=fp32"}) EXPECT_CONTAINS(overview, name);
  EXPECT_CONTAINS(gpubench("list bandwidth").out, "1GiB");
  EXPECT_EQ(io::parse_json(gpubench("list --format json").out)["workloads"][0]["name"].get<std::string>(), "allreduce");
  EXPECT_CONTAINS(gpubench("devices").out, "onednn");
  const io::Json cpu = io::parse_json(gpubench("devices --format json").out)["devices"].back();
  EXPECT_TRUE(cpu["id"] == "cpu" && cpu["usable"] == true);
}

TEST_F(Cli, EveryCommandHasHelpWithAnExample) {
  EXPECT_TRUE(gpubench("--version").out.starts_with("gpubench 0."));
  for (const cli::Command& command : cli::commands()) {
    if (command.summary.empty()) continue;
    const Outcome help = gpubench(command.name + " --help");
    EXPECT_EQ(help.status, 0);
    EXPECT_CONTAINS(help.out, "  gpubench " + command.name);
  }
}

}  // namespace
}  // namespace gpubench::testing
