#include <gtest/gtest.h>

#include <cmath>

#include "tests/support/op_check.hpp"
#include "tests/support/test_device.hpp"

namespace gpubench::testing {
namespace {

// Two values a channel, channels that do and do not fill a vector, and more than one block in each direction.
const std::vector<Shape> kImages = {{2, 8, 1, 1}, {3, 5, 7, 6}, {2, 24, 4, 4}, {5, 16, 12, 11}, {2, 520, 2, 3}};

template <class Body>
void for_each_type_layout_and_shape(const Body& body) {
  for (const DType type : {DType::f32, DType::f16, DType::bf16}) {
    for (const Layout layout : {Layout::channels_last, Layout::row_major}) {
      for (const Shape& shape : kImages) {
        OpCheck check;
        body(check, type, layout, shape);
        EXPECT_TRUE(check.run());
      }
    }
  }
}

BatchNorm batch_norm(OpCheck& check, DType type, Layout layout, const Shape& shape, Activation activation) {
  // The gain and bias put values beyond both corners of ReLU6.
  return {.x = check.input(type, shape, {.scale = 2, .shift = 0.5}, layout),
          .gain = check.input(DType::f32, {shape[1]}, {.scale = 0.5, .shift = 3}),
          .bias = check.input(DType::f32, {shape[1]}, {.shift = 2}),
          .running = check.input(DType::f32, {2, shape[1]}, {.scale = 0.5, .shift = 1}),
          .y = check.output(type, shape, layout),
          .saved = check.output(DType::f32, {2, shape[1]}),
          .activation = activation};
}

TEST(BatchNormOpTest, TrainsWithEveryFusion) {
  struct Fusion {
    Activation activation;
    bool add, two_gradients;
  };
  for_each_type_layout_and_shape([](OpCheck& check, DType type, Layout layout, const Shape& shape) {
    for (const Fusion fusion : {Fusion{Activation::none, false, false}, Fusion{Activation::relu, false, false},
                                Fusion{Activation::relu6, false, true}, Fusion{Activation::relu, true, true},
                                Fusion{Activation::none, true, false}}) {
      const auto image = [&](bool wanted) { return wanted ? check.input(type, shape, {}, layout) : TensorId{}; };
      BatchNorm op = batch_norm(check, type, layout, shape, fusion.activation);
      op.add = image(fusion.add);
      check.add(op);
      check.add(BatchNormBackward{
          op.x, op.y, op.gain, op.bias, op.saved, image(true), image(fusion.two_gradients),
          check.output(type, shape, layout), fusion.add ? check.output(type, shape, layout) : TensorId{},
          check.output(DType::f32, {shape[1]}), check.output(DType::f32, {shape[1]}), fusion.activation});
    }
  });
}

TEST(BatchNormOpTest, KeepsItsDigitsUnderALargeMean) {
  const Layout layout = test_backend().image_layout(Precision::fp32);
  const Shape shape = {4, 8, 16, 16};
  OpCheck check;
  BatchNorm op = batch_norm(check, DType::f32, layout, shape, Activation::none);
  op.x = check.input(DType::f32, shape, {.shift = 1000}, layout);
  check.add(op);
  EXPECT_TRUE(check.run());
}

// So many values to a channel that several blocks share it, packed and not, with a last round that is short.
TEST(BatchNormOpTest, SumsAcrossBlocks) {
  const DType type = real_types().back();
  for (const auto& [shape, layout] : {std::pair{Shape{3, 128, 11, 9}, Layout::channels_last},
                                      {Shape{3, 5, 19, 17}, Layout::channels_last},
                                      {Shape{7, 3, 68, 72}, Layout::row_major},
                                      {Shape{101, 1, 7, 7}, Layout::row_major}}) {
    OpCheck check;
    BatchNorm op = batch_norm(check, type, layout, shape, Activation::relu);
    check.add(op);
    check.add(BatchNormBackward{op.x,
                                op.y,
                                op.gain,
                                op.bias,
                                op.saved,
                                check.input(type, shape, {}, layout),
                                {},
                                check.output(type, shape, layout),
                                {},
                                check.output(DType::f32, {shape[1]}),
                                check.output(DType::f32, {shape[1]}),
                                op.activation});
    EXPECT_TRUE(check.run());
  }
}

TEST(BatchNormOpTest, KeepsItsDigitsWhenTheFirstValueIsFarOut) {
  constexpr std::int64_t kCount = 200'000;
  std::vector<float> values(kCount);
  for (std::int64_t i = 0; i < kCount; ++i) values[i] = i == 0 ? 300 : Seeded{}.real(i);
  OpCheck check;
  BatchNorm op = batch_norm(check, DType::f32, Layout::row_major, {kCount, 1, 1, 1}, Activation::none);
  op.x = check.input_floats({kCount, 1, 1, 1}, values);
  check.add(op);
  EXPECT_TRUE(check.run());
}

TEST(BatchNormOpTest, SumsAGradientThatIsTheSameAllOverEachImage) {
  if (test_backend().device().is_gpu()) GTEST_SKIP() << "checks how often the CPU empties its fp32 sums";
  const Layout layout = Layout::channels_last;
  const Shape shape = {16, 512, 8, 8};
  OpCheck check;
  BatchNorm op = batch_norm(check, DType::f32, layout, shape, Activation::none);
  check.add(op);
  const TensorId dy = check.output(DType::f32, shape, layout);
  check.add(AveragePoolBackward{check.input(DType::f32, {shape[0], shape[1]}), dy});
  const TensorId d_bias = check.output(DType::f32, {shape[1]});
  check.add(BatchNormBackward{op.x,
                              op.y,
                              op.gain,
                              op.bias,
                              op.saved,
                              dy,
                              {},
                              check.output(DType::f32, shape, layout),
                              {},
                              check.output(DType::f32, {shape[1]}),
                              d_bias});
  ASSERT_TRUE(check.run());

  // The reference samples only a few channels.
  const std::vector<double> gradients = check.values(dy), sums = check.values(d_bias);
  const std::int64_t area = shape[2] * shape[3];
  for (std::int64_t c = 0; c < shape[1]; ++c) {
    double sum = 0, magnitudes = 0;
    for (std::int64_t n = 0; n < shape[0]; ++n) {
      sum += area * gradients[(n * shape[1] + c) * area];
      magnitudes += area * std::abs(gradients[(n * shape[1] + c) * area]);
    }
    ASSERT_NEAR(sums[c], sum, 4 * 0x1p-24 * magnitudes) << "channel " << c;
  }
}

TEST(PoolOpTest, ForwardAndBackward) {
  for_each_type_layout_and_shape([](OpCheck& check, DType type, Layout layout, const Shape& shape) {
    const Shape pooled = {shape[0], shape[1], (shape[2] + 1) / 2, (shape[3] + 1) / 2};
    // So narrow a range gives ties in the 16-bit types, and the negative values expose padding with zeros.
    const TensorId x = check.input(type, shape, {.scale = 0.05, .shift = -4}, layout);
    const TensorId choice = check.output(DType::i8, pooled, layout);
    check.add(MaxPool{x, check.output(type, pooled, layout)});
    check.add(MaxPool{x, check.output(type, pooled, layout), choice});
    check.add(MaxPoolBackward{check.input(type, pooled, {}, layout), choice, check.output(type, shape, layout)});
    check.add(AveragePool{check.input(type, shape, {}, layout), check.output(type, {shape[0], shape[1]})});
    check.add(AveragePoolBackward{check.input(type, {shape[0], shape[1]}), check.output(type, shape, layout)});
  });
}

}  // namespace
}  // namespace gpubench::testing
