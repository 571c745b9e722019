#include "backend/vulkan/queue.hpp"

#include <algorithm>
#include <utility>

namespace gpubench::vulkan {
namespace {

// An idle device gets this much at once, and then twice as much each time, so that it never waits for the recording.
constexpr double kFirstSubmissionSeconds = 200e-6;
constexpr std::size_t kMostRunning = 8;

constexpr VkPipelineStageFlags kStages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;

void order_before(const DeviceApi& api, VkCommandBuffer commands, VkPipelineStageFlags stages, VkAccessFlags access) {
  const VkMemoryBarrier all{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites, access};
  api.vkCmdPipelineBarrier(commands, kStages, stages, 0, 1, &all, 0, nullptr, 0, nullptr);
}

}  // namespace

Queue::Queue(const Device& device) : device_(device), api_(device.api()), enough_seconds_(kFirstSubmissionSeconds) {
  api_.vkGetDeviceQueue(device.handle(), device.physical().queue_family, 0, &queue_);
  const VkCommandPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                     .queueFamilyIndex = device.physical().queue_family};
  check(api_.vkCreateCommandPool(device.handle(), &info, nullptr, &pool_), "vkCreateCommandPool");
}

Queue::~Queue() {
  api_.vkQueueWaitIdle(queue_);
  for (const Submission& submission : running_) spare_fences_.push_back(submission.fence);
  for (VkFence fence : spare_fences_) api_.vkDestroyFence(device_.handle(), fence, nullptr);
  api_.vkDestroyCommandPool(device_.handle(), pool_, nullptr);
}

VkCommandBuffer Queue::commands() {
  if (open_ != nullptr) return open_;
  if (spare_buffers_.empty()) {
    const VkCommandBufferAllocateInfo info{
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool_, .commandBufferCount = 1};
    VkCommandBuffer made = nullptr;
    check(api_.vkAllocateCommandBuffers(device_.handle(), &info, &made), "vkAllocateCommandBuffers");
    spare_buffers_.push_back(made);
  }
  VkCommandBufferBeginInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  info.flags = recording_ != nullptr ? VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT
                                     : VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT;
  check(api_.vkBeginCommandBuffer(spare_buffers_.back(), &info), "vkBeginCommandBuffer");
  open_ = spare_buffers_.back();
  spare_buffers_.pop_back();
  if (recording_ != nullptr) recording_->pieces.push_back({open_});
  return open_;
}

void Queue::end_buffer() {
  if (open_ == nullptr) return;
  VkCommandBuffer ended = std::exchange(open_, nullptr);
  check(api_.vkEndCommandBuffer(ended), "vkEndCommandBuffer");
  if (recording_ != nullptr) return;
  pending_.push_back(ended);
  pending_used_once_.push_back(ended);
}

void Queue::account(double seconds) {
  double& total = recording_ != nullptr ? recording_->pieces.back().seconds : pending_seconds_;
  total += seconds;
  if (recording_ == nullptr && total >= enough_seconds_) submit();
  if (recording_ != nullptr && total >= kSubmissionSeconds) end_buffer();
}

void Queue::barrier() {
  order_before(api_, commands(), kStages, kWrites | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT);
}

Recording Queue::record(const std::function<void()>& body) {
  end_buffer();
  Recording recording;
  recording_ = &recording;
  try {
    body();
    end_buffer();
  } catch (...) {
    recording_ = nullptr;
    open_ = nullptr;
    throw;
  }
  recording_ = nullptr;
  return recording;
}

void Queue::replay(const Recording& recording) {
  end_buffer();
  for (const Recording::Piece& piece : recording.pieces) {
    pending_.push_back(piece.commands);
    account(piece.seconds);
  }
}

void Queue::discard(Recording& recording) {
  for (const Recording::Piece& piece : std::exchange(recording.pieces, {})) spare_buffers_.push_back(piece.commands);
}

void Queue::submit() {
  end_buffer();
  if (pending_.empty()) return;
  while (!running_.empty() && (running_.size() >= kMostRunning ||
                               api_.vkGetFenceStatus(device_.handle(), running_.front().fence) == VK_SUCCESS)) {
    retire_oldest();
  }
  if (spare_fences_.empty()) {
    const VkFenceCreateInfo info{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VkFence made = nullptr;
    check(api_.vkCreateFence(device_.handle(), &info, nullptr, &made), "vkCreateFence");
    spare_fences_.push_back(made);
  }
  // They leave the list first, so that a submission that fails is not tried again after its memory has gone.
  const std::vector<VkCommandBuffer> buffers = std::exchange(pending_, {});
  Submission submission{spare_fences_.back(), std::exchange(pending_used_once_, {})};
  pending_seconds_ = 0;
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .commandBufferCount = static_cast<std::uint32_t>(buffers.size()),
                          .pCommandBuffers = buffers.data()};
  check(api_.vkQueueSubmit(queue_, 1, &info, submission.fence), "vkQueueSubmit");
  spare_fences_.pop_back();
  running_.push_back(std::move(submission));
  ++submitted_;
  enough_seconds_ = std::min(2 * enough_seconds_, kSubmissionSeconds);
}

// The supervisor keeps the deadline.
void Queue::retire_oldest() {
  const Submission& oldest = running_.front();
  check(api_.vkWaitForFences(device_.handle(), 1, &oldest.fence, VK_TRUE, UINT64_MAX), "vkWaitForFences");
  check(api_.vkResetFences(device_.handle(), 1, &oldest.fence), "vkResetFences");
  spare_fences_.push_back(oldest.fence);
  spare_buffers_.insert(spare_buffers_.end(), oldest.used_once.begin(), oldest.used_once.end());
  running_.pop_front();
}

void Queue::wait_for(std::uint64_t serial) {
  if (serial > submitted_) submit();
  while (!running_.empty() && submitted_ - running_.size() < serial) retire_oldest();
  if (running_.empty()) enough_seconds_ = kFirstSubmissionSeconds;
}

void Queue::wait() {
  if (open_ == nullptr && pending_.empty() && running_.empty()) return;
  order_before(api_, commands(), VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
  wait_for(serial());
}

void Queue::drain() noexcept {
  try {
    wait();
  } catch (const CaseError&) {
    api_.vkQueueWaitIdle(queue_);
  }
}

}  // namespace gpubench::vulkan
