#include "gate/second_look.hpp"

#include <algorithm>

namespace gpubench::gate {
namespace {

constexpr int kMostRepeats = 2;

}  // namespace

GateReport check_with_repeats(const results::ResultFile& file, const std::vector<results::ResultFile>& baselines,
                              const GateOptions& options,
                              const std::function<bool(const std::string& id, const DeviceInfo&)>& measure) {
  // In rounds, so that the repeats of one case lie apart in time.
  for (int round = 0; round < kMostRepeats; ++round) {
    GateReport report = check_run(file, baselines, options);
    if (std::ranges::none_of(report.cases, &Judgement::is_suspect)) return report;
    for (const Judgement& one : report.cases) {
      if (one.is_suspect() && !measure(one.id, *std::ranges::find(file.devices, one.device, &DeviceInfo::id))) {
        return check_run(file, baselines, options);
      }
    }
  }
  return check_run(file, baselines, options);
}

}  // namespace gpubench::gate
