#include "backend/common/tuning.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace gpubench::common {
namespace {

constexpr int kMostRounds = 8;
constexpr double kBudgetSeconds = 1.5;
constexpr double kHopeless = 1.3;  // Times the leader.
constexpr double kProgress = 0.99;
constexpr double kCheapSeconds = 0.05;
// An op is known to be slow, and not just some of its plans, once this many each take more than the budget.
constexpr std::size_t kFewestTimed = 3;
// Events tick about every microsecond, so a short plan is timed by the mean of runs that add up to this.
constexpr double kShortestTurnSeconds = 100e-6;
constexpr double kMostRunsInTurn = 16;

struct Entry {
  std::size_t plan;
  double best = std::numeric_limits<double>::infinity();
  bool refused = false;
};

// Plans take turns, so that a clock that is still rising favours none of them.
class Race {
 public:
  Race(const std::vector<std::size_t>& plans, const TimePlan& time) : time_(time) {
    for (const std::size_t plan : plans) entries_.push_back({plan});
  }

  std::vector<std::size_t> run() && {
    first_round();
    int round = 1;
    while (round < kMostRounds && spent() < kBudgetSeconds && later_round(round)) ++round;
    std::ranges::stable_sort(entries_, {}, &Entry::best);
    std::vector<std::size_t> ranking;
    for (const Entry& entry : entries_) {
      if (!entry.refused) ranking.push_back(entry.plan);
    }
    return ranking;
  }

 private:
  double leader() const { return std::ranges::min(entries_, {}, &Entry::best).best; }
  // At the leader's pace, so that a slow plan takes no turns from the others.
  double spent() const { return leader() * turns_; }

  std::optional<double> run_once(Entry& entry) {
    const std::optional<double> seconds = entry.refused ? std::nullopt : time_(entry.plan);
    if (!seconds) entry = {.plan = entry.plan, .refused = true};
    return seconds;
  }

  // True if it was clearly the plan's best so far.
  bool take_turn(Entry& entry) {
    double total = 0;
    int runs = 0;
    for (; total < kShortestTurnSeconds && runs < kMostRunsInTurn; ++runs) {
      const std::optional<double> seconds = run_once(entry);
      if (!seconds) return false;
      total += *seconds;
    }
    ++turns_;
    const bool progress = total / runs < entry.best * kProgress;
    entry.best = std::min(entry.best, total / runs);
    return progress;
  }

  // A plan's first run may spend its time loading kernels, so it does not count. Only beside a leader that takes
  // seconds can it not be far out.
  void first_round() {
    std::size_t timed = 0;
    for (Entry& entry : entries_) {
      const bool slow_op = timed > 0 && leader() > kBudgetSeconds;
      if (slow_op && timed >= kFewestTimed) return;
      const std::optional<double> cold = run_once(entry);
      ++turns_;
      if (slow_op && cold && *cold > kBudgetSeconds && *cold < leader() * kHopeless) {
        entry.best = *cold;
      } else {
        take_turn(entry);
      }
      if (!entry.refused) ++timed;
    }
  }

  // True if another round may change the order.
  bool later_round(int round) {
    const double cutoff = leader() * kHopeless;
    bool progress = false;
    for (Entry& entry : entries_) {
      // One interruption must not put a plan out, so each gets a second turn unless that would take long.
      const bool cheap_second_turn = round == 1 && entry.best < kCheapSeconds;
      if (entry.best <= cutoff || cheap_second_turn) progress = take_turn(entry) || progress;
    }
    return progress;
  }

  const TimePlan& time_;
  std::vector<Entry> entries_;
  int turns_ = 0;
};

}  // namespace

std::vector<std::size_t> rank_plans(const std::vector<std::size_t>& plans, const TimePlan& time) {
  if (plans.empty()) return {};
  if (plans.size() == 1) return {plans.front()};
  return Race(plans, time).run();
}

// Attention's time grows with the keys in the cache, of which its first run has the fewest. Its runs go on to
// max_position, so it races halfway there. What the cache holds does not change the time.
void with_typical_inputs(Program& program, const Graph& graph, const Op& op, const std::function<void()>& race) {
  const Attention* attention = std::get_if<Attention>(&op);
  if (attention == nullptr || !attention->positions) return race();
  std::vector<std::int32_t> first(graph[attention->positions].elements());
  program.read(attention->positions, 0, std::as_writable_bytes(std::span(first)));
  std::vector<std::int32_t> mean = first;
  for (std::int32_t& position : mean)
    position = std::midpoint(position, static_cast<std::int32_t>(attention->max_position));
  program.write(attention->positions, 0, std::as_bytes(std::span(mean)));
  race();
  program.write(attention->positions, 0, std::as_bytes(std::span(first)));
}

}  // namespace gpubench::common
