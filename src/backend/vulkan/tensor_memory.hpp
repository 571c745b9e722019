// The buffers of a graph's tensors, and the ways in and out of them.
#pragma once

#include <span>
#include <vector>

#include "backend/vulkan/allocator.hpp"
#include "backend/vulkan/barriers.hpp"
#include "backend/vulkan/queue.hpp"

namespace gpubench::vulkan {

// A driver limits the size of an allocation, so the tensors lie in several.
struct Placement {
  struct Block {
    Place place = Place::device;
    std::int64_t bytes = 0;
  };
  std::vector<Block> blocks;
  std::vector<Extent> extents;  // By tensor.

  std::int64_t bytes_in(Place place) const;
};

// Throws Unsupported for a tensor that no buffer can hold, or that is on another card.
Placement place_tensors(const Graph& graph, std::int64_t largest_buffer_bytes, bool separately);

class TensorMemory {
 public:
  // `staging` is in the host's memory, and has kStagingBytes.
  static constexpr std::int64_t kStagingBytes = 16 << 20;
  TensorMemory(const Graph& graph, const Device& device, const Allocator& allocator, Queue& queue,
               const Buffer& staging, Placement placement);

  const std::vector<Extent>& extents() const { return placement_.extents; }
  Address address(TensorId tensor) const;  // 0 for an empty id.

  // These wait for the work before them, and for their own.
  void write(TensorId tensor, std::int64_t offset, std::span<const std::byte> bytes);
  void read(TensorId tensor, std::int64_t offset, std::span<std::byte> bytes);
  void read(const Buffer& buffer, std::int64_t offset, std::span<std::byte> bytes);
  // These only record a command.
  void set_every_bit(TensorId tensor);
  void copy(TensorId from, TensorId to, std::int64_t offset, std::int64_t bytes);

 private:
  const Buffer& buffer_of(TensorId tensor) const { return buffers_.at(extents().at(tensor.index).block); }
  std::int64_t offset_of(TensorId tensor, std::int64_t offset, std::size_t bytes) const;
  void record_copy(const Buffer& from, std::int64_t from_offset, const Buffer& to, std::int64_t to_offset,
                   std::size_t bytes);

  const Graph& graph_;
  const Device& device_;
  Queue& queue_;
  const Buffer& staging_;
  Placement placement_;
  std::vector<Buffer> buffers_;
};

}  // namespace gpubench::vulkan
