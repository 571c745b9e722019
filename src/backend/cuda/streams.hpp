// The stream that all work goes to, and a second one for copies and collectives that overlap it.
#pragma once

#include <functional>
#include <utility>

#include "backend/cuda/runtime.hpp"

namespace gpubench::cuda {

using GraphExec = Owner<cudaGraphExec_t, cudaGraphExecDestroy>;

class Streams {
 public:
  cudaStream_t main() const { return main_.get(); }
  // The second stream, made to wait for what the main one holds now.
  cudaStream_t fork();
  // Makes the main stream wait for the second, if that was given work.
  void join();
  // Waits for both.
  void synchronize();
  // After a refusal. A library also declines when an earlier kernel has faulted, and then this throws DeviceFault.
  void confirm_device_is_sound();

  // What is queued depends on other processes, and may never end. Until it has, waits call `lookout` again and again,
  // which throws to give up.
  void watch(std::function<void()> lookout) { lookout_ = std::move(lookout); }
  bool is_watched() const { return lookout_ != nullptr; }
  // Waits if the work is watched, for all of it or as far as the event. It goes before any call that could block.
  void settle();
  void settle(const Event& event);

  // What `queue_work` would queue, as a graph; none of it runs. Whatever it throws, the streams are usable after.
  GraphExec capture(const std::function<void()>& queue_work);

 private:
  void poll(const std::function<cudaError_t()>& query) const;

  Stream main_ = make_stream();
  Stream side_ = make_stream();
  Event forked_ = make_event(cudaEventDisableTiming);
  Event joined_ = make_event(cudaEventDisableTiming);
  bool side_has_work_ = false;
  std::function<void()> lookout_;
};

}  // namespace gpubench::cuda
