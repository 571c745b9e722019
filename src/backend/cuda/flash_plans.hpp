// The plans of fused attention, for the ops that can use it. There are none for a card, type or size that it lacks.
#pragma once

#include "backend/cuda/lowering.hpp"
#include "kernels/flash_attention.hpp"

namespace gpubench::cuda {

// With more keys than this, library products cannot win against fused attention. They are then not offered beside it,
// so that no workspace is reserved for scores.
inline constexpr std::int64_t kMostKeysWithScores = 2048;

// `bind` adds the addresses to `sizes`. No query sees more than `most_keys`.
Plans flash_plans(const DeviceInfo& device, const kernels::FlashArgs& sizes, std::int64_t most_keys,
                  const std::function<void(const Bindings&, kernels::FlashArgs&)>& bind);

Plans flash_plans(const Lowering& context, const SelfAttentionBackward& op);

}  // namespace gpubench::cuda
