#include "reference/expectations.hpp"

#include <algorithm>

namespace gpubench::reference {

Estimate Sum::as_product(DType in, DType out, Math math) const {
  if (in == DType::i8) return {value_, 0, scale()};
  if (in == DType::f64) return rounded(unit_roundoff(in));
  Estimate estimate = rounded(math == Math::fp16_sum ? unit_roundoff(DType::f16) / 2 : kFloatRoundoff);
  if (in == DType::f32 && math == Math::full) return estimate;

  // Tensor cores cut their sums off instead of rounding them, so those errors all lean one way.
  double relative = std::min(count() * kFloatRoundoff, 0x1p-9);
  if (math == Math::tf32) relative += 0x1p-8;              // Both inputs are cut to 10 bits.
  if (in == DType::f8) relative += 0x1p-6;                 // These sums keep about 14 bits.
  if (is_16_bit(out)) relative += 3 * unit_roundoff(out);  // Partial sums may pass through the output's type.
  estimate.error += relative * scale();
  return estimate;
}

std::vector<std::uint32_t> Expectations::read_words(TensorId id) const {
  std::vector<std::uint32_t> words(static_cast<std::size_t>((*this)[id].bytes()) / sizeof(std::uint32_t));
  program_->read(id, 0, std::as_writable_bytes(std::span(words)));
  return words;
}

std::vector<std::int64_t> Expectations::sample(const Shape& shape, std::int64_t terms) const {
  constexpr std::int64_t kFewest = 4;
  return sample_indices(shape, std::clamp(effort_.terms / terms, kFewest, std::max(effort_.elements, kFewest)));
}

void Expectations::add(TensorId tensor, std::int64_t index, const Estimate& estimate) {
  const DType type = (*this)[tensor].dtype;
  const double rounding = unit_roundoff(type) * (std::abs(estimate.value) + estimate.error) + smallest_step(type);
  list_.push_back({tensor, index, estimate.value, estimate.error + rounding, estimate.scale});
}

std::vector<Expected> expect(const Graph& graph, Program& program, const Op& op, const Effort& effort, Team* team,
                             const Numerics& numerics) {
  Expectations expectations(graph, program, effort, team, numerics);
  std::visit([&](const auto& held) { expect(expectations, held); }, op);
  return expectations.take();
}

}  // namespace gpubench::reference
