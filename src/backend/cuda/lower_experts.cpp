// Mixtures of experts. The choice never leaves the device, so no launch depends on it.
#include <fmt/format.h>

#include <algorithm>

#include "backend/cuda/linear_operands.hpp"
#include "gpubench/errors.hpp"
#include "graph/memory_plan.hpp"
#include "kernels/experts.hpp"
#include "kernels/matvec.hpp"

namespace gpubench::cuda {
namespace {

constexpr std::int64_t kMostExpertGroups = 65535;  // A grid's y or z.

void check_expert_count(std::int64_t experts) {
  if (experts <= kernels::kMostExperts) return;
  throw Unsupported(
      fmt::format("a GPU takes at most {} experts, and this model has {}", kernels::kMostExperts, experts));
}

// One launch of a product: a matrix of the op, as that of expert 0 alone.
struct ExpertProduct {
  kernels::LinearInput input;
  kernels::WeightMatrix weights;
  kernels::Epilogue epilogue;
  kernels::ExpertMix mix;  // Without sums unless the op mixes.
  std::byte* scratch;
  bool is_first;
};

// What the plans of an ExpertLinear share: sorting the slots before the products, and finishing their sums after them.
class ExpertPlans {
 public:
  ExpertPlans(const Lowering& context, const ExpertLinear& op)
      : size(graph::size_of(context.graph(), op)), op_(op), linear_(context, op.linear) {}

  kernels::GroupingArgs grouping(int tile_slots) const {
    return {.slots = slots(),
            .chosen = static_cast<int>(size.chosen),
            .experts = static_cast<int>(op_.experts),
            .tile_slots = tile_slots};
  }

  // `multiply` is called for each matrix. With tiles of 0 slots nothing is sorted, and it also has to mix.
  Plan plan(std::string name, int tile_slots, std::int64_t scratch_bytes, Numerics numerics,
            const std::function<void(const Bindings&, const ExpertProduct&)>& multiply) const {
    const std::int64_t tiles = tile_slots > 0 ? grouping(tile_slots).tile_count() : 0;
    const std::int64_t order_at = graph::aligned_size(tiles * std::int64_t{sizeof(kernels::ExpertTile)});
    const std::int64_t sums_at = order_at + graph::aligned_size(size.slots() * size_of(DType::i32));
    const std::int64_t scratch_at = sums_at + graph::aligned_size(size.slots() * sums_width() * size_of(DType::f32));
    const auto launch = [=, *this](const Bindings& at) {
      kernels::Experts experts = unsorted(at);
      if (tile_slots > 0) {
        kernels::GroupingArgs args = grouping(tile_slots);
        args.ids = experts.ids;
        experts.order = args.order = reinterpret_cast<std::int32_t*>(at.workspace + order_at);
        experts.tiles = args.tiles = reinterpret_cast<kernels::ExpertTile*>(at.workspace);
        experts.groups = args.tile_count();
        kernels::group_by_expert(at.queue, args);
      }
      run(at, experts, reinterpret_cast<float*>(at.workspace + sums_at), at.workspace + scratch_at, multiply);
    };
    return {
        .name = std::move(name), .launch = launch, .workspace_bytes = scratch_at + scratch_bytes, .numerics = numerics};
  }

  graph::ExpertSize size;

 private:
  int slots() const { return static_cast<int>(size.slots()); }
  int n() const { return static_cast<int>(size.n); }
  int other_experts_rows() const { return static_cast<int>(op_.experts - 1) * n(); }
  // A gate in one matrix and its partner in another meet only in the workspace.
  bool has_two_matrices() const { return op_.linear.weights.size() > 1; }
  bool pairs_in_one_matrix() const { return op_.linear.glu != Glu::none && !has_two_matrices(); }
  int sums_width() const { return has_two_matrices() ? 2 * n() : op_.weights ? n() : 0; }

  kernels::Experts unsorted(const Bindings& at) const {
    return {.ids = at.as<std::int32_t>(op_.ids),
            .groups = slots(),
            .slots_per_row = op_.weights ? 1 : static_cast<int>(size.chosen),
            .rows = n(),
            .gap = pairs_in_one_matrix() ? other_experts_rows() : 0};
  }

  void run(const Bindings& at, const kernels::Experts& experts, float* sums, std::byte* scratch,
           const std::function<void(const Bindings&, const ExpertProduct&)>& multiply) const {
    kernels::Epilogue ending = linear_.epilogue(at);
    ExpertProduct product{.input = linear_.input(at), .epilogue = ending, .scratch = scratch, .is_first = true};
    product.input.rows = slots();
    product.input.experts = experts;
    if (sums_width() > 0) product.epilogue = {.bias = ending.bias, .out = {sums, DType::f32}, .width = sums_width()};
    if (op_.weights) {
      product.mix = {sums,       at.as<float>(op_.weights),     ending.add,
                     ending.out, static_cast<int>(size.tokens), static_cast<int>(size.chosen),
                     n()};
    }
    for (const kernels::WeightMatrix& matrix : linear_.matrices(at)) {
      product.weights = {matrix.data, matrix.type, product.is_first ? 0 : n(), pairs_in_one_matrix() ? 2 * n() : n()};
      if (!product.is_first) product.epilogue.bias_first = other_experts_rows();
      multiply(at, product);
      product.is_first = false;
    }
    if (op_.weights && experts.tiles != nullptr) kernels::mix_experts(at.queue, product.mix);
    ending.bias = nullptr;
    if (has_two_matrices()) kernels::apply_epilogue(at.queue, {sums, DType::f32}, 1, slots(), sums_width(), ending);
  }

  ExpertLinear op_;
  LinearOperands linear_;
};

// Each slot reads its expert for itself, in one launch.
Plans slot_matvec_plans(const ExpertPlans& shared, Numerics numerics, int sm_count) {
  constexpr int kMost = kernels::kMatVecThreadsForOneRow;
  Plans plans;
  for (int threads = kMost; threads >= 128; threads /= 2) {
    const kernels::MatVecShape shape{threads, kMost / threads};
    const auto multiply = [=](const Bindings& at, const ExpertProduct& product) {
      kernels::MatVecArgs args{
          product.input, product.weights, product.epilogue, 0, product.mix, reinterpret_cast<unsigned*>(at.state)};
      args.rows = 1;
      kernels::matvec(at.queue, args, shape);
    };
    const std::string name = fmt::format("expert matvec, {} threads, {} blocks per SM", threads, shape.blocks_per_sm);
    plans.push_back(shared.plan(name, 0, 0, numerics, multiply));
    plans.back().state_bytes = (shared.size.tokens + sm_count * shape.blocks_per_sm) * size_of(DType::i32);
  }
  return plans;
}

Plan grouped_matvec_plan(const ExpertPlans& shared, Numerics numerics) {
  const auto multiply = [](const Bindings& at, const ExpertProduct& product) {
    kernels::MatVecArgs args{product.input, product.weights, product.epilogue};
    args.rows = kernels::kMatVecRows;
    kernels::matvec(at.queue, args, {kernels::kMatVecThreadsForSeveralRows, 1});
  };
  return shared.plan("grouped matvec", kernels::kMatVecRows, 0, numerics, multiply);
}

Plan grouped_mmq_plan(const ExpertPlans& shared, kernels::MmqShape shape) {
  const QuantizedWorkspace quantized(shared.size.slots(), shared.size.k);
  const auto multiply = [=](const Bindings& at, const ExpertProduct& product) {
    const kernels::LinearInput& input = product.input;
    const kernels::QuantizedRows x = quantized.in(product.scratch);
    if (product.is_first) kernels::quantize_rows(at.queue, input, x);
    kernels::mmq(at.queue, {x, input.rows, input.k, product.weights, product.epilogue, input.experts}, shape);
  };
  return shared.plan("grouped " + mmq_name(shape), kernels::kMmqTiles[shape.tile].tokens, quantized.bytes,
                     {.int8_block = kInt8Block}, multiply);
}

Plan grouped_mma_plan(const ExpertPlans& shared, DType type) {
  const auto multiply = [=](const Bindings& at, const ExpertProduct& product) {
    const kernels::LinearInput& input = product.input;
    if (product.is_first) kernels::normalize_rows(at.queue, input, {product.scratch, type});
    kernels::grouped_mma(at.queue, {product.scratch, input.k, product.weights, product.epilogue, input.experts});
  };
  return shared.plan("grouped mma", kernels::kGroupedMmaTokens, shared.size.slots() * shared.size.k * size_of(type),
                     {.rounded_operands = true}, multiply);
}

}  // namespace

Plans lower(Lowering& context, const TopK& op) {
  check_expert_count(op.experts);
  const kernels::TopKArgs sizes{.rows = static_cast<int>(context[op.ids].rows()),
                                .stride = static_cast<int>(context[op.logits].columns()),
                                .experts = static_cast<int>(op.experts),
                                .chosen = static_cast<int>(context[op.ids].columns()),
                                .renormalize = op.renormalize};
  return only_plan("top k", [=](const Bindings& at) {
    kernels::TopKArgs args = sizes;
    args.logits = at.as<float>(op.logits);
    args.ids = at.as<std::int32_t>(op.ids);
    args.weights = at.as<float>(op.weights);
    kernels::top_k(at.queue, args);
  });
}

Plans lower(Lowering& context, const ExpertLinear& op) {
  check_expert_count(op.experts);
  const ExpertPlans shared(context, op);
  if (shared.grouping(kernels::kMatVecRows).tile_count() > kMostExpertGroups) {
    throw Unsupported(fmt::format("{} tokens are too many for one pass through the experts", shared.size.tokens));
  }
  const std::vector<TensorId>& matrices = op.linear.weights;
  const DType type = context[op.linear.x].dtype;
  const std::int64_t quantized = quantized_count(context, op.linear);
  const Numerics numerics{.int8_block = quantized > 0 ? kInt8Block : 0};
  const std::int64_t per_expert = divide_up(shared.size.slots(), op.experts);

  Plans plans;
  // Few tokens seldom share an expert, and when they do its weights may still be in L2.
  if (shared.size.tokens == 1 || per_expert <= 2)
    plans = slot_matvec_plans(shared, numerics, context.device().sm_count);
  if (shared.size.tokens == 1) return plans;

  // The busiest experts get about twice their share.
  const std::int64_t busy = std::min(2 * per_expert, shared.size.tokens);
  const std::size_t before = plans.size();
  if (quantized == std::ssize(matrices)) {
    for (const kernels::MmqShape shape : mmq_shapes(context.device(), per_expert, busy))
      plans.push_back(grouped_mmq_plan(shared, shape));
  }
  const bool one_type = std::ranges::all_of(matrices, [&](TensorId matrix) { return context[matrix].dtype == type; });
  if (one_type && shared.size.k % 8 == 0 && kernels::has_grouped_mma(type, context.device().compute_capability)) {
    plans.push_back(grouped_mma_plan(shared, type));
  }
  plans.push_back(grouped_matvec_plan(shared, numerics));
  plans.back().last_resort = plans.size() > before + 1 && per_expert > 8 * kernels::kMatVecRows;
  if (plans.size() == 1 && per_expert > kernels::kMatVecRows)
    plans.back().warning = "gpubench has no tiled product for these experts on this card, so the rate understates it";
  return plans;
}

}  // namespace gpubench::cuda
