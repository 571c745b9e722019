// Self-attention: fused on tensor cores, or as library products around our softmax, a slice of the heads at a time.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <memory>

#include "backend/cuda/flash_plans.hpp"
#include "backend/cuda/head_products.hpp"
#include "gpubench/errors.hpp"
#include "graph/describe.hpp"
#include "kernels/images.hpp"

namespace gpubench::cuda {
namespace {

using kernels::pieces_of;

struct SelfAttentionProblem : graph::SelfAttentionSize {
  DType type;
  Math math;
  std::int64_t score_bytes;  // In the workspace, for each score.
  std::function<void(HeadProducts&)> describe;

  // Tensor cores need aligned rows.
  std::int64_t padded_keys() const { return pieces_of(tokens, 8) * 8; }
  // Those whose padding lies within the tensor.
  std::int64_t sequences_with_room() const { return sequences + 1 - pieces_of(padded_keys(), tokens); }
};

class Slicing {
 public:
  Slicing(Lowering& context, const SelfAttentionProblem& problem, std::int64_t most_heads)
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
              .launch =
                  [slices = slices_](const Bindings& at) {
                    for (const Slice& slice : slices) slice.products->launch(at, slice.first);
                  },
              .library = true};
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
                                   .padded_tokens = static_cast<int>(problem_->padded_keys()),
                                   .head_dim = static_cast<int>(problem_->head_dim),
                                   .step = static_cast<int>(step),
                                   .count = static_cast<int>(count)};
    products = std::make_shared<HeadProducts>(*context_, slice, problem_->math, in_place);
    problem_->describe(*products);
    return products;
  }

  Lowering* context_;
  const SelfAttentionProblem* problem_;
  std::int64_t most_heads_;
  std::vector<Slice> slices_;
  std::map<std::pair<std::int64_t, bool>, std::shared_ptr<HeadProducts>> products_;
};

// As many as have their scores, probabilities and staged operands within the budget, and at least one.
std::int64_t heads_within(const SelfAttentionProblem& problem, std::int64_t budget) {
  constexpr std::int64_t kMostStagedParts = 7;
  const std::int64_t value_bytes = size_of(problem.type);
  const std::int64_t key_bytes =
      problem.tokens * problem.score_bytes + kMostStagedParts * problem.head_dim * value_bytes;
  return std::clamp<std::int64_t>(budget / (problem.padded_keys() * key_bytes), 1, kernels::HeadSlice::kMaxCount);
}

Plan sliced_plan(Lowering& context, const SelfAttentionProblem& problem, std::int64_t budget, std::int64_t in_place) {
  Slicing slicing(context, problem, heads_within(problem, budget));
  for (std::int64_t head = 0; head < problem.heads; ++head) slicing.cover(head, in_place, true);
  slicing.cover(in_place * problem.heads, (problem.sequences - in_place) * problem.heads, false);
  return slicing.plan(in_place > 0 ? "in place" : "staged");
}

// In place moves fewer bytes, but only with many sequences does one head of each fill the card. Small slices keep
// their scores in L2; large ones need fewer launches.
Plans self_attention_library_plans(Lowering& context, const SelfAttentionProblem& problem) {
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

Plans with_library_plans(Plans fused, Lowering& context, const SelfAttentionProblem& problem) {
  if (fused.empty()) return self_attention_library_plans(context, problem);
  if (!library_may_win(context.device(), problem.tokens)) return fused;
  try {
    std::ranges::move(self_attention_library_plans(context, problem), std::back_inserter(fused));
  } catch (const Unsupported&) {
    return fused;  // They need no library.
  }
  return fused;
}

Plans fused_plans(const Lowering& context, const SelfAttention& op, const graph::SelfAttentionSize& size) {
  const DType type = context[op.qkv].dtype;
  const std::int64_t width = size.heads * size.head_dim;
  const kernels::FlashArgs sizes{.type = type,
                                 .sequences = static_cast<int>(size.sequences),
                                 .queries = static_cast<int>(size.tokens),
                                 .keys = static_cast<int>(size.tokens),
                                 .heads = static_cast<int>(size.heads),
                                 .kv_heads = static_cast<int>(size.heads),
                                 .head_dim = static_cast<int>(size.head_dim),
                                 .query_stride = static_cast<int>(3 * width),
                                 .key_stride = static_cast<int>(3 * width),
                                 .kv_head_stride = size.head_dim,
                                 .kv_sequence_stride = size.tokens * 3 * width};
  return flash_plans(context.device(), sizes, size.tokens, [=](const Bindings& at, kernels::FlashArgs& args) {
    args.q = at.address(op.qkv);
    args.k = at.as<std::byte>(op.qkv) + width * size_of(type);
    args.v = at.as<std::byte>(op.qkv) + 2 * width * size_of(type);
    args.out = at.address(op.out);
    args.log_sum_exp = at.as<float>(op.log_sum_exp);
  });
}

float score_scale(const graph::SelfAttentionSize& size) { return static_cast<float>(1 / std::sqrt(size.head_dim)); }

HeadPart queries(TensorId qkv) { return {qkv, 0, false}; }
HeadPart keys(TensorId qkv) { return {qkv, 1, true}; }
HeadPart values(TensorId qkv) { return {qkv, 2, true}; }

}  // namespace

Plans lower(Lowering& context, const SelfAttention& op) {
  const graph::SelfAttentionSize size = graph::size_of(context.graph(), op);
  const DType type = context[op.qkv].dtype;
  const auto describe = [&](HeadProducts& slice) {
    const HeadMatrices q = slice.input(queries(op.qkv)), k = slice.input(keys(op.qkv)), v = slice.input(values(op.qkv));
    const HeadMatrices scores = slice.scores(DType::f32), probabilities = slice.scores(type);
    slice.multiply(q, k, scores, score_scale(size));
    slice.apply([=](const Bindings& at, const kernels::HeadSlice& heads) {
      kernels::softmax(at.queue, heads, scores.bound(at, heads), probabilities.bound(at, heads),
                       at.as<float>(op.log_sum_exp));
    });
    slice.multiply(probabilities, v.transposed(), slice.output({op.out}));
  };
  return with_library_plans(fused_plans(context, op, size), context,
                            {size, type, op.math, size_of(DType::f32) + size_of(type), describe});
}

// The scale is applied last, so that small gradients of the scores keep their bits in fp16.
Plans lower(Lowering& context, const SelfAttentionBackward& op) {
  const graph::SelfAttentionSize size = graph::size_of(context.graph(), op);
  const DType type = context[op.qkv].dtype;
  const auto describe = [&](HeadProducts& slice) {
    const HeadMatrices q = slice.input(queries(op.qkv)), k = slice.input(keys(op.qkv)), v = slice.input(values(op.qkv));
    const HeadMatrices d_out = slice.input({op.d_out});
    const HeadMatrices scores = slice.scores(DType::f32), probabilities = slice.scores(type),
                       gradients = slice.scores(type);
    slice.multiply(q, k, scores, score_scale(size));
    slice.multiply(d_out, v, gradients);
    slice.apply([=](const Bindings& at, const kernels::HeadSlice& heads) {
      kernels::softmax_backward(at.queue, heads,
                                {.scores = scores.bound(at, heads),
                                 .probabilities = probabilities.bound(at, heads),
                                 .gradients = gradients.bound(at, heads),
                                 .log_sum_exp = at.as<float>(op.log_sum_exp),
                                 .out = at.address(op.out),
                                 .d_out = at.address(op.d_out)});
    });
    slice.multiply(probabilities.transposed(), d_out.transposed(), slice.output(values(op.d_qkv)));
    slice.multiply(gradients, k.transposed(), slice.output(queries(op.d_qkv)), score_scale(size));
    slice.multiply(gradients.transposed(), q.transposed(), slice.output(keys(op.d_qkv)), score_scale(size));
  };
  return with_library_plans(flash_plans(context, op), context,
                            {size, type, op.math, size_of(DType::f32) + 2 * size_of(type), describe});
}

}  // namespace gpubench::cuda
