#include "process/mpi_team.hpp"

#include <algorithm>
#include <deque>
#include <thread>
#include <utility>

namespace gpubench::process {
namespace {

class Waiting {
 public:
  explicit Waiting(std::atomic<bool>& flag) : flag_(flag) { flag_.store(true, std::memory_order_relaxed); }
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;
  ~Waiting() { flag_.store(false, std::memory_order_relaxed); }

 private:
  std::atomic<bool>& flag_;
};

// Calls body(first, count) for pieces that MPI's int counts can hold, even as bytes.
template <class T, class Body>
void in_pieces(std::span<T> all, const Body& body) {
  constexpr std::size_t kMost = (std::size_t{1} << 30U) / sizeof(T);
  for (std::size_t first = 0; first < all.size(); first += kMost)
    body(first, static_cast<int>(std::min(kMost, all.size() - first)));
}

// MPI's blocking sum is much faster than its nonblocking one. So the latest sum is held back: `wait` does it with the
// blocking call, and only a further `start_sum` sends it off in the background.
class MpiLink final : public HostLink {
 public:
  MpiLink(const system::Mpi& mpi, system::mpi::Comm comm, std::atomic<bool>& waiting)
      : mpi_(mpi), api_(mpi.api()), comm_(comm), waiting_(waiting) {}

  void start_sum(std::span<const float> x, std::span<float> out) override {
    in_pieces(held_.out, [&](std::size_t first, int count) {
      mpi_.check(api_.MPI_Iallreduce(held_.source(first), &held_.out[first], count, api_.mpi_float, api_.mpi_op_sum,
                                     comm_, &under_way_.emplace_back()));
    });
    held_ = {x, out};
    all_ended();
  }

  void start_send(std::span<const std::byte> bytes, int to) override {
    in_pieces(bytes, [&](std::size_t first, int count) {
      mpi_.check(api_.MPI_Isend(&bytes[first], count, api_.mpi_byte, to, 0, comm_, &under_way_.emplace_back()));
    });
  }

  void start_receive(std::span<std::byte> bytes, int from) override {
    in_pieces(bytes, [&](std::size_t first, int count) {
      mpi_.check(api_.MPI_Irecv(&bytes[first], count, api_.mpi_byte, from, 0, comm_, &under_way_.emplace_back()));
    });
  }

  void wait() override {
    constexpr int kPollsPerYield = 64;  // The awaited rank may need this core.
    const Waiting waiting(waiting_);
    const Sum sum = std::exchange(held_, {});
    in_pieces(sum.out, [&](std::size_t first, int count) {
      mpi_.check(api_.MPI_Allreduce(sum.source(first), &sum.out[first], count, api_.mpi_float, api_.mpi_op_sum, comm_));
    });
    for (std::int64_t polls = 1; !all_ended(); ++polls) {
      if (polls % kPollsPerYield == 0) std::this_thread::yield();
    }
  }

 private:
  struct Sum {
    std::span<const float> x;
    std::span<float> out;

    const void* source(std::size_t first) const { return x.data() == out.data() ? system::mpi::kInPlace : &x[first]; }
  };

  bool all_ended() {
    while (!under_way_.empty() && mpi_.has_ended(under_way_.front())) under_way_.pop_front();
    return under_way_.empty();
  }

  const system::Mpi& mpi_;
  const system::mpi::Api& api_;
  system::mpi::Comm comm_;
  std::atomic<bool>& waiting_;
  Sum held_;
  std::deque<system::mpi::Request> under_way_;
};

class MpiTeam final : public BasicTeam {
 public:
  MpiTeam(TeamSpec spec, const system::Mpi& mpi, system::mpi::Comm comm, std::atomic<bool>& waiting)
      : BasicTeam(std::move(spec)), mpi_(mpi), comm_(comm), waiting_(waiting), link_(mpi, comm, waiting) {}

  std::vector<std::string> gather(const std::string& mine) override {
    const Waiting waiting(waiting_);
    return mpi_.gather(comm_, mine);
  }
  HostLink* host_link() override { return &link_; }

 private:
  const system::Mpi& mpi_;
  system::mpi::Comm comm_;
  std::atomic<bool>& waiting_;
  MpiLink link_;
};

}  // namespace

std::unique_ptr<Team> MpiTeams::join(TeamSpec spec) {
  system::mpi::Comm& comm = communicators_[spec.global_ranks];
  if (comm == nullptr) {
    const Waiting waiting(waiting_);
    comm = mpi_.subset(spec.global_ranks);
  }
  return std::make_unique<MpiTeam>(std::move(spec), mpi_, comm, waiting_);
}

}  // namespace gpubench::process
