#include "backend/cuda/peer.hpp"

#include <fmt/format.h>

#include "gpubench/errors.hpp"
#include "io/units.hpp"

namespace gpubench::cuda {
namespace {

// Makes another card the current one for a while.
class Visit {
 public:
  Visit(int card, int home) : home_(home) { check(cudaSetDevice(card), "cudaSetDevice"); }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit() { cudaSetDevice(home_); }

 private:
  int home_;
};

// Of the current card to the memory of `other`. Returns whether it was on before.
bool set_access(int other, bool on) {
  const cudaError_t status = on ? cudaDeviceEnablePeerAccess(other, 0) : cudaDeviceDisablePeerAccess(other);
  if (status == cudaSuccess) return !on;
  cudaGetLastError();
  if (status == cudaErrorPeerAccessAlreadyEnabled) return true;
  const bool impossible = status == cudaErrorPeerAccessUnsupported || status == cudaErrorInvalidDevice;
  if (!on && (status == cudaErrorPeerAccessNotEnabled || impossible)) return false;
  if (impossible || status == cudaErrorTooManyPeers) {
    throw Unsupported(fmt::format("peer access to cuda:{} was refused: {}; route=host works", other, describe(status)));
  }
  check(status, on ? "cudaDeviceEnablePeerAccess" : "cudaDeviceDisablePeerAccess");
  return false;
}

}  // namespace

int current_device() {
  int index = 0;
  check(cudaGetDevice(&index), "cudaGetDevice");
  return index;
}

Peer::Peer(const PeerCard& card) : index_(card.index) {
  // This makes a context there, which a card in exclusive mode may refuse.
  const cudaError_t status = cudaSetDevice(index_);
  cudaGetLastError();
  check(cudaSetDevice(home_), "cudaSetDevice");
  if (status != cudaSuccess) throw Unsupported(fmt::format("cuda:{} cannot be opened: {}", index_, describe(status)));
  try {
    open(card.direct);
  } catch (...) {
    close();
    throw;
  }
}

Peer::~Peer() { close(); }

void Peer::open(bool direct) {
  had_access_ = set_access(index_, direct);
  const Visit visit(index_, home_);
  set_access(home_, direct);
  stream_ = make_stream();
}

// A context left on that card would take its memory, and count as another process in its next cases. These calls can
// fail only after a fault that has been reported already, or because access is as they would set it.
void Peer::close() {
  had_access_ ? cudaDeviceEnablePeerAccess(index_, 0) : cudaDeviceDisablePeerAccess(index_);
  if (cudaSetDevice(index_) == cudaSuccess) {
    memory_.clear();
    stream_.reset();
    if (!had_access_) {
      cudaDeviceDisablePeerAccess(home_);
      cudaDeviceReset();
    }
  }
  cudaSetDevice(home_);
  cudaGetLastError();
}

std::byte* Peer::allocate(std::int64_t bytes) {
  const Visit visit(index_, home_);
  std::size_t free = 0, total = 0;
  check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
  if (bytes > static_cast<std::int64_t>(free)) {
    throw Unsupported(fmt::format("does not fit: needs {} on cuda:{} and {} is free; try a smaller size",
                                  io::human_bytes(bytes), index_, io::human_bytes(free)));
  }
  return memory_.emplace_back(allocate_on_device(bytes)).get();
}

void Peer::run(const std::function<void(cudaStream_t)>& queue_work) {
  const Visit visit(index_, home_);
  queue_work(stream_.get());
  check(cudaStreamSynchronize(stream_.get()), "cudaStreamSynchronize");
}

}  // namespace gpubench::cuda
