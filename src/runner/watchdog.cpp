#include "runner/watchdog.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "io/text.hpp"
#include "results/result_json.hpp"

namespace gpubench::runner {

double AwakeClock::now() {
  constexpr double kLongestStepS = 0.5;
  const auto before = std::exchange(last_, std::chrono::steady_clock::now());
  return seconds_ += std::min(std::chrono::duration<double>(last_ - before).count(), kLongestStepS);
}

Watchdog::Watchdog(const std::vector<std::string>& names, double timeout_s) : timeout_s_(timeout_s) {
  for (const std::string& name : names) seats_.push_back({name});
}

bool Watchdog::all_finished() const {
  return std::ranges::all_of(seats_, [](const Seat& seat) { return seat.result.has_value(); });
}

bool Watchdog::any_spoiled() const { return std::ranges::any_of(seats_, &Seat::is_spoiled); }

void Watchdog::hear(std::size_t seat, const io::Json& message) {
  Seat& heard = seats_.at(seat);
  heard.heard_s = clock_.now();
  if (message.contains("stage")) heard.stage = message["stage"];
  if (message.contains("plan"))
    heard.plan = message["plan"].is_null() ? std::nullopt : std::optional(results::decode<PlanId>(message["plan"]));
  if (!message.contains("result")) return;
  heard.result = results::decode<Result>(message["result"]);
  heard.poisoned = message["poisoned"];
  heard.overheated = message["overheated"];
}

void Watchdog::stop_waiting(std::size_t seat) {
  seats_.at(seat).waiting = false;
  seats_[seat].heard_s = clock_.now();
}

std::string Watchdog::silence_of(std::size_t seat) {
  const Seat& one = seats_.at(seat);
  if (clock_.now() - one.heard_s <= timeout_s_ || one.waiting || one.result) return "";
  return fmt::format("the worker made no progress for {:g} s (timeout), and was stopped", timeout_s_);
}

std::string Watchdog::blame(std::size_t seat, const std::string& cause) const {
  return fmt::format("{}, while {}: {}", seats_.at(seat).name, seats_[seat].stage, cause);
}

// Those that the others wait for, or else all that have not finished.
std::string Watchdog::stalled_members() const {
  const bool any_busy = std::ranges::any_of(seats_, [](const Seat& seat) { return !seat.result && !seat.waiting; });
  std::map<std::string, std::vector<std::string>> by_stage;
  for (const Seat& seat : seats_) {
    if (!seat.result && !(any_busy && seat.waiting)) by_stage[seat.stage].push_back(seat.name);
  }
  std::vector<std::string> parts;
  parts.reserve(by_stage.size());
  for (const auto& [stage, names] : by_stage) parts.push_back(fmt::format("{}, while {}", names_text(names), stage));
  return io::joined(parts, "; ");
}

std::string Watchdog::team_fault() {
  for (std::size_t seat = 0; seat < size(); ++seat) {
    if (const Seat& one = seats_[seat]; one.result && one.is_spoiled()) return blame(seat, one.result->reason);
  }
  const double last_progress_s = std::ranges::max_element(seats_, {}, &Seat::heard_s)->heard_s;
  if (clock_.now() - last_progress_s <= timeout_s_ || all_finished()) return "";
  const std::string stalled = stalled_members();
  const bool between_cards =
      stalled.find("the link from") != std::string::npos && stalled.find("cpu") == std::string::npos;
  return fmt::format("{}: no progress for {:g} s (timeout){}", stalled, timeout_s_,
                     between_cards ? "; turn off the IOMMU or ACS, or set NCCL_P2P_DISABLE=1" : "");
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

}  // namespace gpubench::runner
