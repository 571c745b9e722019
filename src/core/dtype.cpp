#include "gpubench/dtype.hpp"

#include <algorithm>
#include <array>

namespace gpubench {
namespace {

// In the order of the enums.
constexpr auto kDTypeNames = std::to_array<std::string_view>(
    {"fp64", "fp32", "fp16", "bf16", "fp8",  "int8", "int32", "int64",  "q8_0",   "q4_0", "q4_1",
     "q5_0", "q5_1", "q2_k", "q3_k", "q4_k", "q5_k", "q6_k",  "iq4_nl", "iq4_xs", "mxfp4"});
static_assert(kDTypeNames.size() == static_cast<std::size_t>(DType::mxfp4) + 1);
constexpr std::array<std::string_view, 7> kPrecisionNames = {"fp64", "fp32", "tf32", "fp16", "bf16", "fp8", "int8"};
constexpr std::array kStorage = {DType::f64, DType::f32, DType::f32, DType::f16, DType::bf16, DType::f8, DType::i8};

template <class Enum, class Names>
std::optional<Enum> named(const Names& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

}  // namespace

DType storage_of(Precision precision) { return kStorage.at(static_cast<std::size_t>(precision)); }
std::string_view name_of(DType type) { return kDTypeNames.at(static_cast<std::size_t>(type)); }
std::string_view name_of(Precision precision) { return kPrecisionNames.at(static_cast<std::size_t>(precision)); }
std::optional<DType> dtype_named(std::string_view name) { return named<DType>(kDTypeNames, name); }
std::optional<Precision> precision_named(std::string_view name) { return named<Precision>(kPrecisionNames, name); }

}  // namespace gpubench
