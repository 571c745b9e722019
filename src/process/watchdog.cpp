#include "process/watchdog.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "io/text.hpp"

namespace gpubench::process {

double AwakeClock::now() {
  constexpr double kLongestStepS = 0.5;
  const auto before = std::exchange(last_, std::chrono::steady_clock::now());
  return seconds_ += std::min(std::chrono::duration<double>(last_ - before).count(), kLongestStepS);
}

std::vector<RankState*> timed_out(std::vector<RankState>& ranks, bool team, double now_s, double timeout_s) {
  const auto is_silent = [&](const RankState& rank) { return now_s - rank.heard_s > timeout_s; };
  if (team && !std::ranges::all_of(ranks, is_silent)) return {};
  const bool deadlock =
      team && std::ranges::all_of(ranks, [](const RankState& rank) { return rank.reply || rank.waiting; });
  std::vector<RankState*> stalled;
  for (RankState& rank : ranks) {
    if (is_silent(rank) && !rank.reply && (deadlock || !rank.waiting)) stalled.push_back(&rank);
  }
  return stalled;
}

std::string stall_text(const std::vector<RankState*>& stalled, double timeout_s) {
  std::map<std::string, std::vector<std::string>> by_stage;
  std::string advice;
  for (const RankState* rank : stalled) {
    by_stage[rank->heartbeat.stage].push_back(rank->name);
    if (!rank->heartbeat.advice.empty()) advice = rank->heartbeat.advice;
  }
  std::vector<std::string> parts;
  for (const auto& [stage, names] : by_stage) parts.push_back(fmt::format("{}, while {}", names_text(names), stage));
  return fmt::format("{}: no progress for {:g} s (timeout){}", io::joined(parts, "; "), timeout_s, advice);
}

std::string names_text(std::vector<std::string> names) {
  constexpr std::size_t kMostNamed = 8;
  if (names.size() > kMostNamed) {
    const std::size_t more = names.size() - (kMostNamed - 1);
    names.resize(kMostNamed);
    names.back() = fmt::format("{} more", more);
  }
  if (names.size() < 2) return io::joined(names);
  const std::string last = names.back();
  names.pop_back();
  return fmt::format("{} and {}", io::joined(names), last);
}

}  // namespace gpubench::process
