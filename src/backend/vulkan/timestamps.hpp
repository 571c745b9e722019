// Numbered timestamp queries.
#pragma once

#include <cstddef>
#include <vector>

#include "backend/vulkan/queue.hpp"

namespace gpubench::vulkan {

class Timestamps {
 public:
  Timestamps(const Device& device, Queue& queue) : device_(device), queue_(queue) {}
  ~Timestamps();  // The queue must be idle.
  Timestamps(const Timestamps&) = delete;
  Timestamps& operator=(const Timestamps&) = delete;

  // It is taken when all the work before it has ended.
  void mark(std::size_t slot);
  // Waits for both.
  double seconds_between(std::size_t earlier, std::size_t later);

 private:
  std::uint64_t ticks(std::size_t slot);

  const Device& device_;
  Queue& queue_;
  std::vector<VkQueryPool> pools_;
  std::vector<std::uint64_t> serials_;  // Of the submission that writes each slot.
};

}  // namespace gpubench::vulkan
