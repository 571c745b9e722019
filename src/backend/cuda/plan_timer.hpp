// Times single runs of one op's plans, as they would run in a step: with their operands in memory and not in the cache.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>

#include "backend/cuda/streams.hpp"

namespace gpubench::cuda {

class PlanTimer {
 public:
  // `scratch` is device memory, which is overwritten to empty the cache. With `replayed`, each run after a plan's first
  // is a CUDA graph, where a plan of several short launches does not wait for the host between them.
  PlanTimer(Streams& streams, std::span<std::byte> scratch, bool replayed)
      : streams_(streams), scratch_(scratch), replayed_(replayed) {}

  // `launch` queues the plan on the main stream. Waits for it.
  double seconds(std::size_t plan, const std::function<void()>& launch);

 private:
  struct Runs {
    int count = 0;
    GraphExec graph;
  };
  void queue(const std::function<void()>& launch, unsigned event_flags);
  double replay(const GraphExec& graph);

  Streams& streams_;
  std::span<std::byte> scratch_;
  bool replayed_;
  Event start_ = make_event(), stop_ = make_event();
  std::map<std::size_t, Runs> runs_;  // After the events, which its graphs record.
};

}  // namespace gpubench::cuda
