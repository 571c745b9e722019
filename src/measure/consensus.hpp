// Keeps the ranks of a team on one path: whatever decides the next step is first made the same on all of them.
// With no team, or a team of one, each call returns its own argument.
#pragma once

#include <string>
#include <vector>

#include "gpubench/errors.hpp"
#include "gpubench/team.hpp"

namespace gpubench::measure {

// Each call waits for the other ranks. If one of them has left instead, it throws what that one met with,
// Unsupported or CaseFailed, and names it.
class Consensus {
 public:
  explicit Consensus(Team* team = nullptr) : team_(team) {}

  Team* team() const { return team_; }
  int rank() const { return team_ != nullptr ? team_->rank() : 0; }
  int size() const { return team_ != nullptr ? team_->size() : 1; }

  std::vector<std::string> gather(const std::string& mine);
  std::vector<double> gather(double mine);
  void barrier() { gather(""); }
  bool any(bool mine) { return max(mine ? 1 : 0) > 0; }
  double max(double mine);

  // Ends the case for everyone, wherever they wait next, by throwing the same on all: a failure before a skip.
  [[noreturn]] void leave(const CaseError& error, bool failed);

 private:
  std::vector<std::string> exchange(const std::string& tagged);
  [[noreturn]] void throw_cause(const std::vector<std::string>& messages);

  Team* team_;
  bool ended_ = false;
};

}  // namespace gpubench::measure
