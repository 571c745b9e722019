// The plans that race for a linear layer: matvecs for a few rows, tiles for many, and both in between.
#include <fmt/format.h>

#include <bit>

#include "backend/vulkan/linear_steps.hpp"

namespace gpubench::vulkan {
namespace {

constexpr std::int64_t kMostRowsForMatvec = 16, kFewestRowsForTiles = 9;

class LinearPlans {
 public:
  LinearPlans(const Lowering& context, const ExpertLinear& op) : context_(context), op_(op) {
    for (const TensorId matrix : op.linear.weights) {
      const DType type = context.type_of(matrix);
      any_quantized_ = any_quantized_ || is_quantized(type);
      k_quants_ = k_quants_ || (type >= DType::q2_k && type <= DType::q6_k);
      all_quantized_ = all_quantized_ && is_quantized(type);
      fits_fp16_ = fits_fp16_ && (is_quantized(type) || type == DType::f16);
      n_ = std::max(n_, context[matrix].rows() / std::max<std::int64_t>(op.experts, 1));
    }
    fits_fp16_ = fits_fp16_ && context.type_of(op.linear.x) == DType::f16;
  }

  void add_matvecs(std::int64_t rows) {
    const int tokens = static_cast<int>(std::bit_ceil<std::uint64_t>(std::min<std::int64_t>(rows, 8)));
    const int weight_rows = tokens > 2 ? 2 : 4;
    // One subgroup needs no barrier. A thread takes 32 quantized weights or 8 real ones at a time.
    const int narrow = static_cast<int>(context_.physical.properties11.subgroupSize);
    const std::int64_t steps = context_[op_.linear.x].columns() / (any_quantized_ ? 32 : 8);
    const auto add_matvec = [&](bool int8, int threads, int group_rows) {
      add(fmt::format("{}matvec, {} rows by {} threads", int8 ? "int8 " : "", group_rows, threads),
          {int8, std::nullopt, threads, group_rows, tokens}, {.int8_block = int8 ? 32 : 0});
    };
    for (const bool int8 : {true, false}) {
      if (int8 && !takes_int8()) continue;
      add_matvec(int8, narrow, weight_rows);
      if (steps >= 128 && narrow < 128) add_matvec(int8, 128, 2);
    }
  }

  void add_tiles(std::int64_t rows) {
    const auto add_unit = [&](Unit unit, std::size_t most, const Numerics& numerics) {
      for (const Tiling& tiling : tilings(context_, unit, rows, n_, most, k_quants_ || unit == Unit::fp16))
        add(tiling.name(), {unit == Unit::quantized, tiling}, numerics);
    };
    if (fits_fp16_) add_unit(Unit::matrix_fp16, 3, {.rounded_operands = true});
    const bool matrices = fits_fp16_ && has_unit(context_, Unit::matrix_fp16) && matrices_lead(context_);
    if (takes_int8()) add_unit(Unit::quantized, 2, {.int8_block = 32});
    // Weights that are stored in 16 bits keep the arithmetic that the case names.
    const bool out_in_fp16 = !op_.linear.out || context_.type_of(op_.linear.out) == DType::f16;
    if (!matrices && fits_fp16_ && all_quantized_ && out_in_fp16)
      add_unit(Unit::fp16, 1, {.rounded_operands = true, .fp16_sums = true});
    add_unit(Unit::fp32, matrices || takes_int8() ? 1 : 3, {});
  }

  Plans take() { return std::move(plans_); }

 private:
  bool takes_int8() const { return any_quantized_ && context_.has().dot_product; }

  void add(std::string name, const LinearMethod& method, const Numerics& numerics) {
    const LinearSteps steps(context_.graph, op_, method);
    plans_.push_back({.name = std::move(name),
                      .launch = steps,
                      .workspace_bytes = steps.workspace_bytes(),
                      .numerics = numerics,
                      .warning = method.tiling
                                     ? arithmetic_warning(context_, method.tiling->unit, context_.type_of(op_.linear.x))
                                     : ""});
  }

  const Lowering& context_;
  const ExpertLinear& op_;
  bool any_quantized_ = false, k_quants_ = false, all_quantized_ = true, fits_fp16_ = true;
  std::int64_t n_ = 0;  // Of the widest matrix.
  Plans plans_;
};

}  // namespace

Plans lower(const Lowering& context, const Linear& op) {
  const ExpertLinear without_experts{op};
  const std::int64_t rows = context[op.x].rows();
  LinearPlans plans(context, without_experts);
  if (rows <= kMostRowsForMatvec) plans.add_matvecs(rows);
  if (rows >= kFewestRowsForTiles) plans.add_tiles(rows);
  return plans.take();
}

// A matvec reads an expert again for each of its slots, and tiles read it once.
Plans lower(const Lowering& context, const ExpertLinear& op) {
  const graph::ExpertSize size = graph::size_of(context.graph, op);
  const std::int64_t rows_per_expert = divide_up(size.slots(), op.experts);
  LinearPlans plans(context, op);
  if (rows_per_expert <= kMostRowsForMatvec / 2) plans.add_matvecs(1);
  if (rows_per_expert > 2) plans.add_tiles(rows_per_expert);
  return plans.take();
}

}  // namespace gpubench::vulkan
