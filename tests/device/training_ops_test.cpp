#include <gtest/gtest.h>

#include <limits>

#include "tests/support/op_check.hpp"

namespace gpubench::testing {
namespace {

TEST(TrainingOpTest, CrossEntropyAndBiasGradient) {
  for (const DType type : real_types()) {
    for (const Shape& shape : {Shape{1, 2}, Shape{5, 10}, Shape{37, 1000}, Shape{300, 33}}) {
      OpCheck check;
      const TensorId d_logits = check.output(type, shape);
      // exp() of the largest of these logits overflows fp32.
      check.add(CrossEntropy{check.input(type, shape, {.scale = 8, .shift = 85}),
                             check.input(DType::i32, {shape[0]}, {.bound = static_cast<std::int32_t>(shape[1])}),
                             check.input_floats({1}, {1024}), check.output(DType::f32, {1}), d_logits});
      check.add(ColumnSum{d_logits, check.output(DType::f32, {shape[1]})});
      EXPECT_TRUE(check.run());
    }
  }
}

TEST(SgdOpTest, UpdatesManyTensorsOfMixedTypes) {
  for (const DType type : real_types()) {
    OpCheck check;
    Sgd sgd{.loss_scale = check.input_floats({1}, {128}), .overflow = check.input_integers({1}, {0})};
    for (const std::int64_t length : {1, 7, 64, 1000, 20011}) {
      const bool has_copy = type != DType::f32 && length != 64;
      sgd.parameters.push_back({check.input(DType::f32, {length}), check.input(DType::f32, {length}),
                                check.input(has_copy ? type : DType::f32, {length}, {.scale = 128}),
                                has_copy ? check.output(type, {length}) : TensorId{}});
    }
    check.add(sgd);
    ASSERT_TRUE(check.run());
    EXPECT_EQ(check.values(sgd.overflow)[0], 0);
  }
}

// Weight decay moves a weight too little for a model's losses to show, so these figures are worked by hand.
TEST(SgdOpTest, AppliesMomentumAndWeightDecay) {
  OpCheck check;
  const Sgd::Parameter parameter{check.input_floats({2}, {1000, -2}), check.input_floats({2}, {0, 1}),
                                 check.input_floats({2}, {0, 8})};
  check.add(Sgd{{parameter}, check.input_floats({1}, {4}), check.input_integers({1}, {0})});
  ASSERT_TRUE(check.run());
  EXPECT_NEAR(check.values(parameter.velocity)[0], 0.1, 1e-7);
  EXPECT_NEAR(check.values(parameter.velocity)[1], 2.8998, 1e-6);
  EXPECT_NEAR(check.values(parameter.weight)[0], 999.9999, 4e-5);
  EXPECT_NEAR(check.values(parameter.weight)[1], -2.0028998, 1e-6);
}

TEST(SgdOpTest, FlagsAGradientThatIsNotFinite) {
  for (const float bad : {std::numeric_limits<float>::infinity(), std::numeric_limits<float>::quiet_NaN()}) {
    OpCheck check;
    const Sgd sgd{{{check.input(DType::f32, {3}), check.input(DType::f32, {3}), check.input_floats({3}, {1, 2, bad})}},
                  check.input_floats({1}, {1}),
                  check.input_integers({1}, {0})};
    check.add(sgd);
    EXPECT_FALSE(check.run());
    EXPECT_EQ(check.values(sgd.overflow)[0], 1);
  }
}

}  // namespace
}  // namespace gpubench::testing
