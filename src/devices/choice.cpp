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
  std::string scheme(gpu_drivers().front()->scheme());
  for (const Driver* driver : gpu_drivers()) {
    if (stem.starts_with(driver->scheme().front())) scheme = driver->scheme();
  }
  std::string guess;
  if (stem.starts_with("cp")) {
    guess = "cpu";
  } else if (numbered) {
    guess = DeviceId{scheme, std::stoi(name.substr(digits))}.text();
  } else if (stem == scheme && scheme != gpu_drivers().front()->scheme()) {
    guess = DeviceId{scheme, 0}.text();  // `all` may take another driver's cards.
  } else if (is_gpu_scheme(stem) || stem.starts_with("gpu") || stem.starts_with("al")) {
    guess = "all";
  }
  return fmt::format("{}(valid: {}, all for every GPU, cpu)",
                     guess.empty() ? "" : fmt::format("did you mean '{}'? ", guess), id_syntax());
}

// Whose cards the default and `all` take: the first with a card, or with its vendor's driver, which on WSL is the only
// sign of one. So a job never moves to another API because its own has broken.
const Survey* default_survey(const Machine& machine, const DeviceChoice& choice) {
  const auto found = std::ranges::find_if(machine.surveys, [](const Survey& survey) {
    const auto is_taken = [](const Survey::Device& device) { return !device.named_only; };
    return !survey.driver_version.empty() || std::ranges::any_of(survey.devices, is_taken);
  });
  if (choice.first_driver_only && found != machine.surveys.begin()) return nullptr;
  return found != machine.surveys.end() ? &*found : nullptr;
}

// `id` may be "all".
std::vector<Survey::Device> devices_named(const Machine& machine, const DeviceChoice& choice, const std::string& id) {
  std::vector<Survey::Device> found;
  for (const Survey& survey : machine.surveys) {
    for (const Survey::Device& device : survey.devices) {
      const bool in_all = &survey == default_survey(machine, choice) && !device.named_only;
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

bool asks_for_all(const DeviceChoice& choice) {
  return choice.ids.empty() || std::ranges::count(choice.ids, "all") > 0;
}

// The GPUs that the default and `all` pass over, and that someone may have meant. Those of the default driver's vendor
// are its own cards again, or hidden from it on purpose.
std::vector<Survey::Device> passed_over(const Machine& machine, const DeviceChoice& choice) {
  const Survey* taken = default_survey(machine, choice);
  std::vector<Survey::Device> others;
  for (const Survey& survey : machine.surveys) {
    for (const Survey::Device& device : survey.devices) {
      const DeviceInfo& info = device.info;
      if (!info.is_gpu() || info.software || (info.integrated && !device.problem.empty())) continue;
      if ((&survey == taken && !device.named_only) || std::ranges::count(choice.ids, info.id) > 0) continue;
      const auto has_its_vendor = [&](const Survey::Device& own) { return own.info.vendor == info.vendor; };
      if (taken == nullptr || taken == &survey || std::ranges::none_of(taken->devices, has_its_vendor))
        others.push_back(device);
    }
  }
  return others;
}

void name_the_others(const std::vector<Survey::Device>& others) {
  std::vector<std::string> names;
  for (const auto& [info, problem, named_only] : others) {
    names.push_back(problem.empty() ? fmt::format("-d {} runs the {}", info.id, info.name)
                                    : fmt::format("`gpubench devices` tells why the {} cannot be used", info.name));
  }
  if (!names.empty()) io::log_info(fmt::format("Left out: {}.", io::joined(names, "; ")));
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
  const std::vector<Survey::Device> others = passed_over(machine, choice);
  if (asks_for_all(choice)) name_the_others(others);
  if (choice.ids.empty() && default_survey(machine, choice) == nullptr) {
    const auto is_usable = [](const Survey::Device& device) { return device.problem.empty(); };
    io::log_info(default_survey(machine, {}) != nullptr ? "The baselines are all of the CPU, so this runs there."
                 : std::ranges::any_of(others, is_usable)
                     ? "No GPU runs by default here, so this runs on the CPU."
                     : "No GPU that gpubench can drive was found, so this runs on the CPU.");
    return {machine.cpu()};
  }
  std::vector<DeviceInfo> usable;
  std::vector<std::string> problems;
  for (const std::string& id : choice.ids.empty() ? std::vector<std::string>{"all"} : choice.ids) {
    const std::vector<Survey::Device> named = devices_named(machine, choice, id);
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

bool is_default(const Machine& machine, const DeviceInfo& device) {
  return std::ranges::any_of(devices_named(machine, {}, "all"),
                             [&](const Survey::Device& taken) { return taken.info.id == device.id; });
}

bool has_all_named(const Machine& machine, const DeviceChoice& choice) {
  return !asks_for_all(choice) && std::ranges::all_of(choice.ids, [&](const std::string& id) {
    const std::vector<Survey::Device> named = devices_named(machine, choice, id);
    return id == "cpu" || (!named.empty() && named.front().problem.empty());
  });
}

std::vector<Survey::Device> chosen_gpus(const Machine& machine, const DeviceChoice& choice) {
  if (choice.look() == Look::cpu_only) return {};
  const Survey* taken = default_survey(machine, choice);
  std::vector<Survey::Device> chosen;
  for (const Survey& survey : machine.surveys) {
    // If a driver can open no card, no number can name one, and the cause is what the user came for.
    const auto is_numbered = [](const Survey::Device& gpu) {
      return DeviceId::parse(gpu.info.id) && !gpu.info.software;
    };
    const auto is_missed = [&](const std::string& id) {
      return id.starts_with(survey.scheme + ':') && devices_named(machine, choice, id).empty();
    };
    const bool stands_in =
        std::ranges::none_of(survey.devices, is_numbered) && std::ranges::any_of(choice.ids, is_missed);
    const bool in_all = asks_for_all(choice) && (taken == nullptr || taken == &survey);
    for (const Survey::Device& gpu : survey.devices) {
      const bool is_broken_card = !gpu.problem.empty() && !gpu.info.integrated;
      const bool is_meant = (in_all || stands_in) && (!gpu.named_only || is_broken_card);
      if (gpu.info.is_gpu() && (is_meant || std::ranges::count(choice.ids, gpu.info.id) > 0)) chosen.push_back(gpu);
    }
  }
  if (asks_for_all(choice)) {
    std::vector<Survey::Device> others = passed_over(machine, choice);
    std::erase_if(others, [](const Survey::Device& gpu) { return !gpu.problem.empty(); });
    name_the_others(others);
  }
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

std::vector<std::string> first_ids() {
  std::vector<std::string> ids;
  for (const Driver* driver : gpu_drivers()) ids.push_back(DeviceId{std::string(driver->scheme()), 0}.text());
  return ids;
}

std::string id_syntax() {
  std::vector<std::string> forms;
  for (const Driver* driver : gpu_drivers()) forms.push_back(fmt::format("{0}:N[,{0}:M]", driver->scheme()));
  return io::joined(forms);
}

}  // namespace gpubench::devices
