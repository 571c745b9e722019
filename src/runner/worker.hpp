// A second copy of this program that does one task, so that a crash, a hang or a poisoned device ends only it.
// Messages are JSON, on a socket of their own: what a library prints cannot get among them.
#pragma once

#include <sys/types.h>

#include <array>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "io/files.hpp"
#include "io/json.hpp"

namespace gpubench::runner {

// One end of the socket.
class Channel {
 public:
  explicit Channel(io::Descriptor socket = io::Descriptor()) : socket_(std::move(socket)) {}

  // A message to a process that has gone is dropped: `receive` tells.
  void send(const io::Json& message);
  // The next message, or nothing if none came in time, a signal came or the other end has closed.
  std::optional<io::Json> receive(double seconds);
  // Waits for as long as it takes. Nothing once the other end has closed.
  std::optional<io::Json> receive();
  bool closed() const { return closed_; }
  int descriptor() const { return socket_.get(); }

 private:
  io::Descriptor socket_;
  std::string unread_;
  bool closed_ = false;
};

// The two ends of a new socket.
std::array<io::Descriptor, 2> socket_pair();

// The worker crashed, was killed or went silent, and is gone. The message says which, as in "the worker crashed".
struct WorkerLost : std::runtime_error {
  explicit WorkerLost(const std::string& cause, bool by_its_own_fault = false)
      : runtime_error(cause), crashed(by_its_own_fault) {}
  bool crashed;  // A signal of its own making ended it.
};

// The parent's side. Create it on the main thread: the kernel kills a worker when the thread that started it ends.
class Worker {
 public:
  // `task` is one of those in cli/worker.cpp.
  explicit Worker(std::string_view task);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  // Closes the channel, gives the worker a moment to leave, and kills it if it stays.
  ~Worker();

  void send(const io::Json& message) { channel_.send(message); }
  // Throws WorkerLost if it ends or is silent for that long, and Interrupted on Ctrl-C. It is killed either way.
  io::Json receive(double timeout_s);
  // For watching several workers in turn: nothing if no message came in time. Throws WorkerLost if it has ended.
  std::optional<io::Json> poll(double seconds);
  // Returns when there is more to poll from one of them, a signal comes, or the time has passed.
  static void await_any(const std::vector<Worker*>& workers, double seconds);
  void kill();

 private:
  std::optional<int> wait_for_exit(double seconds);

  pid_t id_ = 0;
  Channel channel_;
};

// The worker's side. Throws BadInput in a process that no Worker started.
Channel channel_to_parent();

}  // namespace gpubench::runner
