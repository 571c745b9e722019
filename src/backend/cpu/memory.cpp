#include "backend/cpu/memory.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include "gpubench/errors.hpp"
#include "graph/memory_plan.hpp"
#include "io/units.hpp"

namespace gpubench::cpu {

Memory::Memory(const Graph& graph, const CompileOptions& options, std::int64_t available) : available_(available) {
  if (graph.peer) throw Unsupported("the CPU cannot copy to the memory of a card");
  if (options.separate_tensors) {
    for (const Tensor& tensor : graph.tensors) tensor_bytes_ += graph::aligned_size(tensor.bytes());
    graph::require_memory(tensor_bytes_, available_);
    for (const Tensor& tensor : graph.tensors) addresses_.push_back(allocate(tensor.bytes()));
    return;
  }
  const graph::MemoryPlan plan = graph::plan_memory(graph);
  tensor_bytes_ = plan.device_bytes + plan.host_bytes;
  graph::require_memory(tensor_bytes_, available_);
  // Off the start of a page. MPI copies to blocks from malloc, which begin 16 bytes into one, and a Zen 3 copies
  // slowly when the two ends are that close.
  constexpr std::int64_t kStagger = 4 * graph::kTensorAlignment;
  std::byte* device_arena = allocate(kStagger + plan.device_bytes) + kStagger;
  std::byte* host_arena = allocate(plan.host_bytes);
  for (std::size_t i = 0; i < graph.tensors.size(); ++i) {
    addresses_.push_back((graph.tensors[i].storage == Storage::host ? host_arena : device_arena) + plan.offsets[i]);
  }
}

void Memory::allocate_scratch(std::int64_t bytes) {
  graph::require_memory(tensor_bytes_ + bytes, available_);
  scratch_ = allocate(bytes);
}

std::byte* Memory::allocate(std::int64_t bytes) {
  constexpr std::int64_t kHugePage = 2 << 20;
  const bool huge = bytes >= kHugePage;
  void* block = nullptr;
  if (posix_memalign(&block, huge ? kHugePage : graph::kTensorAlignment, bytes) != 0) {
    throw Unsupported(fmt::format("the system refused {} of memory; try a smaller size", io::human_bytes(bytes)),
                      Cause::out_of_memory);
  }
  if (huge) madvise(block, bytes, MADV_HUGEPAGE);  // Fewer TLB misses, where the kernel allows it.
  return blocks_.emplace_back(static_cast<std::byte*>(block)).get();
}

}  // namespace gpubench::cpu
