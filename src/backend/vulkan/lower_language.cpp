// The ops of a language model that copy rows or choose among them.
#include <fmt/format.h>

#include "backend/vulkan/lowering.hpp"
#include "gpubench/quantized.hpp"

namespace gpubench::vulkan {
namespace {

// Without tokens it takes the last of every `per_sequence` rows.
Plans row_plans(const Lowering& context, const char* name, const Embed& op, std::int64_t per_sequence) {
  const Tensor& out = context[op.out];
  const std::int64_t count = out.elements(), columns = out.columns(), width = width_for({columns});
  const DType type = context.type_of(op.table);
  const shaders::GetRows kernel{
      .width = width, .table_type = type, .position_type = context.type_of(op.position_table), .out_type = out.dtype};
  return {{name, [=, token_pitch = op.tokens ? context[op.tokens].columns() : 0](const Bindings& at) {
             at.dispatch(kernel,
                         {.table = at(op.table),
                          .tokens = at(op.tokens),
                          .positions = at(op.positions),
                          .position_table = at(op.position_table),
                          .to = at(op.out),
                          .count = count,
                          .columns = columns,
                          .row_bytes = row_bytes(type, columns),
                          .per_sequence = per_sequence,
                          .token_pitch = token_pitch,
                          .scale = op.scale},
                         groups_for(count, width));
           }}};
}

}  // namespace

Plans lower(const Lowering& context, const Convert& op) {
  return row_plans(context, "convert", {.table = op.from, .out = op.to}, 1);
}

Plans lower(const Lowering& context, const Embed& op) {
  return row_plans(context, "embed", op, context[op.out].rows() / context[op.positions].elements());
}

Plans lower(const Lowering& context, const LastRows& op) {
  return row_plans(context, "last_rows", {.table = op.x, .out = op.out}, context[op.x].rows() / context[op.out].rows());
}

Plans lower(const Lowering& context, const PickToken& op) {
  const Tensor& logits = context[op.logits];
  const std::int64_t count = logits.columns(), sequences = logits.rows(), pitch = context[op.tokens].columns();
  const shaders::Select kernel{.threads = std::min(context.physical.most_threads(), count > 1 << 14 ? 1024 : 256),
                               .mode = shaders::kPickToken,
                               .width = width_for({count})};
  return {{"argmax", [=](const Bindings& at) {
             at.dispatch(kernel,
                         {.logits = at(op.logits),
                          .ids = at(op.tokens),
                          .positions = at(op.positions),
                          .count = count,
                          .pitch = pitch,
                          .advance = op.advance},
                         sequences);
           }}};
}

Plans lower(const Lowering& context, const TopK& op) {
  constexpr std::int64_t kMostExperts = 2048;  // They are ranked in shared memory.
  if (op.experts > kMostExperts) throw Unsupported(fmt::format("Vulkan takes at most {} experts", kMostExperts));
  const shaders::Select kernel{.threads = op.experts > 64 ? kThreads : 64,
                               .mode = shaders::kTopK,
                               .most_experts = round_up(op.experts, kThreads)};
  const std::int64_t rows = context[op.ids].rows(), chosen = context[op.ids].columns();
  return {{"top_k", [=, pitch = context[op.logits].columns()](const Bindings& at) {
             at.dispatch(kernel,
                         {.logits = at(op.logits),
                          .ids = at(op.ids),
                          .weights = at(op.weights),
                          .count = op.experts,
                          .pitch = pitch,
                          .chosen = chosen,
                          .renormalize = op.renormalize},
                         rows);
           }}};
}

}  // namespace gpubench::vulkan
