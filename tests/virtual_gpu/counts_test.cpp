// The launches and bytes that docs/kernels.md lists. Full-size models are lowered for an H100 and their launches are
// captured, but never run, so no tensor needs memory.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "backend/cuda/lowering.hpp"
#include "gpubench/errors.hpp"
#include "gpubench/workload.hpp"
#include "graph/cost.hpp"
#include "suite/suite.hpp"
#include "tests/virtual_gpu/machine.hpp"

namespace gpubench::cuda {
namespace {

const DeviceInfo kH100{.id = "cuda:0", .cache_bytes = 50 << 20, .compute_capability = 90, .sm_count = 132};

class WithoutLibraries : public Lowering {
 public:
  explicit WithoutLibraries(const Graph& graph) : graph_(&graph) {}
  const Graph& graph() const override { return *graph_; }
  const DeviceInfo& device() const override { return kH100; }
  CublasLt& cublaslt() override { throw Unsupported("a library call"); }
  Collectives* collectives() override { return nullptr; }
  Cudnn& cudnn() override { throw Unsupported("a library call"); }

 private:
  const Graph* graph_;
};

// Every tensor has an address, which nothing reads.
class Nowhere : public Bindings {
 public:
  Nowhere() { workspace = state = place_.data(); }
  void* address(TensorId tensor) const override { return tensor ? workspace : nullptr; }

 private:
  std::vector<std::byte> place_ = std::vector<std::byte>(16 << 20);
};

std::size_t launches_of(const Plan& plan, const Bindings& bindings) {
  cudaStream_t stream = bindings.queue.stream;
  EXPECT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), cudaSuccess);
  plan.launch(bindings);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess) << plan.name;
  const std::size_t launches = virtual_gpu::machine().current().stream(stream)->capture->nodes.size();
  cudaGraph_t captured = nullptr;
  EXPECT_EQ(cudaStreamEndCapture(stream, &captured), cudaSuccess);
  EXPECT_EQ(cudaGraphDestroy(captured), cudaSuccess);
  return launches;
}

// Batch norm needs sums over the whole batch before it can write anything, so it reads some operands twice.
double second_reads(const Graph& graph, const Op& op) {
  const auto size = [&](TensorId tensor) { return tensor ? static_cast<double>(graph[tensor].bytes()) : 0; };
  if (const auto* forward = std::get_if<BatchNorm>(&op)) return size(forward->x);
  const auto* backward = std::get_if<BatchNormBackward>(&op);
  if (backward == nullptr) return 0;
  return size(backward->x) + (backward->d_add ? size(backward->d_add) : size(backward->dy) + size(backward->dy_other));
}

struct Counts {
  std::size_t ops = 0, launches = 0, library_calls = 0;
  double operand_bytes = 0, second_read_bytes = 0, reported_bytes = 0;
};

Job job_of(const std::vector<std::string>& words) {
  return find_workload(words.front())->build(suite::load_suite(words).cases.at(0), {kH100, [](Precision) {
                                                                                      return Layout::channels_last;
                                                                                    }});
}

// Of the last routine in an iteration, with each op's first plan.
Counts counts_of(const std::vector<std::string>& words) {
  const Job job = job_of(words);
  WithoutLibraries context(job.graph);
  Nowhere bindings;
  bindings.queue = {nullptr, kH100.sm_count, kH100.compute_capability};
  EXPECT_EQ(cudaStreamCreateWithFlags(&bindings.queue.stream, cudaStreamNonBlocking), cudaSuccess);

  Counts counts{.reported_bytes = job.work.bytes.value_or(0)};
  for (const Op& op : job.graph.routines.at(job.steps.front().back()).ops) {
    ++counts.ops;
    counts.operand_bytes += graph::cost_of(job.graph, op).bytes;
    counts.second_read_bytes += second_reads(job.graph, op);
    try {
      const Plans plans = std::visit([&](const auto& typed) { return lower(context, typed); }, op);
      counts.launches += launches_of(plans.front(), bindings);
    } catch (const Unsupported&) {
      ++counts.library_calls;
    }
  }
  EXPECT_EQ(cudaStreamDestroy(bindings.queue.stream), cudaSuccess);
  return counts;
}

// Ops, own launches, library calls; then in MB each op's operands once, second reads, and what the result reports.
std::array<std::int64_t, 6> row_of(const std::vector<std::string>& words) {
  const Counts counts = counts_of(words);
  const auto whole = [](std::size_t count) { return static_cast<std::int64_t>(count); };
  const auto megabytes = [](double bytes) -> std::int64_t { return std::llround(bytes / 1e6); };
  return {whole(counts.ops),
          whole(counts.launches),
          whole(counts.library_calls),
          megabytes(counts.operand_bytes),
          megabytes(counts.second_read_bytes),
          megabytes(counts.reported_bytes)};
}
using Row = decltype(row_of({}));

TEST(Counts, ADecodeToken) {
  EXPECT_EQ(row_of({"llm", "model=llama3-8b", "dtype=fp16", "phase=decode", "prompt=128", "generate=1"}),
            (Row{163, 163, 0, 15033, 0, 15027}));
  EXPECT_EQ(
      row_of({"llm", "model=llama2-7b", "dtype=fp16", "weights=q4_0", "phase=decode", "prompt=128", "generate=1"}),
      (Row{163, 163, 0, 3823, 0, 3818}));
}

// Whichever of the quantized product's plans wins, with all of its workspace written and read once.
TEST(Counts, AQuantizedBatchReadsItsWeightsAsStored) {
  const std::vector<std::string> words = {"llm",      "model=llama3-8b", "weights=q4_0",
                                          "batch=16", "prompt=128",      "generate=1"};
  const Job job = job_of(words);
  WithoutLibraries context(job.graph);
  double moved = 0;
  for (const Op& op : job.graph.routines.at(job.steps.front().back()).ops) {
    moved += graph::cost_of(job.graph, op).bytes;
    const auto* linear = std::get_if<Linear>(&op);
    if (linear == nullptr) continue;
    const Plans plans = lower(context, *linear);
    ASSERT_TRUE(plans.front().name.starts_with("mmq by mma")) << plans.front().name;
    moved += 2 * static_cast<double>(std::ranges::max(plans, {}, &Plan::workspace_bytes).workspace_bytes);
  }
  EXPECT_LT(moved, 1.3 * *job.work.bytes);
  EXPECT_EQ(std::llround(moved / 1e6), 5288);
  EXPECT_EQ(row_of(words), (Row{163, 420, 0, 4716, 0, 4626}));
}

struct TokenCounts {
  std::size_t launches = 0, most_in_a_layer = 0;
  double moved_bytes = 0, active_bytes = 0;

  std::array<std::int64_t, 4> row() const {
    return {static_cast<std::int64_t>(launches), static_cast<std::int64_t>(most_in_a_layer),
            std::llround(moved_bytes / 1e6), std::llround(active_bytes / 1e6)};
  }
};

// Whichever plans win: each op counts with its most launches, and its largest workspace written and read once.
TokenCounts worst_token(const std::string& model, const std::string& weights, const std::string& keys = "128") {
  const Job job =
      job_of({"llm", "model=" + model, "weights=" + weights, "phase=decode", "prompt=" + keys, "generate=1"});
  WithoutLibraries context(job.graph);
  Nowhere bindings;
  bindings.queue = {nullptr, kH100.sm_count, kH100.compute_capability};
  EXPECT_EQ(cudaStreamCreateWithFlags(&bindings.queue.stream, cudaStreamNonBlocking), cudaSuccess);

  TokenCounts counts{.active_bytes = job.work.bytes.value_or(0)};
  std::size_t in_layer = 0;
  for (const Op& op : job.graph.routines.at(job.steps.front().back()).ops) {
    const Plans plans = std::visit([&](const auto& typed) { return lower(context, typed); }, op);
    std::size_t launches = 0;
    for (const Plan& plan : plans) launches = std::max(launches, launches_of(plan, bindings));
    const std::int64_t workspace = std::ranges::max(plans, {}, &Plan::workspace_bytes).workspace_bytes;
    counts.moved_bytes += graph::cost_of(job.graph, op).bytes + 2 * static_cast<double>(workspace);
    counts.launches += launches;
    if (!std::holds_alternative<Embed>(op)) in_layer += launches;
    const auto* experts = std::get_if<ExpertLinear>(&op);
    if (experts == nullptr || !experts->weights) continue;  // The mixing ends a layer.
    counts.most_in_a_layer = std::max(counts.most_in_a_layer, std::exchange(in_layer, 0));
  }
  EXPECT_EQ(cudaStreamDestroy(bindings.queue.stream), cudaSuccess);
  return counts;
}

TEST(Counts, ATokenThroughExperts) {
  using Figures = decltype(TokenCounts{}.row());
  EXPECT_EQ(worst_token("qwen3-30b-a3b", "q4_k_m").row(), (Figures{411, 9, 1949, 1932}));
  EXPECT_EQ(worst_token("gpt-oss-20b", "mxfp4").row(), (Figures{171, 7, 2597, 2581}));
  EXPECT_EQ(worst_token("qwen3.6-35b-a3b", "q4_k_m").row(), (Figures{503, 13, 2129, 2110}));
}

TEST(Counts, ExpertsStayWithinTheirBudgetAtDepth) {
  for (const auto& [model, weights] :
       {std::pair{"qwen3-30b-a3b", "q4_k_m"}, {"qwen3-30b-a3b", "q3_k_m"}, {"gpt-oss-20b", "mxfp4"}}) {
    const TokenCounts counts = worst_token(model, weights, "4096");
    EXPECT_LE(counts.most_in_a_layer, 10) << model << ' ' << weights;
    EXPECT_LT(counts.moved_bytes, 1.05 * counts.active_bytes) << model << ' ' << weights;
  }
}

// From the config: 48 layers of width 2048, with 32 heads on 4 of size 128, and 8 of 128 experts of width 768.
TEST(Counts, OnlyTheChosenExpertsAreActive) {
  constexpr double kWidth = 2048, kQ8 = 34.0 / 32;
  constexpr double kLayer = kQ8 * kWidth * (72 * 128 + 8 * 3 * 768) + 4 * 128 * kWidth + 2 * 2 * 4 * 128 * 128;
  const TokenCounts counts = worst_token("qwen3-30b-a3b", "q8_0");
  EXPECT_NEAR(counts.active_bytes / (48 * kLayer + kQ8 * 151936 * kWidth), 1, 1e-3);
  EXPECT_NEAR(counts.moved_bytes / counts.active_bytes, 1, 0.01);
}

TEST(Counts, APromptGoesThroughTheQuantizedProductByExpert) {
  const Job job = job_of({"llm", "model=qwen3-30b-a3b", "weights=q4_k_m", "phase=prefill", "prompt=512"});
  WithoutLibraries context(job.graph);
  int grouped = 0;
  for (const Op& op : job.graph.routines.at(job.steps.front().back()).ops) {
    const auto* experts = std::get_if<ExpertLinear>(&op);
    if (experts != nullptr && lower(context, *experts).front().name.starts_with("grouped mmq by mma")) ++grouped;
  }
  EXPECT_EQ(grouped, 2 * 48);
}

TEST(Counts, AWhisperToken) {
  const Counts counts = counts_of({"whisper", "model=large-v3", "dtype=fp16"});
  EXPECT_EQ(counts.launches, 8 * 32 + 3);
  EXPECT_EQ(counts.library_calls, 0);
}

TEST(Counts, ATrainingStep) {
  EXPECT_EQ(row_of({"train", "model=resnet50", "dtype=fp16", "batch=256", "image=224"}),
            (Row{275, 220, 161, 77744, 17071, 77744}));
  EXPECT_EQ(row_of({"train", "model=mobilenet_v2", "dtype=fp16", "batch=256", "image=224"}),
            (Row{267, 281, 107, 41377, 10329, 41377}));
  EXPECT_EQ(row_of({"train", "model=vit_b_16", "dtype=fp16", "batch=256", "image=224"}),
            (Row{304, 192, 149, 99005, 0, 99005}));
  EXPECT_EQ(row_of({"train", "model=vae", "dtype=fp16", "batch=128"}), (Row{35, 15, 20, 16, 0, 16}));
}

}  // namespace
}  // namespace gpubench::cuda
