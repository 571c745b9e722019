// What `burn` shows while it runs, and its verdict.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "results/result_file.hpp"

namespace gpubench::burn {

// A line for each device on standard error: redrawn on a terminal, and logged ten times in a run.
class LiveView {
 public:
  LiveView(std::vector<DeviceInfo> devices, double duration_s)
      : devices_(std::move(devices)), duration_s_(duration_s) {}
  void show(std::span<const Result> results);

 private:
  std::vector<DeviceInfo> devices_;
  double duration_s_;
  std::vector<int> tenths_logged_;
};

// "FAULT: ID (Tesla P40, PCI 0000:01:00.0): ...", or PASS or NOT TESTED.
std::string burn_verdict(const DeviceInfo& device, const Result& result, bool complete);

// The file has one result for each of its devices. `format` is "table", "json", "csv" or "markdown".
std::string format_burn(const results::ResultFile& file, std::string_view format);

}  // namespace gpubench::burn
