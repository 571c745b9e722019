// The ops of language models, at sizes chosen to reach each branch of the kernels.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "gpubench/quantized.hpp"
#include "tests/support/op_check.hpp"
#include "tests/support/quantized_inputs.hpp"
#include "tests/support/test_device.hpp"

namespace gpubench::testing {
namespace {

constexpr std::array kRealTypes{DType::f32, DType::f16, DType::bf16};

// Every device must run every op here, so a skip is a failure.
::testing::AssertionResult passes(OpCheck& check) {
  ::testing::AssertionResult result = check.run();
  if (result && !check.skipped().empty()) return ::testing::AssertionFailure() << check.skipped();
  return result;
}

// ---- Convert, Embed, LastRows ----

TEST(ConvertOpTest, BetweenRealTypes) {
  OpCheck check;
  for (const DType from : kRealTypes) {
    for (const DType to : kRealTypes) {
      for (const Shape& shape : {Shape{1}, Shape{3, 67}}) {
        check.add(Convert{check.input(from, shape), check.output(to, shape)});
      }
    }
  }
  check.add(Convert{check.input(DType::f32, {41, 1001}), check.output(DType::f16, {41, 1001})});
  const Shape filters{5, 3, 2, 2};
  check.add(Convert{check.input(DType::f32, filters, {}, Layout::channels_last),
                    check.output(DType::bf16, filters, Layout::channels_last)});
  EXPECT_TRUE(passes(check));
}

TEST(ConvertOpTest, ExpandsEachQuantizedType) {
  for (const DType type : kQuantizedTypes) {
    SCOPED_TRACE(name_of(type));
    OpCheck check;
    const std::int64_t block = block_format(type).weights;
    for (const DType to : kRealTypes) {
      check.add(Convert{random_blocks(check, type, 3, block), check.output(to, {3, block})});
    }
    check.add(Convert{check.input(type, {2, 3 * block}), check.output(DType::f32, {2, 3 * block})});
    check.add(Convert{random_blocks(check, type, 19, 1024 + block), check.output(DType::f32, {19, 1024 + block})});
    EXPECT_TRUE(passes(check));
  }
}

TEST(EmbedOpTest, ReadsTheTokensAtEachSequencesPosition) {
  OpCheck check;
  const TensorId tokens = check.input_integers({2, 6}, {10, 0, 3, 7, 7, 1, 2, 9, 4, 10, 0, 5});
  const TensorId positions = check.input_integers({2}, {0, 3});
  for (const std::int64_t per_sequence : {1, 3}) {
    for (const DType type : kRealTypes) {
      for (const std::int64_t width : {21, 64}) {
        const TensorId table = check.input(type, {11, width});
        check.add(Embed{table, tokens, positions, check.output(DType::f16, {2 * per_sequence, width})});
      }
    }
    for (const DType type : kQuantizedTypes) {
      const TensorId table = random_blocks(check, type, 11, 256);
      check.add(Embed{table, tokens, positions, check.output(DType::f32, {2 * per_sequence, 256})});
    }
  }
  EXPECT_TRUE(passes(check));
}

TEST(EmbedOpTest, AddsEachTokensPosition) {
  OpCheck check;
  const TensorId tokens = check.input_integers({2, 6}, {10, 0, 3, 7, 7, 1, 2, 9, 4, 10, 0, 5});
  const TensorId positions = check.input_integers({2}, {1, 3});
  for (const DType type : kRealTypes) {
    for (const Shape& out : {Shape{2, 64}, Shape{6, 21}, Shape{4, 1032}}) {
      const TensorId table = check.input(type, {11, out[1]});
      check.add(Embed{table, tokens, positions, check.output(type, out), check.input(type, {6, out[1]})});
    }
  }
  EXPECT_TRUE(passes(check));
}

TEST(LastRowsOpTest, TakesTheEndOfEachSequence) {
  OpCheck check;
  for (const DType type : kRealTypes) {
    check.add(LastRows{check.input(type, {15, 37}), check.output(type, {3, 37})});
    check.add(LastRows{check.input(type, {2, 1032}), check.output(type, {2, 1032})});
  }
  EXPECT_TRUE(passes(check));
}

// ---- PickToken ----

TEST(PickTokenOpTest, TakesTheFirstLargest) {
  constexpr std::int64_t kVocabulary = 2500;
  std::vector<float> logits(3 * kVocabulary, -5);
  for (const std::int64_t at : {2071, 1047, 1500}) logits.at(static_cast<std::size_t>(at)) = -1;
  logits.at(2 * kVocabulary - 1) = 0;
  OpCheck check;
  const TensorId tokens = check.input_integers({3, 4}, std::vector<std::int32_t>(12, 7));
  const TensorId positions = check.input_integers({3}, {0, 1, 0});
  check.add(PickToken{check.input_floats({3, kVocabulary}, logits), tokens, positions, 2});
  ASSERT_TRUE(passes(check));
  EXPECT_EQ(check.values(tokens), (std::vector<double>{7, 7, 1047, 7, 7, 7, 7, kVocabulary - 1, 7, 7, 0, 7}));
  EXPECT_EQ(check.values(positions), (std::vector<double>{2, 3, 2}));
}

TEST(PickTokenOpTest, AtAnyVocabulary) {
  OpCheck check;
  for (const std::int64_t vocabulary : {1, 33, 1023, 20011}) {
    check.add(PickToken{check.input(DType::f32, {5, vocabulary}), check.input(DType::i32, {5, 4}, {.bound = 9}),
                        check.input(DType::i32, {5}, {.bound = 3})});
  }
  EXPECT_TRUE(passes(check));
}

// ---- Attention ----

struct AttentionCase {
  DType type = DType::f32;
  std::vector<std::int32_t> positions;
  std::int64_t queries = 1, heads = 1, kv_heads = 1, head_dim = 0;
  std::int64_t spare = 0;  // How far max_position and the capacity lie beyond what the positions need.
  bool cross = false;      // Attention gets no positions.

  std::int64_t sequences() const { return std::ssize(positions); }
  std::int64_t max_position() const { return *std::ranges::max_element(positions) + spare; }
  Shape activations(std::int64_t count) const { return {sequences() * queries, count * head_dim}; }
  Shape cache() const { return {sequences(), kv_heads, max_position() + queries, head_dim}; }
};

// The caches are full, so that a key past the position would show. Large queries make a few keys dominate.
::testing::AssertionResult passes(const AttentionCase& test, double query_scale = 6) {
  OpCheck check;
  check.add(Attention{.q = check.input(test.type, test.activations(test.heads), {.scale = query_scale}),
                      .k_cache = check.input(test.type, test.cache()),
                      .v_cache = check.input(test.type, test.cache()),
                      .positions = test.cross ? TensorId{} : check.input_integers({test.sequences()}, test.positions),
                      .out = check.output(test.type, test.activations(test.heads)),
                      .max_position = test.cross ? 0 : test.max_position()});
  return passes(check) << fmt::format(" ({} queries, {} heads on {}, of {})", test.queries, test.heads, test.kv_heads,
                                      test.head_dim);
}

TEST(AttentionOpTest, OneQueryAtEachHeadSize) {
  for (const DType type : kRealTypes) {
    for (const std::int64_t head_dim : {2, 36, 80, 256}) {
      EXPECT_TRUE(passes(AttentionCase{type, {0, 37}, 1, 2, 1, head_dim, 3}));
    }
  }
}

TEST(AttentionOpTest, OneQueryAtEachGroupSize) {
  for (const std::int64_t group : {1, 3, 4, 7}) {
    EXPECT_TRUE(passes(AttentionCase{DType::f32, {9}, 1, 2 * group, 2, 64}));
  }
}

TEST(AttentionOpTest, LongContextsAreSplit) {
  EXPECT_TRUE(passes(AttentionCase{DType::f32, {600}, 1, 3, 1, 32}));
  EXPECT_TRUE(passes(AttentionCase{DType::f16, {128}, 1, 1, 1, 128, 400}));  // The second split has one key.
  EXPECT_TRUE(passes(AttentionCase{DType::f32, {5, 300}, 1, 1, 1, 22}));     // One sequence needs no split.
}

TEST(AttentionOpTest, ALargeBatch) {
  std::vector<std::int32_t> positions;
  for (std::int32_t sequence = 0; sequence < 66; ++sequence) positions.push_back(sequence * 5 % 7);
  EXPECT_TRUE(passes(AttentionCase{DType::f16, positions, 1, 1, 1, 8}));
}

TEST(AttentionOpTest, ScoresBeyondTheRangeOfExp) {
  EXPECT_TRUE(passes(AttentionCase{DType::f32, {200}, 1, 1, 1, 16}, 600));
  EXPECT_TRUE(passes(AttentionCase{DType::f32, {20}, 3, 1, 1, 16}, 600));
}

TEST(AttentionOpTest, SeveralQueries) {
  for (const DType type : kRealTypes) {
    EXPECT_TRUE(passes(AttentionCase{type, {0, 6}, 3, 4, 2, 16, 9}));
    EXPECT_TRUE(passes(AttentionCase{type, {0}, 5, 3, 3, 6}));
  }
  EXPECT_TRUE(passes(AttentionCase{DType::f32, {270}, 2, 2, 1, 8}));
}

TEST(AttentionOpTest, APromptOfSeveralChunks) { EXPECT_TRUE(passes(AttentionCase{DType::f32, {2}, 131, 2, 1, 2})); }

// On a virtual card, scores for this many keys fit for only two KV heads at a time.
TEST(AttentionOpTest, SeveralSlabsOfHeads) {
  EXPECT_TRUE(passes(AttentionCase{DType::f32, {4, 19}, 5, 6, 3, 2, 9000}));
}

TEST(AttentionOpTest, WithoutPositionsEveryQuerySeesTheWholeCache) {
  for (const DType type : kRealTypes) {
    EXPECT_TRUE(passes(AttentionCase{type, {0, 0}, 1, 2, 2, 64, 49, true}));
    EXPECT_TRUE(passes(AttentionCase{type, {0, 0}, 4, 4, 2, 6, 17, true}));
  }
  EXPECT_TRUE(passes(AttentionCase{DType::f32, {0}, 1, 1, 1, 16, 400, true}));  // Split over blocks.
}

TEST(AttentionOpTest, AtTheSizesOfRealModels) {
  if (!device_is_real_gpu()) GTEST_SKIP() << "needs a real GPU";
  EXPECT_TRUE(passes(AttentionCase{DType::f16, {8191}, 1, 32, 8, 128}));
  EXPECT_TRUE(passes(AttentionCase{DType::f16, std::vector<std::int32_t>(256, 130), 1, 32, 8, 128}));
  EXPECT_TRUE(passes(AttentionCase{DType::f16, {0}, 1, 20, 20, 64, 1499, true}));
  EXPECT_TRUE(passes(AttentionCase{DType::f16, {0}, 4, 20, 20, 64, 1496, true}));
  EXPECT_TRUE(passes(AttentionCase{DType::f16, {0}, 512, 32, 32, 128}));
  EXPECT_TRUE(passes(AttentionCase{DType::f16, {1000, 17}, 1100, 32, 8, 128}));  // Several slabs of heads.
}

}  // namespace
}  // namespace gpubench::testing
