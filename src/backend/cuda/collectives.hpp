// Collectives through NCCL, with one card in each process.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backend/cuda/nccl_api.hpp"
#include "backend/cuda/streams.hpp"
#include "gpubench/device.hpp"
#include "gpubench/team.hpp"

namespace gpubench::cuda {

// NCCL on one card. Making a communicator takes seconds, so that of the last team is kept; keeping those of every
// pair under MPI would fill the card.
class Nccl {
 public:
  Nccl(const Platform& platform, const DeviceInfo& card);  // Throws Unsupported.
  Nccl(const Nccl&) = delete;
  Nccl& operator=(const Nccl&) = delete;
  ~Nccl() { discard(); }

  const NcclApi& api() const { return api_; }
  NcclApi::Comm communicator() const { return communicator_; }
  bool connects(const Team& team) const { return communicator_ != nullptr && global_ranks_ == team.global_ranks(); }
  void keep(NcclApi::Comm communicator, const Team& team);
  // Ends the communicator's work and frees it. No CUDA graph may hold it, or NCCL waits for ever.
  void discard();

 private:
  NcclApi api_;
  NcclApi::Comm communicator_ = nullptr;
  std::vector<int> global_ranks_;
};

// One program's traffic with its team. Any call may throw TeamBroken.
class Collectives {
 public:
  struct Part {
    const void* x;
    void* out;
    std::size_t elements;
    NcclApi::Type type;
  };

  Collectives(Nccl& nccl, Team& team, Streams& streams)
      : nccl_(nccl), api_(nccl.api()), team_(team), streams_(streams) {}

  const Team& team() const { return team_; }
  // What NCCL may yet take of the card's memory: it sets up each route when that is first used.
  std::int64_t reserved_bytes(const DeviceInfo& card) const;

  // Every member calls these two at the same point, outside any capture.
  void connect();
  std::vector<std::string> gather(const std::string& mine);

  // They only queue work.
  void all_reduce(std::span<const Part> parts, bool mean, cudaStream_t stream);
  void broadcast(void* data, std::size_t bytes, int from, cudaStream_t stream);
  void send(const void* x, std::size_t bytes, int to, cudaStream_t stream);
  void receive(void* out, std::size_t bytes, int from, cudaStream_t stream);
  // A CUDA graph with collectives has been queued.
  void note_replay() { watch(std::nullopt); }

  // For a program that is ending, and has destroyed its graphs: afterwards no queued work waits for another member.
  void leave() noexcept;

 private:
  struct Route {
    int from, to;
    bool operator==(const Route&) const = default;
  };

  void watch(std::optional<Route> route);
  void require_no_error();
  void require(NcclApi::Status status, std::string_view call);
  std::string parties() const;

  Nccl& nccl_;
  const NcclApi& api_;
  Team& team_;
  Streams& streams_;
  std::optional<Route> only_route_;  // Of all that is under way, for messages.
  bool connected_ = false, broken_ = false;
};

}  // namespace gpubench::cuda
