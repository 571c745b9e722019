#include "devices/machine.hpp"

#include <algorithm>
#include <array>
#include <ctime>
#include <nlohmann/json.hpp>

#include "io/text.hpp"
#include "results/build_info.hpp"
#include "results/result_json.hpp"

namespace gpubench::devices {
namespace {

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&now, &parts))};
}

}  // namespace

std::vector<Survey::Device> Machine::gpus() const {
  std::vector<Survey::Device> all;
  for (const Survey& survey : surveys) all.insert(all.end(), survey.devices.begin(), survey.devices.end());
  std::erase_if(all, [](const Survey::Device& device) { return !device.info.is_gpu(); });
  return all;
}

std::string Machine::problem() const {
  std::vector<std::string> problems;
  for (const Survey& survey : surveys) {
    if (!survey.problem.empty()) problems.push_back(survey.problem);
  }
  return io::joined(problems, ". ");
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

io::Json encode_survey(const Survey& survey) {
  io::Json devices = io::Json::array(), libraries = io::Json::array();
  for (const auto& [info, problem, named_only] : survey.devices)
    devices.push_back(io::Json::array({results::encode(info), problem, named_only}));
  for (const auto& [name, version, path, problem] : survey.libraries)
    libraries.push_back(io::Json::array({name, version, path, problem}));
  return io::Json::array({survey.scheme, devices, survey.problem, survey.driver_version, survey.api_version, libraries,
                          results::encode(survey.facts)});
}

Survey decode_survey(const io::Json& json) {
  Survey survey{json[0], {}, json[2], json[3], json[4], {}, results::decode<Params>(json[6])};
  for (const io::Json& it : json[1]) survey.devices.push_back({results::decode<DeviceInfo>(it[0]), it[1], it[2]});
  for (const io::Json& it : json[5]) survey.libraries.push_back({it[0], it[1], it[2], it[3]});
  return survey;
}

}  // namespace gpubench::devices
