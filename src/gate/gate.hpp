// The CI gate: a run compared with its baselines, case by case (docs/ci.md).
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "results/result_file.hpp"

namespace gpubench::gate {

struct GateOptions {
  double threshold_percent = 5;  // For a case whose suite sets none.
  bool strict = false;           // Too noisy to tell is a failure.
  bool allow_different_card = false;
  std::string filter;  // Beside the one that the run itself had.
};

// In the order that they are shown. Those before `too_noisy` fail the gate.
enum class Verdict : std::uint8_t {
  lost_card,
  slower,
  below_floor,
  newly_failed,
  newly_skipped,
  missing,
  different_cards,  // Several ran the case, and no baseline has it from the same ones.
  too_noisy,
  maybe_lost_card,
  faster,
  ok,
  no_baseline,
  still_failed,
  still_skipped
};
std::string_view name_of(Verdict verdict);

struct Judgement {
  std::string id, title, workload, device;
  bool unverified = false;
  Verdict verdict = Verdict::ok;
  bool fails = false;
  const Result* result = nullptr;  // The best of its runs, or one that failed. Null if it is missing.
  Metric metric;
  std::optional<double> baseline;
  std::optional<double> slowdown_percent, noise_percent;  // Of the time that the same work takes.
  double threshold_percent = 0;
  std::size_t runs = 0, baselines = 0;
  std::vector<std::string> notes;

  // A fresh measurement could change the verdict for the better.
  bool is_suspect() const;
};

struct GateReport {
  bool passed = false;
  bool undecided = false;  // Every case that was compared is too noisy, and nothing else fails.
  std::string summary;
  std::vector<std::string> changes;  // In the set-up: when a slower level began, and since the newest baseline.
  std::vector<Judgement> cases;      // These point into the file that was checked.
};

// Throws BadInput if a device has no baseline.
GateReport check_run(const results::ResultFile& file, const std::vector<results::ResultFile>& baselines,
                     const GateOptions& options);

}  // namespace gpubench::gate
