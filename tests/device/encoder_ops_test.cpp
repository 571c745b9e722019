// The ops of ViT, Whisper's encoder and the VAE.
#include <gtest/gtest.h>

#include <cmath>

#include "graph/describe.hpp"
#include "tests/support/op_check.hpp"
#include "tests/support/test_device.hpp"

namespace gpubench::testing {
namespace {

TEST(MatmulOpTest, AppliesAnActivationAfterTheBias) {
  for (const DType type : real_types()) {
    for (const auto [m, n, k] : {graph::MatmulSize{1, 1, 1}, graph::MatmulSize{5, 11, 67},
                                 graph::MatmulSize{19, 40, 24}, graph::MatmulSize{2, 8, 1032}}) {
      OpCheck check;
      for (const Activation activation : {Activation::none, Activation::relu, Activation::gelu}) {
        for (const bool has_add : {false, true}) {
          check.add(Matmul{.a = check.input(type, {m, k}),
                           .b = check.input(type, {n, k}),
                           .out = check.output(type, {m, n}),
                           .bias = check.input(DType::f32, {n}),
                           .add = has_add ? check.input(type, {m, n}) : TensorId{},
                           .activation = activation});
        }
      }
      EXPECT_TRUE(check.run());
    }
  }
}

// A CPU runs the ops below even in the types that it cannot multiply.
std::vector<DType> stored_types() {
  return test_backend().device().is_gpu() ? real_types() : std::vector{DType::f32, DType::f16, DType::bf16};
}

TEST(UnfoldOpTest, CutsImagesIntoPatches) {
  struct Case {
    Shape images;
    int window, stride;
  };
  for (const DType type : stored_types()) {
    for (const Layout layout : {Layout::row_major, Layout::channels_last}) {
      OpCheck check;
      for (const auto& [images, window, stride] : {Case{{2, 3, 32, 48}, 16, 16}, Case{{3, 2, 11, 7}, 3, 2},
                                                   Case{{1, 2, 17, 19}, 8, 8}, Case{{1, 1, 1, 1}, 1, 1}}) {
        const std::int64_t patches = ((images[2] - window) / stride + 1) * ((images[3] - window) / stride + 1);
        check.add(Unfold{.x = check.input(type, images, {}, layout),
                         .out = check.output(type, {images[0] * patches, images[1] * window * window}),
                         .height = window,
                         .width = window,
                         .stride = stride});
      }
      EXPECT_TRUE(check.run());
    }
  }
}

TEST(UnfoldOpTest, PadsSequences) {
  for (const DType type : stored_types()) {
    OpCheck check;
    for (const Shape& x : {Shape{2, 10, 16}, Shape{3, 7, 5}, Shape{1, 1, 3}}) {
      for (const int stride : {1, 2}) {
        check.add(Unfold{.x = check.input(type, x),
                         .out = check.output(type, {x[0] * ((x[1] - 1) / stride + 1), x[2] * 3}),
                         .width = 3,
                         .stride = stride,
                         .pad = 1});
      }
    }
    EXPECT_TRUE(check.run());
  }
}

TEST(UnfoldOpTest, OrdersARowByChannelThenColumn) {
  OpCheck check;
  const TensorId out = check.output(DType::f32, {2, 6});
  check.add(Unfold{.x = check.input_floats({1, 2, 2}, {1, 10, 2, 20}), .out = out, .width = 3, .pad = 1});
  ASSERT_TRUE(check.run());
  if (!check.skipped().empty()) return;
  EXPECT_EQ(check.values(out), (std::vector<double>{0, 1, 2, 0, 10, 20, 1, 2, 0, 10, 20, 0}));
}

TEST(PositionsOpTest, AddsTheTableAndPicksFirstRowsBothWays) {
  struct Case {
    std::int64_t sequences, tokens, width;
  };
  for (const DType type : stored_types()) {
    for (const auto [sequences, tokens, width] : {Case{1, 2, 1}, Case{3, 5, 13}, Case{37, 10, 24}, Case{2, 3, 1032}}) {
      OpCheck check;
      const Shape all = {sequences * tokens, width}, own = {sequences * (tokens - 1), width};
      const TensorId x = check.input(type, all), table = check.input(type, {tokens, width});
      check.add(AddPositions{.x = x, .table = table, .out = check.output(type, all)});
      check.add(AddPositions{check.input(type, own), check.input(type, {1, width}), table, check.output(type, all)});
      check.add(AddPositionsBackward{x, check.output(type, own), check.output(type, {1, width}),
                                     check.output(type, {tokens, width})});
      check.add(FirstRows{x, check.output(type, {sequences, width})});
      check.add(FirstRowsBackward{check.input(type, {sequences, width}), check.output(type, all)});
      EXPECT_TRUE(check.run());
    }
  }
}

::testing::AssertionResult layer_norm_agrees(DType type, const Shape& shape, Seeded values) {
  OpCheck check;
  const Shape vector = {shape[1]};
  const TensorId x = check.input(type, shape, values), dy = check.input(type, shape);
  const TensorId gain = check.input(DType::f32, vector, {.shift = 1}), bias = check.input(DType::f32, vector);
  const TensorId saved = check.output(DType::f32, {shape[0], 2});
  check.add(LayerNorm{.x = x, .gain = gain, .bias = bias, .y = check.output(type, shape), .epsilon = 1e-2F});
  check.add(LayerNorm{x, gain, bias, check.output(type, shape), saved, 1e-6F});
  for (const TensorId add : {TensorId{}, check.input(type, shape)}) {
    check.add(LayerNormBackward{x, gain, saved, dy, add, check.output(type, shape), check.output(DType::f32, vector),
                                check.output(DType::f32, vector)});
  }
  return check.run();
}

TEST(LayerNormOpTest, ForwardAndBackward) {
  for (const DType type : stored_types()) {
    for (const Shape& shape : {Shape{1, 1}, Shape{5, 33}, Shape{150, 8}, Shape{2, 264}}) {
      EXPECT_TRUE(layer_norm_agrees(type, shape, {}));
    }
  }
}

// ViT's, and one that neither fits a warp's registers nor leaves shared memory for four warps.
TEST(LayerNormOpTest, WideRows) {
  EXPECT_TRUE(layer_norm_agrees(DType::f32, {1, 768}, {}));
  EXPECT_TRUE(layer_norm_agrees(stored_types().back(), {4, 1544}, {}));
}

// In fp32, the mean of the squares less the square of the mean would keep no digit of this variance.
TEST(LayerNormOpTest, KeepsASmallVarianceBesideALargeMean) {
  EXPECT_TRUE(layer_norm_agrees(DType::f32, {4, 200}, {.shift = 2000}));
}

TEST(ActivationOpTest, GeluAndTheSlopes) {
  for (const DType type : stored_types()) {
    for (const Shape& shape : {Shape{1, 1}, Shape{7, 13}, Shape{70, 1000}}) {
      OpCheck check;
      const TensorId x = check.input(type, shape, {.scale = 7}), dy = check.input(type, shape);
      check.add(Gelu{x, check.output(type, shape)});
      check.add(ActivationBackward{x, dy, check.output(type, shape), Activation::gelu});
      check.add(ActivationBackward{x, dy, check.output(type, shape), Activation::relu});
      EXPECT_TRUE(check.run());
    }
  }
}

// The approximation by tanh gives -0.0036374 and 0.8411920.
TEST(ActivationOpTest, GeluIsTheExactOneAndReluIsFlatAtZero) {
  OpCheck check;
  const TensorId x = check.input_floats({1, 3}, {-3, 0, 1});
  const TensorId y = check.output(DType::f32, {1, 3}), dx = check.output(DType::f32, {1, 3});
  check.add(Gelu{x, y});
  check.add(ActivationBackward{x, check.input_floats({1, 3}, {5, 6, 7}), dx, Activation::relu});
  ASSERT_TRUE(check.run());
  if (!check.skipped().empty()) return;
  EXPECT_NEAR(check.values(y)[0], -0.0040497, 1e-6);
  EXPECT_NEAR(check.values(y)[2], 0.8413447, 1e-6);
  EXPECT_EQ(check.values(dx), (std::vector<double>{0, 0, 7}));
}

struct SelfAttentionCase {
  std::int64_t sequences, heads, tokens, head_dim;
  Seeded values = {.scale = 2};
};

::testing::AssertionResult self_attention_agrees(const SelfAttentionCase& c, DType type, Math math = Math::full) {
  const Shape out = {c.sequences * c.tokens, c.heads * c.head_dim}, packed = {out[0], 3 * out[1]};
  OpCheck check;
  const TensorId qkv = check.input(type, packed, c.values);
  const TensorId mixed = check.output(type, out),
                 log_sum_exp = check.output(DType::f32, {c.sequences, c.heads, c.tokens});
  for (const TensorId kept : {TensorId{}, log_sum_exp}) {
    check.add(SelfAttention{.qkv = qkv,
                            .out = kept ? mixed : check.output(type, out),
                            .sequences = c.sequences,
                            .heads = c.heads,
                            .math = math,
                            .log_sum_exp = kept});
  }
  check.add(SelfAttentionBackward{.qkv = qkv,
                                  .d_out = check.input(type, out),
                                  .d_qkv = check.output(type, packed),
                                  .math = math,
                                  .out = mixed,
                                  .log_sum_exp = log_sum_exp});
  return check.run();
}

TEST(SelfAttentionOpTest, ForwardAndBackward) {
  for (const DType type : stored_types()) {
    for (const SelfAttentionCase& c :
         {SelfAttentionCase{1, 1, 1, 8}, SelfAttentionCase{2, 3, 5, 7}, SelfAttentionCase{5, 2, 17, 16},
          SelfAttentionCase{3, 2, 8, 64}, SelfAttentionCase{9, 2, 3, 8}, SelfAttentionCase{1, 2, 37, 12}}) {
      EXPECT_TRUE(self_attention_agrees(c, type));
    }
  }
  EXPECT_TRUE(self_attention_agrees({3, 2, 13, 16}, DType::f32, Math::tf32));
}

TEST(SelfAttentionOpTest, LongSequences) {
  EXPECT_TRUE(self_attention_agrees({5, 2, 41, 8}, DType::f32));
  EXPECT_TRUE(self_attention_agrees({1, 1, 261, 2}, stored_types().back()));
  if (!device_is_real_gpu()) return;  // The reference takes seconds for these.
  EXPECT_TRUE(self_attention_agrees({64, 12, 197, 64}, stored_types().back()));
  EXPECT_TRUE(self_attention_agrees({1, 2, 1543, 8}, stored_types().back()));
}

// Every score is near 144, whose exp() overflows fp32.
TEST(SelfAttentionOpTest, TakesLargeScores) {
  EXPECT_TRUE(self_attention_agrees({2, 2, 11, 16, {.scale = 0.5, .shift = 6}}, DType::f32));
}

TEST(AutoencoderOpTest, SamplesAndScoresBothWays) {
  struct Case {
    std::int64_t batch, pixels, latent;
  };
  for (const DType type : stored_types()) {
    for (const auto [batch, pixels, latent] : {Case{1, 1, 1}, Case{5, 33, 3}, Case{3, 2, 50}, Case{64, 784, 20}}) {
      OpCheck check;
      const Shape image = {batch, pixels}, code = {batch, latent};
      const TensorId mean = check.input(type, code), log_variance = check.input(type, code, {.scale = 3});
      const TensorId noise = check.input(type, code, {.scale = 2});
      const TensorId d_mean = check.output(type, code), d_log_variance = check.output(type, code);
      check.add(Reparameterize{mean, log_variance, noise, check.output(type, code)});
      for (const double scale : {4, 100}) {  // exp() of the largest of these logits overflows fp32.
        check.add(ElboLoss{check.input(type, image, {.scale = scale}),
                           check.input(type, image, {.scale = 0.5, .shift = 0.5}), mean, log_variance,
                           check.input_floats({1}, {128}), check.output(DType::f32, {1}), check.output(type, image),
                           d_mean, d_log_variance});
      }
      check.add(ReparameterizeBackward{log_variance, noise, check.input(type, code), d_mean, d_log_variance,
                                       check.output(type, code), check.output(type, code)});
      EXPECT_TRUE(check.run());
    }
  }
}

// Each of the 3 logits of a row costs log 2, and its one code (2^2 + e^0 - 1 - 0) / 2.
TEST(AutoencoderOpTest, TheLossIsSummedOverARowAndAveragedOverTheBatch) {
  OpCheck check;
  const auto output = [&](const Shape& shape) { return check.output(DType::f32, shape); };
  const TensorId loss = output({1});
  check.add(ElboLoss{check.input_floats({2, 3}, {0, 0, 0, 0, 0, 0}),
                     check.input_floats({2, 3}, {0, 1, 0.5, 1, 0, 0.25}), check.input_floats({2, 1}, {2, -2}),
                     check.input_floats({2, 1}, {0, 0}), check.input_floats({1}, {8}), loss, output({2, 3}),
                     output({2, 1}), output({2, 1})});
  ASSERT_TRUE(check.run());
  if (!check.skipped().empty()) return;
  EXPECT_NEAR(check.values(loss)[0], 3 * std::log(2) + 2, 1e-6);
}

}  // namespace
}  // namespace gpubench::testing
