#include "runner/machine.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "devices/registry.hpp"
#include "io/log.hpp"
#include "process/supervisor.hpp"
#include "system/host.hpp"

namespace gpubench::runner {
namespace {

// For a driver whose cards would only be mentioned, so that its hang hardly delays a job on another's.
constexpr double kBriefSurveyS = 10;

Survey survey_in_worker(const Driver& driver, devices::Look look, double timeout_s) {
  process::LocalTransport worker;
  const auto ask = [&](bool libraries) {
    const process::SurveyDriver request{std::string(driver.scheme()), libraries};
    return std::get<Survey>(process::ask(worker, request, timeout_s));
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

devices::Machine inspect_machine(const Platform& platform, devices::Look look, const devices::DeviceChoice& choice) {
  devices::Machine machine{.host = system::host_info(platform)};
  for (const Driver* driver : devices::drivers()) {
    const auto is_usable = [](const Survey::Device& gpu) { return gpu.problem.empty(); };
    const auto is_its_own = [&](const std::string& id) { return driver->owns({.id = id}); };
    const bool is_aside = look == devices::Look::gpus && std::ranges::any_of(machine.gpus(), is_usable) &&
                          std::ranges::none_of(choice.ids, is_its_own);
    Survey survey;
    if (driver == devices::drivers().back()) {
      survey = driver->survey(platform);
    } else if (look != devices::Look::cpu_only && !devices::has_all_named(machine, choice)) {
      survey = survey_in_worker(*driver, look, is_aside ? kBriefSurveyS : process::kOpenTimeoutS);
    }
    survey.scheme = driver->scheme();
    driver->scan(platform, survey);
    if (machine.host.driver.empty()) machine.host.driver = survey.driver_version;
    machine.surveys.push_back(std::move(survey));
  }
  machine.point_to_twins();
  return machine;
}

}  // namespace gpubench::runner
