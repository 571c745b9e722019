// Mixtures of experts. Slots are grouped by expert, so a chosen expert's weights are read once and no other's at all.
#include <cmath>
#include <limits>
#include <numeric>
#include <span>
#include <vector>

#include "backend/cpu/linear_product.hpp"
#include "backend/cpu/row_math.hpp"

namespace gpubench::cpu {
namespace {

// Keeps the best so far in order. NaN ranks first, and so shows in the output.
void choose_experts(const float* logits, std::int64_t experts, std::span<std::int32_t> ids) {
  const auto rank = [=](std::int64_t e) {
    return std::isnan(logits[e]) ? std::numeric_limits<float>::infinity() : logits[e];
  };
  for (std::int64_t e = 0; e < experts; ++e) {
    std::int64_t place = std::min(e, std::ssize(ids));
    for (; place > 0 && rank(e) > rank(ids[place - 1]); --place) {
      if (place < std::ssize(ids)) ids[place] = ids[place - 1];
    }
    if (place < std::ssize(ids)) ids[place] = static_cast<std::int32_t>(e);
  }
}

class SlotsByExpert {
 public:
  SlotsByExpert(std::span<const std::int32_t> ids, std::int64_t experts) : starts_(experts + 2), slots_(ids.size()) {
    for (const std::int32_t id : ids) ++starts_.at(id + 2);
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (std::int64_t slot = 0; slot < std::ssize(ids); ++slot) slots_[starts_[ids[slot] + 1]++] = slot;
  }

  std::span<const std::int64_t> of(std::int64_t expert) const {
    return {slots_.begin() + starts_[expert], slots_.begin() + starts_[expert + 1]};
  }

 private:
  std::vector<std::int64_t> starts_, slots_;
};

class ExpertStep {
 public:
  ExpertStep(const Context& context, const ExpertLinear& op)
      : product_(context, op.linear),
        experts_(op.experts),
        tokens_(context[op.ids].rows()),
        chosen_(context[op.ids].columns()),
        x_rows_(context[op.linear.x].rows()),
        width_(context[op.linear.out].columns()),
        ids_(context.data<std::int32_t>(op.ids)),
        weights_(context.data<float>(op.weights)),
        bias_(context.data<float>(op.linear.bias)),
        out_(context.reals(op.linear.out)),
        add_(context.reals(op.linear.add)),
        glu_(op.linear.glu) {}

  Step step() const {
    const std::int64_t totals_bytes = weights_ != nullptr ? tokens_ * row_bytes(DType::f32, Sums::padded(width_)) : 0;
    return product_.step(*this, shared_bytes() + totals_bytes);
  }

  void operator()(std::byte* scratch) const {
    const SlotsByExpert slots({ids_, ids_ + tokens_ * chosen_}, experts_);
    if (shared_bytes() > 0) {
      split_over_threads(x_rows_, 1,
                         [&](int, Range rows) { product_.prepare(rows, product_.input_at(scratch, x_rows_)); });
    }
    if (weights_ == nullptr) return run_each_slot(slots, scratch);
    run_weighted_sum(slots, scratch);
  }

 private:
  using Input = LinearProduct::Input;
  // Called with a slot, some of its columns, and their values.
  using Take = std::function<void(std::int64_t, Range, const float*)>;

  std::int64_t shared_bytes() const { return tokens_ > kPrivateRows ? product_.input_bytes(x_rows_) : 0; }

  // For one thread.
  Input prepared_input(std::byte* scratch) const {
    if (shared_bytes() > 0) return product_.input_at(scratch, x_rows_);
    thread_local Buffer own;
    const Input input = product_.input_at(own.at_least(product_.input_bytes(x_rows_)), x_rows_);
    product_.prepare({0, x_rows_}, input);
    return input;
  }

  void run_expert(const Input& input, std::int64_t expert, std::span<const std::int64_t> slots, Range columns,
                  const Take& take) const {
    if (slots.empty() || columns.size() <= 0) return;
    for_each_cached_part({0, std::ssize(slots)}, [&](Range part) {
      thread_local Buffer memory;
      const Input gathered = product_.input_at(memory.at_least(product_.input_bytes(part.size())), part.size());
      for (std::int64_t i = 0; i < part.size(); ++i) {
        product_.copy_row(input, slots[part.begin + i] / (weights_ != nullptr ? 1 : chosen_), gathered, i);
      }
      const auto finish = [&](Range tile, Sums sums, Sums partners) {
        for (std::int64_t i = 0; i < part.size(); ++i) {
          if (bias_ != nullptr) add_to(sums.row(i), bias_ + tile.begin, tile.size());
          if (glu_ != Glu::none) {
            if (bias_ != nullptr) add_to(partners.row(i), bias_ + product_.partner_offset() + tile.begin, tile.size());
            apply_glu(glu_, sums.row(i), partners.row(i), tile.size());
          }
          take(slots[part.begin + i], tile.shifted(-expert * width_), sums.row(i));
        }
      };
      product_.for_each_sums(gathered, {0, part.size()}, columns.shifted(expert * width_), Sums::kPadding, finish);
    });
  }

  // Threads take runs of experts, and may meet within one. Reading its weights costs about as much as two slots do.
  void run_each_slot(const SlotsByExpert& slots, std::byte* scratch) const {
    const std::int64_t grains = divide_up(width_, Sums::kPadding);
    const auto grain_cost = [&](std::int64_t e) { return slots.of(e).empty() ? 0 : std::ssize(slots.of(e)) + 2; };
    std::int64_t total = 0;
    for (std::int64_t e = 0; e < experts_; ++e) total += grains * grain_cost(e);
    split_over_threads(total, 1, [&](int, Range share) {
      const Input input = prepared_input(scratch);
      for (std::int64_t e = 0; e < experts_ && share.end > 0; ++e) {
        const std::int64_t cost = grain_cost(e);
        if (cost == 0) continue;
        const auto column_at = [&](std::int64_t spent) {
          return std::clamp<std::int64_t>(divide_up(spent, cost) * Sums::kPadding, 0, width_);
        };
        run_expert(input, e, slots.of(e), {column_at(share.begin), column_at(share.end)},
                   [&](std::int64_t slot, Range columns, const float* values) {
                     out_.store(columns.shifted(slot * width_), values);
                   });
        share = share.shifted(-grains * cost);
      }
    });
  }

  // Each thread has the same columns of every expert, so no other adds to its totals.
  void run_weighted_sum(const SlotsByExpert& slots, std::byte* scratch) const {
    split_over_threads(width_, Sums::kPadding, [&](int, Range share) {
      const Input input = prepared_input(scratch);
      const Sums totals{reinterpret_cast<float*>(scratch + shared_bytes()) + tokens_ * share.begin, share.size()};
      for (std::int64_t r = 0; r < tokens_; ++r) {
        add_ ? add_.load(share.shifted(r * width_), totals.row(r))
             : void(std::fill_n(totals.row(r), share.size(), 0.0F));
      }
      for (std::int64_t e = 0; e < experts_; ++e) {
        run_expert(input, e, slots.of(e), share, [&](std::int64_t slot, Range columns, const float* values) {
          add_to(totals.row(slot / chosen_) + columns.begin - share.begin, values, columns.size(), weights_[slot]);
        });
      }
      for (std::int64_t r = 0; r < tokens_; ++r) out_.store(share.shifted(r * width_), totals.row(r));
    });
  }

  LinearProduct product_;
  std::int64_t experts_, tokens_, chosen_, x_rows_, width_;
  const std::int32_t* ids_;
  const float *weights_, *bias_;
  Reals out_, add_;
  Glu glu_;
};

}  // namespace

Step lower(const Context& context, const TopK& op) {
  return {[op, all_logits = context.data<float>(op.logits), stride = context[op.logits].columns(),
           all_ids = context.data<std::int32_t>(op.ids), all_weights = context.data<float>(op.weights),
           rows = context[op.ids].rows(), chosen = context[op.ids].columns()](std::byte*) {
    split_over_threads(rows, grain_for(4 * op.experts), [&](int, Range range) {
      std::vector<float> shares;
      for (std::int64_t r = range.begin; r < range.end; ++r) {
        const float* logits = all_logits + r * stride;
        const std::span ids(all_ids + r * chosen, chosen);
        float* weights = all_weights + r * chosen;
        choose_experts(logits, op.experts, ids);
        if (!op.renormalize) {
          shares.assign(logits, logits + op.experts);
          softmax(shares.data(), op.experts, 1);
        }
        for (std::int64_t j = 0; j < chosen; ++j) weights[j] = op.renormalize ? logits[ids[j]] : shares[ids[j]];
        if (op.renormalize) softmax(weights, chosen, 1);
      }
    });
  }};
}

Step lower(const Context& context, const ExpertLinear& op) { return ExpertStep(context, op).step(); }

}  // namespace gpubench::cpu
