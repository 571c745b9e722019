// A language model's ops, other than its linear layers and attention.
#include <fmt/format.h>

#include "backend/cuda/operand.hpp"
#include "gpubench/errors.hpp"
#include "kernels/pick_token.hpp"
#include "kernels/rows.hpp"

namespace gpubench::cuda {

Plans lower(Lowering& context, const Convert& op) {
  const Tensor& source = context[op.from];
  // Real values have no rows to keep apart, whatever their layout.
  const std::int64_t columns = is_quantized(source.dtype) ? source.columns() : source.elements();
  const std::int64_t rows = source.elements() / columns;
  const Operand from{context, op.from}, to{context, op.to};
  return only_plan("convert", [=](const Bindings& bound) {
    kernels::copy_rows(bound.queue, from.in(bound), {}, to.in(bound), rows, columns);
  });
}

Plans lower(Lowering& context, const Embed& op) {
  const std::int64_t rows = context[op.out].rows(), columns = context[op.out].columns();
  const std::int64_t per_sequence = rows / context[op.positions].elements(), length = context[op.tokens].columns();
  if (const DType type = context[op.table].dtype; op.position_table && is_quantized(type)) {
    throw Unsupported(fmt::format("on a GPU, a table of positions is not supported with {} weights", name_of(type)));
  }
  const Operand table{context, op.table}, position_table{context, op.position_table}, out{context, op.out};
  return only_plan("embed", [=](const Bindings& bound) {
    const kernels::RowSource source{.tokens = bound.as<std::int32_t>(op.tokens),
                                    .positions = bound.as<std::int32_t>(op.positions),
                                    .per_sequence = per_sequence,
                                    .length = length,
                                    .scale = op.scale};
    if (!op.position_table)
      return kernels::copy_rows(bound.queue, table.in(bound), source, out.in(bound), rows, columns);
    kernels::embed_with_positions(bound.queue, table.in(bound), position_table.in(bound), source, out.in(bound), rows,
                                  columns);
  });
}

Plans lower(Lowering& context, const LastRows& op) {
  const std::int64_t rows = context[op.out].rows(), columns = context[op.out].columns();
  const std::int64_t per_sequence = context[op.x].rows() / rows;
  const Operand x{context, op.x}, out{context, op.out};
  return only_plan("last rows", [=](const Bindings& bound) {
    kernels::copy_rows(bound.queue, x.in(bound), {.first = per_sequence - 1, .step = per_sequence}, out.in(bound), rows,
                       columns);
  });
}

Plans lower(Lowering& context, const PickToken& op) {
  const kernels::PickArgs sizes{.sequences = static_cast<int>(context[op.logits].rows()),
                                .vocabulary = static_cast<int>(context[op.logits].columns()),
                                .length = static_cast<int>(context[op.tokens].columns()),
                                .advance = op.advance};
  return only_plan("pick token", [=](const Bindings& bound) {
    kernels::PickArgs args = sizes;
    args.logits = bound.as<float>(op.logits);
    args.tokens = bound.as<std::int32_t>(op.tokens);
    args.positions = bound.as<std::int32_t>(op.positions);
    kernels::pick_token(bound.queue, args);
  });
}

}  // namespace gpubench::cuda
