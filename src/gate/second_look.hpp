// `run --baseline`: a case that looks slower is measured again, in a fresh worker, before it fails.
#pragma once

#include <functional>
#include <vector>

#include "gate/gate.hpp"

namespace gpubench::gate {

// `measure` must add its result to `file`, and returns false to stop. The last report is of the file as it then is.
GateReport check_with_repeats(const results::ResultFile& file, const std::vector<results::ResultFile>& baselines,
                              const GateOptions& options,
                              const std::function<bool(const std::string& id, const DeviceInfo&)>& measure);

}  // namespace gpubench::gate
