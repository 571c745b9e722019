#include <gtest/gtest.h>

#include <utility>

#include "tests/support/op_check.hpp"
#include "tests/support/test_device.hpp"

namespace gpubench::testing {
namespace {

using Kind = MemoryPattern::Kind;

// The oldest card that has the unit, apart from fp8, which only Ada and desktop Blackwell have.
struct UnitSince {
  LoopUnit unit;
  int capability;
};

TEST(StressOpTest, ProductLoopsAreExactOnEveryUnitThatTheCardHas) {
  const int capability = test_backend().device().compute_capability;
  const int fp8_since = capability == 89 ? 89 : 120;
  for (const auto& [unit, since] : std::vector<UnitSince>{{{Precision::fp32}, 50},
                                                          {{Precision::fp64}, 50},
                                                          {{Precision::fp16, false, true}, 53},
                                                          {{Precision::int8}, 61},
                                                          {{Precision::fp16, true}, 70},
                                                          {{Precision::fp16, true, true}, 70},
                                                          {{Precision::int8, true}, 75},
                                                          {{Precision::bf16, true}, 80},
                                                          {{Precision::tf32, true}, 80},
                                                          {{Precision::fp64, true}, 80},
                                                          {{Precision::fp8, true}, fp8_since},
                                                          {{Precision::fp32, true}, 1000},
                                                          {{Precision::bf16}, 1000}}) {
    SCOPED_TRACE(std::string(name_of(unit.precision)) + (unit.tensor_cores ? " tensor" : " vector"));
    OpCheck check;
    const Shape inputs = {LoopUnit::kTile, unit.depth()};
    check.add(ProductLoop{.a = check.input(DType::i8, inputs, {.scale = 4}),
                          .b = check.input(DType::i8, inputs, {.scale = 4}),
                          .out = check.output(DType::i32, {19, LoopUnit::kTile, LoopUnit::kTile}),
                          .unit = unit,
                          .repeats = 5});
    const Support by_age = capability >= since ? Support::required : Support::refused;
    // What a CPU has depends on its instruction set, and what Vulkan has on its driver.
    const bool depends = device_is_vulkan() ? since <= 75 : capability == 0 && since == 50;
    EXPECT_TRUE(check.run(depends ? Support::optional : device_is_vulkan() ? Support::refused : by_age));
  }
}

TensorId new_tally(OpCheck& check) { return check.input(DType::i64, {Tally::kFields}, Seeded::constant(0)); }

TEST(StressOpTest, AMemoryTestFindsWhatItWroteAndNothingElse) {
  constexpr std::int64_t kFirstCell = std::int64_t{5} << 32;
  for (const std::int64_t count : {4, 1028, 70'004}) {
    OpCheck check;
    const TensorId clean = new_tally(check), faulty = new_tally(check);
    TestMemory op{.words = check.input(DType::i32, {count}, {.bound = 1000}),
                  .key = check.input_integers({2}, {0x12345678, -77}),
                  .tally = clean,
                  .first_cell = kFirstCell};
    for (const MemoryPattern next : {MemoryPattern{Kind::address}, {Kind::constant, true}, {Kind::random}}) {
      op.expected = std::exchange(op.next, next);
      op.descending = !op.descending;
      check.add(op);
    }
    check.add(TestMemory{op.words, op.key, faulty, {Kind::random, true}, {}, kFirstCell});
    ASSERT_TRUE(check.run());
    const auto words = static_cast<double>(count);
    EXPECT_EQ(check.values(clean), (std::vector<double>{2 * words, 0, 0, 0}));
    EXPECT_EQ(check.values(faulty), (std::vector<double>{words, words, 2.0 * kFirstCell + words - 1, 0xFFFFFFFF}));
  }
}

TEST(StressOpTest, AddressPatternsTellApartCellsThatAre4GiBApart) {
  constexpr MemoryPattern kAddress{Kind::address};
  EXPECT_EQ(kAddress(0, 3) ^ kAddress(0, 3 + (1 << 29)), std::uint64_t{1} << 32);
}

TEST(StressOpTest, CompareBitsCountsEachWordThatDiffers) {
  std::vector<std::int32_t> right(50'000, 7), seen = right;
  seen[0] ^= 1;
  seen[20'001] ^= 0x100;
  seen[49'999] ^= INT32_MIN;
  OpCheck check;
  const TensorId tally = new_tally(check), expected = check.input_integers({50'000}, right);
  check.add(CompareBits{check.input_integers({50'000}, seen), expected, tally});
  check.add(CompareBits{check.input_integers({50'000}, right), expected, tally});
  check.add(Wait{});
  ASSERT_TRUE(check.run());
  EXPECT_EQ(check.values(tally), (std::vector<double>{100'000, 3, 49'999, 0x80000101}));
}

}  // namespace
}  // namespace gpubench::testing
