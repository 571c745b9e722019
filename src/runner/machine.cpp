#include "runner/machine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "devices/registry.hpp"
#include "io/log.hpp"
#include "system/host.hpp"

namespace gpubench::runner {
namespace {

Survey survey_in_worker(const Driver& driver, devices::Look look) {
  constexpr double kSurveyTimeoutS = 120;  // Eight cards without persistence mode can take a minute to wake.
  std::optional<Survey> survey;
  try {
    Worker worker("survey");
    worker.send({{"scheme", driver.scheme()}, {"everything", look == devices::Look::everything}});
    survey = devices::decode_survey(worker.receive(kSurveyTimeoutS));
    return devices::decode_survey(worker.receive(kSurveyTimeoutS));
  } catch (const WorkerLost& lost) {
    if (!survey) {
      return {.problem = fmt::format("while the {} driver was starting, {}; see whether the vendor's own tools work",
                                     driver.scheme(), lost.what())};
    }
    io::log_warning(fmt::format("the versions of the {} libraries are not known: {}", driver.scheme(), lost.what()));
    return *survey;
  }
}

}  // namespace

void serve_survey(Channel& parent, const Platform& platform) {
  const std::optional<io::Json> request = parent.receive();
  if (!request) return;
  const Driver& driver = *devices::find_driver({.id = request->at("scheme")});
  Survey survey = driver.survey(platform);
  parent.send(devices::encode_survey(survey));
  if (!survey.devices.empty() || request->at("everything") == true)
    std::ranges::move(driver.optional_libraries(platform), std::back_inserter(survey.libraries));
  parent.send(devices::encode_survey(survey));
}

devices::Machine inspect_machine(const Platform& platform, devices::Look look) {
  devices::Machine machine{.host = system::host_info(platform)};
  for (const Driver* driver : devices::drivers()) {
    Survey& survey = machine.surveys.emplace_back();
    if (driver == devices::drivers().back()) {
      survey = driver->survey(platform);
    } else if (look != devices::Look::cpu_only) {
      survey = survey_in_worker(*driver, look);
    }
    survey.scheme = driver->scheme();
    driver->scan(platform, survey);
    if (machine.host.driver.empty()) machine.host.driver = survey.driver_version;
  }
  return machine;
}

}  // namespace gpubench::runner
