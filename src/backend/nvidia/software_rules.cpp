// The driver, NVIDIA's libraries and the environment.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include <cstdlib>
#include "backend/nvidia/rules.hpp"
#include "io/text.hpp"

namespace gpubench::nvidia {
namespace {

using namespace rules;

struct NotableVariable {
  const char* name;
  std::string_view harmless;  // The value that is as good as none.
  std::string_view effect;
  double cost_percent;
};
constexpr NotableVariable kNotableVariables[] = {
    {"CUDA_LAUNCH_BLOCKING", "0", "makes every launch wait for its kernel", 30},
    {"PYTORCH_NO_CUDA_MEMORY_CACHING", "0", "makes PyTorch call the driver for every tensor", 30},
    {"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", "100", "keeps programs to a part of the card", 30},
    {"CUDA_FORCE_PTX_JIT", "0", "sets the libraries' tuned kernels aside", 20},
    {"NVIDIA_TF32_OVERRIDE", "", "overrides each program's choice between fp32 and tf32", 10},
    {"TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "0", "makes PyTorch's fp32 products tf32", 0},
    {"CUBLAS_EMULATE_SINGLE_PRECISION", "0", "makes cuBLAS emulate fp32", 0},
    {"CUBLAS_EMULATE_DOUBLE_PRECISION", "0", "makes cuBLAS emulate fp64", 0},
    {"CUDA_DEVICE_MAX_CONNECTIONS", "8", "changes how many streams can run side by side", 0},
};

bool has_card(const Subject& subject) { return std::ranges::any_of(subject.file.devices, &DeviceInfo::is_gpu); }

// A K80's driver is too old for CUDA, which is no fault where the card runs through Vulkan.
void require_cuda_in_use(const Subject& subject) {
  const auto is_cudas = [](const DeviceInfo& device) { return device.is_gpu() && device.scheme() != "vulkan"; };
  if (has_card(subject) && std::ranges::none_of(subject.file.devices, is_cudas))
    throw NotChecked{"no card is examined through CUDA"};
}

void require_driver(const Subject& subject) {
  if (!subject.text("driver_cuda") && subject.file.host.driver.empty())
    throw NotChecked{"no NVIDIA driver is installed"};
}

// Within one major version of CUDA, an older driver runs a newer runtime.
Verdict driver(const Subject& subject) {
  require_cuda_in_use(subject);
  require_driver(subject);
  const std::optional<double> offered = subject.number("driver_cuda"), needed = subject.number("runtime_cuda");
  Finding finding{.severity = Severity::fault,
                  .cost = "no card can be used",
                  .cost_percent = 100,
                  .remedy = subject.text("problem").value_or("")};
  if (offered && needed && static_cast<int>(*offered) < static_cast<int>(*needed)) {
    finding.summary = "The driver is too old for this build";
    finding.evidence = fmt::format("driver {} runs CUDA {}, and this build uses {}", subject.file.host.driver,
                                   *subject.text("driver_cuda"), *subject.text("runtime_cuda"));
    return finding;
  }
  if (!has_card(subject)) {
    finding.summary = "The driver is installed, but CUDA finds no card";
    finding.evidence = fmt::format("driver {}, and no NVIDIA card on the PCI bus", subject.file.host.driver);
    return finding;
  }
  return Passed{fmt::format("{} runs CUDA {}, and this build uses {}", subject.file.host.driver,
                            subject.needed_text("driver_cuda"), subject.needed_text("runtime_cuda"))};
}

Verdict kernel_module(const Subject& subject) {
  require_driver(subject);
  const std::optional<std::string> module = subject.text("kernel_module");
  const std::string nvml = subject.needed_text("nvml");
  if (nvml == kNvmlWorking)
    return Passed{fmt::format("it agrees with the driver's libraries{}", module ? ": " + *module : "")};
  if (nvml != kNvmlMismatch) throw NotChecked{"NVML did not start: " + nvml};
  return Finding{
      .severity = Severity::fault,
      .summary = "The kernel module and the driver's libraries differ in version",
      .evidence = fmt::format("the loaded module is {}, and NVML refuses it", module.value_or("of another release")),
      .cost = "no new program can use a card",
      .cost_percent = 100,
      .remedy = "reboot, to finish the driver's update; in a container, remove the image's own copy of the driver"};
}

Verdict libraries(const Subject& subject) {
  require_cuda_in_use(subject);
  if (!has_card(subject)) throw NotChecked{"there is no card that needs them"};
  std::vector<std::string> present, missing, remedies;
  for (const std::string name : {"cublaslt", "cudnn"}) {
    if (const auto version = subject.text(name)) present.push_back(fmt::format("{} {}", name, *version));
    if (const auto problem = subject.text(name + "_problem")) {
      missing.push_back(name);
      remedies.push_back(*problem);
    }
  }
  if (subject.text("nvml") == kNvmlMissing && subject.text("driver_cuda")) {
    missing.emplace_back("nvml");
    remedies.emplace_back(
        "install the driver's libnvidia-ml.so.1; a container needs NVIDIA_DRIVER_CAPABILITIES=compute,utility");
  }
  if (missing.empty() && present.empty()) throw NotChecked{"they are opened only once CUDA sees a card"};
  if (missing.empty()) return Passed{io::joined(present)};
  return Finding{.severity = Severity::warning,
                 .summary = "Some of NVIDIA's libraries cannot be used",
                 .evidence = fmt::format("{} could not be loaded", io::joined(missing)),
                 .cost = "the cases and checks that need them are skipped",
                 .cost_percent = 0,
                 .remedy = io::joined(remedies, ". ")};
}

Verdict environment(const Subject& subject) {
  require_cuda_in_use(subject);
  std::vector<std::string> effects, names;
  double cost = 0;
  for (const std::string& setting : io::split(subject.needed_text("environment"), ' ')) {
    for (const NotableVariable& variable : kNotableVariables) {
      if (setting.substr(0, setting.find('=')) != variable.name) continue;
      effects.push_back(fmt::format("{} {}", setting, variable.effect));
      names.emplace_back(variable.name);
      cost = std::max(cost, variable.cost_percent);
    }
  }
  if (effects.empty()) return Passed{"no variable changes arithmetic or serialises launches"};
  return Finding{.severity = cost > 0 ? Severity::warning : Severity::note,
                 .summary = "Environment variables change how programs use the card",
                 .evidence = io::joined(effects, "; "),
                 .cost = cost > 0 ? "programs started from this shell may be much slower"
                                  : "results and speeds may differ from other machines'",
                 .cost_percent = cost,
                 .remedy = fmt::format("unless that is meant, run `unset {}`", io::joined(names, " "))};
}

}  // namespace

std::string notable_environment() {
  std::vector<std::string> settings;
  for (const NotableVariable& variable : kNotableVariables) {
    const char* value = std::getenv(variable.name);
    if (value == nullptr || *value == '\0' || value == variable.harmless) continue;
    settings.push_back(
        fmt::format("{}={:.20}", variable.name, io::printable(io::split(io::trimmed(value), ' ').front())));
  }
  return io::joined(settings, " ");
}

std::span<const Rule> software_rules() {
  static constexpr std::array kRules{Rule{"driver", driver}, Rule{"kernel_module", kernel_module},
                                     Rule{"libraries", libraries}, Rule{"environment", environment}};
  return kRules;
}

}  // namespace gpubench::nvidia
