#include "cards/peaks.hpp"

#include <algorithm>

#include "cards/card_table.hpp"
#include "cards/names.hpp"

namespace gpubench::cards {
namespace {

// Owners overclock desktop cards, and the driver's limits do not always show it.
constexpr double kCoreOverclock = 1.15;
constexpr double kMemoryOverclock = 1.25;

const Card* row_of(const DeviceInfo& device) {
  if (!device.is_gpu() || device.mig) return nullptr;
  if (device.capabilities.own_shaders) return builtin_cards().find(device.card);  // Its driver has recognised it.
  for (const Card* card : cards_with_driver_name(device.name)) {
    // ECC and the driver take up to an eighth of the nominal memory.
    const double memory_share = static_cast<double>(device.memory_bytes) / (card->memory_gib * (1 << 30));
    if (card->compute_capability == device.compute_capability && card->sm_count == device.sm_count &&
        memory_share > 0.85 && memory_share < 1.05) {
      return card;
    }
  }
  return nullptr;
}

std::optional<Peak> memory_peak(const DeviceInfo& device, const Card* card) {
  if (device.integrated) return std::nullopt;  // What CUDA reports as their memory clock is not the data rate.
  const double reported = 2 * device.memory_clock_mhz * device.bus_width_bits / 8 / 1e3;
  const double rated = card != nullptr ? card->bandwidth_gbs : reported;
  if (rated <= 0) return std::nullopt;
  return Peak{.unit = "memory",
              .rated = rated,
              .ceiling = std::max(rated, reported) * (is_desktop_card(device.name) ? kMemoryOverclock : 1),
              .certain = card != nullptr ? !lists(card->unconfirmed, "bandwidth_gbs") : !device.mig};
}

// Floating-point data that has no unit of its own is widened and goes through the fp32 cores.
std::string_view unit_that_applies(std::string_view unit, const UnitRates& rates) {
  if (unit == "fp64_fma") return "fp64";
  if (unit == "fp64" && rates.contains("fp64_tensor")) return "fp64_tensor";
  const bool widened = unit == "tf32" || unit == "fp16" || unit == "fp16_acc16" || unit == "bf16";
  return widened && !rates.contains(unit) ? "fp32" : unit;
}

// A library may do the work on a faster unit than the one it was asked for.
double fastest_rate(std::string_view unit, const UnitRates& rates) {
  const double own = rates.find(unit)->second;
  if (unit == "fp8") return rates.at("fp8_acc16");
  return unit == "fp16_acc16" ? std::max(own, rates.at("fp32")) : own;
}

// The big data-centre chips never pass their boost clock. Any other card may, by as much as the driver allows.
bool highest_clock_is_known(const DeviceInfo& device, const Card* card) {
  const bool big_chip = device.compute_capability % 10 == 0 && device.compute_capability >= 60;
  return device.max_clock_mhz > 0 || (card != nullptr && big_chip && !is_desktop_card(device.name));
}

bool rate_is_certain(std::string_view unit, const Architecture& architecture, const Card* card) {
  if (unit == "fp32") return card == nullptr || card->peak_is_confirmed(unit);
  if (card == nullptr) return false;  // Cards with one chip differ in every other rate.
  if (unit == "int8" && architecture.compute_capability < 75) return false;
  // The datasheets of these variants give less than their tensor cores have been seen to do.
  if (card->rate_variant == "l40" || (card->rate_variant == "geforce" && unit == "fp8")) return false;
  return card->peak_is_confirmed(unit) && !lists(architecture.unconfirmed, unit);
}

// Mining cards and the export model H20 have a full chip's capability and a fraction of its arithmetic.
bool is_restricted(const DeviceInfo& device, std::string_view unit) {
  return has_word(device.name, "cmp") || (has_word(device.name, "h20") && unit != "fp32");
}

std::optional<Peak> compute_peak(const DeviceInfo& device, const Architecture& architecture, const Card* card,
                                 std::string_view asked) {
  const UnitRates& rates = architecture.rates_for(card != nullptr ? card->rate_variant : rate_variant_for(device.name));
  const std::string_view unit = unit_that_applies(asked, rates);
  const auto rate = rates.find(unit);
  if (rate == rates.end() || is_restricted(device, unit)) return std::nullopt;

  const double rated_mhz = device.clock_mhz > 0 ? device.clock_mhz : device.max_clock_mhz;
  const double rated = card != nullptr ? card->peak(unit) : device.sm_count * rated_mhz * rate->second / 1e6;
  if (rated <= 0) return std::nullopt;
  const double highest_mhz = std::max({rated_mhz, device.max_clock_mhz, card != nullptr ? card->boost_mhz : 0}) *
                             (is_desktop_card(device.name) ? kCoreOverclock : 1);
  return Peak{.unit = std::string(unit),
              .rated = rated,
              .ceiling = std::max(rated, device.sm_count * highest_mhz * fastest_rate(unit, rates) / 1e6),
              .certain = highest_clock_is_known(device, card) && rate_is_certain(unit, architecture, card)};
}

// From the row alone. Neither the clocks nor the cache are known, so a rate above the ceiling only warns.
std::optional<Peak> listed_peak(const DeviceInfo& device, const Card& card, std::string_view unit) {
  constexpr double kBoost = 1.3;
  constexpr double kPackedRate = 4;  // Few rows have the rates of packed fp16 and of integer dot products.
  if (unit == "memory") {
    return Peak{.unit = "memory", .rated = card.bandwidth_gbs, .ceiling = card.bandwidth_gbs * kMemoryOverclock};
  }
  const bool is_packed = unit != "fp32" && !unit.starts_with("fp64");
  if (unit == "fp64_fma") unit = "fp64";
  if (unit == "fp16_acc16" && card.peak(unit) == 0) unit = "fp16";
  if (is_packed && unit != "int8" && card.peak(unit) == 0 && !device.capabilities.tensor_cores) unit = "fp32";
  const double rated = card.peak(unit);
  if (rated <= 0 || card.restricted) return std::nullopt;
  return Peak{.unit = std::string(unit),
              .rated = rated,
              .ceiling = kBoost * std::max(rated, is_packed ? kPackedRate * card.peak("fp32") : 0)};
}

}  // namespace

std::string identify_card(const DeviceInfo& device) {
  const Card* card = row_of(device);
  return card != nullptr ? card->id : "";
}

std::optional<Peak> peak_of(const DeviceInfo& device, std::string_view unit) {
  if (!device.is_gpu()) return std::nullopt;
  const Card* card = row_of(device);
  if (device.capabilities.own_shaders) return card != nullptr ? listed_peak(device, *card, unit) : std::nullopt;
  const Architecture* architecture = find_architecture(device.compute_capability);
  if (architecture == nullptr) return std::nullopt;
  return unit == "memory" ? memory_peak(device, card) : compute_peak(device, *architecture, card, unit);
}

}  // namespace gpubench::cards
