#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "gpubench/quantized.hpp"
#include "graph/describe.hpp"
#include "reference/device_tensor.hpp"
#include "reference/reference.hpp"

namespace gpubench::reference {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Verdict judge(const Graph& graph, const Expected& expected, double got) {
  const double error = std::abs(got - expected.value);
  const double scale = std::max({expected.scale, std::abs(expected.value), expected.tolerance, 1e-300});
  Verdict verdict{.error = error / scale, .tolerance = expected.tolerance / scale};
  if (error <= expected.tolerance && std::isfinite(got)) {
    verdict.share_of_tolerance = error == 0 ? 0 : error / expected.tolerance;
    return verdict;
  }
  verdict.share_of_tolerance = std::isfinite(error) && expected.tolerance > 0 ? error / expected.tolerance : kInfinity;
  if (std::isnan(expected.value)) {
    verdict.mismatch = fmt::format("the inputs of {}[{}], as the device holds them, give nan",
                                   graph[expected.tensor].name, expected.index);
    return verdict;
  }
  verdict.mismatch = fmt::format("{}[{}] is {:.9g}, not {:.9g} within {:.2g}", graph[expected.tensor].name,
                                 expected.index, got, expected.value, expected.tolerance);
  return verdict;
}

// A bad link between cards may spoil one word in a million, which sampling would miss.
Verdict compare_every_byte(const Graph& graph, Program& program, const Copy& copy) {
  constexpr std::int64_t kPieceBytes = 4 << 20;
  const Tensor& source = graph[copy.from];
  if (source.storage != Storage::peer && graph[copy.to].storage != Storage::peer) return {};
  std::vector<std::byte> sent, arrived;
  for (std::int64_t offset = 0; offset < source.bytes(); offset += kPieceBytes) {
    sent.resize(static_cast<std::size_t>(std::min(kPieceBytes, source.bytes() - offset)));
    arrived.resize(sent.size());
    program.read(copy.from, offset, sent);
    program.read(copy.to, offset, arrived);
    const auto wrong = std::ranges::mismatch(sent, arrived).in1;
    if (wrong == sent.end()) continue;
    return {fmt::format("the link corrupts data, first at byte {}; turning off the IOMMU or ACS may mend it",
                        offset + (wrong - sent.begin())),
            kInfinity, 0, kInfinity};
  }
  return {};
}

// Sets the sampled places of the caches that an op appends to. A plan that ran before may have left the right values
// there, and attention may read any row, so the poison must not outlast a plan that failed to overwrite it.
void set_appended(const Graph& graph, Program& program, const Op& op, const std::vector<Expected>& expected,
                  std::uint32_t bits) {
  const Linear* linear = std::get_if<Linear>(&op);
  const Rope* rope = std::get_if<Rope>(&op);
  if (linear == nullptr && rope == nullptr) return;
  for (const Expected& element : expected) {
    if (element.tensor == (rope != nullptr ? rope->out : linear->out)) continue;
    const Tensor& cache = graph[element.tensor];
    const BlockFormat format = block_format(cache.dtype);
    const int field = format.fields - 1;  // The value itself, or in q8_0 its block's scale.
    const std::int64_t columns = cache.columns();
    const std::int64_t offset = element.index / columns * row_bytes(cache.dtype, columns) +
                                format.offset(columns, element.index % columns / format.weights, field);
    program.write(element.tensor, offset, std::as_bytes(std::span(&bits, 1)).first(format.field[field].bytes));
  }
}

}  // namespace

void Verdict::keep_worse(const Verdict& other) {
  const bool untouched = passed() && share_of_tolerance == 0 && tolerance == 0;
  if (untouched || other.share_of_tolerance > share_of_tolerance) *this = other;
}

Verdict compare(const Graph& graph, Program& program, const std::vector<Expected>& expected,
                const std::vector<TensorId>& wholly_finite) {
  std::map<std::int32_t, DeviceTensor> outputs;
  Verdict worst;
  for (const Expected& element : expected) {
    DeviceTensor& output = outputs.try_emplace(element.tensor.index, graph, program, element.tensor).first->second;
    worst.keep_worse(judge(graph, element, output[element.index]));
  }
  for (const TensorId output : wholly_finite) {
    if (!worst.passed() || DeviceTensor(graph, program, output).all_finite()) continue;
    worst = {graph[output].name + " holds NaN or infinity", kInfinity, worst.tolerance, kInfinity};
  }
  return worst;
}

Verdict run_and_check(const Graph& graph, Program& program, OpRef op, const Effort& effort, Team* team) {
  const std::vector<Expected> expected = expect(graph, program, graph[op], effort, team, program.numerics(op));
  const graph::Operands used = graph::operands(graph[op]);
  for (const TensorId output : used.writes) program.poison(output);
  set_appended(graph, program, graph[op], expected, ~0U);
  program.run(op);
  program.finish();
  if (const Copy* copy = std::get_if<Copy>(&graph[op])) {
    if (Verdict whole = compare_every_byte(graph, program, *copy); !whole.passed()) return whole;
  }
  Verdict verdict = compare(graph, program, expected, used.writes);
  if (!verdict.passed()) set_appended(graph, program, graph[op], expected, 0);
  return verdict;
}

std::vector<std::int64_t> sample_indices(const Shape& shape, std::int64_t count) {
  const std::int64_t elements = Tensor{.shape = shape}.elements();
  std::vector<std::int64_t> indices;
  if (elements <= count) {
    for (std::int64_t index = 0; index < elements; ++index) indices.push_back(index);
    return indices;
  }
  const auto scatter_until = [&](std::int64_t size) {
    while (std::ssize(indices) < size) {
      const std::uint64_t bits = seeded_bits(static_cast<std::uint64_t>(elements), std::ssize(indices));
      indices.push_back(static_cast<std::int64_t>(bits % static_cast<std::uint64_t>(elements)));
    }
  };
  indices = {0, elements - 1};
  scatter_until(4);
  for (unsigned corner = 1; corner + 1 < 1U << shape.size(); ++corner) {
    std::int64_t index = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      index = index * shape[axis] + ((corner >> axis & 1U) != 0 ? shape[axis] - 1 : 0);
    }
    indices.push_back(index);
  }
  scatter_until(count);
  indices.resize(static_cast<std::size_t>(count));
  return indices;
}

}  // namespace gpubench::reference
