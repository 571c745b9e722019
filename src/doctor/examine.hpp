// Collects a machine's facts and runs its probes. It needs no root and changes no setting.
#pragma once

#include <optional>
#include <string>

#include "gpubench/platform.hpp"
#include "results/result_file.hpp"
#include "runner/machine.hpp"

namespace gpubench::doctor {

struct Examination {
  runner::DeviceChoice devices;
  bool probe_cards = true, probe_host = true;
  std::string data_dir, expected_card;  // Each may be empty.
  std::optional<double> max_temperature_c;
};

// The file has facts and results, but no findings yet. Cards that cannot be used are among its devices, with a
// `problem` among their facts. After Ctrl-C it is not `complete`. Throws UnusableDevice if a card that was named is
// not there.
results::ResultFile examine(const Platform& platform, const Examination& examination);

}  // namespace gpubench::doctor
