#include "graph/buckets.hpp"

#include <map>
#include <stdexcept>
#include <utility>

#include "graph/describe.hpp"

namespace gpubench::graph {

void average_in_buckets(const Builder& routine, const std::vector<AllReduce::Part>& parts, std::int64_t bucket_bytes) {
  std::multimap<std::int32_t, AllReduce::Part> unfinished;
  for (const AllReduce::Part& part : parts) unfinished.emplace(part.x.index, part);

  std::vector<AllReduce::Part> bucket;
  std::int64_t bytes = 0;
  for (const Op& op : std::exchange(routine.graph().routines[routine.routine()].ops, {})) {
    routine.emit(op);
    for (const TensorId written : operands(op).writes) {
      while (const auto finished = unfinished.extract(written.index)) {
        bucket.push_back(finished.mapped());
        bytes += routine[written].bytes();
      }
    }
    if (bucket.empty() || (bytes < bucket_bytes && !unfinished.empty())) continue;
    routine.emit(AllReduce{.parts = std::exchange(bucket, {}), .mean = true, .overlapped = true});
    bytes = 0;
  }
  if (!unfinished.empty()) throw std::logic_error("the routine never writes a tensor that is to be averaged");
  routine.emit(Join{});
}

}  // namespace gpubench::graph
