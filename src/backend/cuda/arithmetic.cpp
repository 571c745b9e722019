#include "backend/cuda/arithmetic.hpp"

#include <fmt/format.h>

#include "backend/cuda/setup_problems.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::cuda {

void require_arithmetic(const DeviceInfo& card, DType inputs, Math math) {
  const int capability = card.compute_capability;
  const auto require = [&](int first, std::string_view what, std::string_view family, std::string_view instead) {
    if (capability >= first) return;
    throw Unsupported(fmt::format("{} needs compute capability {} ({}) or newer, and this card has {}; try {}", what,
                                  capability_name(first), family, capability_name(capability), instead));
  };
  if (math == Math::tf32) require(80, "tf32", "Ampere", "fp32");
  if (inputs == DType::bf16) require(80, "bf16", "Ampere", "fp16");
  if (inputs == DType::f8) require(89, "fp8", "Ada", "fp16");
  if (inputs == DType::i8) require(61, "int8", "P40, GTX 10", "fp32");
  if (math != Math::fp16_sum) return;
  require(53, "fp16 accumulation", "Tegra X1, P100", "accumulate=fp32");
  if (capability == 61) {
    throw Unsupported("fp16 accumulation runs at 1/64 of the fp32 rate at compute capability 6.1; try accumulate=fp32");
  }
}

bool uses_tensor_cores(const DeviceInfo& card, DType inputs, Math math) {
  if (inputs == DType::f16) return card.compute_capability >= 70;
  return (inputs == DType::bf16 || math == Math::tf32) && card.compute_capability >= 80;
}

}  // namespace gpubench::cuda
