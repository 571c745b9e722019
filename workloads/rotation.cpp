#include "workloads/rotation.hpp"

#include "workloads/parameters.hpp"

namespace gpubench::workloads {

graph::Cost add_steps_in_turn(Job& job, const DeviceInfo& device,
                              const std::function<TensorId(const graph::Builder&)>& add_step) {
  constexpr std::size_t kMostSteps = 64;
  do {
    const graph::Builder step(job.graph, "step");
    const TensorId answer = add_step(step);
    if (job.steps.empty()) job.answers = {answer};
    job.steps.push_back({step.routine()});
  } while (job.steps.size() < kMostSteps && stays_in_cache(job, device));
  return graph::cost_of(job.graph, job.steps.front().front());
}

bool stays_in_cache(const Job& job, const DeviceInfo& device) {
  const double bytes =
      graph::cost_of(job.graph, job.steps.front().front()).bytes * static_cast<double>(job.steps.size());
  return bytes < kCacheMultiple * static_cast<double>(device.cache_bytes);
}

}  // namespace gpubench::workloads
