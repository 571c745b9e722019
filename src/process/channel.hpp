// One end of a socket that carries whole messages. What a library prints cannot get among them.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "io/files.hpp"

namespace gpubench::process {

class Channel {
 public:
  explicit Channel(io::Descriptor socket = io::Descriptor()) : socket_(std::move(socket)) {}
  static std::array<Channel, 2> pair();

  // A message to a process that has gone is dropped: `receive` tells.
  void send(const std::string& message);
  // The next message, or nothing if none came in time, a signal came or the other end has closed.
  std::optional<std::string> receive(double seconds);
  bool closed() const { return closed_; }
  int descriptor() const { return socket_.get(); }

 private:
  io::Descriptor socket_;
  std::string unread_;
  bool closed_ = false;
};

}  // namespace gpubench::process
