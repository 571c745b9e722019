// The loss and the optimiser.
#include "backend/vulkan/lowering.hpp"

namespace gpubench::vulkan {

Plans lower(const Lowering& context, const CrossEntropy& op) {
  const std::int64_t rows = context[op.logits].rows(), classes = context[op.logits].columns();
  const shaders::SoftmaxLoss kernel{.type = context.type_of(op.logits), .gradient_type = context.type_of(op.d_logits)};
  const auto launch = [=](const Bindings& at) {
    at.dispatch(kernel,
                {.logits = at(op.logits),
                 .labels = at(op.labels),
                 .loss_scale = at(op.loss_scale),
                 .losses = at.workspace,
                 .d_logits = at(op.d_logits),
                 .rows = rows,
                 .classes = classes},
                rows);
    sum_parts(at, {at.workspace, at(op.loss), DType::f32, 1, 1, rows});
  };
  return {{.name = "cross_entropy", .launch = launch, .workspace_bytes = rows * 4}};
}

// With no barrier between the parameters, their dispatches run as one.
Plans lower(const Lowering& context, const Sgd& op) {
  return {{"sgd", [op, &graph = context.graph](const Bindings& at) {
             for (const Sgd::Parameter& parameter : op.parameters) {
               const std::int64_t count = graph[parameter.weight].elements(), width = width_for({count});
               at.dispatch(shaders::SgdStep{.width = width, .type = graph[parameter.gradient].dtype},
                           {.weight = at(parameter.weight),
                            .velocity = at(parameter.velocity),
                            .gradient = at(parameter.gradient),
                            .copy = at(parameter.copy),
                            .loss_scale = at(op.loss_scale),
                            .overflow = at(op.overflow),
                            .count = count,
                            .rate = op.rate,
                            .momentum = op.momentum,
                            .weight_decay = op.weight_decay},
                           groups_for(count, width), {.alongside = true});
             }
           }}};
}

}  // namespace gpubench::vulkan
