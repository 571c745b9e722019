#include "process/channel.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <system_error>

namespace gpubench::process {

std::array<Channel, 2> Channel::pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot start a worker");
  return {Channel(io::Descriptor(ends[0])), Channel(io::Descriptor(ends[1]))};
}

void Channel::send(const std::string& message) {
  const std::size_t length = message.size();
  io::write_all(socket_.get(), std::string(reinterpret_cast<const char*>(&length), sizeof length) + message);
}

std::optional<std::string> Channel::receive(double seconds) {
  while (true) {
    std::size_t length = 0;
    if (unread_.size() >= sizeof length) std::memcpy(&length, unread_.data(), sizeof length);
    if (unread_.size() >= sizeof length + length) {
      std::string message = unread_.substr(sizeof length, length);
      unread_.erase(0, sizeof length + length);
      return message;
    }
    pollfd readable{.fd = socket_.get(), .events = POLLIN};
    if (closed_ || ::poll(&readable, 1, static_cast<int>(std::ceil(seconds * 1000))) <= 0) return std::nullopt;
    std::array<char, 1 << 14> block{};
    const ssize_t count = read(socket_.get(), block.data(), block.size());
    closed_ = count <= 0;
    if (!closed_) unread_.append(block.data(), static_cast<std::size_t>(count));
  }
}

}  // namespace gpubench::process
