// The op Linear, at sizes chosen to reach each branch of the kernels.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "gpubench/quantized.hpp"
#include "tests/support/op_check.hpp"
#include "tests/support/quantized_inputs.hpp"
#include "tests/support/test_device.hpp"

namespace gpubench::testing {
namespace {

constexpr std::array kActivationTypes{DType::f32, DType::f16, DType::bf16};

struct LinearCase {
  std::int64_t rows = 1, k = 0;
  std::vector<std::pair<DType, std::int64_t>> matrices;  // Type and rows.
  DType x_type = DType::f32;
  bool f32_out = true;  // Which hides no error behind rounding.
  bool norm = false, bias = false, gated = false, add = false;
  bool generated = false;  // Quantized weights come from the quantizer rather than from random bits.
  bool layer_norm = false, gelu = false;
  double x_mean = 0, x_scale = 2;

  // With positions, the sums end in the caches.
  std::vector<std::int32_t> positions;
  std::int64_t kv_heads = 0, head_dim = 0;
  bool rope = true;
};

Linear::Append append_of(OpCheck& check, const LinearCase& test) {
  const std::int64_t sequences = std::ssize(test.positions);
  const Shape cache{sequences, test.kv_heads, std::ranges::max(test.positions) + test.rows / sequences, test.head_dim};
  std::vector<float> frequencies;
  for (std::int64_t j = 0; j < test.head_dim / 2; ++j) frequencies.push_back(std::pow(0.8F, static_cast<float>(j)));
  return {check.input(test.x_type, cache), check.input(test.x_type, cache),
          check.input_integers({sequences}, test.positions),
          test.rope ? check.input_floats({test.head_dim / 2}, frequencies) : TensorId{}};
}

::testing::AssertionResult passes(const LinearCase& test) {
  OpCheck check;
  Linear op{.x = check.input(test.x_type, {test.rows, test.k}, {.scale = test.x_scale, .shift = test.x_mean}),
            .epsilon = 0.25F,
            .activation = test.gelu ? Activation::gelu : Activation::none,
            .glu = test.gated ? Glu::swiglu : Glu::none};
  if (test.norm || test.layer_norm) op.norm_gain = check.input(DType::f32, {test.k});
  if (test.layer_norm) op.norm_bias = check.input(DType::f32, {test.k});
  std::int64_t n = 0;
  for (const auto& [type, rows] : test.matrices) {
    const bool random = is_quantized(type) && !test.generated;
    op.weights.push_back(random ? random_blocks(check, type, rows, test.k)
                                : check.input(type, {rows, test.k}, {.scale = 0.1}));
    n += rows;
  }
  if (test.bias) op.bias = check.input(DType::f32, {n});
  if (!test.positions.empty()) op.append = append_of(check, test);
  const DType out_type = test.f32_out && test.positions.empty() ? DType::f32 : test.x_type;
  const std::int64_t width = test.gated ? n / 2 : n - 2 * test.kv_heads * test.head_dim;
  if (width > 0) op.out = check.output(out_type, {test.rows, width});
  if (test.add) op.add = check.input(out_type, {test.rows, n});
  check.add(op);
  return check.run() << fmt::format(" ({} rows of {} {} by {})", test.rows, test.k, name_of(test.x_type),
                                    name_of(test.matrices.front().first));
}

TEST(FillOpTest, FillsSomeRowsOfAStack) {
  for (const DType type : {DType::f32, DType::f16, DType::q4_0}) {
    OpCheck check;
    const TensorId matrix = check.input(type, {5, 32}, Seeded::constant(0));
    const TensorId vector = check.input(DType::f32, {4}, Seeded::constant(1));
    check.add(Fill{matrix, {.key = 7, .shift = 3}, 64, 1, 3});
    check.add(Fill{vector, Seeded::constant(2), 0, 1, 2});
    ASSERT_TRUE(check.run());
    const std::vector<double> values = check.values(matrix);
    for (std::size_t i = 0; i < values.size(); ++i) EXPECT_EQ(values[i] != 0, i >= 32 && i < 128) << i;
    EXPECT_EQ(check.values(vector), (std::vector<double>{1, 2, 2, 1}));
  }
}

TEST(LinearOpTest, RealWeightsOfAnyWidth) {
  for (const DType type : kActivationTypes) {
    for (const std::int64_t k : {1, 8, 131, 1096}) {
      EXPECT_TRUE(passes({.k = k, .matrices = {{type, 5}}, .x_type = type, .norm = true}));
      EXPECT_TRUE(passes({.rows = 3, .k = k, .matrices = {{type, 5}}, .x_type = type, .f32_out = false}));
    }
  }
}

TEST(LinearOpTest, ActivationsOfAnotherTypeThanTheWeights) {
  EXPECT_TRUE(passes({.k = 72, .matrices = {{DType::f16, 3}}, .x_type = DType::f32}));
  EXPECT_TRUE(passes({.k = 72, .matrices = {{DType::f32, 3}}, .x_type = DType::bf16}));
  EXPECT_TRUE(passes({.rows = 2, .k = 70, .matrices = {{DType::bf16, 3}}, .x_type = DType::f16, .norm = true}));
  EXPECT_TRUE(passes({.rows = 17, .k = 70, .matrices = {{DType::f32, 19}}, .x_type = DType::f16}));
}

TEST(LinearOpTest, EachQuantizedType) {
  for (const DType type : kQuantizedTypes) {
    const std::int64_t block = block_format(type).weights;
    EXPECT_TRUE(passes({.k = block, .matrices = {{type, 1}}, .x_type = DType::bf16, .generated = true}));
    EXPECT_TRUE(passes({.k = 4096 + block, .matrices = {{type, 5}}, .norm = true}));
    EXPECT_TRUE(passes({.rows = 8, .k = 1024 + block, .matrices = {{type, 5}}, .x_type = DType::f16}));
  }
}

// Past a tile in both directions, and with a last step of k that is not whole.
TEST(LinearOpTest, ManyRowsOfEachQuantizedType) {
  for (const DType type : kQuantizedTypes) {
    const std::int64_t k = 256 + block_format(type).weights;
    EXPECT_TRUE(passes({.rows = 17, .k = k, .matrices = {{type, 70}}, .norm = true}));
  }
  // One type for each way in which a tile applies scales and minimums.
  for (const DType type : {DType::q8_0, DType::q2_k, DType::q4_k, DType::q6_k}) {
    EXPECT_TRUE(passes(
        {.rows = 67, .k = 256, .matrices = {{type, 19}}, .x_type = DType::f16, .f32_out = false, .generated = true}));
  }
  EXPECT_TRUE(passes({.rows = 131, .k = 160, .matrices = {{DType::q4_0, 135}}, .bias = true, .add = true}));
}

TEST(LinearOpTest, EachRowCount) {
  for (const std::int64_t rows : {2, 3, 4, 5, 6, 7, 8, 9, 16, 33}) {
    for (const DType type : {DType::f16, DType::q4_0}) {
      EXPECT_TRUE(passes({.rows = rows, .k = 96, .matrices = {{type, 6}}, .norm = true, .add = true}));
    }
  }
}

// With more rows of weights than a small card takes in one round, x is staged again for each.
TEST(LinearOpTest, RowsTooWideForSharedMemory) {
  EXPECT_TRUE(passes({.k = 14336, .matrices = {{DType::f16, 3}}, .x_type = DType::f16, .norm = true}));
  EXPECT_TRUE(passes({.k = 36864, .matrices = {{DType::q4_0, 3}}, .norm = true}));
  EXPECT_TRUE(passes({.rows = 8, .k = 4352, .matrices = {{DType::q6_k, 3}}, .norm = true}));
  EXPECT_TRUE(passes({.rows = 8, .k = 1560, .matrices = {{DType::bf16, 70}}, .norm = true}));
  EXPECT_TRUE(passes({.rows = 7, .k = 1701, .matrices = {{DType::f32, 3}}, .norm = true}));
}

TEST(LinearOpTest, NormOfLargeAndOfTinyValues) {
  for (const std::int64_t rows : {1, 19}) {
    for (const double scale : {300.0, 1e-3}) {  // Epsilon outweighs the second.
      EXPECT_TRUE(passes({.rows = rows,
                          .k = 2051,
                          .matrices = {{DType::f16, 2}},
                          .x_type = DType::f16,
                          .norm = true,
                          .x_scale = scale}));
    }
  }
}

TEST(LinearOpTest, MatricesOfSeveralTypes) {
  for (const std::int64_t rows : {1, 3, 10}) {
    LinearCase test{.rows = rows, .k = 256, .norm = true, .bias = true};
    for (const auto& types : {std::array{DType::f16, DType::bf16, DType::f16},
                              {DType::q4_k, DType::q6_k, DType::q4_k},
                              {DType::q8_0, DType::f32, DType::q5_0}}) {
      test.matrices = {{types[0], 67}, {types[1], 9}, {types[2], 2}};
      EXPECT_TRUE(passes(test));
    }
  }
}

TEST(LinearOpTest, Gated) {
  using Matrices = decltype(LinearCase::matrices);
  for (const std::int64_t rows : {1, 4, 18}) {
    LinearCase test{.rows = rows, .k = 64, .x_type = DType::f16, .f32_out = rows == 1, .norm = true, .gated = true};
    for (const Matrices& matrices : {Matrices{{DType::f16, 70}},
                                     {{DType::q4_0, 150}},
                                     {{DType::q8_0, 35}, {DType::q4_0, 35}},
                                     {{DType::q8_0, 35}, {DType::bf16, 35}}}) {
      test.matrices = matrices;
      test.bias = matrices.front().first != DType::q4_0;
      EXPECT_TRUE(passes(test));
    }
  }
}

TEST(LinearOpTest, GatesFarFromZeroStayFinite) {
  OpCheck check;
  const TensorId out = check.output(DType::f32, {2, 2});
  check.add(Linear{.x = check.input_floats({2, 1}, {1, 1}),
                   .weights = {check.input_floats({4, 1}, {-2000, 2000, 3, 3})},
                   .out = out,
                   .glu = Glu::swiglu});
  ASSERT_TRUE(check.run());
  EXPECT_EQ(check.values(out), (std::vector<double>{0, 6000, 0, 6000}));
}

TEST(LinearOpTest, ResidualAndBias) {
  for (const DType type : kActivationTypes) {
    for (const std::int64_t rows : {1, 11}) {
      EXPECT_TRUE(passes({.rows = rows,
                          .k = 64,
                          .matrices = {{type, 7}},
                          .x_type = type,
                          .f32_out = false,
                          .bias = true,
                          .add = true}));
    }
  }
}

TEST(LinearOpTest, LayerNormAtAnyWidthAndRowCount) {
  for (const DType type : kActivationTypes) {
    for (const auto& [rows, k] : {std::pair{1, 8}, {1, 1288}, {1, 131}, {8, 72}, {12, 40}}) {
      EXPECT_TRUE(
          passes({.rows = rows, .k = k, .matrices = {{type, 5}}, .x_type = type, .layer_norm = true, .x_mean = 3}));
    }
  }
  EXPECT_TRUE(passes({.k = 64, .matrices = {{DType::f16, 76}, {DType::f32, 2}}, .bias = true, .layer_norm = true}));
  EXPECT_TRUE(passes({.rows = 7, .k = 1701, .matrices = {{DType::f32, 3}}, .layer_norm = true}));  // Two tiles.
  EXPECT_TRUE(passes({.k = 64, .matrices = {{DType::q8_0, 5}}, .layer_norm = true, .gelu = true}));
}

// The mean of the squares less the square of the mean would lose every digit of this variance.
TEST(LinearOpTest, LayerNormOfValuesFarFromZero) {
  for (const std::int64_t rows : {1, 2}) {
    EXPECT_TRUE(passes({.rows = rows, .k = 64, .matrices = {{DType::f32, 5}}, .layer_norm = true, .x_mean = 3000}));
  }
}

TEST(LinearOpTest, GeluAfterEitherNormOrNone) {
  for (const DType type : kActivationTypes) {
    LinearCase test{.k = 320, .matrices = {{type, 35}}, .x_type = type, .bias = true, .gelu = true};
    EXPECT_TRUE(passes(test));
    test.norm = true;
    EXPECT_TRUE(passes(test));
    test.layer_norm = true;
    test.f32_out = false;
    EXPECT_TRUE(passes(test));
  }
  EXPECT_TRUE(passes({.rows = 3, .k = 45, .matrices = {{DType::f32, 6}}, .gelu = true}));
}

TEST(LinearOpTest, TurnsAndAppendsAtEachSequencesPosition) {
  for (const DType type : kActivationTypes) {
    LinearCase test{.rows = 21, .k = 32, .matrices = {{type, 100}}, .x_type = type, .bias = true};
    test.positions = {0, 5, 2};
    test.kv_heads = 2;
    test.head_dim = 10;
    EXPECT_TRUE(passes(test));
    test.rows = 3;
    test.matrices = {{DType::q4_0, 80}, {DType::q8_0, 20}};
    EXPECT_TRUE(passes(test));
    EXPECT_TRUE(passes({.k = 32,
                        .matrices = {{type, 384}},
                        .x_type = type,
                        .norm = true,
                        .positions = {3},
                        .kv_heads = 1,
                        .head_dim = 128}));
  }
}

TEST(LinearOpTest, TurnsByLargeAngles) {
  for (const std::int64_t rows : {1, 2}) {
    EXPECT_TRUE(passes(
        {.rows = rows, .k = 1, .matrices = {{DType::f32, 6}}, .positions = {131071}, .kv_heads = 1, .head_dim = 2}));
  }
}

TEST(LinearOpTest, OnlyAppendsWithoutFrequencies) {
  for (const DType type : kActivationTypes) {
    LinearCase test{.rows = 21, .k = 24, .matrices = {{type, 78}}, .x_type = type, .bias = true};  // No q.
    test.positions = {0, 5, 2};
    test.kv_heads = 3;
    test.head_dim = 13;
    test.rope = false;
    EXPECT_TRUE(passes(test));
    test.rows = 1;
    test.positions = {40};
    test.matrices = {{type, 117}};
    test.layer_norm = true;
    EXPECT_TRUE(passes(test));
  }
}

TEST(LinearOpTest, ABlockOfZerosHasNoScale) {
  for (const std::int64_t rows : {1, 9}) {
    OpCheck check;
    const TensorId out = check.output(DType::f32, {rows, 2});
    check.add(Linear{.x = check.input(DType::f32, {rows, 64}, Seeded::constant(0)),
                     .weights = {random_blocks(check, DType::q4_0, 2, 64)},
                     .out = out});
    ASSERT_TRUE(check.run());
    EXPECT_EQ(check.values(out), std::vector<double>(2 * rows));
  }
}

// Or a model that overflowed would end in finite logits, and pass.
TEST(LinearOpTest, QuantizingKeepsANan) {
  for (const std::int64_t rows : {1, 9}) {
    Graph graph;
    const graph::Builder ops(graph, "ops");
    const Linear op{.x = ops.filled("x", DType::f32, {rows, 256}, {1}),
                    .weights = {ops.filled("weights", DType::q6_k, {2, 256}, {2})},
                    .out = ops.persistent("out", DType::f32, {rows, 2})};
    ops.emit(op);
    const std::unique_ptr<Program> program = test_backend().compile(graph, {});
    program->run(ops.routine());
    float value = NAN;
    program->write(op.x, 40, std::as_bytes(std::span(&value, 1)));
    const OpRef linear{ops.routine(), 2};
    do {
      program->run(linear);
      program->read(op.out, 0, std::as_writable_bytes(std::span(&value, 1)));
      EXPECT_TRUE(std::isnan(value)) << program->plan(linear);
    } while (program->reject_plan(linear));
  }
}

TEST(LinearOpTest, AtTheSizesOfRealModels) {
  if (!device_is_real_gpu()) GTEST_SKIP() << "needs a real GPU";
  for (const DType type : {DType::f16, DType::q4_0, DType::q4_k, DType::q6_k}) {
    for (const std::int64_t rows : {1, 8, 16, 512}) {
      const LinearCase common{.rows = rows, .k = 4096, .x_type = DType::f16, .f32_out = false, .generated = true};
      LinearCase qkv = common, gate_up = common, down = common;
      qkv.norm = gate_up.norm = gate_up.gated = down.add = true;
      qkv.matrices = {{type, 6144}};
      qkv.positions = {700};
      qkv.kv_heads = 8;
      qkv.head_dim = 128;
      gate_up.matrices = {{type, 2 * 14336}};
      down.k = 14336;
      down.matrices = {{type, 4096}};
      for (const LinearCase& test : {qkv, gate_up, down}) EXPECT_TRUE(passes(test));
    }
  }
}

}  // namespace
}  // namespace gpubench::testing
