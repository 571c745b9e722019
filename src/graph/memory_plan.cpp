#include "graph/memory_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#include "gpubench/errors.hpp"
#include "graph/describe.hpp"
#include "graph/job_memory.hpp"
#include "io/units.hpp"

namespace gpubench::graph {
namespace {

struct Lifetime {
  std::size_t tensor = 0;
  std::size_t first = 0, last = 0;  // Op indices, both included.
  std::int64_t bytes = 0;
  std::int64_t offset = 0;

  bool overlaps(const Lifetime& other) const { return first <= other.last && other.first <= last; }
};

std::size_t last_op_concurrent_with(const Routine& routine, std::size_t index) {
  if (!is_overlapped(routine.ops[index])) return index;
  for (; index < routine.ops.size(); ++index) {
    if (std::holds_alternative<Join>(routine.ops[index])) return index;
  }
  throw std::logic_error("a temporary of an overlapped op outlives its routine");
}

std::vector<Lifetime> lifetimes_in(const Graph& graph, const Routine& routine) {
  std::map<std::size_t, Lifetime> by_tensor;
  for (std::size_t index = 0; index < routine.ops.size(); ++index) {
    for (const TensorId id : operands(routine.ops[index]).all()) {
      if (graph[id].storage != Storage::temporary) continue;
      const auto tensor = static_cast<std::size_t>(id.index);
      Lifetime& life =
          by_tensor.try_emplace(tensor, Lifetime{tensor, index, index, aligned_size(graph[id].bytes())}).first->second;
      life.last = std::max(life.last, last_op_concurrent_with(routine, index));
    }
  }
  std::vector<Lifetime> lifetimes;
  lifetimes.reserve(by_tensor.size());
  for (const auto& [tensor, life] : by_tensor) lifetimes.push_back(life);
  return lifetimes;
}

// The first offset from this one on at which so many bytes lie within one block.
std::int64_t within_block(std::int64_t offset, std::int64_t bytes, std::int64_t block_bytes) {
  if (block_bytes == 0 || offset % block_bytes + bytes <= block_bytes) return offset;
  return (offset / block_bytes + 1) * block_bytes;
}

// Largest first, each into the lowest gap among those that it meets. Returns the bytes spanned.
std::int64_t pack(std::vector<Lifetime>& lifetimes, std::int64_t block_bytes) {
  std::ranges::stable_sort(lifetimes, std::greater<>(), &Lifetime::bytes);
  std::vector<const Lifetime*> by_offset;
  std::int64_t end = 0;
  for (Lifetime& life : lifetimes) {
    for (const Lifetime* placed : by_offset) {
      if (!life.overlaps(*placed)) continue;
      if (life.offset + life.bytes <= placed->offset) break;
      life.offset = within_block(std::max(life.offset, placed->offset + placed->bytes), life.bytes, block_bytes);
    }
    by_offset.insert(std::ranges::upper_bound(by_offset, life.offset, {}, &Lifetime::offset), &life);
    end = std::max(end, life.offset + life.bytes);
  }
  return end;
}

}  // namespace

MemoryPlan plan_memory(const Graph& graph, std::int64_t block_bytes) {
  MemoryPlan plan{.offsets = std::vector<std::int64_t>(graph.tensors.size())};
  for (std::size_t index = 0; index < graph.tensors.size(); ++index) {
    const Tensor& tensor = graph.tensors[index];
    if (tensor.storage == Storage::temporary) continue;
    std::int64_t& end = plan.bytes_of(tensor.storage);
    plan.offsets[index] = within_block(end, aligned_size(tensor.bytes()), block_bytes);
    end = plan.offsets[index] + aligned_size(tensor.bytes());
  }

  const std::int64_t persistent_bytes = within_block(plan.device_bytes, block_bytes, block_bytes);
  std::vector<bool> placed(graph.tensors.size());
  for (const Routine& routine : graph.routines) {
    std::vector<Lifetime> lifetimes = lifetimes_in(graph, routine);
    plan.device_bytes = std::max(plan.device_bytes, persistent_bytes + pack(lifetimes, block_bytes));
    for (const Lifetime& life : lifetimes) {
      if (placed[life.tensor]) throw std::logic_error(graph.tensors[life.tensor].name + " is in two routines");
      placed[life.tensor] = true;
      plan.offsets[life.tensor] = persistent_bytes + life.offset;
    }
  }
  return plan;
}

void require_memory(std::int64_t needed, std::int64_t available) { require_room({}, needed, available); }

void require_room(const Job& job, std::int64_t needed, std::int64_t available) {
  if (needed <= available) return;
  throw Unsupported(
      fmt::format("does not fit: needs {} of memory and {} is free; try {}",
                  io::human_bytes(static_cast<double>(needed)),
                  io::human_bytes(static_cast<double>(std::max<std::int64_t>(available, 0))),
                  job.what_would_fit ? job.what_would_fit(needed, needed - available) : "a smaller batch or size"),
      Cause::out_of_memory);
}

}  // namespace gpubench::graph
