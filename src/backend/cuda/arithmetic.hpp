// Which products a card has the hardware for. The libraries would run some others slowly, under the wrong name.
#pragma once

#include "gpubench/device.hpp"
#include "gpubench/dtype.hpp"

namespace gpubench::cuda {

// Throws Unsupported, with the reason.
void require_arithmetic(const DeviceInfo& card, DType inputs, Math math);

// For the types that convolutions take.
bool uses_tensor_cores(const DeviceInfo& card, DType inputs, Math math);

}  // namespace gpubench::cuda
