#include "runner/machine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <nlohmann/json.hpp>

#include "backend/cpu/cpu_backend.hpp"
#include "cards/advice.hpp"
#include "cards/peaks.hpp"
#include "gpubench/errors.hpp"
#include "io/log.hpp"
#include "io/text.hpp"
#include "results/build_info.hpp"
#include "results/result_json.hpp"
#include "system/host.hpp"
#include "system/nvml.hpp"

namespace gpubench::runner {
namespace {

// Eight cards without persistence mode can take a minute to wake.
constexpr double kSurveyTimeoutS = 120;

void survey_gpus(Machine& machine, Look look) {
  Worker worker("survey");
  worker.send({{"everything", look == Look::everything}});
  const io::Json found = worker.receive(kSurveyTimeoutS);
  for (const io::Json& gpu : found["gpus"])
    machine.survey.gpus.push_back({results::decode<DeviceInfo>(gpu["info"]), gpu["problem"]});
  machine.survey.problem = found["problem"];
  machine.survey.driver_cuda_version = found["driver_cuda_version"];
  machine.survey.runtime_version = found["runtime_version"];
  if (const std::string driver = found["driver"]; !driver.empty()) machine.host.driver = driver;
  try {
    for (const io::Json& library : worker.receive(kSurveyTimeoutS)) {
      machine.libraries.push_back({library["name"], library["version"], library["path"], library["problem"]});
    }
  } catch (const WorkerLost& lost) {
    io::log_warning(fmt::format("the versions of NVIDIA's libraries are not known: {}", lost.what()));
  }
}

std::string problem_of(const system::PciGpu& gpu, const cuda::Survey& survey) {
  if (std::string age = cards::why_too_old(gpu.device_id); !age.empty()) return age;
  if (gpu.driver == "nvidia") return survey.problem;
  if (gpu.driver.empty())
    return "no driver is loaded for it; install NVIDIA's driver, and see that nvidia-smi lists the card";
  return fmt::format("the {} driver holds it; unbind it from that, and install NVIDIA's driver", gpu.driver);
}

void add_cards_unseen_by_cuda(cuda::Survey& survey, const Platform& platform) {
  const bool cuda_sees_some = !survey.gpus.empty();
  const std::vector<system::PciGpu> on_the_bus = system::nvidia_pci_gpus(platform);
  // CUDA itself would only ask for a newer driver.
  const auto too_old = [](const system::PciGpu& gpu) { return !cards::why_too_old(gpu.device_id).empty(); };
  if (!cuda_sees_some && !on_the_bus.empty() && std::ranges::all_of(on_the_bus, too_old)) {
    survey.problem = cards::why_too_old(on_the_bus.front().device_id);
  }
  for (const system::PciGpu& gpu : on_the_bus) {
    if (cuda_sees_some && gpu.driver == "nvidia") continue;  // Listed already, or hidden on purpose.
    const auto same = [&](const cuda::Gpu& seen) {
      return io::loose_name(seen.info.pci_address) == io::loose_name(gpu.address);
    };
    if (std::ranges::any_of(survey.gpus, same)) continue;
    const DeviceInfo info{.id = "pci:" + gpu.address,
                          .name = fmt::format("NVIDIA device {:04x}", gpu.device_id),
                          .pci_address = gpu.address};
    survey.gpus.push_back({info, problem_of(gpu, survey)});
  }
}

// Gathers the devices that can be used, and what is wrong with the others.
struct Selection {
  std::vector<DeviceInfo> usable;
  std::vector<std::string> problems;

  void add(const DeviceInfo& device, const std::string& problem = "") {
    if (!problem.empty()) {
      problems.push_back(fmt::format("{} ({}) cannot be used: {}", device.id, device.name, problem));
    } else if (std::ranges::count(usable, device.id, &DeviceInfo::id) == 0) {
      usable.push_back(device);
    }
  }

  void add_gpus(const cuda::Survey& survey, const std::string& id) {
    std::vector<std::string> others;
    for (const cuda::Gpu& gpu : survey.gpus) {
      if (id == "all" || id == gpu.info.id) {
        add(gpu.info, gpu.problem);
      } else {
        others.push_back(gpu.info.id);
      }
    }
    if (others.size() < survey.gpus.size()) return;
    const std::string cause =
        survey.problem.empty() && !others.empty() ? "this machine has " + io::joined(others) : survey.problem;
    problems.push_back(fmt::format("there is no {}: {}", id == "all" ? "GPU" : id, cause));
  }
};

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&now, &parts))};
}

}  // namespace

void serve_survey(Channel& parent, const Platform& platform) {
  const std::optional<io::Json> request = parent.receive();
  if (!request) return;
  cuda::Survey survey = cuda::survey(platform);
  const system::Nvml nvml(platform);
  io::Json gpus = io::Json::array();
  for (auto& [info, problem] : survey.gpus) {
    if (const auto card = nvml.card(info.pci_address)) info.max_clock_mhz = card->max_sm_clock_mhz().value_or(0);
    info.card = cards::identify_card(info);
    gpus.push_back({{"info", results::encode(info)}, {"problem", problem}});
  }
  parent.send({{"gpus", gpus},
               {"problem", survey.problem},
               {"driver_cuda_version", survey.driver_cuda_version},
               {"runtime_version", survey.runtime_version},
               {"driver", nvml.driver_version()}});

  io::Json libraries = io::Json::array();
  if (!gpus.empty() || request->at("everything") == true) {
    for (const auto& [name, version, path, problem] : cuda::libraries(platform)) {
      libraries.push_back({{"name", name}, {"version", version}, {"path", path}, {"problem", problem}});
    }
  }
  parent.send(libraries);
}

Machine inspect_machine(const Platform& platform, Look look) {
  Machine machine{.host = system::host_info(platform), .cpu = cpu::device_info(platform)};
  if (look == Look::cpu_only) return machine;
  try {
    survey_gpus(machine, look);
  } catch (const WorkerLost& lost) {
    machine.survey.problem = fmt::format("while CUDA was starting, {}; see whether nvidia-smi works", lost.what());
  }
  add_cards_unseen_by_cuda(machine.survey, platform);
  return machine;
}

DeviceChoice DeviceChoice::parse(std::string_view text) {
  DeviceChoice choice;
  if (text.empty()) return choice;
  for (const std::string& word : io::split(text, ',')) {
    const std::string id = io::loose_name(word);
    const std::size_t digits = word.find_last_not_of("0123456789") + 1;
    if (id == "cpu" || id == "all") {
      choice.ids.push_back(id);
    } else if (digits == 5 && id.starts_with("cuda:") && word.size() > digits && word.size() < digits + 6) {
      choice.ids.push_back(fmt::format("cuda:{}", std::stoi(word.substr(digits))));
    } else {
      throw BadInput(fmt::format("--device cannot be '{}'; {}", word,
                                 io::suggestion(word, {"cuda:0", "cuda:0,cuda:1", "all", "cpu"})));
    }
  }
  return choice;
}

std::vector<DeviceInfo> select_devices(const Machine& machine, const DeviceChoice& choice) {
  // On WSL the PCI bus shows no NVIDIA card, and only the driver tells that there is one.
  if (choice.ids.empty() && machine.survey.gpus.empty() && machine.host.driver.empty()) {
    io::log_info("No NVIDIA GPU was found, so this runs on the CPU.");
    return {machine.cpu};
  }
  Selection selection;
  if (choice.ids.empty()) selection.add_gpus(machine.survey, "all");
  for (const std::string& id : choice.ids) {
    if (id == "cpu") {
      selection.add(machine.cpu);
    } else {
      selection.add_gpus(machine.survey, id);
    }
  }
  if (selection.usable.empty()) {
    throw UnusableDevice(
        fmt::format("no usable GPU\n{}\n'-d cpu' runs on the processor instead", io::joined(selection.problems, "\n")));
  }
  for (const std::string& problem : selection.problems) io::log_warning(problem);
  return selection.usable;
}

results::ResultFile new_result_file(const Machine& machine, const std::vector<DeviceInfo>& devices) {
  results::ResultFile file{
      .started = utc_now(), .build = results::build_info(), .host = machine.host, .devices = devices};
  if (!std::ranges::all_of(devices, &DeviceInfo::is_gpu)) file.build.libraries["onednn"] = cpu::onednn_version();
  if (std::ranges::none_of(devices, &DeviceInfo::is_gpu)) return file;
  file.build.libraries["cuda"] = cuda_version_text(machine.survey.runtime_version);
  for (const cuda::LibraryInfo& library : machine.libraries) {
    if (!library.version.empty()) file.build.libraries[library.name] = library.version;
  }
  return file;
}

std::string cuda_version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

}  // namespace gpubench::runner
