// What decoders since Llama have added: other gates and norms, windows, sinks, a q8_0 cache, and linear attention.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "tests/support/op_check.hpp"
#include "tests/support/quantized_inputs.hpp"
#include "tests/support/test_device.hpp"

namespace gpubench::testing {
namespace {

void expect_values(const std::vector<double>& got, const std::vector<double>& wanted) {
  ASSERT_EQ(got.size(), wanted.size());
  for (std::size_t i = 0; i < got.size(); ++i) EXPECT_NEAR(got[i], wanted[i], 1e-5 * (1 + std::abs(wanted[i]))) << i;
}

TEST(EmbedOpTest, ScalesTheTable) {
  OpCheck check;
  const TensorId tokens = check.input_integers({1, 3}, {2, 0, 1}), positions = check.input_integers({1}, {1});
  for (const TensorId table : {check.input(DType::f16, {3, 32}), random_blocks(check, DType::q4_0, 3, 32)}) {
    check.add(Embed{.table = table,
                    .tokens = tokens,
                    .positions = positions,
                    .out = check.output(DType::f32, {2, 32}),
                    .scale = 73.3F});
  }
  EXPECT_TRUE(check.run());
}

TEST(GluOpTest, EachKindAfterEachProduct) {
  OpCheck check;
  for (const Glu glu : {Glu::geglu, Glu::clamped_swiglu}) {
    for (const auto& [rows, type] : {std::pair{1, DType::f32}, {10, DType::f32}, {1, DType::q8_0}, {10, DType::q8_0}}) {
      check.add(Linear{.x = check.input(DType::f32, {rows, 32}, {.scale = 3}),
                       .weights = {check.input(type, {38, 32})},
                       .out = check.output(DType::f32, {rows, 19}),
                       .glu = glu});
    }
  }
  EXPECT_TRUE(check.run());
}

// The values are PyTorch's.
TEST(GluOpTest, GivesKnownValuesAndStaysFinite) {
  const auto values = [](Glu glu) {
    OpCheck check;
    const TensorId out = check.output(DType::f32, {1, 4});
    check.add(Linear{.x = check.input_floats({1, 1}, {1}),
                     .weights = {check.input_floats({8, 1}, {1, -2000, 2000, -1, 2, 3, 9, -9})},
                     .out = out,
                     .glu = glu});
    EXPECT_TRUE(check.run());
    return check.skipped().empty() ? check.values(out) : std::vector<double>{};
  };
  expect_values(values(Glu::geglu), {1.6823840, 0, 18000, 1.4292721});
  expect_values(values(Glu::clamped_swiglu), {2.5373873, 0, 55.999625, 0.9252254});
}

TEST(RmsNormOpTest, OverRowsOrHeads) {
  OpCheck check;
  for (const auto& [type, width, size] :
       {std::tuple{DType::f32, 4200, 4200}, {DType::f16, 96, 96}, {DType::bf16, 21, 7}, {DType::f32, 384, 128}}) {
    const Shape shape{3, width};
    const RmsNorm plain{check.input(type, shape, {.scale = 300}), check.input(DType::f32, {size}),
                        check.output(type, shape), 900};
    RmsNorm added = plain, gated = plain;
    added.add = check.input(type, shape);
    gated.gate = {check.input(type, {3, width + 19}, {.scale = 6}), 8};
    for (const RmsNorm& op : {plain, added, gated}) check.add(op);
  }
  EXPECT_TRUE(check.run());
}

TEST(SigmoidGateOpTest, ForEachColumnOrEachRow) {
  OpCheck check;
  for (const auto& [type, width] : {std::pair{DType::f32, 531}, {DType::f16, 64}, {DType::bf16, 5}}) {
    const TensorId x = check.input(type, {3, width}), out = check.output(type, {3, width});
    check.add(SigmoidGate{x, {check.input(type, {3, width + 16}, {.scale = 100}), 16}, out});
    check.add(SigmoidGate{x, {check.input(DType::f32, {3, 9}, {.scale = 4}), 8}, out, true});
  }
  EXPECT_TRUE(check.run());
}

// ---- Rope and attention ----

struct RopeCase {
  DType type, cache_type;
  std::vector<std::int32_t> positions;
  std::int64_t queries, head_dim, pairs, capacity;
  bool norms = true;
};

::testing::AssertionResult rope_agrees(const RopeCase& test) {
  constexpr std::int64_t kHeads = 3, kKvHeads = 2, kFirst = 6;
  const std::int64_t sequences = std::ssize(test.positions), rows = sequences * test.queries;
  const Shape cache{sequences, kKvHeads, test.capacity, test.head_dim};
  OpCheck check;
  check.add(Rope{.qkv = {check.input(test.type, {rows, kFirst + (kHeads + 2 * kKvHeads) * test.head_dim + 2}), kFirst},
                 .out = check.output(test.type, {rows, kHeads * test.head_dim}),
                 .k_cache = check.input(test.cache_type, cache, Seeded::constant(0)),
                 .v_cache = check.input(test.cache_type, cache, Seeded::constant(0)),
                 .positions = check.input_integers({sequences}, test.positions),
                 .frequencies = check.input(DType::f32, {test.pairs}, {.scale = 0.5, .shift = 0.5}),
                 .q_gain = test.norms ? check.input(DType::f32, {test.head_dim}) : TensorId{},
                 .k_gain = test.norms ? check.input(DType::f32, {test.head_dim}, {.scale = 5}) : TensorId{},
                 .epsilon = 0.125F,
                 .scale = 1.35F});
  return check.run();
}

TEST(RopeOpTest, WholeOrPartOfEachHead) {
  EXPECT_TRUE(rope_agrees({DType::f32, DType::f32, {0, 5}, 3, 24, 12, 8}));
  EXPECT_TRUE(rope_agrees({DType::f16, DType::f16, {7}, 1, 256, 32, 8}));
  EXPECT_TRUE(rope_agrees({DType::bf16, DType::bf16, {2}, 2, 96, 36, 4, false}));
}

TEST(RopeOpTest, WrapsRoundARing) { EXPECT_TRUE(rope_agrees({DType::f32, DType::f32, {131070, 60}, 9, 10, 4, 64})); }

TEST(RopeOpTest, QuantizesIntoTheCaches) {
  EXPECT_TRUE(rope_agrees({DType::f32, DType::q8_0, {3, 0}, 2, 32, 16, 5}));
  EXPECT_TRUE(rope_agrees({DType::f16, DType::q8_0, {9}, 1, 96, 8, 4, false}));
}

struct WindowCase {
  DType type;
  std::vector<std::int32_t> positions;
  std::int64_t queries, heads, head_dim, window;
  std::int64_t ring = 0;  // Else the caches hold every position.
  bool sinks = false, q8_0 = false;
};

// The caches are full, so that a key outside the window would show.
::testing::AssertionResult window_agrees(const WindowCase& test) {
  const std::int64_t sequences = std::ssize(test.positions), max_position = std::ranges::max(test.positions);
  const Shape rows{sequences * test.queries, test.heads * test.head_dim};
  const Shape cache{sequences, test.heads % 2 == 0 ? 2 : 1, test.ring != 0 ? test.ring : max_position + test.queries,
                    test.head_dim};
  const DType cache_type = test.q8_0 ? DType::q8_0 : test.type;
  OpCheck check;
  check.add(
      Attention{.q = check.input(test.type, rows),
                .k_cache = check.input(cache_type, cache),
                .v_cache = check.input(cache_type, cache),
                .positions = check.input_integers({sequences}, test.positions),
                .out = check.output(test.type, rows),
                .max_position = max_position,
                .scale = 0.7F,
                .window = test.window,
                .sinks = test.sinks ? check.input(DType::f32, {test.heads}, {.scale = 3, .shift = 4}) : TensorId{}});
  return check.run();
}

TEST(WindowOpTest, InACacheOfEveryPosition) {
  EXPECT_TRUE(window_agrees({DType::f32, {0, 6, 7, 8}, 1, 2, 10, 8}));
  EXPECT_TRUE(window_agrees({DType::f16, {0}, 21, 4, 24, 8}));
  EXPECT_TRUE(window_agrees({DType::f16, {70}, 3, 1, 8, 1}));
}

TEST(WindowOpTest, InARing) {
  EXPECT_TRUE(window_agrees({DType::f16, {3, 63, 64, 1000}, 1, 3, 16, 64, 64}));
  EXPECT_TRUE(window_agrees({DType::f32, {120, 2}, 17, 2, 8, 48, 64}));
  EXPECT_TRUE(window_agrees({DType::f16, {301}, 70, 1, 128, 59, 128}));
}

TEST(WindowOpTest, WithSplitKeys) { EXPECT_TRUE(window_agrees({DType::f16, {5000}, 1, 3, 16, 380, 384, true})); }

TEST(SinksOpTest, TakeAShareOfEachHeadsSoftmax) {
  EXPECT_TRUE(window_agrees({DType::f32, {0, 9}, 1, 10, 8, 0, 0, true}));
  EXPECT_TRUE(window_agrees({DType::f16, {2, 0}, 19, 6, 64, 0, 0, true}));
  EXPECT_TRUE(window_agrees({DType::bf16, {60}, 9, 4, 32, 8, 64, true}));
}

TEST(QuantizedCacheOpTest, InDecodeAndPrefill) {
  EXPECT_TRUE(window_agrees({DType::f32, {0, 140}, 1, 4, 32, 0, 0, false, true}));
  EXPECT_TRUE(window_agrees({DType::f16, {100}, 1, 1, 256, 20, 64, true, true}));
  EXPECT_TRUE(window_agrees({DType::f16, {5, 0}, 11, 2, 96, 0, 0, false, true}));
  EXPECT_TRUE(window_agrees({DType::f32, {61}, 5, 2, 32, 9, 64, false, true}));
}

// ---- Linear attention. Each state starts full, which a sequence at position 0 has to ignore. ----

TEST(CausalConvOpTest, ContinuesFromItsState) {
  OpCheck check;
  const TensorId positions = check.input_integers({2}, {0, 7});
  for (const auto& [type, tokens, channels, taps] :
       {std::tuple{DType::f32, 1, 131, 4}, {DType::f16, 2, 16, 4}, {DType::bf16, 35, 9, 2}, {DType::f32, 17, 5, 8}}) {
    const CausalConv op{.x = {check.input(type, {2 * tokens, channels + 5}, {.scale = 3}), 2},
                        .weight = check.input(DType::f32, {channels, taps}),
                        .state = check.input(DType::f32, {2, taps - 1, channels}),
                        .positions = positions,
                        .out = check.output(type, {2 * tokens, channels})};
    check.add(op);
    check.add(op);
  }
  EXPECT_TRUE(check.run());
}

struct DeltaNetCase {
  DType type;
  std::int64_t tokens, heads, key_heads, key_dim, value_dim;
  double rate = -0.5, a_scale = 3;
};

::testing::AssertionResult delta_net_agrees(const DeltaNetCase& test) {
  const std::int64_t rows = 2 * test.tokens, width = test.heads * test.value_dim;
  OpCheck check;
  const TensorId gates = check.input(test.type, {rows, 2 * test.heads + 1}, {.scale = test.a_scale});
  check.add(GatedDeltaNet{.qkv = check.input(test.type, {rows, 2 * test.key_heads * test.key_dim + width}),
                          .a = {gates, test.heads + 1},
                          .b = {gates, 1},
                          .rate = check.input(DType::f32, {test.heads}, {.scale = test.rate, .shift = test.rate}),
                          .dt_bias = check.input(DType::f32, {test.heads}),
                          .state = check.input(DType::f32, {2, test.heads, test.value_dim, test.key_dim}),
                          .positions = check.input_integers({2}, {5, 0}),
                          .out = check.output(test.type, {rows, width})});
  return check.run();
}

TEST(GatedDeltaNetOpTest, OneTokenOrMany) {
  EXPECT_TRUE(delta_net_agrees({DType::f32, 1, 2, 1, 128, 32}));
  EXPECT_TRUE(delta_net_agrees({DType::f16, 19, 4, 2, 16, 16}));
  EXPECT_TRUE(delta_net_agrees({DType::bf16, 3, 1, 1, 132, 21}));
}

TEST(GatedDeltaNetOpTest, WithNextToNoDecay) { EXPECT_TRUE(delta_net_agrees({DType::f32, 300, 1, 1, 12, 3, -1e-4})); }

TEST(GatedDeltaNetOpTest, GatesFarFromZeroStayFinite) {
  EXPECT_TRUE(delta_net_agrees({DType::f32, 9, 2, 2, 8, 4, -8, 200}));
}

}  // namespace
}  // namespace gpubench::testing
