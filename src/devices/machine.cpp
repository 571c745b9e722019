#include "devices/machine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "results/build_info.hpp"

namespace gpubench::devices {

std::vector<Survey::Device> Machine::gpus() const {
  std::vector<Survey::Device> all;
  for (const Survey& survey : surveys) all.insert(all.end(), survey.devices.begin(), survey.devices.end());
  std::erase_if(all, [](const Survey::Device& device) { return !device.info.is_gpu(); });
  return all;
}

// A later driver's problem is no news to a machine without its cards, and each of those tells its own.
std::string Machine::problem() const { return surveys.front().problem; }

void Machine::point_to_twins() {
  const std::vector<Survey::Device> all = gpus();
  for (Survey& survey : surveys) {
    for (Survey::Device& device : survey.devices) {
      const auto twin = std::ranges::find_if(all, [&](const Survey::Device& other) {
        return other.problem.empty() && other.info.is_twin_of(device.info);
      });
      if (device.problem.empty() || twin == all.end()) continue;
      device.problem += fmt::format(". -d {} runs this card through {}", twin->info.id, twin->info.api());
    }
  }
}

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&now, &parts))};
}

results::ResultFile new_result_file(const Machine& machine, const std::vector<DeviceInfo>& devices) {
  results::ResultFile file{
      .started = utc_now(), .build = results::build_info(), .host = machine.host, .devices = devices};
  for (const Survey& survey : machine.surveys) {
    if (std::ranges::count(devices, survey.scheme, &DeviceInfo::scheme) == 0) continue;
    for (const Survey::Library& library : survey.libraries) {
      if (!library.version.empty()) file.build.libraries[library.name] = library.version;
    }
  }
  return file;
}

}  // namespace gpubench::devices
