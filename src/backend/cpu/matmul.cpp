// Matrix products through oneDNN.
#include <vector>

#include "backend/cpu/library_product.hpp"
#include "backend/cpu/lowering.hpp"
#include "backend/cpu/onednn.hpp"
#include "backend/cpu/row_math.hpp"
#include "backend/cpu/small_product.hpp"
#include "graph/describe.hpp"
#include "graph/memory_plan.hpp"

namespace gpubench::cpu {
namespace {

constexpr std::string_view kWork = LibraryProduct::kWork;

#ifdef __x86_64__
// Without VNNI, x86 sums pairs of int8 products in 16 bits, which saturate.
bool has_exact_int8() { return has(InstructionSet::avx512_vnni) || has(InstructionSet::avx_vnni); }
#else
bool has_exact_int8() { return true; }
#endif

// Our small products are written for AVX2. Where there is more, the library has vectors twice as wide.
bool is_best_with_avx2() { return has_avx2() && !has(InstructionSet::avx512); }

// Adds `bias` and `add` to fp32 sums, applies the activation, and rounds once.
class Epilogue {
 public:
  Epilogue(const Context& context, const Matmul& op)
      : bias_(context.reals(op.bias)),
        add_(context.reals(op.add)),
        out_(context.reals(op.out)),
        size_(graph::size_of(context.graph, op)),
        activation_(op.activation) {}

  // `sums` holds these columns of every row, densely. It may be the output itself.
  void run(const float* sums, Range columns) const {
    parallel_for(size_.m, grain_for(columns.size()), [&](Range rows) {
      Reader bias_reader(bias_), add_reader(add_);
      Writer writer(out_);
      const float* bias = bias_reader.read(columns);
      for (std::int64_t r = rows.begin; r < rows.end; ++r) {
        const Range stretch{r * size_.n + columns.begin, r * size_.n + columns.end};
        const float *sum = sums + r * stretch.size(), *add = add_reader.read(stretch);
        float* out = writer.open(stretch);
#pragma omp simd
        for (std::int64_t i = 0; i < stretch.size(); ++i) out[i] = sum[i] + bias[i] + add[i];
        activate(activation_, out, stretch.size());
        writer.commit();
      }
    });
  }

 private:
  Reals bias_, add_, out_;
  graph::MatmulSize size_;
  Activation activation_;
};

std::int64_t float_bytes(std::int64_t count) { return graph::aligned_size(count * size_of(DType::f32)); }

Step native(const Context& context, const Matmul& op, const LibraryProduct& product) {
  const graph::MatmulSize size = graph::size_of(context.graph, op);
  const bool has_epilogue = op.bias || op.add;
  const bool sums_in_scratch = has_epilogue && context[op.out].dtype != DType::f32;
  const std::int64_t sums_bytes = sums_in_scratch ? float_bytes(size.m * size.n) : 0;
  const auto run = [=, a = context.data<void>(op.a), b = context.data<void>(op.b), out = context.data<void>(op.out),
                    epilogue = Epilogue(context, op)](std::byte* scratch) {
    void* sums = sums_in_scratch ? scratch : out;
    product.run(a, b, sums, scratch + sums_bytes);
    if (has_epilogue) epilogue.run(static_cast<const float*>(sums), {0, size.n});
  };
  return {run, product.name(), sums_bytes + product.scratch_bytes()};
}

// Copies part of a matrix whose rows are `stride` apart into a dense one of floats.
void widen(Reals from, std::int64_t stride, Range rows, Range columns, float* to) {
  split_over_threads(rows.size(), grain_for(columns.size()), [&](int, Range part) {
    for (std::int64_t r = part.begin; r < part.end; ++r) {
      const std::int64_t first = (rows.begin + r) * stride;
      from.load({first + columns.begin, first + columns.end}, to + r * columns.size());
    }
  });
}

// b is widened a panel at a time, since in fp32 a vocabulary's matrix would take gigabytes.
Step widened(const Context& context, const Matmul& op) {
  const graph::MatmulSize size = graph::size_of(context.graph, op);
  const std::int64_t panel = std::min<std::int64_t>(size.n, 2048);
  const LibraryProduct whole(op, {size.m, panel, size.k}, DType::f32, DType::f32);
  const LibraryProduct last(op, {size.m, (size.n - 1) % panel + 1, size.k}, DType::f32, DType::f32);
  const std::int64_t b_offset = float_bytes(size.m * size.k);
  const std::int64_t sums_offset = b_offset + float_bytes(panel * size.k);
  const std::int64_t library_offset = sums_offset + float_bytes(size.m * panel);
  const auto run = [=, a = context.reals(op.a), b = context.reals(op.b), epilogue = Epilogue(context, op),
                    a_columns = op.a_transposed ? size.m : size.k, b_transposed = op.b_transposed](std::byte* scratch) {
    const auto floats = [=](std::int64_t offset) { return reinterpret_cast<float*>(scratch + offset); };
    widen(a, a_columns, {0, size.m * size.k / a_columns}, {0, a_columns}, floats(0));
    for_each_tile({0, size.n}, panel, [&](Range columns) {
      if (b_transposed) {
        widen(b, size.n, {0, size.k}, columns, floats(b_offset));
      } else {
        widen(b, size.k, columns, {0, size.k}, floats(b_offset));
      }
      const LibraryProduct& product = columns.size() == panel ? whole : last;
      product.run(floats(0), floats(b_offset), floats(sums_offset), scratch + library_offset);
      epilogue.run(floats(sums_offset), columns);
    });
  };
  return {run, whole.name() + ", widened to fp32",
          library_offset + std::max(whole.scratch_bytes(), last.scratch_bytes())};
}

}  // namespace

Step lower(const Context& context, const Matmul& op) {
  const DType in = context[op.a].dtype;
  onednn::require_full_math(op.math, kWork);
  if (in == DType::i8 && !has_exact_int8()) onednn::refuse("exact int8", kWork);
  if (is_best_with_avx2() && is_small_layer(context, op)) return small_product(context, op);
  const LibraryProduct product(op, graph::size_of(context.graph, op), in,
                               op.bias || op.add ? DType::f32 : context[op.out].dtype);
  if (product.usable()) return native(context, op, product);
  if (op.may_widen && is_16_bit(in)) return widened(context, op);
  onednn::refuse(name_of(in), kWork);
}

}  // namespace gpubench::cpu
