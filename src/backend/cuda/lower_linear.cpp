// A language model's linear layers: our matrix-vector kernel, our quantized matrix product, or the library.
#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "backend/cuda/gemm.hpp"
#include "backend/cuda/linear_operands.hpp"
#include "gpubench/errors.hpp"
#include "gpubench/quantized.hpp"
#include "graph/memory_plan.hpp"
#include "kernels/matvec.hpp"
#include "kernels/mmq.hpp"
#include "kernels/rows.hpp"

namespace gpubench::cuda {
namespace {

// A launch has one matrix, so a gate in one and its partner in another meet only in the workspace.
bool pairs_span_matrices(const Linear& op) { return op.glu != Glu::none && op.weights.size() > 1; }

// ---- Matrix times vectors ----

Plan matvec_plan(const LinearOperands& linear, bool via_workspace, kernels::MatVecShape shape) {
  const auto launch = [=](const Bindings& at) {
    const kernels::Array sums{at.workspace, DType::f32};
    kernels::MatVecArgs args{linear.input(at), {}, via_workspace ? linear.into(sums) : linear.epilogue(at)};
    auto* const x = static_cast<std::byte*>(args.x.data);
    for (const kernels::WeightMatrix& matrix : linear.matrices(at)) {
      args.weights = matrix;
      for (args.first_row = 0; args.first_row < linear.rows; args.first_row += kernels::kMatVecRows) {
        args.x.data = x + args.first_row * row_bytes(args.x.type, linear.k);
        args.rows = std::min(linear.rows - args.first_row, kernels::kMatVecRows);
        kernels::matvec(at.queue, args, shape);
      }
    }
    if (via_workspace) kernels::apply_epilogue(at.queue, sums, 1, linear.rows, linear.n, linear.epilogue(at));
  };
  return {.name = fmt::format("matvec, {} threads, {} blocks per SM", shape.threads, shape.blocks_per_sm),
          .launch = launch,
          .workspace_bytes = via_workspace ? std::int64_t{linear.rows} * linear.n * size_of(DType::f32) : 0,
          .numerics = {.int8_block = kInt8Block}};
}

// Each shape fills an SM's registers. Large blocks stage x less often; small ones spread a small matrix wider, and
// one's loads overlap another's staging. More than 8 rows take a pass over the weights for each 8.
Plans matvec_plans(const Lowering& context, const Linear& op, const LinearOperands& linear) {
  constexpr int kMostRowsWorthTiming = 8 * kernels::kMatVecRows;
  const bool quantized = quantized_count(context, op) > 0;
  if (quantized && (op.norm_bias || op.activation != Activation::none)) return {};
  const int most = linear.rows == 1 ? kernels::kMatVecThreadsForOneRow : kernels::kMatVecThreadsForSeveralRows;
  const int least = linear.rows > kernels::kMatVecRows ? most : 128;
  Plans plans;
  for (int threads = most; threads >= least; threads /= 2) {
    Plan& plan = plans.emplace_back(matvec_plan(linear, pairs_span_matrices(op), {threads, most / threads}));
    plan.last_resort = linear.rows > kMostRowsWorthTiming;
    if (!quantized) plan.numerics = {};
  }
  return plans;
}

// ---- The quantized matrix product ----

Plan mmq_plan(const Linear& op, const LinearOperands& linear, kernels::MmqShape shape) {
  const bool direct =
      shape.splits == 1 && !pairs_span_matrices(op) && op.activation == Activation::none && !op.append.k_cache;
  const QuantizedWorkspace quantized(linear.rows, linear.k);
  const auto launch = [=](const Bindings& at) {
    const kernels::QuantizedRows x = quantized.in(at.workspace);
    const kernels::Array sums{at.workspace + quantized.bytes, DType::f32};
    kernels::quantize_rows(at.queue, linear.input(at), x);
    for (const kernels::WeightMatrix& matrix : linear.matrices(at)) {
      kernels::mmq(at.queue, {x, linear.rows, linear.k, matrix, direct ? linear.epilogue(at) : linear.into(sums)},
                   shape);
    }
    if (!direct) kernels::apply_epilogue(at.queue, sums, shape.splits, linear.rows, linear.n, linear.epilogue(at));
  };
  return {.name = mmq_name(shape),
          .launch = launch,
          .workspace_bytes = quantized.bytes +
                             (direct ? 0 : std::int64_t{shape.splits} * linear.rows * linear.n * size_of(DType::f32)),
          .numerics = {.int8_block = kInt8Block}};
}

// The number that ends soonest, if a block's time follows its columns and blocks run in whole waves.
int splits_for(const LinearOperands& linear, const kernels::MmqTile& tile, int sm_count) {
  constexpr int kMostSplits = 8, kOverheadInSteps = 1;
  const std::int64_t tiles = divide_up(linear.n, tile.weight_rows) * divide_up(linear.rows, tile.tokens);
  const std::int64_t steps = divide_up(linear.k, tile.step_columns);
  const auto cost = [&](int splits) {
    return divide_up(tiles * splits, sm_count * tile.blocks_per_sm) * (divide_up(steps, splits) + kOverheadInSteps);
  };
  int best = 1;
  for (int splits = 2; splits <= kMostSplits && splits <= steps; ++splits) {
    if (10 * cost(splits) < 9 * cost(best)) best = splits;  // Their sums cost bytes, so a small gain is none.
  }
  return best;
}

Plans mmq_plans(const Lowering& context, const Linear& op, const LinearOperands& linear) {
  if (quantized_count(context, op) < std::ssize(op.weights)) return {};
  Plans plans;
  for (const kernels::MmqShape shape : mmq_shapes(context.device(), linear.rows, linear.rows)) {
    const int splits = splits_for(linear, kernels::kMmqTiles[shape.tile], context.device().sm_count);
    if (splits > 1) plans.push_back(mmq_plan(op, linear, {shape.tile, shape.tensor_cores, splits}));
    plans.push_back(mmq_plan(op, linear, shape));
  }
  return plans;
}

// ---- The library ----

void expand(const kernels::Queue& queue, const std::vector<kernels::WeightMatrix>& matrices, int k, kernels::Array to) {
  for (const kernels::WeightMatrix& matrix : matrices) {
    kernels::copy_rows(queue, {const_cast<void*>(matrix.data), matrix.type}, {},
                       {static_cast<std::byte*>(to.data) + matrix.first * row_bytes(to.type, k), to.type}, matrix.rows,
                       k);
  }
}

// It takes one matrix of x's type, so any other is expanded into the workspace first.
Plans library_plans(Lowering& context, const Linear& op, const LinearOperands& linear, Math math, int most) {
  const DType type = context[op.x].dtype, sum_type = op.out ? context[op.out].dtype : type;
  const bool expands = op.weights.size() > 1 || context[op.weights.front()].dtype != type;
  if (op.weights.size() > 1 && linear.k % 8 != 0) {
    throw Unsupported("on a GPU, many rows by matrices of mixed types need a width that 8 divides");
  }
  const bool direct = !op.bias && op.glu == Glu::none && op.activation == Activation::none && !op.append.k_cache;
  const GemmProblem problem{.m = linear.rows,
                            .n = linear.n,
                            .k = linear.k,
                            .a = {.row_stride = linear.k},
                            .b = {.row_stride = linear.k},
                            .out = {.row_stride = linear.n},
                            .in_type = type,
                            .out_type = sum_type,
                            .math = math,
                            .has_add = direct && op.add};
  const std::int64_t matrix_at = op.norm_gain ? graph::aligned_size(context[op.x].bytes()) : 0;
  const std::int64_t sums_at = matrix_at + (expands ? graph::aligned_size(problem.n * row_bytes(type, problem.k)) : 0);
  const std::int64_t library_at =
      sums_at + (direct ? 0 : graph::aligned_size(problem.m * row_bytes(sum_type, problem.n)));

  Plans plans;
  for (const GemmAlgorithm& algorithm : gemm_algorithms(context, problem, most)) {
    const auto launch = [=, multiply = algorithm.launch](const Bindings& at) {
      const kernels::LinearInput input = linear.input(at);
      const kernels::Epilogue epilogue = linear.epilogue(at);
      if (input.norm_gain != nullptr) kernels::normalize_rows(at.queue, input, {at.workspace, type});
      const std::vector<kernels::WeightMatrix> matrices = linear.matrices(at);
      if (expands) expand(at.queue, matrices, linear.k, {at.workspace + matrix_at, type});
      multiply(at.queue, {.a = input.norm_gain != nullptr ? at.workspace : input.x.data,
                          .b = expands ? at.workspace + matrix_at : matrices.front().data,
                          .add = direct ? epilogue.add.data : nullptr,
                          .out = direct ? epilogue.out.data : at.workspace + sums_at,
                          .workspace = at.workspace + library_at});
      if (direct) return;
      kernels::apply_epilogue(at.queue, {at.workspace + sums_at, sum_type}, 1, linear.rows, linear.n, epilogue);
    };
    plans.push_back({.name = fmt::format("{}{}{}", algorithm.name, expands ? " on dequantized weights" : "",
                                         math == Math::fp16_sum ? ", fp16 sums" : ""),
                     .launch = launch,
                     .workspace_bytes = library_at + algorithm.workspace_bytes,
                     .library = true,
                     .numerics = {.rounded_operands = true, .fp16_sums = math == Math::fp16_sum}});
  }
  return plans;
}

// The P100, and the chips of GeForce cards since Turing. The large data-centre chips are no slower with fp32 sums.
bool fp16_sums_are_faster(const DeviceInfo& card) {
  const int capability = card.compute_capability;
  return capability == 60 || (capability >= 75 && capability != 80 && (capability < 90 || capability >= 120));
}

Plans library_plans(Lowering& context, const Linear& op, const LinearOperands& linear) {
  const bool quantized = quantized_count(context, op) > 0;
  Plans plans = library_plans(context, op, linear, Math::full, quantized ? 2 : 6);
  // Weights that are stored in 16 bits keep the arithmetic that the case names.
  const bool all_fp16 = context[op.x].dtype == DType::f16 && (!op.out || context[op.out].dtype == DType::f16);
  if (!quantized || !all_fp16 || !fp16_sums_are_faster(context.device())) return plans;
  try {
    std::ranges::move(library_plans(context, op, linear, Math::fp16_sum, 2), std::back_inserter(plans));
  } catch (const Unsupported&) {
    return plans;  // Those with fp32 sums are enough.
  }
  return plans;
}

}  // namespace

Plans lower(Lowering& context, const Linear& op) {
  const LinearOperands linear(context, op);
  Plans plans = matvec_plans(context, op, linear);
  const Plans tiled = linear.rows > 1 || plans.empty() ? mmq_plans(context, op, linear) : Plans{};
  const bool many_rows = linear.rows > kernels::kMatVecRows;
  plans.insert(many_rows ? plans.begin() : plans.end(), tiled.begin(), tiled.end());
  // A missing library is then a skip: a rate from several passes of matvec would understate the card.
  if (many_rows && tiled.empty()) context.cublaslt();
  // Expanding a matrix moves several times its bytes, which a few rows never make up for.
  const int fewest_rows = quantized_count(context, op) > 0 ? kernels::kMatVecRows + 1 : 2;
  if (!plans.empty() && linear.rows < fewest_rows) return plans;
  try {
    std::ranges::move(library_plans(context, op, linear), std::back_inserter(plans));
  } catch (const Unsupported&) {
    if (std::ranges::all_of(plans, &Plan::last_resort)) throw;
  }
  return plans;
}

}  // namespace gpubench::cuda
