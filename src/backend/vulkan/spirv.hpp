// The compiled shaders, which the build embeds (cmake/vulkan.cmake).
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace gpubench::vulkan {

// A shader's name followed by its variant, if it has any: "product_fp32".
std::span<const std::uint32_t> spirv_of(const std::string& module);

}  // namespace gpubench::vulkan
