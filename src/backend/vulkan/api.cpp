#include "backend/vulkan/api.hpp"

#include <fmt/format.h>

#include "gpubench/errors.hpp"

namespace gpubench::vulkan {

std::string describe(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY: return "VK_ERROR_OUT_OF_HOST_MEMORY";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "VK_ERROR_OUT_OF_DEVICE_MEMORY";
    case VK_ERROR_INITIALIZATION_FAILED: return "VK_ERROR_INITIALIZATION_FAILED";
    case VK_ERROR_DEVICE_LOST: return "VK_ERROR_DEVICE_LOST";
    case VK_ERROR_INCOMPATIBLE_DRIVER: return "VK_ERROR_INCOMPATIBLE_DRIVER";
    default: return fmt::format("VkResult {}", static_cast<int>(result));
  }
}

void check(VkResult result, std::string_view call) {
  if (result >= VK_SUCCESS) return;
  const std::string failure = fmt::format("{} failed with {}", call, describe(result));
  if (result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY)
    throw Unsupported("out of memory: " + failure + "; try a smaller batch or size", Cause::out_of_memory);
  if (result != VK_ERROR_DEVICE_LOST) throw DeviceFault(failure);
  // The kernel resets the card, so unlike one that has left the bus it can run the next case.
  throw DeviceFault(failure + ": the card faulted, or its watchdog reset it; the kernel's log (dmesg) says which");
}

}  // namespace gpubench::vulkan
