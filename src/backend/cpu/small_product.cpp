#include "backend/cpu/small_product.hpp"

#include <cstring>
#include <vector>

#include "backend/cpu/panels.hpp"
#include "backend/cpu/row_math.hpp"
#include "graph/describe.hpp"

namespace gpubench::cpu {
namespace {

// Beyond these, the operands outgrow a core's own cache.
constexpr std::int64_t kLongestSide = 1024, kMostMultiplyAdds = 1 << 25;
// Fewer are not worth waking a thread.
constexpr std::int64_t kMultiplyAddsForAThread = 1 << 17;

struct ProductStep {
  Floats a, b;
  const float *bias, *add;
  float* out;
  Activation activation;

  std::int64_t blocks() const { return divide_up(a.rows, Panels::kRows); }

  // `sums` has a panel's width, and may be changed.
  void finish(float* sums, Range rows, Range columns) const {
    const auto for_each_row = [&](const auto& body) {
      for (std::int64_t r = 0; r < rows.size(); ++r) {
        body(sums + r * Panels::kWidth, (rows.begin + r) * b.columns + columns.begin);
      }
    };
    const auto add_to = [count = columns.size()](float* row, const float* terms) {
#pragma omp simd
      for (std::int64_t c = 0; c < count; ++c) row[c] += terms[c];
    };
    if (bias != nullptr) for_each_row([&](float* row, std::int64_t) { add_to(row, bias + columns.begin); });
    if (add != nullptr) for_each_row([&](float* row, std::int64_t place) { add_to(row, add + place); });
    activate(activation, sums, rows.size() * Panels::kWidth);
    for_each_row([&](const float* row, std::int64_t place) {
      // With a constant size, the copy is two instructions.
      if (columns.size() == Panels::kWidth) {
        std::memcpy(out + place, row, Panels::kWidth * sizeof(float));
      } else {
        std::copy_n(row, columns.size(), out + place);
      }
    });
  }

  // Items count through panels of b, then blocks of a's rows.
  void run(Range items) const {
    Panels panel;
    std::vector<float> sums(a.rows * Panels::kWidth);
    for (std::int64_t p = items.begin / blocks(); p * blocks() < items.end; ++p) {
      const Range columns{p * Panels::kWidth, std::min((p + 1) * Panels::kWidth, b.columns)};
      const Range rows{std::max<std::int64_t>(items.begin - p * blocks(), 0) * Panels::kRows,
                       std::min((items.end - p * blocks()) * Panels::kRows, a.rows)};
      panel.pack(b.some_columns(columns));
      panel.multiply(a.some_rows(rows), sums.data());
      finish(sums.data(), rows, columns);
    }
  }

  void operator()(std::byte* /*scratch*/) const {
    const std::int64_t grain = divide_up(kMultiplyAddsForAThread, Panels::kRows * Panels::kWidth * a.columns);
    parallel_for(divide_up(b.columns, Panels::kWidth) * blocks(), grain, [this](Range items) { run(items); });
  }
};

}  // namespace

// Without a bias there is nothing to fuse, and the library is as fast.
bool is_small_layer(const Context& context, const Matmul& op) {
  const auto [m, n, k] = graph::size_of(context.graph, op);
  return op.bias && context[op.a].dtype == DType::f32 && std::max({m, n, k}) <= kLongestSide &&
         m * n * k <= kMostMultiplyAdds;
}

Step small_product(const Context& context, const Matmul& op) {
  const auto [m, n, k] = graph::size_of(context.graph, op);
  const auto floats = [&](TensorId id) { return id ? context.data<float>(id) : nullptr; };
  return {ProductStep{.a = op.a_transposed ? Floats{floats(op.a), k, m}.transposed() : Floats{floats(op.a), m, k},
                      .b = op.b_transposed ? Floats{floats(op.b), k, n} : Floats{floats(op.b), n, k}.transposed(),
                      .bias = floats(op.bias),
                      .add = floats(op.add),
                      .out = floats(op.out),
                      .activation = op.activation}};
}

}  // namespace gpubench::cpu
