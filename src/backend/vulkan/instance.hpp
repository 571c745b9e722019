// The loader, and the devices that its drivers offer.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "backend/vulkan/api.hpp"
#include "gpubench/dtype.hpp"
#include "gpubench/platform.hpp"

namespace gpubench::vulkan {

// A cooperative matrix product that a subgroup can do.
struct MatrixShape {
  DType input = DType::f16, sum = DType::f32;
  int m = 0, n = 0, k = 0;
};

// What plans may use beyond what every usable device has.
struct Features {
  bool fp16 = false, fp64 = false;  // Arithmetic in these types.
  bool dot_product = false;         // Of four packed 8-bit integers.
  bool fast_dot_product = false;    // The card has an instruction for it.
  std::vector<MatrixShape> matrices;

  std::optional<MatrixShape> matrix(DType input, DType sum) const;
};

struct PhysicalDevice {
  VkPhysicalDevice handle = nullptr;
  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceMemoryProperties memory{};
  std::set<std::string> extensions;
  // What gpubench needs and it does not have: "Vulkan 1.2", or features by their Vulkan names. The rest may be unset.
  std::vector<std::string> lacks;

  VkPhysicalDeviceVulkan11Properties properties11{};
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): a driverID of 0 is one that is not known.
  VkPhysicalDeviceVulkan12Properties properties12{};
  Features features;
  std::uint32_t queue_family = 0, timestamp_bits = 0;
  std::string pci_address;  // "0000:01:00.0", or empty.
  int compute_units = 0;    // Or SMs. 0 if the driver does not say.

  std::uint32_t largest_local_heap() const;  // Its index.
  int most_threads() const;                  // In a workgroup.
};

class Instance {
 public:
  // Throws UnusableDevice, with the cause and the remedy, if there is no loader or no driver.
  explicit Instance(const Platform& platform);
  ~Instance();
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;

  VkInstance handle() const { return handle_; }
  const InstanceApi& api() const { return api_; }
  const std::string& loader_path() const { return loader_path_; }
  std::uint32_t loader_version() const { return loader_version_; }
  // In the loader's order, which may change from run to run.
  std::vector<PhysicalDevice> devices() const;

 private:
  InstanceApi api_;
  VkInstance handle_ = nullptr;
  std::string loader_path_;
  std::uint32_t loader_version_ = VK_API_VERSION_1_0;
};

}  // namespace gpubench::vulkan
