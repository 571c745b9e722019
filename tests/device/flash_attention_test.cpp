// Attention at sizes chosen to reach each tile shape and each branch of the fused kernels.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "tests/support/op_check.hpp"
#include "tests/support/test_device.hpp"

namespace gpubench::testing {
namespace {

class FlashAttentionOpTest : public ::testing::Test {
 protected:
  void SetUp() override {
    if (capability() < 75 && !device_is_vulkan())
      GTEST_SKIP() << "fused attention needs a GPU of compute capability 7.5";
  }
  static int capability() { return test_backend().device().compute_capability; }
  // Where there is one. The two types share all but one instruction, so the cases take turns.
  static DType bf16() { return capability() >= 80 || device_is_vulkan() ? DType::bf16 : DType::f16; }
};

struct CacheCase {
  DType type;
  std::vector<std::int32_t> positions;
  std::int64_t queries, heads, kv_heads, head_dim;
  std::int64_t spare = 0;  // How far max_position and the capacity lie beyond what the positions need.
  bool cross = false;
  double query_scale = 6;  // A few keys dominate.
};

// The caches are full, so that a key past the position would show.
::testing::AssertionResult agrees(const CacheCase& c) {
  const std::int64_t sequences = std::ssize(c.positions), max_position = std::ranges::max(c.positions) + c.spare;
  const Shape rows{sequences * c.queries, c.heads * c.head_dim};
  const Shape cache{sequences, c.kv_heads, max_position + c.queries, c.head_dim};
  OpCheck check;
  check.add(Attention{.q = check.input(c.type, rows, {.scale = c.query_scale}),
                      .k_cache = check.input(c.type, cache),
                      .v_cache = check.input(c.type, cache),
                      .positions = c.cross ? TensorId{} : check.input_integers({sequences}, c.positions),
                      .out = check.output(c.type, rows),
                      .max_position = c.cross ? 0 : max_position});
  return check.run() << fmt::format(" ({} queries, {} heads on {}, of {})", c.queries, c.heads, c.kv_heads, c.head_dim);
}

// Over 128 rows, whose diagonal crosses from one tile of keys to the next.
TEST_F(FlashAttentionOpTest, APromptAtEachHeadSize) {
  EXPECT_TRUE(agrees({DType::f16, {0}, 131, 1, 1, 64}));
  EXPECT_TRUE(agrees({bf16(), {50}, 19, 7, 1, 80}));
  EXPECT_TRUE(agrees({DType::f16, {55}, 17, 4, 1, 96, 3}));
  EXPECT_TRUE(agrees({bf16(), {40}, 33, 4, 1, 128}));
  EXPECT_TRUE(agrees({DType::f16, {20}, 22, 3, 1, 256}));
}

TEST_F(FlashAttentionOpTest, SequencesAtTheirOwnPositions) {
  EXPECT_TRUE(agrees({DType::f16, {63, 0, 64}, 2, 4, 2, 24, 5}));
}

TEST_F(FlashAttentionOpTest, SplitKeys) {
  EXPECT_TRUE(agrees({DType::f16, {900}, 1, 4, 1, 40}));       // More splits than a warp combines at once.
  EXPECT_TRUE(agrees({bf16(), {5, 300}, 1, 2, 1, 16, 200}));   // Some get no keys.
  EXPECT_TRUE(agrees({DType::f16, {100}, 40, 2, 1, 8, 200}));  // Some rows see none of a split's keys.
}

TEST_F(FlashAttentionOpTest, CrossAttention) { EXPECT_TRUE(agrees({bf16(), {0, 0}, 3, 2, 2, 32, 130, true})); }

TEST_F(FlashAttentionOpTest, ScoresBeyondTheRangeOfExp) {
  EXPECT_TRUE(agrees({.type = DType::f16,
                      .positions = {200},
                      .queries = 3,
                      .heads = 1,
                      .kv_heads = 1,
                      .head_dim = 16,
                      .query_scale = 600}));
}

struct EncoderCase {
  DType type;
  std::int64_t sequences, heads, tokens, head_dim;
  Seeded values = {.scale = 2};
};

::testing::AssertionResult agrees_both_ways(const EncoderCase& c) {
  const Shape rows{c.sequences * c.tokens, c.heads * c.head_dim}, packed{rows[0], 3 * rows[1]};
  OpCheck check;
  const SelfAttention forward{.qkv = check.input(c.type, packed, c.values),
                              .out = check.output(c.type, rows),
                              .sequences = c.sequences,
                              .heads = c.heads,
                              .log_sum_exp = check.output(DType::f32, {c.sequences, c.heads, c.tokens})};
  check.add(forward);
  check.add(SelfAttentionBackward{.qkv = forward.qkv,
                                  .d_out = check.input(c.type, rows),
                                  .d_qkv = check.output(c.type, packed),
                                  .out = forward.out,
                                  .log_sum_exp = forward.log_sum_exp});
  return check.run() << fmt::format(" ({} tokens, {} heads of {})", c.tokens, c.heads, c.head_dim);
}

TEST_F(FlashAttentionOpTest, AnEncoderAtEachHeadSize) {
  EXPECT_TRUE(agrees_both_ways({DType::f16, 1, 1, 133, 64}));
  EXPECT_TRUE(agrees_both_ways({bf16(), 2, 2, 33, 24}));
  EXPECT_TRUE(agrees_both_ways({DType::f16, 1, 2, 20, 80}));
  EXPECT_TRUE(agrees_both_ways({bf16(), 1, 1, 65, 128}));
  EXPECT_TRUE(agrees_both_ways({DType::f16, 1, 1, 35, 256}));
  EXPECT_TRUE(agrees_both_ways({bf16(), 1, 1, 16, 160}));
}

// With q = -k every score is near -144, so a key of the padding, whose score is 0, would outweigh them all.
TEST_F(FlashAttentionOpTest, AnEncoderWithLargeScoresOfEitherSign) {
  EXPECT_TRUE(agrees_both_ways({DType::f16, 1, 1, 11, 16, {.scale = 0.5, .shift = 6}}));
  std::vector<float> values(std::size_t{5} * 48);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = (i % 48 < 16 ? -6.F : 6.F) + static_cast<float>(i % 7) / 16;
  OpCheck check;
  const TensorId qkv = check.output(DType::f16, {5, 48}), out = check.output(DType::f16, {5, 16});
  const TensorId log_sum_exp = check.output(DType::f32, {1, 1, 5});
  check.add(Convert{check.input_floats({5, 48}, values), qkv});
  check.add(SelfAttention{.qkv = qkv, .out = out, .log_sum_exp = log_sum_exp});
  check.add(SelfAttentionBackward{.qkv = qkv,
                                  .d_out = check.input(DType::f16, {5, 16}),
                                  .d_qkv = check.output(DType::f16, {5, 48}),
                                  .out = out,
                                  .log_sum_exp = log_sum_exp});
  EXPECT_TRUE(check.run());
}

TEST_F(FlashAttentionOpTest, AtTheSizesOfRealModels) {
  if (!device_is_real_gpu()) GTEST_SKIP() << "needs a real GPU";
  EXPECT_TRUE(agrees({bf16(), {32256}, 512, 32, 8, 128}));
  EXPECT_TRUE(agrees({DType::f16, {32767}, 1, 8, 1, 256}));  // The most splits.
  EXPECT_TRUE(agrees({DType::f16, {100}, 512, 32, 32, 96}));
  EXPECT_TRUE(agrees_both_ways({DType::f16, 1, 20, 1500, 64}));
  EXPECT_TRUE(agrees_both_ways({bf16(), 8, 16, 257, 80}));
}

}  // namespace
}  // namespace gpubench::testing
