#include "backend/cpu/library_linear.hpp"

#include <vector>

#include "backend/cpu/library_product.hpp"
#include "backend/cpu/linear_epilogue.hpp"
#include "backend/cpu/linear_norm.hpp"
#include "graph/memory_plan.hpp"

namespace gpubench::cpu {
namespace {

// The library reorders the weights in every call, which fewer rows do not repay.
constexpr std::int64_t kFewestRows = 32;

// That is AMX and AVX512-BF16, and whatever a processor without AVX2 has.
bool library_has_better_instructions(DType type) {
  if (type == DType::bf16 && has(InstructionSet::avx512_bf16)) return true;
  return !has_avx2();
}

struct Part {
  LibraryProduct product;
  const void* weights;
  std::int64_t first_column;
};

}  // namespace

std::optional<Step> library_linear(const Context& context, const Linear& op) {
  const graph::MatmulSize size = graph::size_of(context.graph, op);
  const DType type = context[op.x].dtype;
  if (size.m < kFewestRows || !library_has_better_instructions(type)) return std::nullopt;
  std::vector<Part> parts;
  std::int64_t columns = 0, library_bytes = 0;
  for (const TensorId id : op.weights) {
    if (context[id].dtype != type) return std::nullopt;
    const LibraryProduct product(Matmul{}, {size.m, context[id].rows(), size.k}, type, DType::f32, size.n);
    if (!product.usable()) return std::nullopt;
    parts.push_back({product, context.data<void>(id), columns});
    columns += context[id].rows();
    library_bytes = std::max(library_bytes, product.scratch_bytes());
  }
  const LinearEpilogue epilogue(context, op);
  const std::int64_t sums_offset = graph::aligned_size(context[op.x].bytes());
  const std::int64_t rotations_offset = sums_offset + graph::aligned_size(size.m * row_bytes(DType::f32, size.n));
  const std::int64_t library_offset = rotations_offset + graph::aligned_size(epilogue.rotation_bytes());
  const auto run = [=, norm = LinearNorm(context, op),
                    outputs = op.glu != Glu::none ? size.n / 2 : size.n](std::byte* scratch) {
    const Sums sums{reinterpret_cast<float*>(scratch + sums_offset), size.n};
    auto* rotations = reinterpret_cast<float*>(scratch + rotations_offset);
    split_over_threads(size.m, 1, [&](int, Range rows) {
      Writer writer({scratch, type});
      for (std::int64_t row = rows.begin; row < rows.end; ++row) {
        norm.load(row, writer.open(row_range(row, size.k)));
        writer.commit();
      }
    });
    for (const Part& part : parts)
      part.product.run(scratch, part.weights, sums.data + part.first_column, scratch + library_offset);
    split_over_threads(size.m, 1, [&](int, Range rows) {
      epilogue.tabulate_rotations(rows, rotations);
      epilogue.run(rows, {0, outputs}, sums.from(rows.begin, 0), sums.from(rows.begin, outputs), rotations);
    });
  };
  return Step{.run = run,
              .plan = parts.front().product.name(),
              .scratch_bytes = library_offset + library_bytes,
              .numerics = {.rounded_operands = true}};
}

}  // namespace gpubench::cpu
