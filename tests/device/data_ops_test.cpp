#include <gtest/gtest.h>

#include "tests/support/op_check.hpp"
#include "tests/support/quantized_inputs.hpp"

namespace gpubench::testing {
namespace {

// One element, either side of a 16-byte vector, and several blocks with a tail.
const std::vector<std::int64_t> kLengths = {1, 3, 4, 5, 4099, 40003};

TEST(DataOpTest, FillsEveryTypeAndLayout) {
  for (const DType type : {DType::f64, DType::f32, DType::f16, DType::bf16, DType::f8, DType::i8, DType::i32}) {
    OpCheck check;
    const Seeded values{.key = 7, .scale = is_integer(type) ? 127.0 : 1.5, .shift = is_integer(type) ? 0 : 0.25};
    check.add(Fill{check.output(type, {3, 37}), values});
    check.add(Fill{check.output(type, {2, 3, 5, 7}, Layout::channels_last), values});
    check.add(Fill{check.output(type, {3, 5}), values.skipping(7), 37});
    check.add(Fill{check.output(type, {19}), Seeded::constant(3)});
    EXPECT_TRUE(check.run());
  }
}

TEST(DataOpTest, FillsIntegersBelowABound) {
  OpCheck check;
  const TensorId labels = check.output(DType::i32, {4});
  check.add(Fill{labels, graph::seeded_integers(1, "labels", 1000)});
  ASSERT_TRUE(check.run());
  EXPECT_EQ(check.values(labels), (std::vector<double>{572, 823, 554, 9}));
}

TEST(DataOpTest, FillsQuantizedTypes) {
  for (const DType type : kQuantizedTypes) {
    OpCheck check;
    check.add(Fill{check.output(type, {3, 768}), {.key = 9, .scale = 0.05}});
    check.add(Fill{check.output(type, {2, 256}), {.key = 9, .scale = 0.05}, 768});
    EXPECT_TRUE(check.run());
  }
}

TEST(DataOpTest, StreamsAnyLength) {
  for (const std::int64_t length : kLengths) {
    OpCheck check;
    const TensorId a = check.input(DType::f32, {length});
    check.add(Copy{a, check.output(DType::f32, {length})});
    check.add(Add{a, check.input(DType::f32, {length}), check.output(DType::f32, {length}), 3});
    check.add(WriteRamp{check.output(DType::i32, {length}), 0xFFFFFF00});
    check.add(Checksum{check.input(DType::i32, {length}, {.bound = INT32_MAX}),
                       check.output(DType::i32, {(length - 1) / Checksum::kChunkWords + 1})});
    EXPECT_TRUE(check.run());
  }
}

TEST(DataOpTest, Adds16BitValues) {
  for (const DType type : real_types()) {
    OpCheck check;
    check.add(Add{check.input(type, {1031}), check.input(type, {1031}), check.output(type, {1031})});
    EXPECT_TRUE(check.run());
  }
}

TEST(DataOpTest, CopiesThroughTheHostWhileOtherWorkRuns) {
  OpCheck check;
  const TensorId source = check.input(DType::f32, {1001});
  const TensorId on_host =
      check.builder().graph().add_tensor({"host", DType::f32, {1001}, Layout::row_major, Storage::host});
  const TensorId back = check.output(DType::f32, {1001});
  check.add(Copy{source, on_host});
  check.add(Copy{.from = on_host, .to = back, .overlapped = true});
  check.add(EmptyLaunch{});
  check.add(Join{});
  ASSERT_TRUE(check.run());
  EXPECT_EQ(check.values(back), check.values(source));
}

}  // namespace
}  // namespace gpubench::testing
