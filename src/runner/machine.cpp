#include "runner/machine.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "devices/registry.hpp"
#include "io/log.hpp"
#include "process/supervisor.hpp"
#include "system/host.hpp"

namespace gpubench::runner {
namespace {

Survey survey_in_worker(const Driver& driver, devices::Look look) {
  process::LocalTransport worker;
  const auto ask = [&](bool libraries) {
    const process::SurveyDriver request{std::string(driver.scheme()), libraries};
    return std::get<Survey>(process::ask(worker, request, process::kOpenTimeoutS));
  };
  std::optional<Survey> survey;
  try {
    survey = ask(false);
    if (!survey->devices.empty() || look == devices::Look::everything)
      std::ranges::copy(ask(true).libraries, std::back_inserter(survey->libraries));
  } catch (const process::WorkerLost& lost) {
    if (!survey) {
      return {.problem = fmt::format("while the {} driver was starting, {}; see whether the vendor's own tools work",
                                     driver.scheme(), lost.what())};
    }
    io::log_warning(fmt::format("the versions of the {} libraries are not known: {}", driver.scheme(), lost.what()));
  }
  return *survey;
}

}  // namespace

Survey survey(const Platform& platform, const process::SurveyDriver& request) {
  const Driver& driver = *devices::find_driver({.id = request.scheme});
  return request.libraries ? Survey{.libraries = driver.optional_libraries(platform)} : driver.survey(platform);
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
