// A second copy of this program that serves requests, so that a crash, a hang or a poisoned device ends only it.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <thread>
#include <vector>

#include "process/channel.hpp"
#include "process/messages.hpp"

namespace gpubench::process {

class Worker {
 public:
  // Create it on the main thread: the kernel kills a worker when the thread that started it ends.
  Worker();
  // A thread of this process instead, for work that needs its MPI. It cannot be killed.
  explicit Worker(const std::function<void(Channel)>& serve);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  // Closes the channel, gives the worker a moment to exit, and kills it if it stays.
  ~Worker();

  void send(Request request) { channel_.send(serialize(std::move(request))); }
  // All that it has sent, waiting that long for the first. Once it has ended, it gives its Failure every time.
  std::vector<Reply> poll(double seconds);
  bool ended() const { return failure_.has_value(); }
  int descriptor() const { return channel_.descriptor(); }
  void kill();

 private:
  std::optional<int> wait_for_exit();

  pid_t id_ = 0;
  Channel channel_;
  std::optional<Failure> failure_;
  std::jthread thread_;
};

// The worker's end. Throws BadInput in a process that no Worker started.
Channel channel_to_parent();

}  // namespace gpubench::process
