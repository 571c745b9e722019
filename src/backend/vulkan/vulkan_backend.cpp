#include "backend/vulkan/vulkan_backend.hpp"

#include "gpubench/errors.hpp"

namespace gpubench::vulkan {

std::unique_ptr<Backend> open_backend(const Platform&, std::unique_ptr<Instance>, const PhysicalDevice&,
                                      const DeviceInfo&) {
  throw UnusableDevice("this gpubench lists Vulkan devices, but runs nothing on them");
}

}  // namespace gpubench::vulkan
