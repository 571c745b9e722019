#include "backend/vulkan/linear_steps.hpp"

#include <utility>

#include "gpubench/quantized.hpp"
#include "graph/memory_plan.hpp"

namespace gpubench::vulkan {

LinearSteps::LinearSteps(const Graph& graph, ExpertLinear op, const LinearMethod& method)
    : graph_(graph), op_(std::move(op)), method_(method) {
  const Linear& linear = op_.linear;
  const Tensor& x = graph[linear.x];
  k_ = x.columns();
  rows_ = op_.ids ? graph[op_.ids].elements() : x.rows();
  if (op_.ids) chosen_ = graph[op_.ids].columns();
  slots_per_x_row_ = rows_ / x.rows();
  find_parts();

  const auto any_part = [this](bool int8) {
    return std::ranges::any_of(parts_, [&](const Part& part) { return takes_int8(part) == int8; });
  };
  const bool in_fp16 = method_.tiling && pack_of(method_.tiling->unit) == 8;
  real_type_ = linear.norm_gain && !in_fp16 ? DType::f32 : x.dtype;
  if (any_part(true)) {
    int8_input_ = reserve(x.elements());
    scales_ = reserve(x.elements() / 2);
  }
  if (any_part(false) && linear.norm_gain) real_input_ = reserve(x.elements() * size_of(real_type_));
  if (op_.ids && method_.tiling) slots_ = reserve(op_.experts * (rows_ / chosen_ + 1) * 4);
  gates_in_matvec_ = linear.glu != Glu::none && !method_.tiling && type_of(parts_[0]) == type_of(parts_[1]);
  if (linear.append.k_cache || op_.weights || (linear.glu != Glu::none && !gates_in_matvec_))
    sums_ = reserve(rows_ * columns_ * 4);
}

// With a gate there are always two: the gates, and their partners.
void LinearSteps::find_parts() {
  const Linear& linear = op_.linear;
  const std::int64_t experts = std::max<std::int64_t>(op_.experts, 1);
  const std::int64_t halves = linear.glu != Glu::none && linear.weights.size() == 1 ? 2 : 1;
  for (const TensorId matrix : linear.weights) {
    const std::int64_t rows = graph_[matrix].rows() / halves;
    for (std::int64_t half = 0; half < halves; ++half) {
      parts_.push_back({matrix, half * rows, columns_, rows / experts, columns_ * experts});
      columns_ += rows / experts;
    }
  }
}

std::int64_t LinearSteps::reserve(std::int64_t bytes) {
  return std::exchange(workspace_bytes_, workspace_bytes_ + graph::aligned_size(bytes));
}

Address LinearSteps::weights_of(const Bindings& at, const Part& part) const {
  return at(part.matrix) + part.first_row * row_bytes(type_of(part), k_);
}

Address LinearSteps::bias_of(const Bindings& at, const Part& part) const {
  return op_.linear.bias ? at(op_.linear.bias) + 4 * part.first_bias : 0;
}

Address LinearSteps::input_of(const Bindings& at, const Part& part) const {
  const std::optional<std::int64_t> offset = takes_int8(part) ? int8_input_ : real_input_;
  return offset ? at.workspace + *offset : at(op_.linear.x);
}

void LinearSteps::prepare_input(const Bindings& at, DType type, std::int64_t offset) const {
  constexpr std::int64_t kFewThreads = 64;
  const Linear& linear = op_.linear;
  // With no norm, rows do not matter, and short runs spread one row over the card.
  const std::int64_t count = graph_[linear.x].elements(), size = linear.norm_gain ? k_ : 32 * kFewThreads;
  at.dispatch(shaders::Norm{.threads = linear.norm_gain && size > 1024 ? kThreads : kFewThreads,
                            .width = width_for({k_}),
                            .x_type = graph_[linear.x].dtype,
                            .out_type = type},
              {.x = at(linear.x),
               .gain = at(linear.norm_gain),
               .bias = at(linear.norm_bias),
               .to = at.workspace + offset,
               .scales = at.workspace + scales_,
               .count = count,
               .size = size,
               .columns = k_,
               .epsilon = linear.epsilon},
              divide_up(count, size), {.alongside = true});
}

void LinearSteps::multiply_rows(const Bindings& at, const Part& part, const Output& out) const {
  const Part& partners = gates_in_matvec_ ? parts_[1] : part;
  const std::int64_t columns_in_group = gates_in_matvec_ ? method_.rows / 2 : method_.rows;
  at.dispatch(shaders::Matvec{.threads = method_.threads,
                              .weight_type = type_of(part),
                              .x_type = takes_int8(part) ? DType::i8 : real_type_,
                              .width = k_ % 8 == 0 ? 8 : 1,
                              .rows = method_.rows,
                              .tokens = method_.tokens,
                              .has_partners = gates_in_matvec_},
              {.activation = out.activation,
               .weights = weights_of(at, part),
               .partners = weights_of(at, partners),
               .x = input_of(at, part),
               .x_scales = at.workspace + scales_,
               .bias = bias_of(at, part),
               .partner_bias = bias_of(at, partners),
               .add = out.add,
               .to = out.address,
               .ids = at(op_.ids),
               .m = rows_,
               .n = part.columns,
               .k = k_,
               .row_bytes = row_bytes(type_of(part), k_),
               .out_pitch = out.pitch,
               .chosen = slots_per_x_row_,
               .glu = op_.linear.glu,
               .out_type = out.type},
              divide_up(rows_, method_.tokens) * divide_up(part.columns, columns_in_group),
              {.variant = takes_int8(part) ? "_quantized" : "", .alongside = part.first_column > 0});
}

void LinearSteps::multiply_tiles(const Bindings& at, const Part& part, const Output& out) const {
  Tiling tiling = *method_.tiling;
  if (tiling.unit == Unit::quantized && !takes_int8(part)) tiling.unit = Unit::fp32;
  const bool aligned = is_aligned(tiling.unit, false, k_);
  tiling.dispatch(at,
                  {.mode = op_.ids ? shaders::kExperts : shaders::kDense,
                   .a_type = takes_int8(part) ? DType::i8 : real_type_,
                   .b_type = type_of(part),
                   .out_type = out.type,
                   .bias_type = DType::f32,
                   .a_aligned = aligned,
                   .b_aligned = aligned},
                  {.activation = out.activation,
                   .a = input_of(at, part),
                   .b = weights_of(at, part),
                   .to = out.address,
                   .bias = bias_of(at, part),
                   .add = out.add,
                   .a_scales = at.workspace + scales_,
                   .slots = at.workspace + slots_.value_or(0),
                   .m = rows_ / chosen_,
                   .n = part.columns,
                   .k = k_,
                   .k_per_split = k_,
                   .out_pitch = out.pitch,
                   .b_row_bytes = row_bytes(type_of(part), k_),
                   .chosen = slots_per_x_row_},
                  std::max<std::int64_t>(op_.experts, 1), part.first_column > 0);
}

void LinearSteps::finish(const Bindings& at, Address sums) const {
  const Linear& linear = op_.linear;
  if (const Linear::Append& append = linear.append; append.k_cache) {
    const Rope rope{{}, linear.out, append.k_cache, append.v_cache, append.positions, append.frequencies};
    return rope_and_append(at, graph_, rope, sums, DType::f32, rows_, columns_);
  }
  const DType type = graph_[linear.out].dtype;
  if (op_.weights)
    return sum_parts(at,
                     {sums, at(linear.out), type, rows_ / chosen_, columns_, chosen_, at(op_.weights), at(linear.add)});
  const std::int64_t count = rows_ * columns_ / 2, width = width_for({columns_ / 2});
  at.dispatch(
      shaders::Elementwise{
          .mode = shaders::kGlu, .width = width, .a_type = DType::f32, .out_type = type, .glu = linear.glu},
      {.a = sums, .to = at(linear.out), .count = count, .columns = columns_ / 2}, groups_for(count, width));
}

void LinearSteps::operator()(const Bindings& at) const {
  const Linear& linear = op_.linear;
  if (int8_input_) prepare_input(at, DType::i8, *int8_input_);
  if (real_input_) prepare_input(at, real_type_, *real_input_);
  if (slots_) {
    at.dispatch(shaders::Select{.mode = shaders::kGroupByExpert},
                {.ids = at(op_.ids), .slots = at.workspace + *slots_, .count = rows_, .chosen = chosen_}, op_.experts,
                {.alongside = true});
  }
  for (const Part& part : std::span(parts_).first(gates_in_matvec_ ? 1 : parts_.size())) {
    Output out{at.workspace + sums_.value_or(0), DType::f32, columns_};
    if (!sums_)
      out = {at(linear.out), graph_[linear.out].dtype, graph_[linear.out].columns(), at(linear.add), linear.activation};
    const std::int64_t offset = part.first_column * size_of(out.type);
    out.address += offset;
    if (out.add != 0) out.add += offset;
    method_.tiling ? multiply_tiles(at, part, out) : multiply_rows(at, part, out);
  }
  if (sums_) finish(at, at.workspace + *sums_);
}

}  // namespace gpubench::vulkan
