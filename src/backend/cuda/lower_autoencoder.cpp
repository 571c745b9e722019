#include "backend/cuda/operand.hpp"
#include "kernels/autoencoder.hpp"

namespace gpubench::cuda {
namespace {

class GaussianOperand {
 public:
  GaussianOperand(const Lowering& context, TensorId mean, TensorId log_variance)
      : mean_(context, mean), log_variance_(context, log_variance) {}
  kernels::Gaussian in(const Bindings& at) const { return {mean_.in(at), log_variance_.in(at)}; }

 private:
  Operand mean_, log_variance_;
};

}  // namespace

Plans lower(Lowering& context, const Reparameterize& op) {
  const std::int64_t count = context[op.z].elements();
  const GaussianOperand codes{context, op.mean, op.log_variance};
  const Operand noise{context, op.noise}, z{context, op.z};
  return only_plan("reparameterize", [=](const Bindings& at) {
    kernels::reparameterize(at.queue, count, codes.in(at), noise.in(at), z.in(at));
  });
}

Plans lower(Lowering& context, const ReparameterizeBackward& op) {
  const std::int64_t count = context[op.dz].elements();
  const Operand log_variance{context, op.log_variance}, noise{context, op.noise}, dz{context, op.dz};
  const GaussianOperand add{context, op.add_mean, op.add_log_variance}, d_codes{context, op.d_mean, op.d_log_variance};
  return only_plan("reparameterize backward", [=](const Bindings& at) {
    kernels::reparameterize_backward(at.queue, count, log_variance.in(at), noise.in(at), dz.in(at), add.in(at),
                                     d_codes.in(at));
  });
}

Plans lower(Lowering& context, const ElboLoss& op) {
  const std::int64_t batch = context[op.logits].rows();
  const std::int64_t logit_count = context[op.logits].elements(), code_count = context[op.mean].elements();
  const Operand logits{context, op.logits}, targets{context, op.targets}, d_logits{context, op.d_logits};
  const GaussianOperand codes{context, op.mean, op.log_variance}, d_codes{context, op.d_mean, op.d_log_variance};
  const auto launch = [=](const Bindings& at) {
    kernels::elbo_loss(at.queue, {.batch = batch,
                                  .logit_count = logit_count,
                                  .code_count = code_count,
                                  .logits = logits.in(at),
                                  .targets = targets.in(at),
                                  .d_logits = d_logits.in(at),
                                  .codes = codes.in(at),
                                  .d_codes = d_codes.in(at),
                                  .loss_scale = at.as<float>(op.loss_scale),
                                  .loss = at.as<float>(op.loss),
                                  .block_losses = reinterpret_cast<float*>(at.workspace),
                                  .arrived = reinterpret_cast<unsigned*>(at.state)});
  };
  const std::int64_t blocks = std::int64_t{context.device().sm_count} * kernels::ElboLossArgs::kMaxBlocksPerSm;
  return {{.name = "evidence loss",
           .launch = launch,
           .workspace_bytes = blocks * size_of(DType::f32),
           .state_bytes = sizeof(unsigned)}};
}

}  // namespace gpubench::cuda
