#include "tools/import.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cards/names.hpp"
#include "gpubench/errors.hpp"
#include "io/log.hpp"
#include "io/text.hpp"
#include "results/model_sizes.hpp"
#include "results/other_tools.hpp"
#include "tools/tool.hpp"

namespace gpubench::tools {
namespace {

constexpr std::string_view kUnnamedCpu = "unnamed CPU";

// Of variants that share the name, the commonest.
std::string card_of(const std::string& name) {
  std::vector<const cards::Card*> cards = cards::cards_with_driver_name(name);
  if (cards.empty()) cards = cards::cards_matching(cards::builtin_cards(), name);
  // Mesa adds the chip: "AMD Radeon RX 6800 (RADV NAVI21)".
  if (cards.empty() && name.ends_with(')') && has(name, " (")) return card_of(name.substr(0, name.rfind(" (")));
  const auto found = cards.size() == 1 ? cards.begin() : std::ranges::find_if(cards, &cards::Card::commonest);
  return found == cards.end() ? "" : (*found)->id;
}

// A name may fit several variants, or none. Then the memory that the log tells decides, or else the user.
std::string variant_of(const std::string& name, double gib, const cards::Card* named) {
  const cards::CardTable& table = cards::builtin_cards();
  const cards::Card* usual = table.find(card_of(name));
  if (usual == nullptr) return named != nullptr && !has(name, " + ") ? named->id : "";
  const auto has_the_memory = [&](const cards::Card& card) {
    return card.model == usual->model && gib > 0.85 * card.memory_gib && gib < 1.02 * card.memory_gib;
  };
  if (named != nullptr && named->model == usual->model && (gib == 0 || has_the_memory(*named))) return named->id;
  const auto sized = std::ranges::find_if(table.cards, has_the_memory);
  return has_the_memory(*usual) || sized == table.cards.end() ? usual->id : sized->id;
}

// Only "cpu" is taken for a processor, so a file has one, and what names none is taken to have run on it.
std::string cpu_for(results::ResultFile& file, const std::string& name) {
  auto cpu = std::ranges::find(file.devices, "cpu", &DeviceInfo::id);
  if (cpu == file.devices.end()) cpu = file.devices.insert(cpu, {.id = "cpu", .name = std::string(kUnnamedCpu)});
  if (name.empty() || name == cpu->name) return cpu->id;
  if (cpu->name != kUnnamedCpu) {
    throw BadInput(fmt::format("it is from the processor {}, and another output from {}; import them separately", name,
                               cpu->name));
  }
  cpu->name = name;
  return cpu->id;
}

// The `index`th card of that name in the file.
std::string gpu_for(results::ResultFile& file, const std::string& name, const std::string& card, std::size_t index) {
  for (const DeviceInfo& device : file.devices) {
    const bool is_alike = device.card == card && (!card.empty() || device.name == name);
    if (is_alike && device.is_gpu() && index-- == 0) return device.id;
  }
  const std::string id = fmt::format("gpu:{}", std::ranges::count_if(file.devices, &DeviceInfo::is_gpu));
  file.devices.push_back({.id = id, .name = name, .card = card});
  return id;
}

Result result_of(const Reading& reading, std::string device) {
  Result result{.workload = std::string(results::kExternalWorkload), .device = std::move(device)};
  result.params.set("tool", reading.tool);
  for (const auto& [name, value] : reading.settings.entries()) result.params.set(name, value);
  Words identity;
  for (const auto& [name, value] : result.params.entries())
    identity.push_back(fmt::format("{}={}", name, to_text(value)));
  result.id = fmt::format("{}/{}", result.workload, io::joined(identity, ","));
  fill_result(result, reading);
  return result;
}

[[noreturn]] void refuse(const Output& output) {
  if (io::trimmed(output.text()).empty()) throw BadInput("it is empty");
  Words names;
  for (const Tool& tool : all_tools()) names.push_back(tool.name);
  throw BadInput(fmt::format("not the output of a tool that gpubench reads, or too little of it; those are {}",
                             io::joined(names)));
}

}  // namespace

void import_output(results::ResultFile& file, std::string_view printed, const cards::Card* card) {
  const std::string text = plain_text(printed);
  const Output output(text);
  if (output.has("\"gpubench-result\"")) throw BadInput("this is a gpubench result already");
  Readings readings = read_any(text);
  if (readings.empty()) refuse(output);
  if (std::ranges::none_of(readings, &Reading::understood)) throw BadInput(readings.front().reason);
  if (const auto unread = std::ranges::find(readings, false, &Reading::understood); unread != readings.end())
    io::log_warning(fmt::format("a part was left out: {}", unread->reason));
  std::erase_if(readings, [](const Reading& reading) { return !reading.understood; });
  // As the driver spells it, which is what other results are matched by.
  std::string unless_named(results::kUnnamedGpu);
  if (card != nullptr) unless_named = card->driver_names.empty() ? card->name : card->driver_names.front();
  std::map<std::string, std::vector<int>> seen;  // For each name, the numbers that the tool gives its cards.
  for (const Reading& reading : readings) {
    const std::string name = reading.device.empty() ? unless_named : reading.device;
    std::vector<int>& numbers = seen[name];
    if (std::ranges::count(numbers, reading.device_index) == 0) numbers.push_back(reading.device_index);
    const auto index = static_cast<std::size_t>(std::ranges::find(numbers, reading.device_index) - numbers.begin());
    std::string device = reading.on_cpu ? cpu_for(file, reading.device)
                                        : gpu_for(file, name, variant_of(name, reading.device_gib, card), index);
    file.results.push_back(result_of(reading, std::move(device)));
  }
  results::tell_models_apart({&file});
}

}  // namespace gpubench::tools
