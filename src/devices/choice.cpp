#include "devices/choice.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "devices/registry.hpp"
#include "gpubench/errors.hpp"
#include "io/log.hpp"
#include "io/text.hpp"

namespace gpubench::devices {
namespace {

std::span<const Driver* const> gpu_drivers() { return drivers().first(drivers().size() - 1); }

bool is_gpu_scheme(std::string_view name) { return std::ranges::count(gpu_drivers(), name, &Driver::scheme) > 0; }

// "gpu" is one letter from "cpu", and means the opposite, so the nearest spelling is no guide.
std::string hint_for(const std::string& name) {
  const std::size_t digits = name.find_last_not_of("0123456789") + 1;
  const std::string stem = name.substr(0, name.find_first_of(":0123456789"));
  const bool numbered = digits < name.size() && name.size() - digits < 3;
  const std::string scheme(is_gpu_scheme(stem) ? stem : gpu_drivers().front()->scheme());
  std::string guess;
  if (stem.starts_with("cp")) {
    guess = "cpu";
  } else if (numbered) {
    guess = DeviceId{scheme, std::stoi(name.substr(digits))}.text();
  } else if (is_gpu_scheme(stem) || stem.starts_with("gpu") || stem.starts_with("al")) {
    guess = "all";
  }
  return fmt::format("{}(valid: {}, all for every GPU, cpu)",
                     guess.empty() ? "" : fmt::format("did you mean '{}'? ", guess), id_syntax());
}

// Whose cards the default and `all` take: the first with a card, or with its vendor's driver, which on WSL is the only
// sign of one. So a job never moves to another API because its own has broken.
const Survey* default_survey(const Machine& machine) {
  const auto found = std::ranges::find_if(machine.surveys, [](const Survey& survey) {
    const auto is_default = [](const Survey::Device& device) { return !device.named_only; };
    return !survey.driver_version.empty() || std::ranges::any_of(survey.devices, is_default);
  });
  return found != machine.surveys.end() ? &*found : nullptr;
}

// `id` may be "all".
std::vector<Survey::Device> devices_named(const Machine& machine, const std::string& id) {
  std::vector<Survey::Device> found;
  for (const Survey& survey : machine.surveys) {
    for (const Survey::Device& device : survey.devices) {
      const bool in_all = &survey == default_survey(machine) && !device.named_only;
      if (id == "all" ? in_all : id == device.info.id) found.push_back(device);
    }
  }
  return found;
}

std::string absence_of(const Machine& machine, const std::string& id) {
  const auto own = std::ranges::find(machine.surveys, id.substr(0, id.find(':')), &Survey::scheme);
  std::string cause = own != machine.surveys.end() ? own->problem : machine.problem();
  if (cause.empty()) {
    std::vector<std::string> others;
    for (const Survey::Device& gpu : machine.gpus()) others.push_back(gpu.info.id);
    cause = "this machine has " + (others.empty() ? "none" : io::joined(others));
  }
  return fmt::format("there is no {}: {}", id == "all" ? "GPU" : id, cause);
}

}  // namespace

DeviceChoice DeviceChoice::parse(std::string_view text) {
  DeviceChoice choice;
  if (text.empty()) return choice;
  for (const std::string& word : io::split(text, ',')) {
    const std::string name = io::loose_name(word);
    // The number is read as it was typed: a loose "-1" would be 1.
    const std::size_t colon = std::min(word.find(':'), word.size());
    const std::optional<DeviceId> id = DeviceId::parse(io::loose_name(word.substr(0, colon)) + word.substr(colon));
    if (name == "cpu" || name == "all") {
      choice.ids.push_back(name);
    } else if (id && is_gpu_scheme(id->scheme)) {
      choice.ids.push_back(id->text());
    } else {
      throw BadInput(fmt::format("--device cannot be '{}'; {}", word, hint_for(name)));
    }
  }
  return choice;
}

std::vector<DeviceInfo> select_devices(const Machine& machine, const DeviceChoice& choice) {
  if (choice.ids.empty() && default_survey(machine) == nullptr) {
    io::log_info("No GPU that gpubench can drive was found, so this runs on the CPU.");
    return {machine.cpu()};
  }
  std::vector<DeviceInfo> usable;
  std::vector<std::string> problems;
  for (const std::string& id : choice.ids.empty() ? std::vector<std::string>{"all"} : choice.ids) {
    const std::vector<Survey::Device> named = devices_named(machine, id);
    if (named.empty()) problems.push_back(absence_of(machine, id));
    for (const Survey::Device& device : named) {
      if (!device.problem.empty()) {
        problems.push_back(fmt::format("{} ({}) cannot be used: {}", device.info.id, device.info.name, device.problem));
      } else if (std::ranges::count(usable, device.info.id, &DeviceInfo::id) == 0) {
        usable.push_back(device.info);
      }
    }
  }
  if (usable.empty()) {
    throw UnusableDevice(
        fmt::format("no usable GPU\n{}\n'-d cpu' runs on the processor instead", io::joined(problems, "\n")));
  }
  for (const std::string& problem : problems) io::log_warning(problem);
  return usable;
}

std::vector<Survey::Device> chosen_gpus(const Machine& machine, const DeviceChoice& choice) {
  if (choice.look() == Look::cpu_only) return {};
  const std::vector<Survey::Device> all = devices_named(machine, "all");
  std::vector<Survey::Device> chosen = machine.gpus();
  // If a driver can open no card, no number can name one, and the cause is what the user came for.
  const bool numbered =
      std::ranges::any_of(chosen, [](const Survey::Device& gpu) { return DeviceId::parse(gpu.info.id).has_value(); });
  const auto named = [&](const std::string& id) { return std::ranges::count(choice.ids, id) > 0; };
  std::erase_if(chosen, [&](const Survey::Device& gpu) {
    const auto same = [&](const Survey::Device& other) { return other.info.id == gpu.info.id; };
    return !named(gpu.info.id) &&
           !((choice.ids.empty() || named("all") || !numbered) && std::ranges::any_of(all, same));
  });
  return chosen;
}

void require_named(const DeviceChoice& choice, const std::vector<DeviceInfo>& ran) {
  std::vector<std::string> missing;
  for (const std::string& id : choice.ids) {
    const auto is_meant = [&](const DeviceInfo& device) { return id == "all" ? device.is_gpu() : device.id == id; };
    if (std::ranges::none_of(ran, is_meant)) missing.push_back(id == "all" ? "a GPU" : id);
  }
  if (missing.empty()) return;
  throw UnusableDevice(fmt::format(
      "--device asked for {}, which could not be used; `gpubench devices` lists what is here", io::joined(missing)));
}

std::string example_id(int index) { return DeviceId{std::string(gpu_drivers().front()->scheme()), index}.text(); }

std::string id_syntax() {
  std::vector<std::string> forms;
  for (const Driver* driver : gpu_drivers()) forms.push_back(fmt::format("{0}:N[,{0}:M]", driver->scheme()));
  return io::joined(forms);
}

}  // namespace gpubench::devices
