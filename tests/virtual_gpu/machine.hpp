// The state behind the doubles: cards, their streams and the clock. Work is given its times when it is queued,
// but runs only when the host waits for it, so that a missing wait shows as a wrong answer.
#pragma once

#include <driver_types.h>

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string_view>
#include <vector>

#include "tests/virtual_gpu/memory.hpp"
#include "tests/virtual_gpu/profile.hpp"

namespace gpubench::virtual_gpu {

// So generous that half a second of warming up takes few real iterations.
inline constexpr double kLaunchSeconds = 0.1;

struct Work {
  std::function<void()> run;
  double seconds = 0;
  bool from_library = false;
  bool charged_to_default_stream = false;
  cudaEvent_t event = nullptr;  // In a graph: the node only records this.
};

// Thrown by work that has waited a little for another process, in vain. It stays first in its stream.
struct Stalled {};

struct Device;
struct Stream;

struct Capture {
  const Stream* origin = nullptr;
  std::vector<Work> nodes;
  std::map<Stream*, std::size_t> unjoined;  // Forked streams, and how many nodes there were after their last.
  bool invalid = false;
};

struct Stream {
  Device* device = nullptr;
  std::deque<std::function<void()>> pending;
  std::uint64_t queued = 0, asked_about = 0;
  double busy_until = 0;
  std::shared_ptr<Capture> capture;

  void enqueue(Work work);
  // Runs the first `count` items that were ever queued.
  void run_through(std::uint64_t count);
};

struct Device {
  Card card;
  Memory memory;
  std::vector<std::shared_ptr<Stream>> streams;  // The default stream is first.
  cudaError_t sticky_error = cudaSuccess;
  std::int64_t library_runs = 0;
  std::set<const Device*> reaches;  // Peer access is enabled to these.
  std::map<const Device*, std::int64_t> copies_sent;
  std::atomic<double> seconds_worked = 0, busy_until = 0;  // NVML reads these from any thread.
  std::atomic<bool> has_context = false;

  explicit Device(Card installed);
  // Null unless the handle is one of this card's streams.
  std::shared_ptr<Stream> stream(cudaStream_t handle) const;
  // Whether the card has the fault, and has done the seconds of work after which it shows.
  bool has_developed(Fault fault) const;
  void fail(cudaError_t error, std::string_view why);
};

class Machine {
 public:
  explicit Machine(const Profile& installed);

  std::deque<Device> devices;  // In PCI order.
  std::map<const std::byte*, std::size_t> pinned;
  std::recursive_mutex mutex;  // Held for the whole of each CUDA call.

  // As CUDA numbers them: fastest first, unless CUDA_DEVICE_ORDER or CUDA_VISIBLE_DEVICES say otherwise.
  const std::vector<Device*>& visible();
  // The calling thread's device.
  Device& current();
  void select(int ordinal);

  // Real time until the process first waits for a card; from then on, only such waits move it far.
  double now();
  // The host waits for that much of the stream, which ends at `time`.
  cudaError_t wait_for(Stream& stream, std::uint64_t count, double time);
  cudaError_t wait_for(Device& device);
  // The same, but cudaErrorNotReady if the work stalls.
  cudaError_t poll(Stream& stream, std::uint64_t count, double time);

 private:
  std::vector<Device*> visible_;
  std::once_flag numbered_;
  std::atomic<double> virtual_now_ = 0;
};

Machine& machine();
// For tests of the doubles: a new machine with this profile.
void install(std::string_view profile_text);

// Tells the developer which rule a call broke, and returns the error.
void complain(std::string_view why);
template <class Status>
Status refuse(Status error, std::string_view why) {
  complain(why);
  return error;
}

}  // namespace gpubench::virtual_gpu
