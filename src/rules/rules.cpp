#include "rules/rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cards/card_table.hpp"
#include "cards/peaks.hpp"
#include "io/text.hpp"
#include "io/units.hpp"
#include "results/wording.hpp"

namespace gpubench::rules {
namespace {

bool has_setting(const Result& result, std::string_view setting) {
  const std::size_t equals = setting.find('=');
  const Value* value = result.params.find(setting.substr(0, equals));
  return value != nullptr && to_text(*value) == setting.substr(equals + 1);
}

}  // namespace

Subject::Subject(const results::ResultFile& result_file, const DeviceInfo& examined, std::string_view facts_name,
                 const Vendor& its_vendor)
    : file(result_file), device(examined), vendor(its_vendor) {
  if (const auto found = file.diagnosis.facts.find(facts_name); found != file.diagnosis.facts.end())
    facts_ = &found->second;
}

std::optional<std::string> Subject::text(std::string_view fact) const {
  const Value* value = facts_ != nullptr ? facts_->find(fact) : nullptr;
  return value != nullptr ? std::optional(to_text(*value)) : std::nullopt;
}

std::optional<double> Subject::number(std::string_view fact) const { return io::parse_number(text(fact).value_or("")); }

double Subject::needed_number(std::string_view fact) const {
  if (const auto known = number(fact)) return *known;
  throw NotChecked{fmt::format("{} is not reported", fact)};
}

std::string Subject::needed_text(std::string_view fact) const {
  if (const auto known = text(fact)) return *known;
  throw NotChecked{fmt::format("{} is not reported", fact)};
}

std::vector<const Result*> Subject::probes() const {
  std::vector<const Result*> own;
  for (const Result& result : file.results) {
    if (result.device == device.id) own.push_back(&result);
  }
  return own;
}

const Result& Subject::probe(std::string_view workload, std::initializer_list<std::string_view> settings) const {
  for (const Result* result : probes()) {
    const auto is_set = [&](std::string_view setting) { return has_setting(*result, setting); };
    if (result->workload != workload || !std::ranges::all_of(settings, is_set)) continue;
    if (result->status == Status::ok) return *result;
    throw NotChecked{result->status == Status::failed ? "its probe failed"
                                                      : "its probe was skipped: " + result->reason};
  }
  throw NotChecked{"its probe did not run"};
}

const cards::Card* Subject::card() const { return cards::builtin_cards().find(cards::identify_card(device)); }

std::vector<const cards::Card*> Subject::cards_by_pci_id() const {
  return cards::cards_with_pci_id(text("pci_device_id").value_or(""), device.vendor.empty() ? "NVIDIA" : device.vendor);
}

int card_count(const results::ResultFile& file) {
  int count = 0;
  for (auto device = file.devices.begin(); device != file.devices.end(); ++device) {
    const auto is_twin = [&](const DeviceInfo& earlier) { return earlier.is_twin_of(*device); };
    if (device->is_gpu() && !device->software && std::none_of(file.devices.begin(), device, is_twin)) ++count;
  }
  return count;
}

std::string names_of(const std::vector<const cards::Card*>& rows) {
  std::vector<std::string> names(rows.size());
  std::ranges::transform(rows, names.begin(), &cards::Card::name);
  return io::joined(names, " or ");
}

std::string hardware_of(const DeviceInfo& device) {
  const std::string units = results::units_text(device);
  return fmt::format("{}{}{}", units, units.empty() ? "" : " and ",
                     io::human_bytes(static_cast<double>(device.memory_bytes)));
}

double shortfall_percent(double seen, double expected) {
  return expected > 0 ? std::round(100 * std::clamp(1 - seen / expected, 0.0, 1.0)) : 0;
}

std::string about_percent(double percent, std::string_view of_what) {
  return fmt::format("about {:.0f}% of {}", percent, of_what);
}

}  // namespace gpubench::rules
