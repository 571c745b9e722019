#include "reference/reference.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>

#include "backend/cpu/cpu_backend.hpp"
#include "graph/builder.hpp"
#include "reference/expectations.hpp"
#include "reference/values.hpp"
#include "system/native_platform.hpp"

namespace gpubench::reference {
namespace {

double decoded(DType type, std::uint16_t bits) { return decode(type, std::as_bytes(std::span(&bits, 1)).data()); }

TEST(Values, DecodesSmallFloats) {
  EXPECT_EQ(decoded(DType::f16, 0xC100), -2.5);
  EXPECT_EQ(decoded(DType::f16, 0x7BFF), 65504);
  EXPECT_EQ(decoded(DType::f16, 0x0001), 0x1p-24);
  EXPECT_TRUE(std::isinf(decoded(DType::f16, 0xFC00)));
  EXPECT_EQ(decoded(DType::bf16, 0x3FC0), 1.5);
  EXPECT_EQ(decoded(DType::f8, 0x7E), 448);
  EXPECT_EQ(decoded(DType::f8, 0x81), -0x1p-9);
  for (const DType type : {DType::f16, DType::bf16, DType::f8}) EXPECT_TRUE(std::isnan(decoded(type, 0xFFFF)));
}

TEST(Sampling, TakesAllOfASmallTensorAndTheCornersOfALargeOne) {
  EXPECT_EQ(sample_indices({2, 2}, 8), (std::vector<std::int64_t>{0, 1, 2, 3}));
  const std::vector<std::int64_t> indices = sample_indices({100000, 100000}, 16);
  EXPECT_EQ(indices.size(), 16);
  for (const std::int64_t corner : {0L, 99999L, 9999900000L, 9999999999L})
    EXPECT_EQ(std::ranges::count(indices, corner), 1);
}

// As in the gradient behind an average pool: one value for each image, repeated over its pixels.
TEST(Sum, AllowsWhatAnFp32SumOfRepeatedTermsLoses) {
  for (std::uint64_t key = 0; key < 2000; ++key) {
    Sum exact;
    float rounded = 0;
    for (int term = 0; term < 4 * 49; ++term) {
      const float value = Seeded{key, 0.0123}.real(term / 49);
      exact.add(value);
      rounded += value;
    }
    ASSERT_LE(std::abs(rounded - exact.value()), exact.rounded().error) << key;
  }
}

class ReferenceTest : public ::testing::Test {
 protected:
  // Runs everything before the last op, and says what that one should give.
  std::vector<Expected> prepare() {
    program = backend->compile(graph, {});
    for (std::size_t index = 0; index < last().index; ++index) program->run(OpRef{0, index});
    return expect(graph, *program, graph[last()], {});
  }
  OpRef last() const { return {0, graph.routines[0].ops.size() - 1}; }

  template <class Change>
  void rewrite(TensorId tensor, const Change& change) {
    std::vector<float> values(static_cast<std::size_t>(graph[tensor].elements()));
    program->read(tensor, 0, std::as_writable_bytes(std::span(values)));
    change(values);
    program->write(tensor, 0, std::as_bytes(std::span(values)));
  }

  // An fp32 op passes, but not once its first input has been rounded to tf32.
  void expect_true_fp32(TensorId input) {
    const std::vector<Expected> expected = prepare();
    program->run(last());
    EXPECT_EQ(compare(graph, *program, expected, {}).mismatch, "");
    rewrite(input, [](std::vector<float>& values) {
      for (float& value : values)
        value = std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + 0x1000) & ~0x1FFFU);
    });
    program->run(last());
    EXPECT_FALSE(compare(graph, *program, expected, {}).passed());
  }

  Platform platform = system::native_platform();
  std::unique_ptr<Backend> backend = cpu::open_backend(platform);
  Graph graph;
  graph::Builder ops{graph, "ops"};
  std::unique_ptr<Program> program;
};

TEST_F(ReferenceTest, TellsTf32FromFp32InALongProduct) {
  const TensorId a = ops.filled("a", DType::f32, {16, 8192}, {1});
  ops.emit(Matmul{a, ops.filled("b", DType::f32, {16, 8192}, {2}), ops.persistent("c", DType::f32, {16, 16})});
  expect_true_fp32(a);
}

TEST_F(ReferenceTest, TellsTf32FromFp32InAConvolution) {
  const TensorId x = ops.filled("x", DType::f32, {1, 128, 8, 8}, {1}, Layout::channels_last);
  ops.emit(Conv{.x = x,
                .w = ops.filled("w", DType::f32, {8, 128, 3, 3}, {2}, Layout::channels_last),
                .y = ops.persistent("y", DType::f32, {1, 8, 8, 8}, Layout::channels_last),
                .pad = 1});
  expect_true_fp32(x);
}

TEST_F(ReferenceTest, TellsTf32FromFp32InSelfAttention) {
  const TensorId qkv = ops.filled("qkv", DType::f32, {50, 192}, {1, 2});
  ops.emit(SelfAttention{qkv, ops.persistent("out", DType::f32, {50, 64})});
  expect_true_fp32(qkv);
}

TEST_F(ReferenceTest, TellsTf32FromFp32InTheGradientOfSelfAttention) {
  const TensorId qkv = ops.filled("qkv", DType::f32, {48, 192}, {1, 2});
  const TensorId log_sum_exp = ops.persistent("log_sum_exp", DType::f32, {1, 1, 48});
  const TensorId out = ops.persistent("out", DType::f32, {48, 64});
  ops.emit(SelfAttention{.qkv = qkv, .out = out, .log_sum_exp = log_sum_exp});
  ops.emit(SelfAttentionBackward{.qkv = qkv,
                                 .d_out = out,
                                 .d_qkv = ops.persistent("d_qkv", DType::f32, {48, 192}),
                                 .out = out,
                                 .log_sum_exp = log_sum_exp});
  expect_true_fp32(qkv);
}

TEST_F(ReferenceTest, AllowsOnlyTheNumericsThatALinearPlanStates) {
  ops.emit(Linear{.x = ops.filled("x", DType::f32, {4, 4096}, {1}),
                  .weights = {ops.filled("weights", DType::q4_0, {16, 4096}, {2})},
                  .out = ops.persistent("out", DType::f32, {4, 16})});
  const std::vector<Expected> unrounded = prepare();
  EXPECT_TRUE(run_and_check(graph, *program, last(), {}).passed());
  EXPECT_GT(compare(graph, *program, unrounded, {}).share_of_tolerance, 10);
  const std::vector<Expected> other_blocks = expect(graph, *program, graph[last()], {}, nullptr, {.int8_block = 64});
  EXPECT_GT(compare(graph, *program, other_blocks, {}).share_of_tolerance, 2);
}

TEST_F(ReferenceTest, TellsGeluFromItsApproximationByTanh) {
  const Seeded values{1, 3};
  const TensorId y = ops.persistent("y", DType::f32, {64});
  ops.emit(Gelu{ops.filled("x", DType::f32, {64}, values), y});
  const std::vector<Expected> expected = prepare();
  rewrite(y, [&](std::vector<float>& results) {
    for (std::int64_t i = 0; float& result : results) {
      const float x = values.real(i++);
      result = x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi_v<float>) * (x + 0.044715F * x * x * x)));
    }
  });
  const Verdict verdict = compare(graph, *program, expected, {});
  EXPECT_GT(verdict.share_of_tolerance, 100);
  EXPECT_LT(verdict.error, 1e-3);
}

TEST_F(ReferenceTest, TellsTf32FromFp32InALongRecurrence) {
  const TensorId qkv = ops.filled("qkv", DType::f32, {512, 384}, {1}),
                 gates = ops.filled("ab", DType::f32, {512, 2}, {2});
  const TensorId rate = ops.filled("rate", DType::f32, {1}, Seeded::constant(-0.02));
  ops.emit(GatedDeltaNet{.qkv = qkv,
                         .a = {gates, 0},
                         .b = {gates, 1},
                         .rate = rate,
                         .dt_bias = rate,
                         .state = ops.filled("state", DType::f32, {1, 1, 128, 128}, {3}),
                         .positions = ops.filled("positions", DType::i32, {1}, Seeded::constant(0)),
                         .out = ops.persistent("out", DType::f32, {512, 128})});
  expect_true_fp32(qkv);
}

TEST_F(ReferenceTest, TellsTf32FromFp32InAMixtureOfExperts) {
  const TopK choice{ops.filled("logits", DType::f32, {3, 8}, {1}), ops.persistent("ids", DType::i32, {3, 2}),
                    ops.persistent("weights", DType::f32, {3, 2}), 8};
  ops.emit(choice);
  const Linear down{.x = ops.filled("x", DType::f32, {6, 768}, {2}),
                    .weights = {ops.filled("down", DType::f32, {8 * 16, 768}, {3})},
                    .out = ops.persistent("out", DType::f32, {3, 16})};
  ops.emit(ExpertLinear{down, choice.ids, choice.weights, 8});
  expect_true_fp32(down.x);
}

TEST_F(ReferenceTest, TellsAWindowFromOneKeyMoreAndASinkFromNone) {
  const Attention op{.q = ops.filled("q", DType::f32, {1, 64}, {1}),
                     .k_cache = ops.filled("k", DType::q8_0, {1, 1, 192, 64}, {2}),
                     .v_cache = ops.filled("v", DType::q8_0, {1, 1, 192, 64}, {3}),
                     .positions = ops.filled("positions", DType::i32, {1}, Seeded::constant(400)),
                     .out = ops.persistent("out", DType::f32, {1, 64}),
                     .max_position = 400,
                     .window = 128,
                     .sinks = ops.filled("sinks", DType::f32, {1}, {4})};
  ops.emit(op);
  prepare();
  EXPECT_TRUE(run_and_check(graph, *program, last(), {}).passed());
  Attention wider = op, without_sink = op;
  ++wider.window;
  without_sink.sinks = {};
  for (const Attention& other : {wider, without_sink}) {
    EXPECT_GT(compare(graph, *program, expect(graph, *program, other, {}), {}).share_of_tolerance, 10);
  }
}

TEST_F(ReferenceTest, TellsAQuantizedCacheThatIsOneStepOff) {
  const Rope op{.qkv = {ops.filled("qkv", DType::f32, {1, 96}, {1})},
                .out = ops.persistent("out", DType::f32, {1, 32}),
                .k_cache = ops.filled("k", DType::q8_0, {1, 1, 1, 32}, Seeded::constant(0)),
                .v_cache = ops.filled("v", DType::q8_0, {1, 1, 1, 32}, Seeded::constant(0)),
                .positions = ops.filled("positions", DType::i32, {1}, Seeded::constant(9)),
                .frequencies = ops.filled("frequencies", DType::f32, {16}, {2})};
  ops.emit(op);
  const std::vector<Expected> expected = prepare();
  EXPECT_TRUE(run_and_check(graph, *program, last(), {}).passed());
  std::vector<std::byte> codes(32);
  program->read(op.k_cache, 0, codes);
  for (std::byte& code : codes) code ^= std::byte{1};
  program->write(op.k_cache, 0, codes);
  EXPECT_FALSE(compare(graph, *program, expected, {}).passed());
}

TEST_F(ReferenceTest, FindsOneNanBetweenTheSamples) {
  const TensorId out = ops.filled("out", DType::f32, {1 << 20}, {1});
  const std::vector<Expected> expected = prepare();
  program->run(last());
  EXPECT_TRUE(compare(graph, *program, expected, {out}).passed());
  rewrite(out, [](std::vector<float>& values) { values[12345] = NAN; });
  EXPECT_TRUE(compare(graph, *program, expected, {}).passed());
  EXPECT_EQ(compare(graph, *program, expected, {out}).mismatch, "out holds NaN or infinity");
}

}  // namespace
}  // namespace gpubench::reference
