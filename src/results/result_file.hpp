// A run as it is saved (docs/results.md). People post these files: no user name, host name, home path, serial
// number or UUID goes in.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gpubench/device.hpp"
#include "gpubench/result.hpp"
#include "results/diagnosis.hpp"
#include "results/names.hpp"

namespace gpubench::results {

struct BuildInfo {
  std::string version, commit, compiler;
  std::vector<std::string> architectures;
  std::map<std::string, std::string> libraries;  // Their versions, by name.
};

// Zero and "" mean not known.
struct HostInfo {
  std::string cpu;
  int cores = 0;
  std::int64_t memory_bytes = 0;
  std::string kernel, virtualisation, driver;
};

struct ResultFile {
  std::string started;  // ISO 8601, UTC
  bool complete = false;
  std::string label, suite, filter;
  BuildInfo build;
  HostInfo host;
  std::vector<DeviceInfo> devices;
  std::vector<Result> results;  // In the order they ran.
  Diagnosis diagnosis;          // Empty unless `doctor` or `inspect` wrote the file.

  // Only from `inspect`.
  std::optional<Verdict> verdict;           // The worst of `verdicts`.
  std::map<std::string, Verdict> verdicts;  // By device.
  std::vector<std::string> reasons;
  std::string expected;  // The card that the listing promised.

  // For the gate (docs/ci.md).
  std::string commit;  // The user's own, as are the tags.
  std::vector<std::string> tags;
  std::vector<std::string> named_devices;  // The ids that --device gave, present or not.
  std::vector<std::string> lost_cards;     // The ids that the baselines of `run --baseline` had them under.
  std::vector<std::string> accepted;       // Filters of the cases whose level this run sets.
};

std::string to_json_text(const ResultFile& file);
// Atomically: a failure throws and leaves the old file.
void save_result_file(const ResultFile& file, const std::filesystem::path& path);

// A damaged, foreign or newer file is BadInput, with `name` or the path, and the cause.
ResultFile parse_result_file(std::string_view text, std::string_view name);
ResultFile load_result_file(const std::filesystem::path& path);

enum class Detail : std::uint8_t { all, figures };  // The figures may lack the series of sensor readings.
// Many files, quickly, in the order given. The error is that of the first bad one.
std::vector<ResultFile> load_result_files(const std::vector<std::string>& paths, Detail detail);

}  // namespace gpubench::results
