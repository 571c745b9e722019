#include "backend/cuda/tuning.hpp"

#include <algorithm>
#include <limits>

namespace gpubench::cuda {
namespace {

constexpr int kMostRounds = 8;
constexpr double kBudgetSeconds = 1.5;
constexpr double kHopeless = 1.3;  // Times the leader, once warm.
constexpr double kProgress = 0.99;
// A first run that is this long may have spent its time loading the library's kernels.
constexpr double kSuspectSeconds = 0.1;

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
    while (round < kMostRounds && spent_ < kBudgetSeconds && later_round(round)) ++round;
    std::ranges::stable_sort(entries_, {}, &Entry::best);
    std::vector<std::size_t> ranking;
    for (const Entry& entry : entries_) {
      if (!entry.refused) ranking.push_back(entry.plan);
    }
    return ranking;
  }

 private:
  // True if this run was clearly the plan's best so far.
  bool time(Entry& entry) {
    const std::optional<double> seconds = time_(entry.plan);
    if (!seconds) {
      entry = {.plan = entry.plan, .refused = true};
      return false;
    }
    const bool progress = *seconds < entry.best * kProgress;
    entry.best = std::min(entry.best, *seconds);
    return progress;
  }

  void first_round() {
    for (Entry& entry : entries_) {
      if (spent_ >= kBudgetSeconds) return;
      if (time(entry) && entry.best > kSuspectSeconds) time(entry);
      if (!entry.refused) spent_ += entry.best;
    }
  }

  // True if another round may change the order.
  bool later_round(int round) {
    const double leader = std::ranges::min(entries_, {}, &Entry::best).best;
    bool progress = false;
    for (Entry& entry : entries_) {
      const bool warm = round > 1 || entry.best > kSuspectSeconds;
      if (entry.refused || (warm && entry.best > leader * kHopeless)) continue;
      progress = time(entry) || progress;
      if (!entry.refused) spent_ += entry.best;
    }
    return progress;
  }

  const TimePlan& time_;
  std::vector<Entry> entries_;
  double spent_ = 0;
};

}  // namespace

std::vector<std::size_t> rank_plans(const std::vector<std::size_t>& plans, const TimePlan& time) {
  if (plans.empty()) return {};
  if (plans.size() == 1) return {plans.front()};
  return Race(plans, time).run();
}

}  // namespace gpubench::cuda
