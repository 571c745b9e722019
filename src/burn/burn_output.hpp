// What `burn` shows while it runs, and its verdict.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "results/result_file.hpp"

namespace gpubench::burn {

// A line for each device on standard error: redrawn on a terminal, and logged ten times in a run.
class LiveView {
 public:
  explicit LiveView(double duration_s) : duration_s_(duration_s) {}
  void show(const std::vector<Result>& results);

 private:
  double duration_s_;
  std::vector<int> tenths_logged_;
};

// "FAULT: ID (Tesla P40, PCI 0000:01:00.0): ...", or PASS or NOT TESTED.
std::string burn_verdict(const DeviceInfo& device, const Result& result, bool complete);

// The file has one result for each of its devices. `format` is "table", "json", "csv" or "markdown".
std::string format_burn(const results::ResultFile& file, std::string_view format);

}  // namespace gpubench::burn
