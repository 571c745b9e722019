#include "process/mpi_transport.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "results/teams.hpp"

namespace gpubench::process {
namespace {

constexpr double kShortestTimeoutS = 1;
constexpr double kReleasedTimeoutS = 60;  // Rank 0 pings nobody while it gates and prints.
// After SIGTERM, SIGKILL is near.
constexpr double kRollCallS = 1, kHurriedRollCallS = 0.2;

}  // namespace

void MpiTransport::start(int rank, double timeout_s) {
  peers_.at(rank).started = true;
  timeout_s_ = std::max(timeout_s, kShortestTimeoutS);
  released_ = false;
  self_.divert_output();
}

void MpiTransport::start_pings() {
  ++pings_;
  pinged_s_ = clock_.now();
}

void MpiTransport::send(int rank, Request request) {
  peers_.at(rank).next.requests.push_back(std::move(request));
  start_pings();
}

void MpiTransport::kill(int rank) {
  peers_.at(rank).next.kill = true;
  broken_ = broken_ || self_.worker_is_thread();
}

std::vector<std::pair<int, Reply>> MpiTransport::poll() {
  if (clock_.now() - pinged_s_ >= MpiRank::kPingPeriodS) start_pings();
  for (int rank = 0; rank < std::ssize(peers_); ++rank) {
    Peer& peer = peers_[rank];
    if (peer.pong.number != peer.pinged || peer.pinged == pings_) continue;
    peer.next.number = peer.pinged = pings_;
    peer.next.last = broken_ || released_;
    peer.next.timeout_s = peer.next.last ? kReleasedTimeoutS : timeout_s_;
    self_.ping(rank, std::exchange(peer.next, {}));
  }
  std::vector<std::pair<int, Reply>> replies;
  for (auto& [rank, pong] : self_.poll()) {
    given_up_on_ = given_up_on_ || pong.gave_up;
    if (pong.gave_up) continue;
    for (Reply& reply : std::exchange(pong.replies, {})) replies.emplace_back(rank, std::move(reply));
    peers_.at(rank).heard_s = clock_.now();
    peers_[rank].pong = std::move(pong);
  }
  return replies;
}

std::vector<int> MpiTransport::ranks_where(const std::function<bool(const Peer&)>& holds) const {
  std::vector<int> ranks;
  for (int rank = 0; rank < std::ssize(peers_); ++rank) {
    if (holds(peers_[rank])) ranks.push_back(rank);
  }
  return ranks;
}

std::vector<int> MpiTransport::late_ranks() {
  const double now = clock_.now();
  return ranks_where([&](const Peer& peer) { return now - peer.heard_s > timeout_s_; });
}

bool MpiTransport::in_trouble() {
  return given_up_on_ || !late_ranks().empty() ||
         std::ranges::any_of(peers_, [](const Peer& peer) { return peer.pong.signalled; });
}

// Those that do not answer a new ping.
std::vector<int> MpiTransport::absent_ranks(double silence_s) {
  start_pings();
  const int roll_call = pings_;
  const double started_s = clock_.now();
  const auto may_yet_answer = [&](int rank) {
    const double now = clock_.now();
    return now - started_s < kHurriedRollCallS || (!io::interrupted() && now - peers_[rank].heard_s < silence_s);
  };
  std::vector<int> absent;
  do {
    poll();
    absent = ranks_where([&](const Peer& peer) { return peer.pong.number < roll_call; });
  } while (std::ranges::any_of(absent, may_yet_answer));
  return absent;
}

LostRanks MpiTransport::named(std::vector<int> ranks, Cause cause, std::string why) const {
  LostRanks lost{std::move(ranks), {}, {cause, std::move(why)}};
  for (const int rank : lost.ranks) lost.names.push_back(results::rank_name(self_.devices()[rank]));
  return lost;
}

// mpirun answers both Ctrl-C and a rank's death with SIGTERM to all.
std::optional<LostRanks> MpiTransport::find_lost_ranks() {
  broken_ = true;
  const std::vector<int> late = late_ranks(), absent = absent_ranks(kRollCallS);
  // mpirun wakes a stopped rank before it ends it.
  if (given_up_on_) return named({0}, Cause::timeout, "was stopped, and the others gave up waiting");
  if (!absent.empty()) return named(absent, Cause::error, "died or stopped");
  if (io::interrupted()) return std::nullopt;
  const std::vector<int> signalled = ranks_where([](const Peer& peer) { return peer.pong.signalled; });
  if (!signalled.empty()) return named({signalled[0]}, Cause::error, "was ended by a signal");
  if (late.empty()) return std::nullopt;
  return named(late, Cause::timeout, fmt::format("did not answer for {:g} s (timeout)", timeout_s_));
}

void MpiTransport::release() {
  released_ = true;
  if (!broken_) absent_ranks(kRollCallS);  // So that each learns of it.
  self_.restore_output();
}

int MpiTransport::end_job(int status) {
  const std::vector<int> absent = broken_ ? std::vector<int>() : absent_ranks(timeout_s_);
  if (!absent.empty()) io::log_error(names_text(named(absent, Cause::error, "").names) + " died or stopped");
  if (broken_ || !absent.empty()) self_.mpi().abort(status != 0 ? status : EXIT_FAILURE);
  for (int rank = 1; rank < std::ssize(peers_); ++rank) self_.ping(rank, {.exit = true});
  self_.leave();
  return status;
}

}  // namespace gpubench::process
