// What a virtual NCCL communicator does when its stream runs. Each rank's data goes straight to every rank that needs
// it, so an all-reduce meets the faults of every link.
#pragma once

#include <library_types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "tests/virtual_gpu/machine.hpp"
#include "tests/virtual_gpu/nccl_meeting.hpp"

namespace gpubench::virtual_gpu {

struct NcclCall {
  enum class Kind : std::uint8_t { all_reduce, broadcast, send, receive };

  Kind kind = Kind::all_reduce;
  const void* x = nullptr;
  void* out = nullptr;
  std::size_t count = 0;
  cudaDataType type = CUDA_R_32F;
  bool mean = false;
  int peer = 0;  // Or the root.

  std::size_t bytes() const;
  bool carries(int from, int to, int own_rank) const;
};

// The calls of one group, which are one piece of work.
struct NcclGroup {
  struct Errand {
    int peer = 0;
    std::string description;  // Both ends must give the same.
    std::vector<std::size_t> calls;
  };

  std::vector<NcclCall> calls;
  std::vector<Errand> outgoing, incoming;
};

class Traffic {
 public:
  Traffic(Device& device, const std::string& address, int rank, int ranks);

  int rank() const { return rank_; }
  int ranks() const { return ranks_; }
  const Meeting& meeting() const { return meeting_; }

  NcclGroup plan(std::vector<NcclCall> calls, bool captured);
  double seconds_for(const NcclGroup& group) const;
  // Throws Stalled while it needs another rank. The next call goes on from there.
  void run(const NcclGroup& group);

  // What is queued then ends at once.
  void abort() { aborted_ = true; }
  // Once there is one, nothing more ends by itself.
  const std::string& error() const { return error_; }
  bool was_misused() const { return misused_; }

 private:
  enum class Stage : std::uint8_t { posting, receiving, leaving };

  void post(const NcclGroup& group, const NcclGroup::Errand& errand);
  void receive(const NcclGroup& group);
  void wait_for(const std::function<bool()>& condition);
  const Card& card_of(int rank) const;

  Device& device_;
  int rank_, ranks_;
  Meeting meeting_;
  Stage stage_ = Stage::posting;
  std::array<std::int64_t, Meeting::kMostRanks> sent_to_{}, captures_to_{}, captures_from_{};
  std::string error_;
  bool lost_ = false, misused_ = false, aborted_ = false;
};

}  // namespace gpubench::virtual_gpu
