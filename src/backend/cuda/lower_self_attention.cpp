// Self-attention as library products around our softmax, a slice of the heads at a time.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>

#include "backend/cuda/head_products.hpp"
#include "graph/describe.hpp"
#include "kernels/images.hpp"

namespace gpubench::cuda {
namespace {

using kernels::pieces_of;

struct Problem : SelfAttentionSize {
  DType type;
  Math math;
  std::function<void(HeadProducts&)> describe;

  // Those whose padding lies within the tensor.
  std::int64_t sequences_with_room() const { return sequences + 1 - pieces_of(padded_tokens, tokens); }
};

class Slicing {
 public:
  Slicing(Lowering& context, const Problem& problem, std::int64_t most_heads)
      : context_(&context), problem_(&problem), most_heads_(most_heads) {}

  // Covers `count` heads with the fewest slices, all about as large.
  void cover(std::int64_t first, std::int64_t count, bool in_place) {
    if (count == 0) return;
    const std::int64_t each = pieces_of(count, pieces_of(count, most_heads_)), step = in_place ? problem_->heads : 1;
    for (std::int64_t done = 0; done < count; done += each) {
      slices_.push_back({first + done * step, products_for(std::min(each, count - done), step, in_place)});
    }
  }

  Plan plan(std::string_view manner) const {
    Plan plan{.name = fmt::format("attention by matrix products, {} in {} slices", manner, slices_.size()),
              .launch = [slices = slices_](const Bindings& at) {
                for (const Slice& slice : slices) slice.products->launch(at, slice.first);
              }};
    for (const auto& entry : products_)
      plan.workspace_bytes = std::max(plan.workspace_bytes, entry.second->workspace_bytes());
    return plan;
  }

 private:
  struct Slice {
    std::int64_t first;
    std::shared_ptr<const HeadProducts> products;
  };

  std::shared_ptr<const HeadProducts> products_for(std::int64_t count, std::int64_t step, bool in_place) {
    std::shared_ptr<HeadProducts>& products = products_[{count, in_place}];
    if (products) return products;
    const kernels::HeadSlice slice{.type = problem_->type,
                                   .heads = static_cast<int>(problem_->heads),
                                   .tokens = static_cast<int>(problem_->tokens),
                                   .padded_tokens = static_cast<int>(problem_->padded_tokens),
                                   .head_dim = static_cast<int>(problem_->head_dim),
                                   .step = static_cast<int>(step),
                                   .count = static_cast<int>(count)};
    products = std::make_shared<HeadProducts>(*context_, slice, problem_->math, in_place);
    problem_->describe(*products);
    return products;
  }

  Lowering* context_;
  const Problem* problem_;
  std::int64_t most_heads_;
  std::vector<Slice> slices_;
  std::map<std::pair<std::int64_t, bool>, std::shared_ptr<HeadProducts>> products_;
};

// As many as have their scores, probabilities and staged operands within the budget, and at least one.
std::int64_t heads_within(const Problem& problem, std::int64_t budget) {
  constexpr std::int64_t kMostStagedParts = 7;
  const std::int64_t value_bytes = size_of(problem.type);
  const std::int64_t key_bytes =
      problem.tokens * (size_of(DType::f32) + value_bytes) + kMostStagedParts * problem.head_dim * value_bytes;
  return std::clamp<std::int64_t>(budget / (problem.padded_tokens * key_bytes), 1, kernels::HeadSlice::kMaxCount);
}

Plan sliced_plan(Lowering& context, const Problem& problem, std::int64_t budget, std::int64_t in_place) {
  Slicing slicing(context, problem, heads_within(problem, budget));
  for (std::int64_t head = 0; head < problem.heads; ++head) slicing.cover(head, in_place, true);
  slicing.cover(in_place * problem.heads, (problem.sequences - in_place) * problem.heads, false);
  return slicing.plan(in_place > 0 ? "in place" : "staged");
}

// In place moves fewer bytes, but only with many sequences does one head of each fill the card. Small slices keep
// their scores in L2; large ones need fewer launches.
Plans plans_for(Lowering& context, const Problem& problem) {
  const std::int64_t cache = context.device().cache_bytes;
  Plans plans;
  const auto offer = [&](Plan plan) {
    if (std::ranges::find(plans, plan.name, &Plan::name) == plans.end()) plans.push_back(std::move(plan));
  };
  for (const std::int64_t budget : {std::min(32 * cache, std::int64_t{128} << 20), cache * 3 / 4}) {
    if (const std::int64_t sequences = problem.sequences_with_room(); sequences >= problem.heads) {
      offer(sliced_plan(context, problem, budget, sequences));
    }
    offer(sliced_plan(context, problem, budget, 0));
  }
  return plans;
}

float score_scale(const SelfAttentionSize& size) { return static_cast<float>(1 / std::sqrt(size.head_dim)); }

HeadPart queries(TensorId qkv) { return {qkv, 0, false}; }
HeadPart keys(TensorId qkv) { return {qkv, 1, true}; }
HeadPart values(TensorId qkv) { return {qkv, 2, true}; }

}  // namespace

Plans lower(Lowering& context, const SelfAttention& op) {
  const SelfAttentionSize size = size_of(context.graph(), op);
  const DType type = context[op.qkv].dtype;
  const auto describe = [&](HeadProducts& slice) {
    const HeadMatrices q = slice.input(queries(op.qkv)), k = slice.input(keys(op.qkv)), v = slice.input(values(op.qkv));
    const HeadMatrices scores = slice.scores(DType::f32);
    const HeadMatrices probabilities = op.probabilities ? slice.scores(op.probabilities) : slice.scores(type);
    slice.multiply(q, k, scores, score_scale(size));
    slice.apply(kernels::softmax, scores, probabilities);
    slice.multiply(probabilities, v.transposed(), slice.output({op.out}));
  };
  return plans_for(context, {size, type, op.math, describe});
}

// The scale is applied last, so that small gradients of the scores keep their bits in fp16.
Plans lower(Lowering& context, const SelfAttentionBackward& op) {
  const SelfAttentionSize size = size_of(context.graph(), op);
  const DType type = context[op.qkv].dtype;
  const auto describe = [&](HeadProducts& slice) {
    const HeadMatrices q = slice.input(queries(op.qkv)), k = slice.input(keys(op.qkv)), v = slice.input(values(op.qkv));
    const HeadMatrices d_out = slice.input({op.d_out});
    const HeadMatrices probabilities = slice.scores(op.probabilities), gradients = slice.scores(type);
    slice.multiply(probabilities.transposed(), d_out.transposed(), slice.output(values(op.d_qkv)));
    slice.multiply(d_out, v, gradients);
    slice.apply(kernels::softmax_backward, probabilities, gradients);
    slice.multiply(gradients, k.transposed(), slice.output(queries(op.d_qkv)), score_scale(size));
    slice.multiply(gradients.transposed(), q.transposed(), slice.output(keys(op.d_qkv)), score_scale(size));
  };
  return plans_for(context, {size, type, op.math, describe});
}

}  // namespace gpubench::cuda
