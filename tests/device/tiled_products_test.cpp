// Linear and Attention at the limits of their integer sums, and at sizes that only a tiled or a library's product
// meets.
#include <gtest/gtest.h>

#include <vector>

#include "gpubench/quantized.hpp"
#include "tests/support/op_check.hpp"
#include "tests/support/quantized_inputs.hpp"

namespace gpubench::testing {
namespace {

// A constant x becomes 127 throughout, so sums in int16 that went on for too long would wrap or saturate.
TEST(LinearOpTest, TheLargestCodesDoNotOverflow) {
  for (const DType type : kQuantizedTypes) {
    for (const std::int64_t rows : {1, 9}) {
      OpCheck check;
      for (const std::byte filler :
           {std::byte{0xFF}, std::byte{0x80}, std::byte{0x7F}, std::byte{0x77}, std::byte{0}}) {
        check.add(
            Linear{.x = check.input(DType::f32, {rows, 256}, Seeded::constant(filler == std::byte{0x80} ? -1 : 1)),
                   .weights = {finite_blocks(check, type, 256, std::vector(row_bytes(type, 256), filler))},
                   .out = check.output(DType::f32, {rows, 1})});
      }
      EXPECT_TRUE(check.run()) << name_of(type) << ", " << rows << " rows";
    }
  }
}

// The scales of eight small blocks are read at once. The weights fill whole panels, so nothing pads their end.
TEST(LinearOpTest, EachCountOfSmallBlocks) {
  for (const DType type : kQuantizedTypes) {
    if (block_format(type).weights != 32) continue;
    OpCheck check;
    for (std::int64_t blocks = 1; blocks <= 8; ++blocks) {
      const std::int64_t rows = 1 + blocks % 2;
      check.add(Linear{.x = check.input(DType::f32, {rows, 32 * blocks}),
                       .weights = {random_blocks(check, type, 16, 32 * blocks)},
                       .out = check.output(DType::f32, {rows, 16})});
    }
    EXPECT_TRUE(check.run()) << name_of(type);
  }
}

TEST(LinearOpTest, EachEndingOfManyRowsOfRealWeights) {
  constexpr std::int64_t kRows = 34, kWidth = 40;
  for (const DType type : {DType::f32, DType::f16, DType::bf16}) {
    OpCheck check;
    const auto layer = [&](std::int64_t first, std::int64_t second, std::int64_t outputs) {
      return Linear{.x = check.input(type, {kRows, kWidth}),
                    .weights = {check.input(type, {first, kWidth}), check.input(type, {second, kWidth})},
                    .bias = check.input(DType::f32, {first + second}),
                    .out = check.output(type, {kRows, outputs}),
                    .norm_gain = check.input(DType::f32, {kWidth})};
    };
    Linear added = layer(33, 5, 38), gated = layer(19, 19, 19), appended = layer(16, 16, 16);
    added.add = check.input(type, {kRows, 38});
    gated.glu = Glu::swiglu;
    appended.append = {check.input(type, {2, 1, 20, 8}), check.input(type, {2, 1, 20, 8}),
                       check.input_integers({2}, {3, 0}), check.input(DType::f32, {4})};
    for (const Linear& op : {added, gated, appended}) check.add(op);
    EXPECT_TRUE(check.run()) << name_of(type);
  }
}

TEST(LinearOpTest, ManyLongRowsOfRealWeights) {
  OpCheck check;
  check.add(Linear{.x = check.input(DType::f32, {33, 1064}),
                   .weights = {check.input(DType::f16, {5, 1064})},
                   .out = check.output(DType::f32, {33, 5})});
  EXPECT_TRUE(check.run());
}

TEST(AttentionOpTest, TilesOfQueriesInSeveralSequences) {
  constexpr std::int64_t kQueries = 27, kCapacity = 50, kHeadDim = 24;
  for (const bool causal : {true, false}) {
    OpCheck check;
    const Shape rows{2 * kQueries, 4 * kHeadDim}, cache{2, 2, kCapacity, kHeadDim};
    check.add(Attention{.q = check.input(DType::f16, rows, {.scale = 6}),
                        .k_cache = check.input(DType::f16, cache),
                        .v_cache = check.input(DType::f16, cache),
                        .positions = causal ? check.input_integers({2}, {21, 0}) : TensorId{},
                        .out = check.output(DType::f16, rows),
                        .max_position = causal ? 21 : 0});
    EXPECT_TRUE(check.run()) << causal;
  }
}

}  // namespace
}  // namespace gpubench::testing
