// Collects a machine's facts and runs its probes. It needs no root and changes no setting.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "devices/choice.hpp"
#include "gpubench/platform.hpp"
#include "results/result_file.hpp"

namespace gpubench::doctor {

struct Examination {
  devices::DeviceChoice devices;
  bool probe_cards = true, probe_host = true;
  std::string data_dir, expected_card;  // Each may be empty.
  std::optional<double> max_temperature_c;
  std::function<void(results::ResultFile&)> more_load;  // Optional. After the probes, while the cards are watched.
};

// The file has facts and results, but no findings yet. Cards that cannot be used are among its devices, with a
// `problem` among their facts. After Ctrl-C it is not `complete`. Throws UnusableDevice if none of the devices that
// were named is there.
results::ResultFile examine(const Platform& platform, const Examination& examination);

// For the end of a command: throws UnusableDevice if a device that was named is not in the file.
void require_named(const Examination& examination, const results::ResultFile& file);

}  // namespace gpubench::doctor
