#include <gtest/gtest.h>

#include "graph/describe.hpp"
#include "tests/support/op_check.hpp"
#include "tests/support/test_device.hpp"

namespace gpubench::testing {
namespace {

TEST(MatmulOpTest, TakesEveryTransposeWithBiasAndAdd) {
  for (const DType type : real_types()) {
    for (const auto [m, n, k] : {graph::MatmulSize{1, 1, 1}, graph::MatmulSize{5, 10, 67},
                                 graph::MatmulSize{32, 24, 128}, graph::MatmulSize{2, 3, 1032}}) {
      OpCheck check;
      for (const int transposes : {0, 1, 2, 3}) {
        const bool a_transposed = transposes % 2 == 1;
        const bool b_transposed = transposes >= 2;
        check.add(Matmul{.a = check.input(type, a_transposed ? Shape{k, m} : Shape{m, k}),
                         .b = check.input(type, b_transposed ? Shape{k, n} : Shape{n, k}),
                         .out = check.output(type, {m, n}),
                         .a_transposed = a_transposed,
                         .b_transposed = b_transposed});
      }
      const TensorId a = check.input(type, {m, k});
      const TensorId b = check.input(type, {n, k});
      check.add(Matmul{.a = a, .b = b, .out = check.output(type, {m, n}), .bias = check.input(DType::f32, {n})});
      check.add(Matmul{.a = a, .b = b, .out = check.output(type, {m, n}), .add = check.input(type, {m, n})});
      check.add(Matmul{.a = a, .b = b, .out = check.output(DType::f32, {m, n})});
      EXPECT_TRUE(check.run());
    }
  }
}

TEST(MatmulOpTest, RunsEachTypeThatTheDeviceHasAndRefusesTheRest) {
  struct Type {
    DType in, out;
    Math math;
  };
  for (const Type type : {Type{DType::f64, DType::f64, Math::full}, Type{DType::f32, DType::f32, Math::tf32},
                          Type{DType::f16, DType::f16, Math::full}, Type{DType::f16, DType::f16, Math::fp16_sum},
                          Type{DType::bf16, DType::bf16, Math::full}, Type{DType::f8, DType::bf16, Math::full},
                          Type{DType::i8, DType::i32, Math::full}}) {
    OpCheck check;
    const Seeded values{.scale = type.in == DType::i8 ? 127.0 : 1.0};
    check.add(Matmul{.a = check.input(type.in, {48, 256}, values),
                     .b = check.input(type.in, {32, 256}, values),
                     .out = check.output(type.out, {48, 32}),
                     .math = type.math});
    EXPECT_TRUE(check.run()) << name_of(type.in);
  }
}

TEST(MatmulOpTest, EveryDeviceCanWidenFp16) {
  OpCheck check;
  const TensorId out = check.output(DType::f16, {9, 33});
  check.add(Matmul{.a = check.input(DType::f16, {9, 70}),
                   .b = check.input(DType::f16, {33, 70}),
                   .out = out,
                   .bias = check.input(DType::f32, {33}),
                   .add = check.input(DType::f16, {9, 33}),
                   .may_widen = true});
  EXPECT_TRUE(check.run());
}

TEST(OpCheckTest, ARefusalOrARunThatWasNotExpectedFails) {
  OpCheck refused;  // No device has this unit.
  const LoopUnit unit{Precision::fp32, true};
  refused.add(ProductLoop{.a = refused.input(DType::i8, {LoopUnit::kTile, unit.depth()}),
                          .b = refused.input(DType::i8, {LoopUnit::kTile, unit.depth()}),
                          .out = refused.output(DType::i32, {1, LoopUnit::kTile, LoopUnit::kTile}),
                          .unit = unit});
  EXPECT_FALSE(refused.run());
  ::testing::internal::CaptureStdout();
  const bool passed = refused.run(Support::refused);
  const std::string shown = ::testing::internal::GetCapturedStdout();
  EXPECT_TRUE(passed);
  EXPECT_TRUE(shown.starts_with("[  SKIPPED ] OpCheckTest.") && shown.ends_with(refused.skipped() + "\n")) << shown;

  OpCheck runs;
  runs.add(EmptyLaunch{});
  EXPECT_FALSE(runs.run(Support::refused));
}

struct ConvCase {
  std::int64_t batch, channels, height, width, filters, kernel, stride, pad, groups;
};

struct ConvShapes {
  Shape x, w, y;
};

ConvShapes shapes_of(const ConvCase& c) {
  const auto side = [&](std::int64_t size) { return (size + 2 * c.pad - c.kernel) / c.stride + 1; };
  return {{c.batch, c.channels, c.height, c.width},
          {c.filters, c.channels / c.groups, c.kernel, c.kernel},
          {c.batch, c.filters, side(c.height), side(c.width)}};
}

::testing::AssertionResult all_passes_agree(const ConvCase& c, DType type, Layout layout, Math math = Math::full) {
  const auto [x, w, y] = shapes_of(c);
  OpCheck check;
  for (const ConvPass pass : {ConvPass::forward, ConvPass::data, ConvPass::filter}) {
    const auto tensor = [&](const Shape& shape, ConvPass written_by) {
      return pass == written_by ? check.output(type, shape, layout) : check.input(type, shape, {}, layout);
    };
    check.add(Conv{tensor(x, ConvPass::data), tensor(w, ConvPass::filter), tensor(y, ConvPass::forward), pass,
                   static_cast<int>(c.stride), static_cast<int>(c.pad), math});
  }
  return check.run();
}

TEST(ConvOpTest, DenseAndGroupedInBothLayouts) {
  for (const DType type : real_types()) {
    for (const Layout layout : {Layout::row_major, Layout::channels_last}) {
      for (const ConvCase& shape : {ConvCase{2, 3, 11, 9, 8, 7, 2, 3, 1}, ConvCase{3, 8, 6, 5, 16, 1, 2, 0, 1},
                                    ConvCase{2, 8, 5, 6, 12, 3, 1, 1, 2}, ConvCase{2, 16, 1, 1, 8, 3, 2, 1, 1}}) {
        EXPECT_TRUE(all_passes_agree(shape, type, layout));
      }
    }
  }
  EXPECT_TRUE(all_passes_agree({2, 8, 6, 6, 8, 3, 1, 1, 1}, DType::f32, Layout::channels_last, Math::tf32));
}

// Shapes that cuDNN has Winograd and FFT engines for, one of them mostly padding, and a sum long enough to be split.
TEST(ConvOpTest, InexactEnginesStayWithinWhatTheyState) {
  for (const DType type : real_types()) {
    for (const ConvCase& shape : {ConvCase{2, 48, 9, 10, 16, 3, 1, 1, 1}, ConvCase{2, 8, 12, 11, 16, 5, 1, 2, 1},
                                  ConvCase{3, 16, 1, 1, 8, 3, 1, 1, 1}, ConvCase{16, 8, 28, 28, 8, 1, 2, 0, 1}}) {
      EXPECT_TRUE(all_passes_agree(shape, type, device_is_vulkan() ? Layout::channels_last : Layout::row_major));
    }
  }
}

// Gradients can be so small that fp16 rounds them to a fixed step.
TEST(ConvOpTest, InexactEnginesMayUnderflow) {
  const auto [x, w, y] = shapes_of({4, 8, 12, 12, 48, 3, 1, 1, 1});
  OpCheck check;
  const TensorId dy = check.input(DType::f16, y, {.scale = 1e-6});
  check.add(Conv{check.output(DType::f16, x), check.input(DType::f16, w, {.scale = 0.1}), dy, ConvPass::data, 1, 1});
  check.add(Conv{check.input(DType::f16, x), check.output(DType::f16, w), dy, ConvPass::filter, 1, 1});
  EXPECT_TRUE(check.run());
}

::testing::AssertionResult every_epilogue_agrees(const ConvCase& c, DType type, Layout layout, Math math = Math::full) {
  const auto [x, w, y] = shapes_of(c);
  OpCheck check;
  // The inputs put values beyond both corners of ReLU6.
  Conv op{.x = check.input(type, x, {.scale = 2}, layout),
          .w = check.input(type, w, {}, layout),
          .stride = static_cast<int>(c.stride),
          .pad = static_cast<int>(c.pad),
          .math = math,
          .bias = check.input(type, {c.filters}, {.scale = 3, .shift = 2})};
  for (const TensorId add : {TensorId{}, check.input(type, y, {.scale = 2}, layout)}) {
    for (const Activation activation : {Activation::none, Activation::relu, Activation::relu6}) {
      op.y = check.output(type, y, layout);
      op.add = add;
      op.activation = activation;
      check.add(op);
    }
  }
  return check.run();
}

TEST(ConvOpTest, AppliesBiasResidualAndActivation) {
  for (const DType type : real_types()) {
    for (const Layout layout : {Layout::row_major, Layout::channels_last}) {
      for (const ConvCase& shape : {ConvCase{2, 8, 4, 6, 16, 3, 1, 1, 1}, ConvCase{2, 16, 5, 3, 24, 1, 1, 0, 1},
                                    ConvCase{1, 3, 7, 9, 5, 3, 2, 1, 1}, ConvCase{1, 16, 1, 1, 8, 1, 1, 0, 1},
                                    ConvCase{2, 8, 5, 7, 8, 3, 1, 1, 8}, ConvCase{2, 5, 6, 5, 5, 3, 2, 1, 5}}) {
        EXPECT_TRUE(every_epilogue_agrees(shape, type, layout));
      }
    }
  }
  EXPECT_TRUE(every_epilogue_agrees({2, 8, 5, 3, 8, 1, 1, 0, 1}, DType::f32, Layout::channels_last, Math::tf32));
}

TEST(ConvOpTest, Depthwise) {
  for (const DType type : real_types()) {
    for (const ConvCase& shape : {ConvCase{2, 16, 9, 7, 16, 3, 1, 1, 16}, ConvCase{3, 24, 8, 9, 24, 3, 2, 1, 24},
                                  ConvCase{2, 5, 4, 4, 5, 3, 2, 1, 5}, ConvCase{2, 8, 1, 1, 8, 3, 1, 1, 8},
                                  ConvCase{1, 8, 6, 6, 8, 3, 1, 0, 8}, ConvCase{1, 4, 7, 7, 8, 5, 1, 2, 4}}) {
      EXPECT_TRUE(all_passes_agree(shape, type, Layout::channels_last));
      EXPECT_TRUE(all_passes_agree(shape, type, Layout::row_major));
    }
  }
  // More tiles than threads, so that each thread takes several.
  for (const std::int64_t stride : {1, 2}) {
    EXPECT_TRUE(all_passes_agree({3, 96, 15, 13, 96, 3, stride, 1, 96}, real_types().back(), Layout::channels_last));
  }
}

}  // namespace
}  // namespace gpubench::testing
