#include "backend/vulkan/vulkan_backend.hpp"

#include <algorithm>
#include <utility>

#include "backend/common/host_memory.hpp"
#include "backend/vulkan/vulkan_program.hpp"

namespace gpubench::vulkan {
namespace {

class VulkanBackend final : public Backend {
 public:
  VulkanBackend(Platform platform, std::unique_ptr<Instance> instance, const PhysicalDevice& physical,
                const DeviceInfo& card)
      : platform_(std::move(platform)), instance_(std::move(instance)), context_(*instance_, physical, card) {}

  const DeviceInfo& device() const override { return context_.card; }
  Layout image_layout(Precision /*precision*/) const override { return Layout::channels_last; }

  std::int64_t available_bytes() const override {
    // For pipelines, command buffers and a desktop. A driver that runs short moves memory to the host without a word.
    const std::int64_t margin = std::min<std::int64_t>(512 << 20, device().memory_bytes / 16);
    const std::int64_t free = std::max<std::int64_t>(context_.allocator.free_bytes() - margin, 0);
    return device().integrated ? std::min(free, common::spare_host_bytes(platform_).value_or(free)) : free;
  }

  std::unique_ptr<Program> compile(const Graph& graph, const CompileOptions& options) override {
    const Lowering lowering{graph, context_.card, context_.device.physical()};
    Schedule schedule(graph, [&](const auto& op) { return lower(lowering, op); });
    const std::int64_t available = available_bytes(), largest = context_.allocator.largest_buffer_bytes();
    if (!options.separate_tensors) graph::require_memory(graph::plan_memory(graph).device_bytes, available);
    Placement placement = place_tensors(graph, largest, options.separate_tensors);
    const std::int64_t host_bytes = placement.bytes_in(Place::host);
    common::require_pinned(platform_, host_bytes);
    const std::int64_t fixed_bytes =
        placement.bytes_in(Place::device) + schedule.state_bytes() + (device().integrated ? host_bytes : 0);
    const std::int64_t room = std::min(available - fixed_bytes, largest);
    graph::require_memory(fixed_bytes + schedule.least_workspace_bytes(), fixed_bytes + room);
    std::int64_t workspace_bytes = schedule.fit_workspace(room);
    if (!options.excluded_plan.empty()) schedule.drop_plan(options.excluded_plan);
    if (schedule.needs_tuning() && eviction_bytes(device()) <= room)
      workspace_bytes = std::max(workspace_bytes, eviction_bytes(device()));
    return make_program(graph, context_, std::move(schedule), std::move(placement), workspace_bytes, options.observer);
  }

 private:
  Platform platform_;
  std::unique_ptr<Instance> instance_;
  Context context_;
};

}  // namespace

std::unique_ptr<Backend> open_backend(const Platform& platform, std::unique_ptr<Instance> instance,
                                      const PhysicalDevice& physical, const DeviceInfo& card) {
  try {
    return std::make_unique<VulkanBackend>(platform, std::move(instance), physical, card);
  } catch (const CaseError& failure) {
    throw UnusableDevice(failure.what());
  }
}

}  // namespace gpubench::vulkan
