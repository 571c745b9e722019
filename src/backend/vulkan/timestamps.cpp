#include "backend/vulkan/timestamps.hpp"

namespace gpubench::vulkan {
namespace {

constexpr std::uint32_t kSlotsInPool = 256;

}  // namespace

Timestamps::~Timestamps() {
  for (VkQueryPool pool : pools_) device_.api().vkDestroyQueryPool(device_.handle(), pool, nullptr);
}

void Timestamps::mark(std::size_t slot) {
  while (slot >= serials_.size()) {
    const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                     .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                     .queryCount = kSlotsInPool};
    VkQueryPool made = nullptr;
    check(device_.api().vkCreateQueryPool(device_.handle(), &info, nullptr, &made), "vkCreateQueryPool");
    pools_.push_back(made);
    serials_.resize(serials_.size() + kSlotsInPool);
  }
  VkQueryPool pool = pools_[slot / kSlotsInPool];
  device_.api().vkCmdResetQueryPool(queue_.commands(), pool, slot % kSlotsInPool, 1);
  queue_.barrier();
  device_.api().vkCmdWriteTimestamp(queue_.commands(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool, slot % kSlotsInPool);
  serials_[slot] = queue_.serial();
}

std::uint64_t Timestamps::ticks(std::size_t slot) {
  queue_.wait_for(serials_.at(slot));
  std::uint64_t count = 0;
  check(device_.api().vkGetQueryPoolResults(device_.handle(), pools_[slot / kSlotsInPool], slot % kSlotsInPool, 1,
                                            sizeof count, &count, sizeof count,
                                            VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
        "vkGetQueryPoolResults");
  return count;
}

// A counter of 36 bits wraps within the hour.
double Timestamps::seconds_between(std::size_t earlier, std::size_t later) {
  const PhysicalDevice& physical = device_.physical();
  const std::uint64_t end = ticks(later), elapsed = (end - ticks(earlier)) & (~0ULL >> (64 - physical.timestamp_bits));
  return static_cast<double>(elapsed) * physical.properties.limits.timestampPeriod * 1e-9;
}

}  // namespace gpubench::vulkan
