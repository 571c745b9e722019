// The plans of fused attention, for the ops that can use it. There are none for a card, type or size that it lacks.
#pragma once

#include "backend/cuda/lowering.hpp"
#include "kernels/flash_attention.hpp"

namespace gpubench::cuda {

// Whether library products might beat fused attention. If not, they are not offered beside it, so that no workspace is
// reserved for scores. Compute capability 7.5 includes the GTX 16 series, which has the instruction but no tensor
// cores.
inline bool library_may_win(const DeviceInfo& device, std::int64_t keys) {
  return keys <= 2048 || device.compute_capability == 75;
}

// `bind` adds the addresses to `sizes`. No query sees more than `most_keys`.
Plans flash_plans(const DeviceInfo& device, const kernels::FlashArgs& sizes, std::int64_t most_keys,
                  const std::function<void(const Bindings&, kernels::FlashArgs&)>& bind);

Plans flash_plans(const Lowering& context, const SelfAttentionBackward& op);

}  // namespace gpubench::cuda
