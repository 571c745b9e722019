// The CUDA runtime: streams, events, graphs and launches.
#include <cuda_runtime_api.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "tests/virtual_gpu/runtime_call.hpp"
#include "tests/virtual_gpu/simt.hpp"

using namespace gpubench::virtual_gpu;

struct CUevent_st {
  const Device* device = nullptr;
  bool timed = true;
  std::shared_ptr<Stream> stream;  // Null until it is recorded.
  std::uint64_t position = 0;      // In the stream or, for a captured event, among the nodes.
  double time = 0;
  std::shared_ptr<Capture> capture;
  bool reached = false;  // The host has waited for it.
  bool asked_about = false;
};

struct CUgraph_st {
  std::vector<Work> nodes;
};

struct CUgraphExec_st {
  const Device* device = nullptr;
  std::vector<Work> nodes;
};

namespace {

constexpr double kThreadSeconds = 1e-9;
constexpr double kSavedByGraph = kLaunchSeconds / 4;

cudaError_t spoil(Capture& capture, cudaError_t error, std::string_view why) {
  capture.invalid = true;
  return refuse(error, why);
}

// A stream that waits for a captured event joins the capture. Nodes replay in the order of their capture.
cudaError_t wait_in_capture(Stream& stream, const CUevent_st& event) {
  if (!event.capture || event.capture != event.stream->capture) {
    if (!stream.capture) return refuse(cudaErrorInvalidValue, "the event was recorded in a capture that has ended");
    return spoil(*stream.capture, cudaErrorStreamCaptureIsolation, "a capture waits for work outside of it");
  }
  stream.capture = event.capture;
  auto& unjoined = event.capture->unjoined;
  const auto fork = unjoined.find(event.stream.get());
  if (&stream == event.capture->origin && fork != unjoined.end() && fork->second <= event.position)
    unjoined.erase(fork);
  return cudaSuccess;
}

bool is_complete(const CUevent_st& event) { return event.reached || machine().now() >= event.time; }

void run_kernel(Device& device, const gpubench::simt::Grid& grid) {
  using gpubench::simt::Order;
  while (device.card.number(Fault::hung_kernel) == grid.threads.x) pause();
  if (device.card.number(Fault::faulty_kernel) == grid.threads.x) {
    device.sticky_error = cudaErrorIllegalAddress;
    return;
  }
  device.memory.open_all();
  const Order order = profile().has(Fault::reverse) ? Order::reverse : Order::forward;
  if (const auto problem = gpubench::simt::run(grid, order, device.card.compute_capability)) {
    device.fail(cudaErrorLaunchFailure, *problem);
  }
  std::byte* const stuck = device.card.has(Fault::stuck_bit) ? device.memory.middle_of_largest() : nullptr;
  if (stuck != nullptr) *stuck |= std::byte{0x10};
}

}  // namespace

void gpubench::simt::enqueue(Grid grid, cudaStream_t handle) {
  stream_call(handle, [&](Stream& stream) {
    Device& device = *stream.device;
    if (device.card.has(Fault::no_image)) return cudaErrorNoKernelImageForDevice;
    if (const auto problem = launch_problem(grid)) return refuse(cudaErrorInvalidConfiguration, *problem);
    const double threads = 1.0 * grid.blocks.x * grid.blocks.y * grid.blocks.z * grid.threads.x * grid.threads.y;
    stream.enqueue(
        {[&device, grid = std::move(grid)] { run_kernel(device, grid); }, kLaunchSeconds + threads * kThreadSeconds});
    return cudaSuccess;
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* handle, unsigned flags) {
  return device_call([&](Device& device) {
    if (flags != cudaStreamNonBlocking) return refuse(cudaErrorInvalidValue, "blocking streams have no double");
    *handle =
        reinterpret_cast<cudaStream_t>(device.streams.emplace_back(std::make_shared<Stream>(Stream{&device})).get());
    return cudaSuccess;
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t handle) {
  return stream_call(handle, [&](Stream& stream) {
    if (handle == nullptr) return refuse(cudaErrorInvalidResourceHandle, "the default stream cannot be destroyed");
    machine().wait_for(stream, stream.queued, 0);
    std::erase_if(stream.device->streams, [&](const auto& other) { return other.get() == &stream; });
    return cudaSuccess;
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t handle) {
  return stream_call(handle, [&](Stream& stream) {
    if (stream.capture) return spoil(*stream.capture, cudaErrorStreamCaptureUnsupported, "a capture is waited for");
    return machine().wait_for(stream, stream.queued, stream.busy_until);
  });
}

// Work is never done at the first asking. Asking again stands for all the polling until it is.
cudaError_t cudaStreamQuery(cudaStream_t handle) {
  return stream_call(handle, [&](Stream& stream) {
    if (stream.capture) return spoil(*stream.capture, cudaErrorStreamCaptureUnsupported, "a capture is queried");
    if (std::exchange(stream.asked_about, stream.queued) != stream.queued && !stream.pending.empty()) {
      return cudaErrorNotReady;
    }
    return machine().poll(stream, stream.queued, stream.busy_until);
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t handle, cudaEvent_t event, unsigned /*flags*/) {
  return stream_call(handle, [&](Stream& stream) {
    if (!event->stream) return cudaSuccess;
    if (event->capture || stream.capture) return wait_in_capture(stream, *event);
    stream.busy_until = std::max(stream.busy_until, event->time);
    stream.enqueue({[other = event->stream, position = event->position] { other->run_through(position); }});
    return cudaSuccess;
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return device_call([&](Device& device) {
    *event = new CUevent_st{.device = &device, .timed = (flags & cudaEventDisableTiming) == 0};
    return cudaSuccess;
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return device_call([](Device&) { return cudaSuccess; });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t handle) {
  return stream_call(handle, [&](Stream& stream) {
    if (event->device != stream.device) return refuse(cudaErrorInvalidResourceHandle, "the event is another card's");
    const bool early = event->timed && stream.device->card.has(Fault::missing_sync);
    event->stream = stream.device->stream(handle);
    event->capture = stream.capture;
    event->position = stream.capture ? stream.capture->nodes.size() : stream.queued;
    event->time = std::max(machine().now(), stream.busy_until);
    if (early) event->time = (machine().now() + event->time) / 2;
    event->reached = event->asked_about = false;
    return cudaSuccess;
  });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t handle, unsigned flags) {
  if (flags == cudaEventRecordDefault) return cudaEventRecord(event, handle);
  return stream_call(handle, [&](Stream& stream) {
    if (flags != cudaEventRecordExternal) return refuse(cudaErrorInvalidValue, "there is no such flag for an event");
    if (!stream.capture) return refuse(cudaErrorIllegalState, "an external event is recorded outside of a capture");
    stream.enqueue({.event = event});
    return cudaSuccess;
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return device_call([&](Device&) {
    if (event->capture) return spoil(*event->capture, cudaErrorCapturedEvent, "a captured event is waited for");
    event->reached = true;
    return event->stream ? machine().wait_for(*event->stream, event->position, event->time) : cudaSuccess;
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return device_call([&](Device&) {
    if (event->capture) return spoil(*event->capture, cudaErrorCapturedEvent, "a captured event is queried");
    if (!event->stream || event->reached) return cudaSuccess;
    if (!std::exchange(event->asked_about, true)) return cudaErrorNotReady;
    const cudaError_t status = machine().poll(*event->stream, event->position, event->time);
    event->reached = status == cudaSuccess;
    return status;
  });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return device_call([&](Device&) {
    for (const CUevent_st* event : {start, end}) {
      if (event->capture) return refuse(cudaErrorCapturedEvent, "a captured event has no time");
      if (!event->stream || !event->timed) return refuse(cudaErrorInvalidResourceHandle, "the event has no time");
      if (!is_complete(*event)) return cudaErrorNotReady;
    }
    *milliseconds = static_cast<float>((end->time - start->time) * 1e3);
    return cudaSuccess;
  });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t handle, cudaStreamCaptureMode /*mode*/) {
  return stream_call(handle, [&](Stream& stream) {
    if (handle == nullptr) return refuse(cudaErrorStreamCaptureUnsupported, "the default stream cannot be captured");
    if (stream.capture) return refuse(cudaErrorIllegalState, "the stream is already being captured");
    stream.capture = std::make_shared<Capture>(Capture{.origin = &stream});
    return cudaSuccess;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t* graph) {
  *graph = nullptr;
  return device_call([&](Device& device) {
    const std::shared_ptr<Stream> origin = device.stream(handle);
    const std::shared_ptr<Capture> capture = origin ? origin->capture : nullptr;
    if (!capture || capture->origin != origin.get()) return refuse(cudaErrorIllegalState, "no capture began here");
    for (const auto& stream : device.streams) {
      if (stream->capture == capture) stream->capture.reset();
    }
    if (capture->invalid) return cudaErrorStreamCaptureInvalidated;
    if (!capture->unjoined.empty()) return refuse(cudaErrorStreamCaptureUnjoined, "a forked stream did not rejoin");
    *graph = new CUgraph_st{std::move(capture->nodes)};
    return cudaSuccess;
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  return uncapturable_call([&](Device& device) {
    if (graph == nullptr) return refuse(cudaErrorInvalidValue, "there is no graph to instantiate");
    *executable = new CUgraphExec_st{&device, graph->nodes};
    return cudaSuccess;
  });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t handle) {
  return stream_call(handle, [&](Stream& stream) {
    if (executable->device != stream.device) return refuse(cudaErrorInvalidValue, "the graph is another card's");
    for (Work node : executable->nodes) {
      if (node.event != nullptr) {
        if (const cudaError_t status = cudaEventRecord(node.event, handle); status != cudaSuccess) return status;
        continue;
      }
      if (node.from_library && stream.device->card.has(Fault::lossy_graph)) node.run = [] {};
      node.seconds -= kSavedByGraph;
      stream.enqueue(std::move(node));
    }
    return cudaSuccess;
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  if (graph == nullptr) return driver_call([] { return cudaErrorInvalidValue; });
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  if (executable == nullptr) return driver_call([] { return cudaErrorInvalidValue; });
  delete executable;
  return cudaSuccess;
}
