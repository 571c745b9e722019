// Verification trusts this check with every element that it does not recompute.
#include <gtest/gtest.h>

#include <cstring>

#include "graph/builder.hpp"
#include "reference/device_tensor.hpp"
#include "tests/support/test_device.hpp"

namespace gpubench::testing {
namespace {

// The bits of values at the edges of a type.
struct Edges {
  DType type;
  std::uint64_t largest;
  std::vector<std::uint64_t> not_finite;  // Infinity of each sign, and the first and the last NaN.
};

const std::vector<Edges> kEdges = {
    {DType::f64, 0x7FEFFFFFFFFFFFFF, {0x7FF0000000000000, 0xFFF0000000000000, 0x7FF0000000000001, ~0ULL}},
    {DType::f32, 0x7F7FFFFF, {0x7F800000, 0xFF800000, 0x7F800001, 0xFFFFFFFF}},
    {DType::f16, 0x7BFF, {0x7C00, 0xFC00, 0x7C01, 0xFFFF}},
    {DType::bf16, 0x7F7F, {0x7F80, 0xFF80, 0x7F81, 0xFFFF}},
    {DType::f8, 0x7E, {0x7F, 0xFF}}};

// Each place in the first two packs of 16 bytes and in the last, the tail, and places in every block between.
std::vector<std::int64_t> places_in(std::int64_t length) {
  std::vector<std::int64_t> places;
  for (std::int64_t i = 0; i < length; ++i) {
    if (i < 17 || i >= length - 17 || i % 8191 == 0) places.push_back(i);
  }
  return places;
}

TEST(FiniteOpTest, FindsOneNanOrInfinityAnywhereInEachType) {
  for (const auto& [type, largest, not_finite] : kEdges) {
    const std::int64_t size = size_of(type);
    for (const std::int64_t length : {std::int64_t{1}, 16 / size, 140'000 / size + 1}) {
      SCOPED_TRACE(std::string(name_of(type)) + " [" + std::to_string(length) + "]");
      Graph graph;
      const TensorId x = graph::Builder(graph, "nothing").persistent("x", type, {length});
      const std::unique_ptr<Program> program = test_backend().compile(graph, {.separate_tensors = true});
      const auto all_finite = [&] { return reference::DeviceTensor(graph, *program, x).all_finite(); };
      const auto put = [&](std::int64_t place, std::uint64_t bits) {
        program->write(x, place * size, std::as_bytes(std::span(&bits, 1)).first(size));
      };

      std::vector<std::byte> bytes(length * size);
      for (std::int64_t i = 0; i < length; ++i) std::memcpy(&bytes[i * size], &largest, size);
      program->write(x, 0, bytes);
      EXPECT_TRUE(all_finite());
      EXPECT_EQ(program->all_finite(x).has_value(), test_backend().device().is_gpu()) << "a card looks for itself";

      std::size_t turn = 0;
      for (const std::int64_t place : places_in(length)) {
        put(place, not_finite[turn++ % not_finite.size()]);
        EXPECT_FALSE(all_finite()) << place;
        put(place, 1);  // The least that is not zero.
      }
      EXPECT_TRUE(all_finite());
    }
  }
}

}  // namespace
}  // namespace gpubench::testing
