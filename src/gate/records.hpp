// A card's results, sorted by case across its runs.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "gate/baselines.hpp"

namespace gpubench::gate {

// One run's measurements of one case.
using Repeats = std::vector<const Result*>;

inline bool is_ok(const Result* result) { return result->status == Status::ok; }
// The best, but a wrong answer counts even if a repeat was right.
const Result* representative(const Repeats& repeats);

// Numbers cases in the order that it meets them. The results must outlive it.
class CaseIndex {
 public:
  // The card's own cases, or with `joint` those that the file's devices took together.
  std::map<std::size_t, Repeats> cases_in(const CardRun& run, bool joint);
  std::size_t size() const { return by_identity_.size(); }

 private:
  std::size_t number_of(const Result& result);

  std::unordered_map<std::string, std::size_t> by_identity_;
  std::unordered_map<std::string, std::pair<const Result*, std::size_t>> by_id_;  // An identity is slow to make.
};

struct Measurement {
  CardRun run;
  const Result* result = nullptr;
};

// One case on one device.
struct Record {
  Repeats current;
  std::vector<Measurement> earlier;  // One for each baseline that has the case, oldest first.
  // The last accepted run's place in `earlier`, had it the case or not, and that of the last with a rate.
  std::size_t accepted_status = 0;
  std::optional<std::size_t> accepted_rate;
  std::string other_team;  // Set if a baseline has it from other cards.

  std::span<const Measurement> since_accepted() const { return std::span(earlier).subspan(accepted_status); }
};

// In the order of the run, and then those that only baselines have. Joint cases go with the first device.
std::vector<Record> records_of(const CardRun& now, const CardRuns& baselines, bool allow_different_card);

}  // namespace gpubench::gate
