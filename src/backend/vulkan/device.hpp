// A logical device, with its pipelines.
#pragma once

#include <map>
#include <memory>

#include "backend/vulkan/instance.hpp"
#include "backend/vulkan/kernels.hpp"

namespace gpubench::vulkan {

class Device {
 public:
  // The instance must outlive it.
  Device(const Instance& instance, PhysicalDevice physical);
  ~Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  VkDevice handle() const { return handle_.get(); }
  const DeviceApi& api() const { return api_; }
  const PhysicalDevice& physical() const { return physical_; }

  VkPipelineLayout layout() const { return layout_; }
  // Compiled when first asked for. Throws PlanRefused if the driver cannot.
  VkPipeline pipeline(const Kernel& kernel);

 private:
  VkShaderModule module(const std::string& name);

  PhysicalDevice physical_;
  DeviceApi api_;
  std::shared_ptr<VkDevice_T> handle_;
  VkPipelineLayout layout_ = nullptr;
  std::map<std::string, VkShaderModule> modules_;
  std::map<Kernel, VkPipeline> pipelines_;
};

}  // namespace gpubench::vulkan
