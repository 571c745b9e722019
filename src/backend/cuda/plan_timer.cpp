#include "backend/cuda/plan_timer.hpp"

#include <stdexcept>

namespace gpubench::cuda {

double PlanTimer::seconds(std::size_t plan, const std::function<void()>& launch) {
  Runs& runs = runs_[plan];
  // A kernel's first launch does things that a capture forbids.
  if (++runs.count == 2 && replayed_) {
    try {
      runs.graph = streams_.capture([&] { queue(launch, cudaEventRecordExternal); });
      return replay(runs.graph);
    } catch (const std::runtime_error&) {
      runs.graph.reset();
      streams_.confirm_device_is_sound();  // Then only the graph was refused, and plain launches will do.
    }
  }
  if (runs.graph) return replay(runs.graph);
  queue(launch, cudaEventRecordDefault);
  return seconds_between(start_, stop_);
}

// Emptying the cache also keeps the card busy while the host queues the first launch.
void PlanTimer::queue(const std::function<void()>& launch, unsigned event_flags) {
  constexpr int kAnyByte = 0xA5;
  if (!scratch_.empty())
    check(cudaMemsetAsync(scratch_.data(), kAnyByte, scratch_.size(), streams_.main()), "cudaMemsetAsync");
  check(cudaEventRecordWithFlags(start_.get(), streams_.main(), event_flags), "cudaEventRecordWithFlags");
  launch();
  check(cudaEventRecordWithFlags(stop_.get(), streams_.main(), event_flags), "cudaEventRecordWithFlags");
}

double PlanTimer::replay(const GraphExec& graph) {
  check(cudaGraphLaunch(graph.get(), streams_.main()), "cudaGraphLaunch");
  streams_.synchronize();
  return seconds_between(start_, stop_);
}

}  // namespace gpubench::cuda
