#include "process/supervisor.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/interrupt.hpp"

namespace gpubench::process {
namespace {

constexpr double kStopGraceS = 3, kProgressPeriodS = 0.05;

class Supervisor {
 public:
  Supervisor(Transport& transport, Call call)
      : transport_(transport), call_(std::move(call)), gathered_(call_.ranks.size()), phases_(call_.ranks.size()) {
    for (const Call::Rank& one : call_.ranks) {
      ranks_.push_back({one.rank, one.name});
      transport_.start(one.rank, call_.timeout_s);
    }
    for (Call::Rank& one : call_.ranks) transport_.send(one.rank, std::move(one.request));
  }

  Outcome run() {
    while (!all_replied() && !failure_ && !disturbed()) {
      listen();
      enforce_deadline();
      release_barrier();
      if (call_.progress && clock_.now() >= progress_due_s_) {
        progress_due_s_ = clock_.now() + kProgressPeriodS;
        call_.progress(ranks_);
      }
    }
    if (all_replied() && !failure_ && !signalled_) return {std::move(ranks_)};
    const bool interrupted = !blame_lost_ranks() && io::interrupted();
    if (interrupted && call_.graceful && !transport_.broken()) ask_to_stop();
    for (RankState& rank : ranks_) {
      if (!rank.reply || call_.team) transport_.kill(rank.rank);
      if (!rank.reply) rank.reply = Failure{};
    }
    return {std::move(ranks_), interrupted ? std::nullopt : failure_, interrupted};
  }

 private:
  // Ranks that each run a case by themselves start together, and work on until the last has its samples.
  enum class Phase : std::uint8_t { preparing, ready, sampling, done };

  bool all_replied() const {
    return std::ranges::all_of(ranks_, [](const RankState& rank) { return rank.reply.has_value(); });
  }
  bool disturbed() { return io::interrupted() || transport_.in_trouble(); }
  std::size_t index_of(const RankState& rank) const { return &rank - ranks_.data(); }

  void listen() {
    for (auto& [number, reply] : transport_.poll()) {
      const auto rank = std::ranges::find(ranks_, number, &RankState::rank);
      if (rank == ranks_.end() || rank->reply) continue;
      rank->heard_s = clock_.now();
      std::visit([&](auto& message) { hear(*rank, message); }, reply);
    }
    if (transport_.can_restart() || !call_.team) return;
    for (RankState& rank : ranks_) rank.waiting = transport_.in_collective(rank.rank);
  }

  static void hear(RankState& rank, Heartbeat& heartbeat) { rank.heartbeat = std::move(heartbeat); }
  static void hear(RankState& rank, RunningPlan& running) { rank.plan = std::move(running.plan); }
  static void hear(RankState& rank, PartialResult& partial) { rank.partial = std::move(partial.result); }

  void hear(RankState& rank, Gather& gather) {
    rank.waiting = true;
    gathered_[index_of(rank)] = std::move(gather.bytes);
    if (++arrivals_ % ranks_.size() != 0) return;
    for (RankState& each : ranks_) answer(each, Gathered{gathered_});
  }

  void hear(RankState& rank, Ready& /*ready*/) {
    rank.waiting = true;
    rank.started_late = started_;
    phases_[index_of(rank)] = Phase::ready;
  }

  void hear(RankState& rank, Sampled& /*sampled*/) {
    phases_[index_of(rank)] = Phase::done;
    answer(rank, OthersSampling{std::ranges::count(phases_, Phase::done) < std::ssize(phases_)});
  }

  void hear(RankState& rank, Finished& finished) {
    if (finished.poisoned || finished.result.cause == Cause::overheated)
      give_up(rank, {finished.result.cause, finished.result.reason});
    end(rank, std::move(finished));
  }

  void hear(RankState& rank, Failure& lost) {
    signalled_ = signalled_ || disturbed();  // A signal to the whole process group ended it.
    if (!signalled_) give_up(rank, lost);
    end(rank, signalled_ ? Failure{} : std::move(lost));
  }

  template <class Final>
  void hear(RankState& rank, Final& reply) {
    end(rank, std::move(reply));
  }

  void end(RankState& rank, Reply reply) {
    rank.reply = std::move(reply);
    phases_[index_of(rank)] = Phase::done;
  }

  void give_up(const RankState& rank, const Failure& lost) {
    if (!call_.team) transport_.kill(rank.rank);
    if (call_.team && !failure_) failure_ = {lost.cause, rank.blame(lost.why)};
  }

  void answer(RankState& rank, Request request) {
    transport_.send(rank.rank, std::move(request));
    rank.waiting = false;
    rank.heard_s = clock_.now();
  }

  void release_barrier() {
    if (std::ranges::count(phases_, Phase::preparing) > 0) return;
    started_ = true;
    for (RankState& rank : ranks_) {
      if (phases_[index_of(rank)] != Phase::ready) continue;
      phases_[index_of(rank)] = Phase::sampling;
      answer(rank, Start{});
    }
  }

  void enforce_deadline() {
    const std::vector<RankState*> stalled = timed_out(ranks_, call_.team, clock_.now(), call_.timeout_s);
    if (stalled.empty() || failure_) return;
    if (call_.team) failure_ = {Cause::timeout, stall_text(stalled, call_.timeout_s)};
    const Failure lost{Cause::timeout, fmt::format("the worker made no progress for {:g} s (timeout), and was stopped",
                                                   call_.timeout_s)};
    for (RankState* rank : stalled) {
      give_up(*rank, lost);
      end(*rank, lost);
    }
  }

  // A rank's death also fails the calls of others and makes the launcher signal all, so it comes before any other
  // cause.
  bool blame_lost_ranks() {
    const std::optional<LostRanks> found = transport_.find_lost_ranks();
    if (!found) return false;
    const auto& [cause, why] = found->lost;
    failure_ = {cause, fmt::format("{} {}", names_text(found->names), why)};
    for (RankState& rank : ranks_) {
      if (std::ranges::count(found->ranks, rank.rank) == 0) continue;
      if (found->ranks.size() == 1) failure_->why = rank.blame("it " + why);
      if (!rank.reply || rank.ended_with<Failure>() != nullptr) rank.reply = Failure{cause, "it " + why};
    }
    return true;
  }

  void ask_to_stop() {
    for (const RankState& rank : ranks_) transport_.send(rank.rank, Stop{});
    for (const double deadline_s = clock_.now() + kStopGraceS; !all_replied() && clock_.now() < deadline_s;) listen();
  }

  Transport& transport_;
  Call call_;
  std::vector<RankState> ranks_;
  std::vector<std::string> gathered_;
  std::vector<Phase> phases_;
  std::size_t arrivals_ = 0;
  std::optional<Failure> failure_;
  AwakeClock clock_;
  double progress_due_s_ = 0;
  bool started_ = false, signalled_ = false;
};

}  // namespace

Outcome supervise(Transport& transport, Call call) { return Supervisor(transport, std::move(call)).run(); }

Reply ask(Transport& transport, Request request, double timeout_s) {
  Outcome outcome = supervise(transport, {{{.request = std::move(request)}}, timeout_s});
  if (outcome.interrupted) throw io::Interrupted();
  if (const auto* lost = outcome.ranks[0].ended_with<Failure>()) throw WorkerLost(lost->why);
  return std::move(outcome.ranks[0].reply.value());
}

}  // namespace gpubench::process
