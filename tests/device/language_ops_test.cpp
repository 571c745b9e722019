// The ops of language models, at sizes chosen to reach each branch of the kernels.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "gpubench/quantized.hpp"
#include "tests/support/op_check.hpp"
#include "tests/support/test_device.hpp"

namespace gpubench::testing {
namespace {

constexpr std::array kRealTypes{DType::f32, DType::f16, DType::bf16};
constexpr std::array kQuantizedTypes{DType::q8_0, DType::q4_0, DType::q5_0, DType::q4_k, DType::q5_k, DType::q6_k};
constexpr float kEpsilon = 1e-5F;

bool on_real_gpu() { return test_backend().device().is_gpu() && !device_is_virtual(); }

// Every device must run every op here, so a skip is a failure.
::testing::AssertionResult passes(OpCheck& check) {
  ::testing::AssertionResult result = check.run();
  if (result && !check.skipped().empty()) return ::testing::AssertionFailure() << check.skipped();
  return result;
}

// Where a block's fp16 scales begin, and how many it has.
std::pair<std::int64_t, int> scales_of(DType type, std::int64_t columns, std::int64_t block) {
  const BlockFormat format = block_format(type);
  return {format.offset(columns, block, format.fields - 1), format.fields == 1 ? 2 : 1};
}

// Random bits reach values that no quantizer writes. The scales are kept finite: 2^-10 to 2^-6, of either sign.
TensorId random_blocks(OpCheck& check, DType type, std::int64_t rows, std::int64_t columns) {
  const std::int64_t stride = row_bytes(type, columns);
  const std::uint64_t key = stream_key(static_cast<std::uint64_t>(rows), name_of(type));
  std::vector<std::byte> bytes;
  for (std::int64_t i = 0; i < rows * stride; ++i) bytes.push_back(static_cast<std::byte>(seeded_bits(key, i)));
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t block = 0; block < columns / block_format(type).weights; ++block) {
      const auto [offset, count] = scales_of(type, columns, block);
      for (int i = 0; i < count; ++i) {
        std::byte& high = bytes.at(static_cast<std::size_t>(row * stride + offset + 2 * i + 1));
        high = static_cast<std::byte>(static_cast<unsigned>(high & std::byte{0x8F}) + 0x14);
      }
    }
  }
  return check.input_bytes(type, {rows, columns}, bytes);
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

// ---- RmsNorm, SwiGlu, PickToken ----

TEST(RmsNormOpTest, AtAnyWidth) {
  OpCheck check;
  for (const DType type : kRealTypes) {
    for (const Shape& shape : {Shape{1, 1}, Shape{19, 33}, Shape{3, 576}, Shape{2, 2051}}) {
      const TensorId gain = check.input(DType::f32, {shape[1]});
      check.add(RmsNorm{check.input(type, shape, {.scale = 300}), gain, check.output(type, shape), kEpsilon});
    }
  }
  const TensorId tiny = check.input(DType::f32, {2, 40}, {.scale = 1e-3});  // Epsilon outweighs these.
  check.add(RmsNorm{tiny, check.input(DType::f32, {40}), check.output(DType::f32, {2, 40}), kEpsilon});
  EXPECT_TRUE(passes(check));
}

TEST(SwiGluOpTest, AtAnySize) {
  OpCheck check;
  for (const DType type : kRealTypes) {
    for (const Shape& shape : {Shape{1, 1}, Shape{7, 45}, Shape{33, 1001}}) {
      check.add(SwiGlu{check.input(type, shape, {.scale = 8}), check.input(type, shape), check.output(type, shape)});
    }
  }
  EXPECT_TRUE(passes(check));
}

TEST(SwiGluOpTest, GatesFarFromZeroStayFinite) {
  OpCheck check;
  const TensorId out = check.output(DType::f32, {1, 2});
  check.add(SwiGlu{check.input_floats({1, 2}, {-2000, 2000}), check.input_floats({1, 2}, {3, 3}), out});
  ASSERT_TRUE(passes(check));
  EXPECT_EQ(check.values(out), (std::vector<double>{0, 6000}));
}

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

// ---- MatVec ----

struct MatVecCase {
  std::int64_t rows = 1, k = 0;
  std::vector<std::pair<DType, std::int64_t>> matrices;  // Type and n.
  DType x_type = DType::f32;
  bool f32_out = true;  // Which hides no error behind rounding.
  bool norm = false, bias = false, gated = false, add = false;
  bool generated = false;  // Quantized weights come from the quantizer rather than from random bits.
  bool layer_norm = false, gelu = false;
  double x_mean = 0;
};

::testing::AssertionResult passes(const MatVecCase& test) {
  OpCheck check;
  const DType out_type = test.f32_out ? DType::f32 : test.x_type;
  MatVec op{.x = check.input(test.x_type, {test.rows, test.k}, {.scale = 2, .shift = test.x_mean}),
            .epsilon = 0.25F,
            .gated = test.gated,
            .activation = test.gelu ? Activation::gelu : Activation::none};
  if (test.norm || test.layer_norm) op.norm_gain = check.input(DType::f32, {test.k});
  if (test.layer_norm) op.norm_bias = check.input(DType::f32, {test.k});
  for (const auto& [type, n] : test.matrices) {
    const bool random = is_quantized(type) && !test.generated;
    MatVec::Product product{random ? random_blocks(check, type, n, test.k)
                                   : check.input(type, {n, test.k}, {.scale = 0.1})};
    if (test.bias) product.bias = check.input(DType::f32, {n});
    if (!test.gated || op.products.empty()) product.out = check.output(out_type, {test.rows, n});
    if (test.add) op.add = check.input(out_type, {test.rows, n});
    op.products.push_back(product);
  }
  check.add(op);
  return passes(check) << fmt::format(" ({} rows of {} {} by {})", test.rows, test.k, name_of(test.x_type),
                                      name_of(test.matrices.front().first));
}

TEST(MatVecOpTest, RealWeightsOfAnyWidth) {
  for (const DType type : kRealTypes) {
    for (const std::int64_t k : {1, 8, 131, 1096}) {
      EXPECT_TRUE(passes({.k = k, .matrices = {{type, 5}}, .x_type = type, .norm = true}));
      EXPECT_TRUE(passes({.rows = 3, .k = k, .matrices = {{type, 5}}, .x_type = type, .f32_out = false}));
    }
  }
}

TEST(MatVecOpTest, ActivationsOfAnotherTypeThanTheWeights) {
  EXPECT_TRUE(passes({.k = 72, .matrices = {{DType::f16, 3}}, .x_type = DType::f32}));
  EXPECT_TRUE(passes({.k = 72, .matrices = {{DType::f32, 3}}, .x_type = DType::bf16}));
  EXPECT_TRUE(passes({.rows = 2, .k = 70, .matrices = {{DType::bf16, 3}}, .x_type = DType::f16, .norm = true}));
}

TEST(MatVecOpTest, EachQuantizedType) {
  for (const DType type : kQuantizedTypes) {
    const std::int64_t block = block_format(type).weights;
    EXPECT_TRUE(passes({.k = block, .matrices = {{type, 1}}, .x_type = DType::bf16, .generated = true}));
    EXPECT_TRUE(passes({.k = 4096 + block, .matrices = {{type, 5}}, .norm = true}));
    EXPECT_TRUE(passes({.rows = 8, .k = 1024 + block, .matrices = {{type, 5}}, .x_type = DType::f16}));
  }
}

TEST(MatVecOpTest, EachRowCount) {
  for (std::int64_t rows = 2; rows <= MatVec::kMaxRows; ++rows) {
    const DType type = rows % 2 == 0 ? DType::f16 : DType::q4_0;
    EXPECT_TRUE(passes({.rows = rows, .k = 96, .matrices = {{type, 6}}, .norm = true, .add = true}));
  }
}

// With more rows of weights than a small card takes in one round, x is staged again for each.
TEST(MatVecOpTest, RowsTooWideForSharedMemory) {
  EXPECT_TRUE(passes({.k = 14336, .matrices = {{DType::f16, 3}}, .x_type = DType::f16, .norm = true}));
  EXPECT_TRUE(passes({.k = 36864, .matrices = {{DType::q4_0, 3}}, .norm = true}));
  EXPECT_TRUE(passes({.rows = 8, .k = 4352, .matrices = {{DType::q6_k, 3}}, .norm = true}));
  EXPECT_TRUE(passes({.rows = 8, .k = 1560, .matrices = {{DType::bf16, 70}}, .norm = true}));
  EXPECT_TRUE(passes({.rows = 7, .k = 1701, .matrices = {{DType::f32, 3}}, .norm = true}));
}

TEST(MatVecOpTest, SeveralProducts) {
  for (const std::int64_t rows : {1, 3}) {
    MatVecCase test{.rows = rows, .k = 256, .norm = true, .bias = true};
    for (const auto& types : {std::array{DType::f16, DType::f16, DType::f16},
                              {DType::q4_k, DType::q6_k, DType::q4_k},
                              {DType::q8_0, DType::f32, DType::q5_0}}) {
      test.matrices = {{types[0], 67}, {types[1], 9}, {types[2], 2}};
      EXPECT_TRUE(passes(test));
    }
  }
}

TEST(MatVecOpTest, Gated) {
  for (const std::int64_t rows : {1, 4}) {
    MatVecCase test{.rows = rows, .k = 64, .x_type = DType::f16, .f32_out = rows == 1, .norm = true, .gated = true};
    for (const auto& [gate, up] :
         {std::pair{DType::f16, DType::f16}, {DType::q4_0, DType::q4_0}, {DType::q8_0, DType::bf16}}) {
      test.matrices = {{gate, 35}, {up, 35}};
      test.bias = gate != DType::q4_0;
      EXPECT_TRUE(passes(test));
    }
  }
}

TEST(MatVecOpTest, ResidualAndBias) {
  for (const DType type : kRealTypes) {
    EXPECT_TRUE(
        passes({.k = 64, .matrices = {{type, 7}}, .x_type = type, .f32_out = false, .bias = true, .add = true}));
  }
}

TEST(MatVecOpTest, LayerNormAtAnyWidthAndRowCount) {
  for (const DType type : kRealTypes) {
    for (const auto& [rows, k] : {std::pair{1, 8}, {1, 1288}, {1, 131}, {8, 72}}) {
      EXPECT_TRUE(
          passes({.rows = rows, .k = k, .matrices = {{type, 5}}, .x_type = type, .layer_norm = true, .x_mean = 3}));
    }
  }
  const std::vector<std::pair<DType, std::int64_t>> three = {{DType::f16, 67}, {DType::f16, 9}, {DType::f32, 2}};
  EXPECT_TRUE(passes({.k = 64, .matrices = three, .bias = true, .layer_norm = true}));
  EXPECT_TRUE(passes({.rows = 7, .k = 1701, .matrices = {{DType::f32, 3}}, .layer_norm = true}));  // Two tiles.
}

// The mean of the squares less the square of the mean would lose every digit of this variance.
TEST(MatVecOpTest, LayerNormOfValuesFarFromZero) {
  EXPECT_TRUE(passes({.k = 64, .matrices = {{DType::f32, 5}}, .layer_norm = true, .x_mean = 3000}));
}

TEST(MatVecOpTest, GeluAfterEitherNormOrNone) {
  for (const DType type : kRealTypes) {
    MatVecCase test{.k = 320, .matrices = {{type, 35}}, .x_type = type, .bias = true, .gelu = true};
    EXPECT_TRUE(passes(test));
    test.norm = true;
    EXPECT_TRUE(passes(test));
    test.layer_norm = true;
    test.f32_out = false;
    EXPECT_TRUE(passes(test));
  }
  EXPECT_TRUE(passes({.rows = 3, .k = 45, .matrices = {{DType::f32, 6}}, .gelu = true}));
}

TEST(MatVecOpTest, ABlockOfZerosHasNoScale) {
  OpCheck check;
  const TensorId out = check.output(DType::f32, {1, 2});
  check.add(MatVec{.x = check.input(DType::f32, {1, 64}, Seeded::constant(0)),
                   .products = {{.weight = random_blocks(check, DType::q4_0, 2, 64), .out = out}}});
  ASSERT_TRUE(passes(check));
  EXPECT_EQ(check.values(out), (std::vector<double>{0, 0}));
}

TEST(MatVecOpTest, AtTheSizesOfRealModels) {
  if (!on_real_gpu()) GTEST_SKIP() << "needs a real GPU";
  for (const DType type : {DType::f16, DType::q4_0, DType::q4_k, DType::q6_k}) {
    for (const std::int64_t rows : {1, 8}) {
      MatVecCase test{.rows = rows, .k = 4096, .x_type = DType::f16, .norm = true, .generated = true};
      test.matrices = {{type, 4096}, {type, 1024}, {type, 1024}};
      EXPECT_TRUE(passes(test));
      test.matrices = {{type, 14336}, {type, 14336}};
      test.gated = true;
      EXPECT_TRUE(passes(test));
      EXPECT_TRUE(passes({.rows = rows, .k = 14336, .matrices = {{type, 4096}}, .add = true, .generated = true}));
    }
  }
}

// ---- RopeAppend, Attention ----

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

TEST(RopeAppendOpTest, TurnsAndStoresAtEachSequencesPosition) {
  for (const DType type : kRealTypes) {
    for (const AttentionCase& test :
         {AttentionCase{type, {0, 5, 2}, 7, 6, 2, 10, 1}, {type, {9000}, 1, 1, 1, 2}, {type, {3, 1}, 1, 4, 1, 128}}) {
      std::vector<float> frequencies;
      for (std::int64_t j = 0; j < test.head_dim / 2; ++j) frequencies.push_back(std::pow(0.8F, static_cast<float>(j)));
      OpCheck check;
      check.add(RopeAppend{.q = check.input(type, test.activations(test.heads)),
                           .k = check.input(type, test.activations(test.kv_heads)),
                           .v = check.input(type, test.activations(test.kv_heads)),
                           .frequencies = check.input_floats({test.head_dim / 2}, frequencies),
                           .positions = check.input_integers({test.sequences()}, test.positions),
                           .q_out = check.output(type, test.activations(test.heads)),
                           .k_cache = check.input(type, test.cache()),
                           .v_cache = check.input(type, test.cache())});
      EXPECT_TRUE(passes(check));
    }
  }
}

TEST(RopeAppendOpTest, OnlyStoresWithoutFrequencies) {
  for (const DType type : kRealTypes) {
    for (const AttentionCase& test :
         {AttentionCase{type, {0, 5, 2}, 7, 3, 3, 13, 1}, {type, {40}, 1, 2, 2, 64}, {type, {0}, 300, 6, 6, 24}}) {
      OpCheck check;
      check.add(RopeAppend{.k = check.input(type, test.activations(test.kv_heads)),
                           .v = check.input(type, test.activations(test.kv_heads)),
                           .positions = check.input_integers({test.sequences()}, test.positions),
                           .k_cache = check.input(type, test.cache()),
                           .v_cache = check.input(type, test.cache())});
      EXPECT_TRUE(passes(check));
    }
  }
}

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
  if (!on_real_gpu()) GTEST_SKIP() << "needs a real GPU";
  EXPECT_TRUE(passes(AttentionCase{DType::f16, {8191}, 1, 32, 8, 128}));
  EXPECT_TRUE(passes(AttentionCase{DType::f16, std::vector<std::int32_t>(256, 130), 1, 32, 8, 128}));
  EXPECT_TRUE(passes(AttentionCase{DType::f16, {0}, 1, 20, 20, 64, 1499, true}));
  EXPECT_TRUE(passes(AttentionCase{DType::f16, {0}, 4, 20, 20, 64, 1496, true}));
  EXPECT_TRUE(passes(AttentionCase{DType::f16, {0}, 512, 32, 32, 128}));
  EXPECT_TRUE(passes(AttentionCase{DType::f16, {1000, 17}, 1100, 32, 8, 128}));  // Several slabs of heads.
}

}  // namespace
}  // namespace gpubench::testing
