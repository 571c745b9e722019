// engine=llama.cpp, through the binary and on the CPU, with stand-ins for its programs.
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "gpubench/errors.hpp"
#include "io/filter.hpp"
#include "io/text.hpp"
#include "results/engines.hpp"
#include "results/other_tools.hpp"
#include "results/rates.hpp"
#include "results/run_output.hpp"
#include "runner/tasks.hpp"
#include "tests/support/fake_llama_cpp.hpp"
#include "tests/support/model_files.hpp"
#include "workloads/files/checkpoint.hpp"

namespace gpubench::testing {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr const char* kConfig = R"({"hidden_size": 256, "intermediate_size": 96, "num_hidden_layers": 1,
    "num_attention_heads": 4, "num_key_value_heads": 1, "vocab_size": 40})";

class Engine : public ::testing::Test {
 protected:
  Engine() { fs::create_directory(folder.path("scratch")); }

  Words words_for(const std::string& keys) const {
    Words words = io::split("gpubench run llm max_time=0.01 -d cpu " + keys, ' ');
    if (!contains(keys, "model=")) words.push_back("model=" + model);
    if (!contains(keys, "engine=")) words.emplace_back("engine=llama.cpp");
    return words;
  }
  Launch launch(Words environment = {}) const {
    environment.insert(environment.end(), {"PATH=" + path, "TMPDIR=" + folder.path(scratch), "OMP_NUM_THREADS=1"});
    return {environment};
  }
  std::vector<Result> run(const std::string& keys, const Words& environment = {}) {
    last = run_program(words_for(keys + " --format json"), launch(environment));
    for (const std::string& secret : {folder.path(), fake.folder(), std::string("/proc/")})
      EXPECT_FALSE(contains(last.out, secret)) << last.out;
    return results::parse_result_file(last.out, last.err).results;
  }
  std::string reason(Status status, const std::string& keys, const Words& environment = {}) {
    const Result result = run(keys, environment).at(0);
    EXPECT_EQ(result.status, status) << keys;
    EXPECT_TRUE(result.metrics.empty());
    return result.reason;
  }

  TemporaryFolder folder;
  FakeLlamaCpp fake;
  std::string model = folder.write("tiny.json", kConfig), path = fake.folder(), scratch = "scratch";
  Outcome last;
};

TEST_F(Engine, TheDefaultLeavesNoTraceInACase) {
  const Case plain = llm_case({}), named = llm_case({"engine=gpubench"});
  EXPECT_EQ(named.id, "llm/model=smollm2-135m,dtype=fp16,weights=fp16,phase=decode,prompt=1,generate=128,batch=1");
  EXPECT_EQ(named.params.entries(), plain.params.entries());
  EXPECT_FALSE(plain.params.has("engine"));
  EXPECT_EQ(llm_case({"engine=llama.cpp"}).id, plain.id + ",engine=llama.cpp");
}

TEST_F(Engine, LlamaBenchOnThePathTimesTheSameCaseAndTheRatioIsKept) {
  const std::vector<Result> results =
      run("engine=llama.cpp,gpubench phase=prefill,decode prompt=6 generate=4 depth=10 dtype=bf16");
  ASSERT_EQ(results.size(), 4U);
  const std::string rest = "-r 3 -fa 1 -o jsonl --progress -ctk bf16 -ctv bf16 -ngl 0 -t 1 -dev none cards=";
  EXPECT_EQ(fake.calls().front(), "-p 6 -n 0 -d 10 " + rest);
  EXPECT_EQ(fake.calls().back(), "-p 0 -n 4 -d 15 " + rest);
  for (const auto& [phase, rate] : {std::pair{0, 24.0}, {1, 16.0}}) {
    const Result &theirs = results[phase], &ours = results[2 + phase];
    ASSERT_EQ(theirs.status, Status::ok) << theirs.reason;
    EXPECT_EQ(results::headline_of(theirs), rate);
    EXPECT_DOUBLE_EQ(theirs.metrics.at("gpubench_ratio"), results::headline_of(ours) / rate);
    EXPECT_EQ(theirs.time.value().samples_s.size(), 6U);
    EXPECT_EQ(theirs.work.parameters, ours.work.parameters);
    EXPECT_EQ(theirs.tool, "llama-bench");
    EXPECT_EQ(texts_of(theirs.warnings), Words{"not verified by gpubench"});
    EXPECT_FALSE(theirs.verification);
    EXPECT_EQ(results::further_conditions(theirs),
              "version=abc1234, build_number=77, backend=CPU, ngl=0, fa=1, type_k=bf16, type_v=bf16");
    EXPECT_FALSE(ours.metrics.contains("gpubench_ratio"));
  }
}

TEST_F(Engine, BatchesGoToTheBatchedBenchWhoseFirstRowIsLeftOut) {
  const std::vector<Result> results = run("batch=16 phase=prefill,decode prompt=300 generate=4",
                                          {"LLAMA_ARG_UBATCH=1", "FAKE_BEFORE=[ -z $LLAMA_ARG_UBATCH ] || exit 1"});
  const std::string rest =
      "-npl 16,16,16,16 -c 8192 -fa on --output-format jsonl -ctk f16 -ctv f16 -ngl 0 -t 1 -dev none cards=";
  EXPECT_EQ(fake.calls().at(0), "-npp 300 -ntg 1 " + rest);
  EXPECT_EQ(fake.calls().back(), "-npp 299 -ntg 4 " + rest);
  EXPECT_EQ(results::headline_of(results.at(0)), 16 * 300 * 4);
  EXPECT_EQ(results::headline_of(results.at(1)), 16 * 4 * 4);
  EXPECT_EQ(results[1].time.value().samples_s, std::vector(6, 0.25));
  EXPECT_EQ(results[1].tool, "llama-batched-bench");
  EXPECT_EQ(results::condition_of(results[1], "version"), "abc1234");
  EXPECT_EQ(results::condition_of(results[1], "build_number"), "77");
}

TEST_F(Engine, RowsThatTheBatchedBenchLosesAtItsExitAreMadeUp) {
  const Result result = run("batch=2", {"FAKE_BEFORE=npl=${npl%,2}"}).at(0);
  EXPECT_EQ(result.time.value().samples_s, std::vector(6, 0.25));
  EXPECT_EQ(fake.calls().size(), 4U);
}

TEST_F(Engine, WhatItCannotTimeIsSkippedWithTheReason) {
  EXPECT_CONTAINS(reason(Status::skipped, "phase=serve"), "whole requests");
  EXPECT_CONTAINS(reason(Status::skipped, "dtype=fp32"), "fp32 KV cache");
  EXPECT_CONTAINS(reason(Status::skipped, "phase=prefill batch=2 depth=1"), "depth=0");
  EXPECT_CONTAINS(reason(Status::skipped, "model=llama3-70b batch=60 depth=1000000"), "does not fit");
  scratch = "/proc";
  EXPECT_CONTAINS(reason(Status::skipped, "batch=1"), "the temporary folder has 0 B free");
  scratch = "absent";
  EXPECT_CONTAINS(reason(Status::skipped, "batch=1"), "TMPDIR");
  fs::remove(fake.folder() + "/llama-batched-bench");
  EXPECT_CONTAINS(reason(Status::skipped, "batch=2"), "no llama-batched-bench beside it");
  path = folder.path();
  EXPECT_CONTAINS(reason(Status::skipped, "batch=1"), "conda-forge");
  EXPECT_EQ(fake.calls(), Words());

  const std::vector<Case> cases = {llm_case({"engine=llama.cpp"})};
  const std::vector<DeviceInfo> two = {{.id = "cuda:0"}, {.id = "cuda:1"}};
  EXPECT_CONTAINS(runner::plan_tasks(cases, {two, true}, false, io::IdFilter("")).at(0).why_not, "MPI");
  EXPECT_EQ(runner::plan_tasks(cases, {two, false}, true, io::IdFilter("")).size(), 2U) << "never on both at once";
}

TEST_F(Engine, OnlyTheCommandLineNamesAnotherProgram) {
  path = folder.path();
  for (const std::string& named : {fake.folder(), fake.folder() + "/llama-bench"})
    EXPECT_EQ(run("--llama-bench " + named).at(0).status, Status::ok);
  for (const std::string& wrong : {"--llama-bench " + folder.path(), "--llama-bench " + model,
                                   "llama_bench=" + fake.folder(), "engine=" + fake.folder() + "/llama-bench"})
    EXPECT_EQ(run_program(words_for(wrong), launch()).status, 2) << wrong;
}

TEST_F(Engine, AFigureOfAnotherTestOrOfNoneFails) {
  const auto failure = [&](const std::string& code, const std::string& keys = "batch=1") {
    return reason(Status::failed, keys, {"FAKE_BEFORE=" + code});
  };
  EXPECT_CONTAINS(failure("n=5"), "another test");
  EXPECT_CONTAINS(failure("d=0", "depth=9"), "another test");
  EXPECT_CONTAINS(failure("ntg=5", "batch=2"), "another test");
  EXPECT_CONTAINS(failure("r=1"), "3 times");
  EXPECT_CONTAINS(failure("exit 0", "batch=2"), "3 times");
  EXPECT_CONTAINS(failure("exit 0"), "one whole result");
  EXPECT_CONTAINS(failure("sleep 600", "timeout=1"), "no progress for 1 s");
  EXPECT_CONTAINS(failure("echo failed to load model $model >&2; exit 1"), "status 1 (it could not load the model)");
  EXPECT_CONTAINS(last.err, "failed to load model /proc/");
}

TEST_F(Engine, ADebugBuildIsPointedOut) {
  const Result result =
      run("batch=1", {"FAKE_BEFORE=echo warning: debug build, performance may be affected >&2"}).at(0);
  EXPECT_CONTAINS(result.warnings.back().text, "debug build");
}

TEST_F(Engine, AShapeIsWrittenOnceForTheCasesThatShareIt) {
  // A second writing would renew the file's time.
  run("phase=prefill,decode weights=q4_0,q4_k_m seed=5",
      {"FAKE_BEFORE=stat -Lc %i.%y $model >>" + folder.path("seen")});
  const Words seen = io::split(io::trimmed(folder.read("seen")), '\n');
  EXPECT_EQ(seen.size(), 8U);
  EXPECT_EQ(std::set(seen.begin(), seen.end()).size(), 2U);
  const std::string written = fake.model(), expected = seeded_gguf(kConfig, 5, "q4_k_m").bytes();
  const workloads::Checkpoint ours = workloads::checkpoint_from_gguf(written),
                              other = workloads::checkpoint_from_gguf(expected);
  EXPECT_EQ(ours.scheme, "q4_k_m");
  ASSERT_EQ(ours.stored.size(), other.stored.size());
  for (std::size_t i = 0; i < ours.stored.size(); ++i)
    EXPECT_TRUE(weight_rows(ours, i) == weight_rows(other, i)) << ours.weights[i].name;
}

TEST_F(Engine, NothingIsLeftInScratchHoweverTheRunEnds) {
  for (const int signal : {SIGINT, SIGKILL}) {
    fs::remove(folder.path("started"));
    Process running(words_for("batch=1"), launch({"FAKE_BEFORE=echo $$ >" + folder.path("started") + "; sleep 600"}));
    for (int pauses = 0; pauses < 6000 && folder.read("started").empty(); ++pauses) usleep(10'000);
    const std::string file = fake.model_paths().at(fake.calls().size() - 1);
    EXPECT_TRUE(fs::read_symlink(file).string().starts_with(folder.path("scratch")));
    kill(running.id(), signal);
    EXPECT_EQ(running.wait().status, signal == SIGINT ? 130 : -SIGKILL);
    EXPECT_TRUE(fs::is_empty(folder.path("scratch")));
    const fs::path program = fs::path("/proc") / io::trimmed(folder.read("started"));
    for (int pauses = 0; pauses < 6000 && fs::exists(program); ++pauses) usleep(10'000);
    EXPECT_FALSE(fs::exists(program));
  }
}

TEST_F(Engine, AFileIsPassedOnWhateverItsArchitectureAndTypes) {
  GgufFile file = seeded_gguf(kConfig, 1, "q4_0");
  const std::string ours = folder.write("ours.gguf", file.bytes());
  EXPECT_EQ(run("model=" + ours).at(0).params.text("shape"), llm_case({"model=" + ours}).params.text("shape"));
  EXPECT_EQ(fake.model_paths().back(), ours);

  file.tensor("blk.0.ffn_up.weight").gguf_type = 16;
  file.settings["general.file_type"] = std::int64_t{30};
  for (const std::string family : {"llama", "gemma2"}) {
    file.settings["general.architecture"] = family;
    const std::string other = folder.write("other.gguf", file.bytes());
    const Result result = run("model=" + other).at(0);
    EXPECT_EQ(result.status, Status::ok) << result.reason;
    EXPECT_EQ(result.params.text("weights"), "iq4_xs");
    EXPECT_EQ(result.work.parameters, 1000);
    EXPECT_EQ(fake.model_paths().back(), other);
    EXPECT_THROW(llm_case({"model=" + other, "engine=llama.cpp", "weights=q4_0"}), BadInput);
    EXPECT_CONTAINS(run_program(words_for("engine=gpubench model=" + other)).err, "engine=llama.cpp");
  }
  const std::string cut = folder.write("cut.gguf", file.bytes().substr(0, 4000));
  EXPECT_THROW(llm_case({"model=" + cut, "engine=llama.cpp"}), BadInput);

  folder.write("a,b/other.gguf", file.bytes());
  const std::string suite =
      folder.write("a,b/s.yaml", "benchmarks: [{workload: llm, model: other.gguf, engine: llama.cpp}]");
  EXPECT_EQ(run_program({"gpubench", "run", suite, "-d", "cpu"}, launch()).status, 0);
  EXPECT_FALSE(contains(fake.model_paths().back(), ","));
  EXPECT_TRUE(fake.model() == file.bytes());
}

TEST_F(Engine, ADryRunShowsTheCommandAndStartsNothing) {
  const Outcome outcome = run_program(words_for("phase=decode,serve --dry-run"), launch());
  EXPECT_CONTAINS(outcome.out, "llama-bench -m MODEL.gguf -p 0 -n 128");
  EXPECT_CONTAINS(outcome.out, "whole requests");
  EXPECT_FALSE(contains(outcome.out, "--allow-external"));
  EXPECT_EQ(fake.calls(), Words());
}

TEST_F(Engine, EveryCommandThatQuotesItsFigureMarksIt) {
  const std::string saved = folder.path("saved.json");
  run("-o " + saved);
  EXPECT_CONTAINS(run_program({"gpubench", "check", saved, "--baseline", saved}).out, "not verified");
  EXPECT_CONTAINS(run_program({"gpubench", "compare", saved, saved}).out, "unverified");
  EXPECT_EQ(run_program({"gpubench", "report", saved, "-o", folder.path("r.html")}).status, 0);
  EXPECT_CONTAINS(folder.read("r.html"), "llama.cpp decode (not verified)");
}

TEST(EngineTable, HasARowForBothEnginesAndSaysEachNoteOnce) {
  results::ResultFile file{.devices = {{.id = "cpu", .name = "Xeon"}}};
  const auto add = [&](const Words& keys, double rate, const std::vector<Warning>& warnings) {
    const Case benchmark = llm_case(keys);
    Result result{.id = benchmark.id, .workload = "llm", .device = "cpu", .params = benchmark.params};
    result.status = rate > 0 ? Status::ok : Status::skipped;
    result.headline = metric::tokens_per_s;
    if (rate > 0) result.metrics[result.headline] = rate;
    result.warnings = warnings;
    file.results.push_back(std::move(result));
  };
  add({"batch=1"}, 120, {"about the model"});
  add({"batch=1", "engine=llama.cpp"}, 100,
      {{"not verified by gpubench", Warning::Kind::not_verified}, "about the model"});
  for (const char* batch : {"batch=8", "batch=16"}) {
    add({batch, "engine=llama.cpp"}, 0, {"not here"});
    add({batch}, 500, {"about the model"});
  }
  results::add_engine_ratios(file.results);
  EXPECT_EQ(results::format_results(file, "table"), R"(cpu: Xeon
Tokens/s                          gpubench  llama.cpp  Ratio
SmolLM2-135M FP16 tg128                120        100  1.20x
SmolLM2-135M FP16 tg128 batch=8        500    skipped         [1]
SmolLM2-135M FP16 tg128 batch=16       500    skipped         [1]
Above 1x, gpubench is faster. llama.cpp is not verified by gpubench.
[1] not here (llama.cpp)
Note: about the model
)");
}

}  // namespace
}  // namespace gpubench::testing
