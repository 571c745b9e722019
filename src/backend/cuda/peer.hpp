// The second card of a program that has Storage::peer tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "backend/cuda/runtime.hpp"
#include "gpubench/graph.hpp"

namespace gpubench::cuda {

int current_device();

// While it lives, peer access between that card and the current one is on in both directions, or off in both.
class Peer {
 public:
  // Throws Unsupported if the card cannot be opened, or reached directly where that is asked for.
  explicit Peer(const PeerCard& card);
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer();

  // Throws Unsupported if there is no room.
  std::byte* allocate(std::int64_t bytes);
  // Queues work on that card's own stream, and waits for it. Nothing of it crosses the link between the cards.
  void run(const std::function<void(cudaStream_t)>& queue_work);

 private:
  void open(bool direct);
  void close();

  int home_ = current_device();
  int index_;
  bool had_access_ = false;  // The current card could reach it already, so a library is using it.
  Stream stream_;
  std::vector<DeviceMemory> memory_;
};

}  // namespace gpubench::cuda
