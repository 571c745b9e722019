// `mpirun gpubench run`, with real ranks on the CPU.
#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "io/text.hpp"
#include "results/result_file.hpp"
#include "system/system_files.hpp"
#include "tests/support/mpirun.hpp"

namespace gpubench::testing {
namespace {

using Words = std::vector<std::string>;

// The middle case samples for a second at least, so a test can catch it running.
constexpr std::string_view kSlowSecondCase = R"(
defaults: {workload: gemm, max_time: 0.01, timeout: 4}
benchmarks: [{size: 16}, {size: 512, max_time: 30}, {size: 24}])";

class Mpi : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!has_mpirun()) GTEST_SKIP() << "Open MPI's mpirun is not installed";
  }

  // '@' stands for the test's folder.
  Words job(int ranks, const std::string& line) const {
    Words words = io::split("gpubench run " + line + " -d cpu", ' ');
    for (std::string& word : words) {
      if (word.starts_with('@')) word = folder.path(word.substr(1));
    }
    return under_mpirun(ranks, words);
  }
  results::ResultFile saved() const { return results::load_result_file(folder.path("r.json")); }

  results::ResultFile measured(int ranks, const std::string& suite) const {
    const Outcome outcome = run_program(job(ranks, "- -o @r.json --format json"), {.input = suite});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.out, folder.read("r.json"));
    return saved();
  }

  // By rank, once the first case has finished.
  std::map<int, pid_t> start_slow_job() {
    folder.write("s.yaml", kSlowSecondCase);
    running.emplace(job(3, "@s.yaml -o @r.json"));
    EXPECT_TRUE(running->wait_for_log("[1/3]"));
    return find_ranks();
  }

  std::map<int, pid_t> find_ranks() {
    for (const std::filesystem::path& process : system::folder_entries("/proc")) {
      if (system::field_of(system::file_text(process / "status"), "PPid") != std::to_string(running->id())) continue;
      for (const std::string& setting : io::split(system::file_text(process / "environ"), '\0')) {
        if (setting.starts_with("OMPI_COMM_WORLD_RANK="))
          pids[std::stoi(setting.substr(setting.find('=') + 1))] = std::stoi(process.filename());
      }
    }
    return pids;
  }

  Outcome end_of_slow_job() {
    Outcome outcome = running->wait();
    EXPECT_NE(outcome.status, 0);
    EXPECT_FALSE(saved().complete);
    EXPECT_EQ(saved().results.at(0).status, Status::ok);
    for (const auto& [rank, pid] : pids) {
      const std::string program = "/proc/" + std::to_string(pid) + "/cmdline";
      for (int tries = 0; tries < 500 && !system::file_text(program).empty(); ++tries) usleep(10'000);
      EXPECT_EQ(system::file_text(program), "") << "rank " << rank << " was left behind";
    }
    return outcome;
  }

  TemporaryFolder folder;
  std::optional<Process> running;
  std::map<int, pid_t> pids;
};

std::vector<int> ranks_of(const Result& result) {
  std::vector<int> ranks(result.ranks.size());
  std::ranges::transform(result.ranks, ranks.begin(), &RankResult::rank);
  return ranks;
}

TEST_F(Mpi, RanksRunTheSuiteOfRankZeroAsOneTeamOrAsSomeOfThem) {
  const results::ResultFile file = measured(3, R"(
defaults: {max_time: 0.01}
benchmarks:
  - {workload: gemm, size: 32, dtype: fp32}
  - {workload: allreduce, size: 64KiB, dtype: [fp32, bf16]}
  - {workload: allreduce, size: 1KiB, gpus: [1, 2, 4]})");
  EXPECT_TRUE(file.complete);
  EXPECT_FALSE(file.build.libraries.at("openmpi").empty());
  ASSERT_EQ(file.devices.size(), 3U);
  EXPECT_EQ(file.devices[2].rank, 2);
  EXPECT_EQ(file.devices[2].host, 0);
  ASSERT_EQ(file.results.size(), 6U);
  EXPECT_EQ(file.results[0].id, "gemm/m=32,n=32,k=32,dtype=fp32,ranks=3");
  for (const std::size_t i : {0U, 1U, 2U}) EXPECT_EQ(ranks_of(file.results[i]), (std::vector{0, 1, 2})) << i;
  EXPECT_EQ(file.results[3].status, Status::ok);
  EXPECT_EQ(ranks_of(file.results[4]), (std::vector{0, 1}));
  EXPECT_CONTAINS(file.results[5].reason, "needs 4 ranks and has 3");
}

TEST_F(Mpi, EveryPairOfRanksIsMeasured) {
  const results::ResultFile file =
      measured(3, "benchmarks: [{workload: p2p, kind: bandwidth, size: 64KiB, max_time: 0.01}]");
  std::vector<std::vector<int>> pairs;
  for (const Result& result : file.results) {
    EXPECT_EQ(result.status, Status::ok) << result.reason;
    pairs.push_back(ranks_of(result));
  }
  std::ranges::sort(pairs);
  EXPECT_EQ(pairs, (std::vector<std::vector<int>>{{0, 1}, {0, 2}, {1, 0}, {1, 2}, {2, 0}, {2, 1}}));
}

TEST_F(Mpi, AModelIsTrainedOrSplitOverTheRanks) {
  const std::string model = folder.write("config.json", R"({"model_type": "llama", "hidden_size": 64,
      "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4, "vocab_size": 128})");
  const results::ResultFile file = measured(2, R"(
defaults: {max_time: 0.01, dtype: fp32}
benchmarks:
  - {workload: train, model: vae, batch: 4, parallel: data}
  - {workload: llm, split: [none, layer, tensor], prompt: 5, generate: 4, model: )" +
                                                   model + "}");
  ASSERT_EQ(file.results.size(), 4U);
  for (const Result& result : file.results) EXPECT_EQ(ranks_of(result), (std::vector{0, 1})) << result.reason;
  EXPECT_EQ(file.results[0].work.examples, 8);
  const auto tokens = [&](std::size_t i) { return file.results[i].verification.value().tokens; };
  EXPECT_EQ(tokens(1).size(), 4U);
  EXPECT_EQ(tokens(2), tokens(1));
  EXPECT_EQ(tokens(3), tokens(1));
}

TEST_F(Mpi, BadInputIsToldOnceAndSetsTheStatus) {
  for (const auto& [line, status] : {std::pair{"@missing.yaml", 2}, {"gemm --filter nothing", 1}}) {
    const Outcome outcome = run_program(job(2, line));
    EXPECT_EQ(outcome.status, status) << outcome.err;
    EXPECT_CONTAINS(outcome.err, "error: ");
    EXPECT_EQ(outcome.err.find("error: "), outcome.err.rfind("error: ")) << outcome.err;
  }
}

class LostRank : public Mpi, public ::testing::WithParamInterface<int> {};

TEST_P(LostRank, IsNamedAndFinishedResultsAreKept) {
  kill(start_slow_job().at(2), GetParam());
  EXPECT_CONTAINS(end_of_slow_job().err, "error: rank 2 (cpu on host 0)");
  EXPECT_EQ(saved().results.back().status, Status::failed);
  EXPECT_TRUE(saved().results.back().reason.starts_with("rank 2 (cpu on host 0)")) << saved().results.back().reason;
}

TEST_P(LostRank, IsNamedByTheOthersIfItIsRankZero) {
  kill(start_slow_job().at(0), GetParam());
  EXPECT_CONTAINS(end_of_slow_job().err, "error: rank 0 (cpu on host 0) is dead or stopped");
  EXPECT_FALSE(contains(folder.read("r.json"), "rank 1 (")) << "mpirun wakes it, and it must blame no other";
}

INSTANTIATE_TEST_SUITE_P(Signals, LostRank, ::testing::Values(SIGKILL, SIGSTOP));

TEST_F(Mpi, CtrlCBlamesNoRank) {
  start_slow_job();
  kill(running->id(), SIGINT);
  EXPECT_FALSE(contains(end_of_slow_job().err, "error: "));
  EXPECT_EQ(std::ranges::count(saved().results, Status::failed, &Result::status), 0);
}

TEST_F(Mpi, ARankThatIsKilledInABurnInIsItsFault) {
  running.emplace(
      under_mpirun(2, io::split("gpubench burn -d cpu --duration 1h --memory 8MiB -o " + folder.path("r.json"), ' ')));
  ASSERT_TRUE(running->wait_for_log("rank 1 (cpu on host 0)  0:0"));
  kill(find_ranks().at(1), SIGKILL);
  EXPECT_NE(running->wait().status, 0);
  EXPECT_FALSE(saved().complete);
  EXPECT_NE(saved().results.at(0).status, Status::failed);
  EXPECT_EQ(saved().results.at(1).status, Status::failed);
}

Outcome launched_with(const Words& environment, const std::string& more = "") {
  return run_program(io::split("gpubench run gemm size=16 dtype=fp32 max_time=0.01 -d cpu --format csv" + more, ' '),
                     {environment});
}

TEST(Launchers, RanksThatOpenMpiCannotJoinNeverRunOnTheirOwn) {
  for (const char* setting : {"PMI_SIZE=2", "SLURM_STEP_NUM_TASKS=2"}) {
    const Outcome outcome = launched_with({setting});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_CONTAINS(outcome.err, "Open MPI's mpirun");
  }
  // With no launcher behind the variables, the library is either missing or joins one rank.
  const Outcome outcome = launched_with({"OMPI_COMM_WORLD_SIZE=2", "OMPI_COMM_WORLD_RANK=0"});
  EXPECT_NE(outcome.status, 0);
  EXPECT_EQ(outcome.out, "");
}

TEST(Launchers, OneTaskIsAnOrdinaryRunAndADryRunNeedsNoMpi) {
  const Outcome single = launched_with({"SLURM_NTASKS=8", "SLURM_STEP_NUM_TASKS=1", "PMI_SIZE=1", "PMIX_RANK=0"});
  EXPECT_EQ(single.status, 0) << single.err;
  EXPECT_FALSE(contains(single.out, "ranks="));
  EXPECT_CONTAINS(launched_with({"OMPI_COMM_WORLD_SIZE=4", "OMPI_COMM_WORLD_RANK=0"}, " --dry-run").out, "ranks=4");
  EXPECT_EQ(launched_with({"OMPI_COMM_WORLD_SIZE=4", "OMPI_COMM_WORLD_RANK=1"}, " --dry-run").out, "");
}

}  // namespace
}  // namespace gpubench::testing
