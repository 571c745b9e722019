// The workload `external`, through the binary and on the CPU, with shell scripts for programs.
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "gpubench/errors.hpp"
#include "io/text.hpp"
#include "results/other_tools.hpp"
#include "results/rates.hpp"
#include "results/result_file.hpp"
#include "results/run_output.hpp"
#include "results/user_metric.hpp"
#include "runner/runner.hpp"
#include "suite/suite.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/process.hpp"
#include "tools/external_case.hpp"
#include "tools/external_run.hpp"
#include "tools/pattern.hpp"

namespace gpubench::testing {
namespace {

using Words = std::vector<std::string>;

Case case_of(const std::string& keys) {
  const suite::Suite suite = suite::parse_suite("benchmarks: [{workload: external, " + keys + "}]", "s.yaml");
  EXPECT_EQ(suite.cases.size(), 1U);
  return suite.cases.at(0);
}

std::string refusal(const std::string& keys) {
  try {
    return "accepted " + case_of(keys).id;
  } catch (const BadInput& error) {
    return error.what();
  }
}

TEST(ExternalCase, ACommandIsOneListWhoseWordsSurvive) {
  const Words words = {"/opt/x y/run", "", "a,b", "a,b", " c ", "007"};
  EXPECT_EQ(case_of(R"(command: ["/opt/x y/run", "", "a,b", "a,b", " c ", 007], pointer: /a)").words, words);
  const suite::Suite typed = suite::load_suite(
      {"external", R"(command=["/opt/x y/run", "", "a,b", 'a,b', " c ", 007])", "pattern=[a]{1,2}(b)[c]"});
  EXPECT_EQ(typed.cases.at(0).words, words);
  EXPECT_EQ(typed.cases.at(0).params.text("pattern"), "[a]{1,2}(b)[c]");
  EXPECT_EQ(suite::load_suite({"external", "command=sh,-c,echo 1,,007", "pointer=/a"}).cases.at(0).words,
            (Words{"sh", "-c", "echo 1", "", "007"}));
  EXPECT_THROW(suite::load_suite({"external", "command=echo 1,2", "pointer=/a"}), BadInput);
}

TEST(ExternalCase, EveryScratchOfAWordIsTheFolder) {
  const Case twice = case_of(R"y(command: [sh, -c, "echo 5 > {scratch}/out && cat {scratch}/out"], pattern: '(\d+)')y");
  const Result result = tools::measure_external(twice, {.id = "cpu"}, [](std::string_view) { return ""; }).result;
  EXPECT_EQ(result.metrics.at("score"), 5);
}

TEST(ExternalCase, KeysThatMakeNoSenseAreExplained) {
  EXPECT_CONTAINS(refusal("command: echo 1, pointer: /a"), "never a shell line");
  EXPECT_CONTAINS(refusal("tool: sysbench, args: --time 1"), "never a shell line");
  EXPECT_CONTAINS(refusal("name: x"), "needs a tool");
  EXPECT_CONTAINS(refusal("command: [x]"), "where the figure is");
  EXPECT_CONTAINS(refusal("command: [x], pointer: /a, pattern: (a)"), "where the figure is");
  EXPECT_CONTAINS(refusal("command: [x], args: [y], tool: sysbench"), "args go with a tool");
  EXPECT_CONTAINS(refusal("command: [''], pointer: /a"), "cannot be empty");
  EXPECT_CONTAINS(refusal("command: [x], pattern: a"), "one group");
  EXPECT_CONTAINS(refusal("command: [x], pattern: (a"), "no regular expression");
  EXPECT_CONTAINS(refusal("command: [x], pointer: a.b"), "no JSON pointer");
  EXPECT_CONTAINS(refusal("tool: sysbench, unit: ms"), "its own unit");
  EXPECT_CONTAINS(refusal("tool: ai-benchmark"), "cannot be");
  EXPECT_CONTAINS(refusal("tool: blender, command: [launcher, --submit]"), "publish");
}

TEST(ExternalCase, DifferentCommandsHaveDifferentIdsAndNoFolders) {
  std::set<std::string> ids;
  for (const char* keys : {"command: [/home/a/x, b], pointer: /a", "command: [/home/b/x, b], pointer: /a",
                           "command: [/home/a/x, b, ''], pointer: /a", "command: [/home/a/x, b], pointer: /b",
                           "command: [/home/a/x, b], pointer: /a, unit: ms", "tool: sysbench",
                           "tool: sysbench, args: [/home/a]", "tool: sysbench, args: [/home/b]"}) {
    const Case benchmark = case_of(keys);
    EXPECT_TRUE(ids.insert(benchmark.id).second) << benchmark.id;
    EXPECT_FALSE(contains(benchmark.id, "home"));
  }
  EXPECT_EQ(ids.count(case_of("tool: sysbench, repeats: 3, timeout: 9").id), 1U);
}

TEST(ExternalCase, APatternLosesItsFoldersEvenIfNothingRuns) {
  process::LocalTransport workers;
  runner::Runner runner(workers, {{.id = "cpu"}}, {.allow_external = false});
  for (const char* why_not : {"", "not here"}) {
    const runner::Task task{
        .benchmark = case_of("command: [x], pattern: '/home/a/log: (.*)'"), .ranks = {0}, .why_not = why_not};
    const Result result = runner.run(task, {}).at(0);
    EXPECT_EQ(result.status, Status::skipped);
    EXPECT_EQ(result.params.text("pattern"), "log: (.*)");
  }
}

TEST(ExternalCase, TheUnitAndItsDirectionComeDownToAMetric) {
  const struct {
    const char *keys, *released_key, *unit;
    bool lower;
  } units[] = {{"unit: Frames/sec", "frames_per_s", "Frames/sec", false},
               {"unit: TFLOP/s", "tflops", "TFLOP/s", false},
               {"unit: s", "time_s", "s", true},
               {"unit: \u00b5s", "time_us", "us", true},
               {"unit: msec", "msec", "msec", true},
               {"unit: minutes", "minutes_lower", "minutes", true},
               {"unit: ms/token", "ms_per_token_lower", "ms/token", true},
               {"unit: s/it, better: higher", "s_per_it", "s/it", false},
               {"unit: ns/day", "ns_per_day", "ns/day", false},
               {"unit: GB/s", "gbps", "GB/s", false},
               {"unit: Gbps", "gbit_per_s", "Gbps", false},
               {"unit: ms, better: higher", "time_ms_higher", "ms", false},
               {"unit: msec, better: higher", "msec", "msec", false},
               {"unit: J, better: lower", "j_lower", "J", true},
               {"metric: tokens_per_s", "tokens_per_s", "tokens/s", false}};
  for (const auto& [keys, released_key, unit, lower] : units) {
    const Case benchmark = case_of(std::string("command: [x], pointer: /a, ") + keys);
    EXPECT_CONTAINS(benchmark.id, fmt::format("external/command=x,metric={},digest=", released_key));
    const Metric declared = results::user_metric(benchmark.params);
    EXPECT_EQ(declared.unit, unit);
    EXPECT_EQ(results::is_better_lower(declared), lower) << keys;
  }
}

TEST(ExternalCase, ATimeIsKnownHoweverItIsSpelled) {
  const auto direction = [](const std::string& unit) {
    const Params params = case_of(fmt::format("command: [x], pointer: /a, unit: '{}'", unit)).params;
    if (!results::direction_warning(params).empty()) return "unknown";
    return results::is_better_lower(results::user_metric(params)) ? "lower" : "higher";
  };
  for (const char* unit : {"MSEC",     "msecs",        "Milliseconds", "millis",     "\u00b5sec",    "\u03bcS",
                           "usec",     "microseconds", "nsec",         "nanos",      "ps",           "Sec.",
                           "secs",     "second",       "min",          "mins",       "Minute",       "hrs",
                           "hour",     "days",         "sec/iter",     "msec/token", "ms per token", "ns/op",
                           "hours/ns", "latency (ms)", "ms p99",       "elapsed s",  "CPU seconds",  "time"})
    EXPECT_STREQ(direction(unit), "lower") << unit;
  for (const char* unit :
       {"it/s", "ops/ms", "ns/hour", "frames per second", "samples/min", "MS/s", "fps", "GFLOPS", "points"})
    EXPECT_STREQ(direction(unit), "higher") << unit;
  for (const char* unit : {"furlongs", "J/token", "tokens sec", "m"}) EXPECT_STREQ(direction(unit), "unknown") << unit;
}

TEST(Pattern, TheLastMatchIsFoundWholeInLinesOfAnyLength) {
  EXPECT_EQ(tools::last_capture("a 1\nb 2\na 3\nxa 4", R"(^a (\d+)$)"), "3");
  EXPECT_EQ(tools::last_capture("test\nrun: 5", R"(test\s+run: (\d))"), "5");
  EXPECT_EQ(tools::last_capture("rate 7" + std::string(1 << 20, 'x'), R"(rate (\d).*)"), "7");
  for (std::size_t rest = 0; rest < 4000; rest += 7) {
    const std::string text = std::string(2000, 'x') + " 1234.5678 ms" + std::string(rest, 'x');
    ASSERT_EQ(tools::last_capture(text, R"((\d+(?:\.\d+)?) ms)"), "1234.5678") << rest;
    ASSERT_EQ(tools::last_capture(text, R"(x ([\d.]+))"), "1234.5678") << rest;
  }
}

class External : public ::testing::Test {
 protected:
  void install(const std::string& name, const std::string& script) const {
    std::filesystem::permissions(folder.write(name, "#!/bin/sh\n" + script), std::filesystem::perms::owner_all);
  }
  Words words_for(const std::string& keys) const {
    const std::string suite = folder.write("s.yaml", "benchmarks: [{workload: external, " + keys + "}]");
    return {"gpubench", "run", suite, "-d", "cpu", "--format", "json", "--allow-external"};
  }
  Result run(const std::string& keys) {
    last = run_program(words_for(keys), {{"PATH=" + folder.path("bin")}, "typed"});
    EXPECT_FALSE(contains(last.out, folder.path())) << last.out;
    return results::parse_result_file(last.out, last.err).results.at(0);
  }
  Result run_script(const std::string& script, const std::string& keys = "") {
    install("bench", "PATH=/usr/bin:/bin\n" + script);
    return run("command: [./bench], " + (contains(keys, "pointer") ? keys : R"(pattern: 'got (\S+)', )" + keys));
  }

  // Starts a command with a grandchild in its group and one in a session of its own, and waits until they all run.
  void start_family(const std::string& keys = "") {
    install("bench",
            "sleep 600 & a=$!\nsetsid sleep 600 & echo $$ $a $! > ids.tmp\nmv ids.tmp ids\ntrap '' TERM INT\n"
            "while :; do echo busy; sleep 0.1; done");
    running.emplace(words_for("command: [./bench], pointer: /a, " + keys));
    ASSERT_TRUE(soon([&] { return !folder.read("ids").empty(); }));
  }
  bool family_is_gone() const {
    return std::ranges::all_of(io::split(folder.read("ids"), ' '),
                               [](const std::string& id) { return !std::filesystem::exists("/proc/" + id); });
  }
  static bool soon(const std::function<bool()>& holds) {
    for (int pauses = 0; pauses < 6000 && !holds(); ++pauses) usleep(10'000);
    return holds();
  }

  TemporaryFolder folder;
  Outcome last;
  std::optional<Process> running;
};

TEST_F(External, NothingStartsWithoutTheFlagOrInADryRun) {
  Words words = words_for("command: [/bin/sh, -c, 'echo > started'], pointer: /a");
  words.emplace_back("--dry-run");
  EXPECT_CONTAINS(run_program(words).out, "/bin/sh -c 'echo > started'");
  words.resize(words.size() - 2);
  const Outcome refused = run_program(words);
  EXPECT_EQ(refused.status, 2);
  EXPECT_CONTAINS(refused.err, "--allow-external");
  EXPECT_CONTAINS(refused.err, "/bin/sh -c 'echo > started'");
  EXPECT_EQ(run_program({"gpubench", "run", "-"}, {.input = "name: homelab\n" + folder.read("s.yaml")}).status, 2);
  EXPECT_EQ(folder.read("started"), "");

  install("bin/sysbench", "echo > " + folder.path("started"));
  const Outcome homelab =
      run_program({"gpubench", "run", "homelab", "-d", "cpu", "--filter", "external", "--format", "json"},
                  {{"PATH=" + folder.path("bin")}});
  for (const Result& result : results::parse_result_file(homelab.out, homelab.err).results) {
    EXPECT_EQ(result.status, Status::skipped);
    EXPECT_CONTAINS(result.reason, "--allow-external");
  }
  EXPECT_EQ(folder.read("started"), "");
}

TEST_F(External, RepeatsGiveTheirMedianAndRange) {
  const Result result =
      run_script("echo >> count; n=$(wc -l < count); echo got 1; echo got $((n * n * 10))", "repeats: 3");
  ASSERT_EQ(result.status, Status::ok) << result.reason;
  EXPECT_EQ(last.status, 0);
  EXPECT_EQ(results::headline_of(result), 40);
  EXPECT_EQ(results::headline_range(result), (std::array{10.0, 90.0}));
  EXPECT_EQ(result.time->samples_s.size(), 3U);
  EXPECT_EQ(result.tool, "bench");
  EXPECT_EQ(result.warnings.at(0).text, results::kNotVerified);
  EXPECT_FALSE(result.verification);
}

TEST_F(External, TheFigureIsFoundAmongLogsAndNothingCanBeRead) {
  EXPECT_EQ(results::headline_of(
                run_script(R"(echo '[1] up {'; echo '[{"a/b": [1, 2.5]}]'; echo '{"x": 1}')", "pointer: /0/a~1b/1")),
            2.5);
  EXPECT_EQ(results::headline_of(run_script(R"(printf 'got 1\r\033[1mgot 12,5\033[0m\r\n' >&2)")), 12.5);
  EXPECT_EQ(results::headline_of(run_script("echo got 1$(wc -c)")), 10);
  EXPECT_EQ(results::headline_of(run_script("sleep 600 & echo got 3")), 3);
}

TEST_F(External, WhatGoesWrongFailsTheCase) {
  const std::vector<std::pair<std::string, std::string>> scripts = {
      {"echo got 1; echo $PWD >&2; exit 3", "exited with status 3"},
      {"echo got 1; kill -9 $$", "signal 9"},
      {"echo nothing", "matches nothing"},
      {"echo got nan", "no finite number"},
      {"echo got 1,234", "comma"},
      {"echo got 0", "not above zero"},
      {"yes got 1", "limit of 32"}};
  for (const auto& [script, reason] : scripts) {
    const Result result = run_script(script);
    EXPECT_EQ(result.status, Status::failed) << script;
    EXPECT_CONTAINS(result.reason, reason);
    EXPECT_EQ(last.status, 1);
  }
  EXPECT_CONTAINS(run("command: [./s.yaml], pointer: /a").reason, "could not be started");
}

TEST_F(External, AKnownToolGetsItsUsualCommandAndIsJudgedByItsOutput) {
  const Result missing = run("tool: gpu-burn");
  EXPECT_EQ(missing.status, Status::skipped);
  EXPECT_CONTAINS(missing.reason, "https://github.com/wilicc/gpu-burn");
  EXPECT_EQ(run("command: [./none], pointer: /a").status, Status::skipped);

  const std::string samples = data_path("other_tools/made_up");
  install("bin/gpu_burn", "echo $* > args; /bin/sed s/OK/FAULTY/ " + samples + "/gpu-burn.txt");
  EXPECT_CONTAINS(run("tool: gpu-burn, args: [-m, 500]").reason, "FAULTY");
  EXPECT_EQ(folder.read("bin/args"), "-m 500 60\n");

  install("bin/llama-bench", "echo $* > args; /bin/cat " + samples + "/llama-bench.jsonl");
  const Result llama = run("tool: llama-bench, args: [-m, m.gguf]");
  EXPECT_EQ(folder.read("args"), "-o jsonl -ngl 0 -m m.gguf\n");
  EXPECT_EQ(results::headline_of(llama), 54.415231);
  EXPECT_EQ(llama.metrics.at("pp512_tokens_per_s"), 982.612667);
  EXPECT_EQ(results::condition_of(llama, "version"), "1a2b3c4d5");

  install("bin/genai-perf",
          "/bin/mkdir $3/m; /bin/cp " + samples + "/genai-perf.json $3/m/profile_export_genai_perf.json");
  EXPECT_EQ(results::headline_of(run("tool: genai-perf, args: [-m, m]")), 409.6);
}

TEST_F(External, TheGateKnowsWhenLowerIsBetter) {
  const std::string keys = "unit: joules, better: lower";
  run_script("echo got 100", keys);
  const std::string baseline = folder.write("old.json", last.out);
  EXPECT_CONTAINS(results::format_results(results::load_result_file(baseline), "csv"), ",digest,unit,better\n")
      << "the older columns keep their places";
  for (const auto& [figure, verdict] : {std::pair("120", "FAILED: 1 slower"), std::pair("80", "PASSED: 1 faster")}) {
    run_script(std::string("echo got ") + figure, keys);
    EXPECT_CONTAINS(run_program({"gpubench", "check", "-", "--baseline", baseline}, {.input = last.out}).out, verdict);
  }
}

TEST_F(External, ATimeoutEndsEveryDescendant) {
  start_family("timeout: 2");
  const Outcome outcome = running->wait();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_CONTAINS(outcome.out, "timeout");
  EXPECT_TRUE(family_is_gone());
}

TEST_F(External, SoDoesCtrlC) {
  start_family();
  kill(running->id(), SIGINT);
  EXPECT_EQ(running->wait().status, 130);
  EXPECT_TRUE(family_is_gone());
}

TEST_F(External, SoDoesTheDeathOfGpubench) {
  start_family();
  EXPECT_FALSE(family_is_gone());
  kill(running->id(), SIGKILL);
  EXPECT_TRUE(soon([&] { return family_is_gone(); }));
}

}  // namespace
}  // namespace gpubench::testing
