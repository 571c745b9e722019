#include "backend/cuda/streams.hpp"

#include <exception>
#include <thread>
#include <utility>

namespace gpubench::cuda {
namespace {

void make_wait(const Stream& waiting, const Stream& working, const Event& event) {
  check(cudaEventRecord(event.get(), working.get()), "cudaEventRecord");
  check(cudaStreamWaitEvent(waiting.get(), event.get(), 0), "cudaStreamWaitEvent");
}

}  // namespace

cudaStream_t Streams::fork() {
  make_wait(side_, main_, forked_);
  side_has_work_ = true;
  return side_.get();
}

void Streams::join() {
  if (std::exchange(side_has_work_, false)) make_wait(main_, side_, joined_);
}

void Streams::synchronize() {
  settle();
  join();
  check(cudaStreamSynchronize(main()), "cudaStreamSynchronize");
}

void Streams::confirm_device_is_sound() {
  cudaGetLastError();
  synchronize();
}

void Streams::settle() {
  if (!is_watched()) return;
  join();
  poll([this] { return cudaStreamQuery(main()); });
  lookout_ = nullptr;
}

void Streams::settle(const Event& event) {
  if (is_watched()) poll([&] { return cudaEventQuery(event.get()); });
}

// It spins, as CUDA's own waits do: a sleep would show in the wall clock.
void Streams::poll(const std::function<cudaError_t()>& query) const {
  cudaError_t status = query();
  for (; status == cudaErrorNotReady; status = query()) {
    cudaGetLastError();  // Or the next launch might report it as its own.
    lookout_();
    std::this_thread::yield();
  }
  check(status, "waiting for the card");
}

GraphExec Streams::capture(const std::function<void()>& queue_work) {
  join();  // A graph cannot wait for work outside it.
  // The global mode would also forbid calls in other threads.
  check(cudaStreamBeginCapture(main(), cudaStreamCaptureModeThreadLocal), "cudaStreamBeginCapture");
  std::exception_ptr failure;
  try {
    queue_work();
    join();
  } catch (...) {
    failure = std::current_exception();
    side_has_work_ = false;
  }
  cudaGraph_t captured = nullptr;
  const cudaError_t ended = cudaStreamEndCapture(main(), &captured);
  const Owner<cudaGraph_t, cudaGraphDestroy> graph(captured);
  if (failure) {
    cudaGetLastError();
    std::rethrow_exception(failure);
  }
  check(ended, "cudaStreamEndCapture");
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiateWithFlags(&executable, graph.get(), 0), "cudaGraphInstantiateWithFlags");
  return GraphExec(executable);
}

}  // namespace gpubench::cuda
