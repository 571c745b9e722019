// The one queue of a device. Commands gather in a buffer, which is submitted once it holds enough work to be worth it,
// and well before it holds enough for a watchdog to reset the card.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <vector>

#include "backend/vulkan/device.hpp"

namespace gpubench::vulkan {

inline constexpr double kSubmissionSeconds = 0.1;

// Commands that can be queued again and again: one buffer, unless they take longer than a submission may.
struct Recording {
  struct Piece {
    VkCommandBuffer commands = nullptr;
    double seconds = 0;
  };
  std::vector<Piece> pieces;
};

class Queue {
 public:
  explicit Queue(const Device& device);
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  // The buffer to record into, until the next call of any other function here.
  VkCommandBuffer commands();
  // Says about how long the commands will take that were recorded since it was last called.
  void account(double seconds);
  // All that follows waits for all that came before, and sees its writes.
  void barrier();

  // What `body` records is kept, and not queued.
  Recording record(const std::function<void()>& body);
  void replay(const Recording& recording);
  void discard(Recording& recording);  // The queue must be idle.

  // Counts submissions: the one that the commands recorded now will be in.
  std::uint64_t serial() const { return submitted_ + 1; }
  void wait_for(std::uint64_t serial);
  // For everything, after which the host sees what was written to its memory.
  void wait();
  // The same for a destructor, where a lost device has nothing left to wait for.
  void drain() noexcept;

 private:
  struct Submission {
    VkFence fence = nullptr;
    std::vector<VkCommandBuffer> used_once;
  };

  void end_buffer();
  void submit();
  void retire_oldest();

  const Device& device_;
  const DeviceApi& api_;
  VkQueue queue_ = nullptr;
  VkCommandPool pool_ = nullptr;
  std::vector<VkCommandBuffer> spare_buffers_;
  std::vector<VkFence> spare_fences_;

  VkCommandBuffer open_ = nullptr;
  Recording* recording_ = nullptr;
  std::vector<VkCommandBuffer> pending_, pending_used_once_;
  double pending_seconds_ = 0, enough_seconds_ = 0;
  std::deque<Submission> running_;
  std::uint64_t submitted_ = 0;
};

}  // namespace gpubench::vulkan
