// The loss, a bias's gradient and the optimiser.
#include <atomic>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "backend/cpu/lowering.hpp"

namespace gpubench::cpu {
namespace {

// Returns the row's loss, and writes its gradient times `factor`.
double cross_entropy(const float* logits, std::int64_t classes, std::int32_t label, double factor, float* gradient) {
  const double largest = *std::max_element(logits, logits + classes);
  double sum = 0;
  for (std::int64_t c = 0; c < classes; ++c) sum += std::exp(logits[c] - largest);
  for (std::int64_t c = 0; c < classes; ++c) {
    gradient[c] = static_cast<float>((std::exp(logits[c] - largest) / sum - (c == label ? 1 : 0)) * factor);
  }
  return std::log(sum) - (logits[label] - largest);
}

struct Parameter {
  float *weight, *velocity;
  Reals gradient, copy;
  Range span;  // Its place when all parameters are laid end to end.
};

// Returns whether every gradient was finite.
bool update(const Parameter& parameter, Range range, const Sgd& op, float loss_scale) {
  const float momentum = op.momentum, weight_decay = op.weight_decay, rate = op.rate;
  Reader reader(parameter.gradient);
  int not_finite = 0;
  for_each_tile(range, kTile, [&](Range tile) {
    const float* gradient = reader.read(tile);
    float *weight = parameter.weight + tile.begin, *velocity = parameter.velocity + tile.begin;
    int found = 0;
#pragma omp simd reduction(| : found)
    for (std::int64_t i = 0; i < tile.size(); ++i) {
      const float g = gradient[i] / loss_scale;
      found |= std::fabs(g) <= std::numeric_limits<float>::max() ? 0 : 1;
      velocity[i] = momentum * velocity[i] + g + weight_decay * weight[i];
      weight[i] -= rate * velocity[i];
    }
    not_finite |= found;
    if (parameter.copy) parameter.copy.store(tile, weight);
  });
  return not_finite == 0;
}

}  // namespace

Step lower(const Context& context, const ColumnSum& op) {
  return {[x = context.reals(op.x), out = context.data<float>(op.out), rows = context[op.x].rows(),
           width = context[op.x].columns()](std::byte*) {
    parallel_for(width, std::max<std::int64_t>(grain_for(rows), 16), [&](Range columns) {
      Reader reader(x);
      std::vector<double> sums(columns.size());
      for (std::int64_t r = 0; r < rows; ++r) {
        const float* values = reader.read({r * width + columns.begin, r * width + columns.end});
#pragma omp simd
        for (std::int64_t c = 0; c < columns.size(); ++c) sums[c] += values[c];
      }
      std::ranges::copy(sums, out + columns.begin);
    });
  }};
}

Step lower(const Context& context, const CrossEntropy& op) {
  return {[logits = context.reals(op.logits), labels = context.data<std::int32_t>(op.labels),
           loss_scale = context.data<float>(op.loss_scale), loss = context.data<float>(op.loss),
           d_logits = context.reals(op.d_logits), batch = context[op.logits].rows(),
           classes = context[op.logits].columns()](std::byte*) {
    std::vector<double> losses(batch);
    split_over_threads(batch, grain_for(classes), [&](int, Range rows) {
      Reader reader(logits);
      Writer writer(d_logits);
      for (std::int64_t r = rows.begin; r < rows.end; ++r) {
        const Range row = row_range(r, classes);
        losses[r] = cross_entropy(reader.read(row), classes, labels[r], double{*loss_scale} / batch, writer.open(row));
        writer.commit();
      }
    });
    *loss = static_cast<float>(std::accumulate(losses.begin(), losses.end(), 0.0) / batch);
  }};
}

Step lower(const Context& context, const Sgd& op) {
  std::vector<Parameter> parameters;
  std::int64_t total = 0;
  for (const Sgd::Parameter& each : op.parameters) {
    const Range span{total, total + context[each.weight].elements()};
    parameters.push_back({context.data<float>(each.weight), context.data<float>(each.velocity),
                          context.reals(each.gradient), context.reals(each.copy), span});
    total = span.end;
  }
  return {[&op, parameters, total, loss_scale = context.data<float>(op.loss_scale),
           overflow = context.data<std::int32_t>(op.overflow)](std::byte*) {
    std::atomic<bool> all_finite = true;
    parallel_for(total, grain_for(1), [&](Range share) {
      for (const Parameter& each : parameters) {
        const Range own{std::max(share.begin, each.span.begin) - each.span.begin,
                        std::min(share.end, each.span.end) - each.span.begin};
        if (!update(each, own, op, *loss_scale)) all_finite = false;
      }
    });
    if (!all_finite) *overflow = 1;
  }};
}

}  // namespace gpubench::cpu
