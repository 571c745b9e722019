#include "backend/vulkan/tensor_memory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <stdexcept>
#include <utility>

#include "graph/memory_plan.hpp"
#include "io/units.hpp"

namespace gpubench::vulkan {

std::int64_t Placement::bytes_in(Place place) const {
  std::int64_t total = 0;
  for (const Block& block : blocks) total += block.place == place ? graph::aligned_size(block.bytes) : 0;
  return total;
}

Placement place_tensors(const Graph& graph, std::int64_t largest_buffer_bytes, bool separately) {
  std::int64_t block_bytes = std::min(std::int64_t{1} << 30, largest_buffer_bytes);
  for (const Tensor& tensor : graph.tensors) {
    if (tensor.storage == Storage::peer) throw Unsupported("Vulkan has no copies from one card to another");
    if (tensor.bytes() > largest_buffer_bytes) {
      throw Unsupported(fmt::format("{} takes {}, and one Vulkan buffer here holds {}; try a smaller batch or size",
                                    tensor.name, io::human_bytes(static_cast<double>(tensor.bytes())),
                                    io::human_bytes(static_cast<double>(largest_buffer_bytes))));
    }
    block_bytes = std::max(block_bytes, graph::aligned_size(tensor.bytes()));
  }
  const graph::MemoryPlan plan = separately ? graph::MemoryPlan{} : graph::plan_memory(graph, block_bytes);
  Placement placement;
  std::map<std::pair<Place, std::int64_t>, std::size_t> blocks;
  for (std::int64_t index = 0; index < std::ssize(graph.tensors); ++index) {
    const Tensor& tensor = graph.tensors[index];
    const Place place = tensor.storage == Storage::host ? Place::host : Place::device;
    const std::int64_t start = separately ? index * block_bytes : plan.offsets[index];
    const auto [block, is_new] = blocks.try_emplace({place, start / block_bytes}, placement.blocks.size());
    if (is_new) placement.blocks.push_back({place});
    const Extent extent{block->second, start % block_bytes, tensor.bytes()};
    std::int64_t& end = placement.blocks[extent.block].bytes;
    end = std::max(end, extent.offset + extent.bytes);
    placement.extents.push_back(extent);
  }
  return placement;
}

TensorMemory::TensorMemory(const Graph& graph, const Device& device, const Allocator& allocator, Queue& queue,
                           const Buffer& staging, Placement placement)
    : graph_(graph), device_(device), queue_(queue), staging_(staging), placement_(std::move(placement)) {
  for (const Placement::Block& block : placement_.blocks)
    buffers_.push_back(allocator.allocate(block.bytes, block.place));
}

Address TensorMemory::address(TensorId tensor) const {
  return tensor ? buffer_of(tensor).address + offset_of(tensor, 0, 0) : 0;
}

std::int64_t TensorMemory::offset_of(TensorId tensor, std::int64_t offset, std::size_t bytes) const {
  const Extent& extent = extents().at(tensor.index);
  if (offset < 0 || offset + static_cast<std::int64_t>(bytes) > extent.bytes)
    throw std::out_of_range("an access runs past the end of " + graph_[tensor].name);
  return extent.offset + offset;
}

void TensorMemory::record_copy(const Buffer& from, std::int64_t from_offset, const Buffer& to, std::int64_t to_offset,
                               std::size_t bytes) {
  const VkBufferCopy region{static_cast<VkDeviceSize>(from_offset), static_cast<VkDeviceSize>(to_offset), bytes};
  device_.api().vkCmdCopyBuffer(queue_.commands(), from.handle, to.handle, 1, &region);
}

void TensorMemory::write(TensorId tensor, std::int64_t offset, std::span<const std::byte> bytes) {
  const std::int64_t start = offset_of(tensor, offset, bytes.size());
  for (std::int64_t done = 0; done < std::ssize(bytes); done += kStagingBytes) {
    const std::size_t piece = std::min(kStagingBytes, std::ssize(bytes) - done);
    std::memcpy(staging_.mapped, &bytes[done], piece);
    queue_.barrier();
    record_copy(staging_, 0, buffer_of(tensor), start + done, piece);
    queue_.wait();
  }
}

void TensorMemory::read(TensorId tensor, std::int64_t offset, std::span<std::byte> bytes) {
  read(buffer_of(tensor), offset_of(tensor, offset, bytes.size()), bytes);
}

void TensorMemory::read(const Buffer& buffer, std::int64_t offset, std::span<std::byte> bytes) {
  for (std::int64_t done = 0; done < std::ssize(bytes); done += kStagingBytes) {
    const std::size_t piece = std::min(kStagingBytes, std::ssize(bytes) - done);
    queue_.barrier();
    record_copy(buffer, offset + done, staging_, 0, piece);
    queue_.wait();
    std::memcpy(&bytes[done], staging_.mapped, piece);
  }
}

void TensorMemory::set_every_bit(TensorId tensor) {
  const Extent& extent = extents().at(tensor.index);
  if (extent.bytes == 0) return;
  device_.api().vkCmdFillBuffer(queue_.commands(), buffer_of(tensor).handle, extent.offset, (extent.bytes + 3) / 4 * 4,
                                ~0U);
}

void TensorMemory::copy(TensorId from, TensorId to, std::int64_t offset, std::int64_t bytes) {
  record_copy(buffer_of(from), offset_of(from, offset, bytes), buffer_of(to), offset_of(to, offset, bytes), bytes);
}

}  // namespace gpubench::vulkan
