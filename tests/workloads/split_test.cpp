// Models shared among a team of CPU backends, against the same models on one.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "backend/cpu/cpu_backend.hpp"
#include "gpubench/errors.hpp"
#include "graph/memory_plan.hpp"
#include "io/text.hpp"
#include "measure/measure.hpp"
#include "system/native_platform.hpp"
#include "tests/support/family_goldens.hpp"
#include "tests/support/jobs.hpp"
#include "tests/support/model_files.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/thread_team.hpp"

namespace gpubench::testing {
namespace {

// Three ranks get unequal shares of its heads and its MLP, and every matrix has a bias.
constexpr const char* kUnevenConfig = R"({"hidden_size": 64, "intermediate_size": 160, "num_hidden_layers": 4,
    "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 16, "vocab_size": 300, "attention_bias": true,
    "mlp_bias": true})";
// Two heads fill a block of 256.
constexpr const char* kBlockConfig = R"({"hidden_size": 256, "intermediate_size": 768, "num_hidden_layers": 3,
    "num_attention_heads": 6, "num_key_value_heads": 6, "head_dim": 128, "vocab_size": 200, "tie_word_embeddings": true})";

Result measured(const std::string& words, int world_size) {
  const Case benchmark = case_of(words + " max_time=0.001");
  Result first;
  run_as_team(world_size, [&](Team& team) {
    const Platform platform = system::native_platform();
    const Result result =
        measure::measure(benchmark, *cpu::open_backend(platform), {.now = platform.now, .team = &team});
    if (team.rank() == 0) first = result;
  });
  return first;
}

// What a model went through: every row of logits that it picked from, and its tokens after each routine.
struct Trace {
  std::vector<std::vector<float>> logits;
  std::vector<std::vector<std::int32_t>> tokens;
};

template <class T>
std::vector<T> read_row(Program& program, const Graph& graph, TensorId tensor, std::int64_t row) {
  std::vector<T> values(graph[tensor].columns());
  program.read(tensor, row * std::ssize(values) * sizeof(T), std::as_writable_bytes(std::span(values)));
  return values;
}

// The tokens of `leader`, if there is one, replace the model's own, so that a near tie cannot send it another way.
Trace step_through(const Job& job, Program& program, const Trace* leader) {
  const Graph& graph = job.graph;
  Trace trace;
  for (const RoutineId routine : job.steps.at(0)) {
    program.run(routine);
    for (const Op& op : graph.routines[routine].ops) {
      const auto* pick = std::get_if<PickToken>(&op);
      for (std::int64_t row = 0; pick != nullptr && row < graph[pick->logits].rows(); ++row) {
        trace.logits.push_back(read_row<float>(program, graph, pick->logits, row));
      }
    }
    for (TensorId id{0}; id.index < std::ssize(graph.tensors); ++id.index) {
      if (graph[id].name != "tokens") continue;
      if (leader != nullptr) program.write(id, 0, std::as_bytes(std::span(leader->tokens.at(trace.tokens.size()))));
      program.read(id, 0, std::as_writable_bytes(std::span(trace.tokens.emplace_back(graph[id].elements()))));
    }
  }
  return trace;
}

// Of the last rank, which has the head however the model is split.
Trace traced(const std::string& words, int world_size, const Trace* leader = nullptr) {
  const Case benchmark = case_of(words);
  Trace last;
  run_as_team(world_size, [&](Team& team) {
    const auto backend = cpu::open_backend(system::native_platform());
    const Target target{.device = backend->device(),
                        .ranks = std::vector<RankInfo>(world_size, {backend->device(), std::int64_t{1} << 30}),
                        .rank = team.rank()};
    const Job job = find_workload("llm")->build(benchmark, target);
    const auto program = backend->compile(job.graph, {.team = &team});
    job.load(*program, [] {});
    for (const Sequence& sequence : {job.setup, job.reset}) {
      for (const RoutineId routine : sequence) program->run(routine);
    }
    const Trace trace = step_through(job, *program, leader);
    if (team.rank() == world_size - 1) last = trace;
  });
  return last;
}

// For each row of logits, how far split=tensor is from one device, relative to the row's length. In ascending order.
std::vector<double> tensor_split_errors(const std::string& words) {
  const Trace whole = traced(words, 1), shared = traced(words + " split=tensor", 3, &whole);
  EXPECT_EQ(shared.logits.size(), whole.logits.size());
  std::vector<double> errors;
  for (std::size_t row = 0; row < whole.logits.size(); ++row) {
    double differences = 0, squares = 0;
    for (std::size_t i = 0; i < whole.logits[row].size(); ++i) {
      differences += std::pow(shared.logits.at(row).at(i) - whole.logits[row][i], 2);
      squares += std::pow(whole.logits[row][i], 2);
    }
    EXPECT_FALSE(std::isnan(differences / squares));
    errors.push_back(std::sqrt(differences / squares));
  }
  std::ranges::sort(errors);
  return errors;
}

// split=tensor adds in another order. In fp32 that shows in the last bits. But once a value rounds the other way, to 16
// bits or to int8, others follow, until the logits differ by as much as the rounding costs them: about 2%.
constexpr double kLastBits = 1e-5, kRoundingNoise = 0.05;

void expect_as_on_one_device(const std::string& words, double limit) {
  const Result whole = measured(words, 1);
  ASSERT_EQ(whole.status, Status::ok) << whole.reason;
  for (const std::string split : {"layer", "tensor"}) {
    SCOPED_TRACE(fmt::format("{} split={}", words, split));
    const Result shared = measured(fmt::format("{} split={}", words, split), 3);
    ASSERT_EQ(shared.status, Status::ok) << shared.reason;
    EXPECT_EQ(shared.work.flops, whole.work.flops);
    EXPECT_EQ(shared.work.parameters, whole.work.parameters);
    // split=layer does the very same arithmetic, so even a tie falls the same way.
    if (split == "layer" || limit == kLastBits) {
      EXPECT_EQ(shared.verification->tokens, whole.verification->tokens);
    }
  }
  EXPECT_LE(tensor_split_errors(words).back(), limit) << words;
}

TEST(Split, GeneratedWeightsGiveTheLogitsOfOneDevice) {
  const TemporaryFolder folder;
  const std::string model = "llm model=" + folder.write("config.json", kUnevenConfig);
  expect_as_on_one_device(model + " dtype=fp32 prompt=11 generate=6 batch=2", kLastBits);
  expect_as_on_one_device(model + " dtype=fp16 weights=q8_0 prompt=3 generate=6", kRoundingNoise);
  expect_as_on_one_device(model + " dtype=bf16 phase=serve prompt=9 generate=3 batch=2 requests=3", kRoundingNoise);
}

TEST(Split, AQuantizedFileGivesTheLogitsOfOneDevice) {
  const TemporaryFolder folder;
  const std::string model = "llm model=" + folder.write("model.gguf", seeded_gguf(kBlockConfig, 1, "q4_k_m").bytes());
  expect_as_on_one_device(model + " prompt=10 generate=4", kRoundingNoise);
  // In most short fp32 sequences nothing rounds the other way, whereas a fault would show in all of them.
  const std::vector<double> errors = tensor_split_errors(model + " dtype=fp32 prompt=2 generate=1 batch=16");
  EXPECT_LE(errors.at(errors.size() / 2), kLastBits);
}

TEST(Split, EveryFamilyGivesItsTokensSplitByLayer) {
  const TemporaryFolder folder;
  for (const std::string name : {"gemma3_text", "gpt_oss", "phi3", "qwen3_5_moe_text"}) {
    const FamilyGolden golden = family_golden(name);
    const std::string words =
        "llm " + io::joined(golden.words(write_model_folder(folder, name, golden.config, golden.tensors)), " ");
    for (const std::string split : {"layer", "tensor"}) {
      const Result result = measured(fmt::format("{} split={}", words, split), 2);
      if (split == "tensor" && contains(golden.config, "experts")) {
        EXPECT_CONTAINS(result.reason, "does not share out experts; use split=layer");
        continue;
      }
      ASSERT_EQ(result.status, Status::ok) << name << ": " << result.reason;
      EXPECT_TRUE(std::ranges::equal(result.verification->tokens, golden.tokens)) << name << " " << split;
    }
  }
}

// With no batch norm, the mean of the shards' gradients is the gradient of the whole batch.
TEST(DataParallel, ShardsTrainAsPyTorchDoesOnTheWholeBatch) {
  const auto goldens = nlohmann::json::parse(std::ifstream(data_path("goldens.json"))).at("train");
  for (const auto& [name, world_size] : {std::pair{"vae-b8", 2}, std::pair{"vae-b33", 3}}) {
    const auto golden = *std::ranges::find(goldens, name, [](const nlohmann::json& each) { return each["name"]; });
    const int batch = golden["args"]["batch"];
    const Result result = measured(fmt::format("train model=vae parallel=data batch={} seed={}", batch / world_size,
                                               golden["args"]["seed"].dump()),
                                   world_size);
    ASSERT_EQ(result.status, Status::ok) << result.reason;
    EXPECT_EQ(result.work.examples, batch);
    for (std::size_t step = 0; step < 3; ++step) {
      const double wanted = golden["losses"][step];
      EXPECT_NEAR(result.verification->losses.at(step), wanted, 1e-5 * wanted) << name;
    }
  }
}

TEST(DataParallel, OneDeviceIsItsOwnBaseline) {
  const Metrics metrics = measured("train model=vae parallel=data batch=2", 1).metrics;
  EXPECT_DOUBLE_EQ(metrics.at("scaling_efficiency_percent"), 100);
  EXPECT_EQ(metrics.at("exposed_communication_ms"), 0);
}

TEST(DataParallel, UnlikeCardsShareALayout) {
  Target target{.device = {.id = "cuda:0", .compute_capability = 61},
                .image_layout = [](Precision) { return Layout::row_major; }};
  const auto layout_beside = [&](int other) {
    target.ranks = {{target.device}, {{.id = "cuda:1", .compute_capability = other}}};
    const Job job = find_workload("train")->build(case_of("train gpus=2"), target);
    return job.graph[job.replicated.front()].layout;
  };
  EXPECT_EQ(layout_beside(61), Layout::row_major);
  EXPECT_EQ(layout_beside(70), Layout::channels_last);
}

std::vector<double> gib_by_rank(const std::string& words, const std::vector<std::int64_t>& free_gib) {
  const Case benchmark = case_of(words);
  Target target{.device = {.id = "cuda:0"}};
  for (const std::int64_t gib : free_gib) target.ranks.push_back({target.device, gib << 30});
  std::vector<double> used;
  for (; target.rank < std::ssize(free_gib); ++target.rank) {
    used.push_back(
        static_cast<double>(graph::plan_memory(find_workload("llm")->build(benchmark, target).graph).device_bytes) /
        0x1p30);
  }
  return used;
}

TEST(Split, LayersGoByFreeMemory) {
  for (const std::string split : {"layer", "tensor"}) {
    for (const double gib : gib_by_rank("llm model=llama3-70b weights=q4_k_m split=" + split, {23, 23})) {
      EXPECT_NEAR(gib, 20, 0.7) << split;
    }
  }
  const std::vector<double> unlike = gib_by_rank("llm model=llama3-70b weights=q4_k_m split=layer", {24, 8, 16});
  EXPECT_NEAR(unlike[0], 20, 0.7);
  EXPECT_NEAR(unlike[1], 6.7, 0.7);
  EXPECT_NEAR(unlike[2], 13.3, 0.7);
}

TEST(Split, AModelWithTooFewPartsIsSkipped) {
  EXPECT_THROW(gib_by_rank("llm model=smollm2-135m split=tensor", {1, 1, 1, 1}), Unsupported);
  EXPECT_THROW(gib_by_rank("llm model=llama3.2-1b split=layer", std::vector<std::int64_t>(17, 1)), Unsupported);
}

TEST(Split, GpusAloneSplitsAndNoneLeavesTheOldId) {
  EXPECT_EQ(case_of("llm split=none gpus=2").id, case_of("llm batch=1").id);
  EXPECT_EQ(case_of("llm gpus=2").id, case_of("llm batch=1").id + ",split=layer,gpus=2");
}

}  // namespace
}  // namespace gpubench::testing
