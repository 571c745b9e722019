// Fused attention's budgets: its workspace and launches at full size, and what its warps do on a virtual card.
#include <cuda_fp16.h>

#include "backend/cuda/flash_plans.hpp"
#include "gpubench/errors.hpp"
#include "gpubench/workload.hpp"
#include "graph/builder.hpp"
#include "suite/suite.hpp"
#include "tests/virtual_gpu/doubles/fixture.hpp"
#include "tests/virtual_gpu/host_mma.hpp"

namespace gpubench::cuda {
namespace {

// It notes whether an op wants library products, which are what keeps scores in memory.
class OnCard : public Lowering {
 public:
  explicit OnCard(const Graph& graph, int capability = 90) : graph_(&graph) { device_.compute_capability = capability; }
  const Graph& graph() const override { return *graph_; }
  const DeviceInfo& device() const override { return device_; }
  CublasLt& cublaslt() override {
    wants_library = true;
    throw Unsupported("a library call");
  }
  Collectives* collectives() override { return nullptr; }
  Cudnn& cudnn() override { throw Unsupported("a library call"); }

  bool wants_library = false;

 private:
  const Graph* graph_;
  DeviceInfo device_{.id = "cuda:0", .cache_bytes = 50 << 20, .sm_count = 132};
};

Graph graph_of(const std::vector<std::string>& words) {
  const Graph none;
  const OnCard card(none);
  return find_workload(words.front())
      ->build(suite::load_suite(words).cases.at(0), {card.device(), [](Precision) { return Layout::channels_last; }})
      .graph;
}

struct Needs {
  int ops = 0, fused = 0;
  std::int64_t workspace_bytes = 0;  // Of the plan that needs most.
  bool scores = false;
};

template <class AttentionOp>
Needs needs_of(const Graph& graph, int capability) {
  OnCard card(graph, capability);
  Needs needs;
  for (const Routine& routine : graph.routines) {
    for (const Op& op : routine.ops) {
      if (!std::holds_alternative<AttentionOp>(op)) continue;
      const Plans plans = lower(card, std::get<AttentionOp>(op));
      ++needs.ops;
      needs.fused += plans.front().name.starts_with("flash attention") ? 1 : 0;
      for (const Plan& plan : plans) needs.workspace_bytes = std::max(needs.workspace_bytes, plan.workspace_bytes);
    }
  }
  needs.scores = card.wants_library;
  return needs;
}

Graph prompt_of(const std::string& tokens, const std::string& type = "fp16") {
  return graph_of({"llm", "model=llama3-8b", "dtype=" + type, "phase=prefill", "prompt=" + tokens});
}

TEST(FlashCounts, A32kPromptKeepsNoScores) {
  const Graph graph = prompt_of("32768");
  for (const int capability : {80, 89, 90, 120}) {
    const Needs needs = needs_of<Attention>(graph, capability);
    EXPECT_GE(needs.ops, 32);
    EXPECT_EQ(needs.fused, needs.ops);
    EXPECT_FALSE(needs.scores);
    // What split keys leave does not grow with the prompt.
    EXPECT_EQ(needs.workspace_bytes, needs_of<Attention>(prompt_of("4096"), capability).workspace_bytes);
  }
}

TEST(FlashCounts, TheLibraryStaysForShortPromptsOldCardsAndFp32) {
  for (const auto& [tokens, capability] : {std::pair{"512", 90}, {"32768", 75}}) {
    const Needs racing = needs_of<Attention>(prompt_of(tokens), capability);
    EXPECT_TRUE(racing.scores) << tokens;
    EXPECT_EQ(racing.fused, racing.ops) << tokens;
  }
  for (const auto& [type, capability] : {std::pair{"fp16", 70}, {"fp32", 90}}) {
    const Needs needs = needs_of<Attention>(prompt_of("4096", type), capability);
    EXPECT_TRUE(needs.scores) << type;
    EXPECT_EQ(needs.fused, 0) << type;
  }
  EXPECT_EQ(needs_of<Attention>(prompt_of("4096", "bf16"), 75).fused, 0);
}

TEST(FlashCounts, TrainingKeepsOneNumberForEachQuery) {
  const Graph graph = graph_of({"train", "model=vit_b_16", "dtype=fp16", "batch=256", "image=224"});
  const Needs forward = needs_of<SelfAttention>(graph, 90), backward = needs_of<SelfAttentionBackward>(graph, 90);
  EXPECT_GE(forward.fused, 12);
  EXPECT_EQ(forward.workspace_bytes, 0);
  EXPECT_GE(backward.fused, 12);
  EXPECT_EQ(backward.workspace_bytes, 256 * 12 * 256 * 8);  // 197 tokens are padded to 256.
  for (const Tensor& tensor : graph.tensors)
    EXPECT_FALSE(tensor.shape.size() == 4 && tensor.shape[2] == 197) << tensor.name;
}

TEST(FlashCounts, DecodingAtDepthHasAChoiceOfSplits) {
  Graph graph;
  const graph::Builder ops(graph, "ops");
  const TensorId q = ops.persistent("q", DType::f16, {1, 4096}),
                 cache = ops.persistent("cache", DType::f16, {1, 8, 8192, 128});
  OnCard card(graph);
  std::vector<std::string> names;
  for (const Plan& plan :
       lower(card, Attention{q, cache, cache, ops.persistent("positions", DType::i32, {1}), q, 8191})) {
    names.push_back(plan.name);
  }
  const std::vector<std::string> expected{"attention, 4 heads per block, 33 splits",
                                          "attention, 4 heads per block, 16 splits",
                                          "attention, 4 heads per block, 64 splits",
                                          "attention, 1 heads per block, 8 splits",
                                          "attention, 1 heads per block, 4 splits",
                                          "attention, 1 heads per block, 33 splits",
                                          "flash attention, 64x64 tiles",
                                          "flash attention, 64x64 tiles, keys split for 1 blocks per SM",
                                          "flash attention, 64x64 tiles, keys split for 2 blocks per SM",
                                          "flash attention, 64x64 tiles, keys split for 4 blocks per SM"};
  EXPECT_EQ(names, expected);
}

// One sequence whose q, k and v are packed as for SelfAttention.
class FlashWarps : public virtual_gpu::OnVirtualGpu {
 protected:
  void prepare(int tokens, int head_dim) {
    std::vector<__half> values(std::size_t{3} * tokens * head_dim);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(Seeded{1}.real(i));
    const __half* qkv = upload(values);
    forward = {.q = qkv,
               .k = qkv + head_dim,
               .v = qkv + std::ptrdiff_t{2} * head_dim,
               .out = upload(values),
               .log_sum_exp = upload(std::vector<float>(tokens)),
               .sequences = 1,
               .queries = tokens,
               .keys = tokens,
               .heads = 1,
               .kv_heads = 1,
               .head_dim = head_dim,
               .query_stride = 3 * head_dim,
               .key_stride = 3 * head_dim};
    backward = {.qkv = qkv,
                .out = forward.out,
                .d_out = qkv,
                .log_sum_exp = forward.log_sum_exp,
                .d_qkv = upload(values),
                .sequences = 1,
                .tokens = tokens,
                .heads = 1,
                .head_dim = head_dim};
  }

  simt::TensorCoreCounts run_forward(kernels::FlashTile tile, int splits = 1) {
    void* workspace = upload(std::vector<char>(kernels::flash_workspace_bytes(forward, splits) + 1));
    kernels::flash_attention({stream}, forward, tile, splits, workspace);
    return finish();
  }
  simt::TensorCoreCounts run_backward(int rows) {
    kernels::flash_attention_backward({stream}, backward, rows,
                                      upload(std::vector<char>(kernels::flash_backward_workspace_bytes(backward))));
    return finish();
  }
  simt::TensorCoreCounts finish() {
    simt::tensor_core_counts() = {};
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
    EXPECT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
    return simt::tensor_core_counts();
  }

  kernels::FlashArgs forward;
  kernels::FlashBackwardArgs backward;
};

// A refused plan only warns, so the op tests would not notice one that asks for too much shared memory.
TEST_F(FlashWarps, EveryTileLaunchesAndReadsWithoutBankConflicts) {
  for (const auto& [card, capability] : {std::pair{"turing", 75}, {"ada", 89}}) {
    use(card);
    for (const int head_dim : {64, 96, 128, 256}) {
      prepare(20, head_dim);
      std::vector<simt::TensorCoreCounts> runs;
      for (const auto tile : kernels::flash_tiles(DType::f16, head_dim, capability)) runs.push_back(run_forward(tile));
      for (const int rows : kernels::flash_backward_rows(DType::f16, head_dim, capability))
        runs.push_back(run_backward(rows));
      EXPECT_FALSE(runs.empty());
      for (const simt::TensorCoreCounts& counts : runs) {
        EXPECT_GT(counts.matrices_loaded, 0);
        EXPECT_EQ(counts.bank_conflicts, 0) << head_dim;
      }
    }
  }
}

TEST_F(FlashWarps, MaskedTilesAreSkipped) {
  constexpr std::int64_t kProduct = std::int64_t{256} * 256 * 64;
  prepare(256, 64);
  EXPECT_EQ(run_forward({128, 64}).multiply_adds, 2 * kProduct);
  EXPECT_EQ(run_backward(128).multiply_adds, 7 * kProduct);
  forward.positions = upload<std::int32_t>({0});
  for (const int rows : {64, 128}) EXPECT_EQ(run_forward({rows, 64}).multiply_adds, 2 * kProduct * 10 / 16);
}

TEST_F(FlashWarps, ResultsRepeatBitForBitInEitherOrderOfThreads) {
  const auto results = [&](const char* card) {
    use(card);
    prepare(150, 64);
    run_forward({64, 64}, 3);
    run_backward(64);
    return download(static_cast<const std::uint16_t*>(backward.d_qkv), std::size_t{3} * 150 * 64);
  };
  EXPECT_EQ(results("hopper"), results("hopper+reverse"));
}

// A virtual card has too few SMs for its plans to split this far.
TEST_F(FlashWarps, TheMostSplitsAgreeWithOne) {
  prepare(64 * kernels::kMostFlashSplits, 8);
  forward.queries = 2;
  const auto results = [&](int splits) {
    run_forward({64, 64}, splits);
    return std::pair{download(static_cast<const __half*>(forward.out), 16), download(forward.log_sum_exp, 2)};
  };
  const auto one = results(1), many = results(kernels::kMostFlashSplits);
  for (int i = 0; i < 16; ++i) EXPECT_NEAR(__half2float(one.first[i]), __half2float(many.first[i]), 3e-5);
  for (int i = 0; i < 2; ++i) EXPECT_NEAR(one.second[i], many.second[i], 1e-5);
}

}  // namespace
}  // namespace gpubench::cuda
