// -o loses nothing, whatever it names.
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <set>

#include "results/result_file.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/process.hpp"

namespace gpubench::testing {
namespace {

class Saving : public ::testing::Test {
 protected:
  // In the test's folder. `run` is a tiny case, and $samples has other tools' outputs.
  Outcome shell(const std::string& script) const {
    return run_program({"/bin/bash", "-c",
                        R"(gpubench() { "$0" "$@"; }; run() { "$0" run gemm size=16 max_time=0.01 -d cpu "$@"; }
                           export -f run; samples=$2; cd "$1"; )" +
                            script,
                        binary_path("gpubench"), folder.path(), data_path("other_tools/real")});
  }
  results::ResultFile saved(const std::string& name) const { return results::load_result_file(folder.path(name)); }

  void expect_refusal(const std::string& command, const std::string& victim) const {
    const std::string before = folder.read(victim);
    ASSERT_NE(before, "");
    const Outcome outcome = shell(command);
    EXPECT_EQ(outcome.status, 2) << command;
    EXPECT_CONTAINS(outcome.err, "would overwrite");
    EXPECT_EQ(folder.read(victim), before) << command;
  }

  // Mounts and process ids of its own need user namespaces, which a container may forbid.
  bool can_unshare() const { return shell("unshare --map-root-user --mount --pid --fork true").status == 0; }

  TemporaryFolder folder;
};

TEST_F(Saving, NoCommandReplacesAnotherKindOfFile) {
  ASSERT_EQ(shell(R"(run -o a.json && cp a.json b.json && cp "$samples/llama-bench.json" raw.json)").status, 0);
  folder.write("suite.yaml", "benchmarks: [{workload: gemm}]");
  folder.write("notes.txt", "what I paid");
  folder.write("model.gguf", std::string("GGUF\3\0\0\0", 8));
  folder.write("tiny/config.json", R"({"hidden_size": 64, "intermediate_size": 32, "num_hidden_layers": 1,
                                       "num_attention_heads": 2, "vocab_size": 99})");
  for (const std::string victim : {"raw.json", "suite.yaml", "model.gguf", "notes.txt"}) {
    for (const std::string command : {"run", R"(gpubench import "$samples/llama-bench.csv")",
                                      "gpubench doctor -d cpu --probes none", "gpubench burn -d cpu --duration 0.1"}) {
      expect_refusal(command + " -o " += victim, victim);
    }
  }
  folder.write("elsewhere.yaml", "benchmarks: [{workload: llm, model: absent.gguf}]");
  ASSERT_EQ(
      shell(R"(sed 's/: OK/: FAULTY/' "$samples"/../made_up/gpu-burn.txt > burn.log; gpubench import burn.log)").status,
      1);
  for (const std::string victim :
       {"a.json", "raw.json", "suite.yaml", "model.gguf", "tiny/config.json", "elsewhere.yaml", "burn.log"}) {
    expect_refusal("gpubench check b.json --baseline b.json -o " + victim, victim);
    expect_refusal("run --trace " + victim, victim);
  }
  expect_refusal("ln -s a.json link; gpubench report b.json -o link", "a.json");
  expect_refusal("gpubench run llm model=tiny/config.json -d cpu --trace tiny/config.json", "tiny/config.json");
  expect_refusal("gpubench import - -o a.json < a.json", "a.json");
}

TEST_F(Saving, EachCommandReplacesWhatItWroteBefore) {
  const Outcome outcome = shell(R"(set -e
    gpubench import "$samples"/llama-bench.json "$samples"/sysbench-cpu.txt -o theirs.json
    echo '{}' > r.json
    for time in 1 2; do
      run -o r.json --trace trace.json
      gpubench report r.json theirs.json -o page.html
      for format in table json csv markdown junit github-action-benchmark; do
        gpubench check theirs.json --baseline theirs.json --format $format -o verdict
      done
    done
    head -c 200 r.json > damaged.json
    run -o damaged.json)");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(saved("damaged.json").complete);
}

TEST_F(Saving, FailuresReplaceAGoodFileAndSkipsDoNotReplaceThem) {
  ASSERT_EQ(shell("run -o r.json && cp r.json good.json").status, 0);
  folder.write("fails.yaml", "benchmarks: [{workload: external, name: x, command: 'false', pattern: '(\\d+)'}]");
  EXPECT_EQ(shell("gpubench run fails.yaml --allow-external -d cpu -o r.json").status, 1);
  EXPECT_EQ(saved("r.json").results.at(0).status, Status::failed);
  EXPECT_NE(shell("gpubench check r.json --baseline good.json").status, 0);

  EXPECT_CONTAINS(shell("run dtype=fp8 -o r.json").err, "left as it was");
  EXPECT_EQ(saved("r.json").results.at(0).status, Status::failed);
}

TEST_F(Saving, StandardOutputHoldsTheJsonAlone) {
  for (const std::string command : {"run -o /dev/stdout > r.json", "run -o /dev/stdout --format json | cat > r.json",
                                    "ln -sf /dev/fd/1 link; run -o link > r.json"}) {
    EXPECT_CONTAINS(shell(command).err, "gemm");
    EXPECT_TRUE(saved("r.json").complete) << command;
  }
}

TEST_F(Saving, ADescriptorIsWrittenWhereItStands) {
  folder.write("log", "earlier\n");
  EXPECT_EQ(shell("run -o /dev/fd/3 3>>log && { run -o /proc/self/fd/4; echo later >&4; } 4>other").status, 0);
  EXPECT_TRUE(results::parse_result_file(folder.read("log").substr(8), "log").complete);
  EXPECT_TRUE(folder.read("log").starts_with("earlier\n"));
  EXPECT_TRUE(folder.read("other").ends_with("}\nlater\n"));
  EXPECT_EQ(shell("run -o /dev/fd/3 3<log").status, 2);
  EXPECT_EQ(shell("run -o /dev/fd/77").status, 2);
}

TEST_F(Saving, CtrlCEndsTheWaitForAReader) {
  ASSERT_EQ(mkfifo(folder.path("pipe").c_str(), 0600), 0);
  Process process({"gpubench", "run", "gemm", "size=16", "max_time=0.01", "-d", "cpu", "-o", folder.path("pipe")});
  ASSERT_TRUE(process.wait_for_log("Waiting for a program to read"));
  kill(process.id(), SIGINT);
  const Outcome outcome = process.wait();
  EXPECT_EQ(outcome.status, 130);
  EXPECT_CONTAINS(outcome.out, "gemm 16x16x16");

  EXPECT_EQ(shell("run -o pipe & cat pipe > r.json; wait $!").status, 0);
  EXPECT_TRUE(saved("r.json").complete);
}

TEST_F(Saving, ADanglingLinkStaysALink) {
  EXPECT_EQ(shell("mkdir sub && ln -s ../second sub/first && ln -s r.json second && run -o sub/first").status, 0);
  EXPECT_TRUE(saved("r.json").complete);
  EXPECT_TRUE(std::filesystem::is_symlink(folder.path("sub/first")) &&
              std::filesystem::is_symlink(folder.path("second")));
  EXPECT_EQ(shell("ln -s loop loop && run -o loop").status, 2);
}

TEST_F(Saving, AFileThatIsMountedByItself) {
  if (!can_unshare()) GTEST_SKIP() << "unshare is not permitted here";
  ASSERT_EQ(
      shell("mkdir box && touch box/out.json && gpubench run gemm size=16,24 max_time=0.01 -d cpu -o r.json").status,
      0);
  for (const std::string folder_mount : {"", "mount --bind -o ro box box && "}) {
    const Outcome outcome = shell("unshare --map-root-user --mount bash -c '" + folder_mount +
                                  R"(mount --bind r.json box/out.json && run -o box/out.json' "$0")");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(saved("r.json").results.size(), 1U);
  }
}

// Each is process 1, as in a container.
TEST_F(Saving, ContainersThatShareAFolderKeepTheirOwnResults) {
  if (!can_unshare()) GTEST_SKIP() << "unshare is not permitted here";
  const Outcome outcome = shell(R"(for round in $(seq 20); do
      jobs=()
      for name in a b c d; do
        unshare --map-root-user --pid --fork "$0" import "$samples/llama-bench.json" --label $name -o $name.json &
        jobs+=($!)
      done
      for job in "${jobs[@]}"; do wait $job || exit 1; done
      for name in a b c d; do grep -q "\"label\": \"$name\"" $name.json || exit 1; done
    done)");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

TEST_F(Saving, AFolderGetsANewFileForEachRun) {
  const auto files = [&] {
    std::map<std::string, std::string> all;
    for (const auto& entry : std::filesystem::directory_iterator(folder.path("a/b")))
      all[entry.path()] = folder.read(entry.path());
    return all;
  };
  const Outcome three = shell("run --repeat 3 -o a/b/ --label nightly --format json");
  ASSERT_EQ(three.status, 0) << three.err;
  const auto first = files();
  ASSERT_EQ(first.size(), 3U);
  EXPECT_EQ(three.out, first.rbegin()->second);
  std::set<std::vector<double>> samples;
  for (const auto& [name, text] : first) {
    EXPECT_TRUE(saved(name).complete && saved(name).label == "nightly" && saved(name).results.size() == 1);
    samples.insert(saved(name).results.at(0).time.value().samples_s);
  }
  EXPECT_EQ(samples.size(), 3U);

  EXPECT_EQ(shell("run -o a/b && run -o a/b/ --baseline a/b/ --threshold 1000").status, 0);
  EXPECT_EQ(files().size(), 5U);
  EXPECT_TRUE(std::ranges::includes(files(), first));

  folder.write("notes", "what I paid");
  for (const std::string wrong : {"--repeat 2", "--repeat 0 -o c/", "--repeat 1.5 -o c/", "--repeat 2 -o c.json",
                                  "--repeat 2 -o notes", "-o notes/"})
    EXPECT_EQ(shell("run " + wrong).status, 2) << wrong;
  EXPECT_EQ(folder.read("notes"), "what I paid");
}

}  // namespace
}  // namespace gpubench::testing
