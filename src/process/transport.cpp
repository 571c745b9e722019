#include "process/transport.hpp"

#include <poll.h>

namespace gpubench::process {

void LocalTransport::start(int rank, double /*timeout_s*/) {
  if (!started(rank)) workers_[rank] = std::make_unique<Worker>();
}

void LocalTransport::send(int rank, Request request) {
  if (started(rank)) workers_[rank]->send(std::move(request));
}

std::vector<std::pair<int, Reply>> LocalTransport::poll() {
  constexpr int kTickMs = 50;
  std::vector<pollfd> sockets;
  for (const auto& [rank, worker] : workers_) {
    if (!worker->ended()) sockets.push_back({.fd = worker->descriptor(), .events = POLLIN});
  }
  ::poll(sockets.data(), sockets.size(), kTickMs);
  std::vector<std::pair<int, Reply>> replies;
  for (const auto& [rank, worker] : workers_) {
    for (Reply& reply : worker->poll(0)) replies.emplace_back(rank, std::move(reply));
  }
  return replies;
}

void LocalTransport::kill(int rank) {
  if (started(rank)) workers_[rank]->kill();
  workers_.erase(rank);
}

}  // namespace gpubench::process
