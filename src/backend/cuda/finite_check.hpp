// Looks for NaN and infinity on the card, so that no tensor has to cross the link for it.
#pragma once

#include <cstdint>

#include "backend/cuda/streams.hpp"
#include "gpubench/device.hpp"
#include "kernels/array.hpp"

namespace gpubench::cuda {

class FiniteCheck {
 public:
  FiniteCheck(const DeviceInfo& card, Streams& streams) : card_(card), streams_(streams) {}

  // Waits for all queued work.
  bool all_finite(kernels::Array x, std::int64_t elements);

 private:
  using Count = unsigned long long;

  const DeviceInfo& card_;
  Streams& streams_;
  DeviceMemory count_ = allocate_on_device(sizeof(Count));
};

}  // namespace gpubench::cuda
