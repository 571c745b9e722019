// The rows of the card table (configs/cards/README.md). Zero and "" mean not known.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gpubench/params.hpp"

namespace gpubench::cards {

inline constexpr std::array<std::string_view, 10> kComputeUnits{
    "fp64", "fp64_tensor", "fp32", "tf32", "fp16", "fp16_acc16", "bf16", "fp8", "fp8_acc16", "int8"};

// A figure for each of kComputeUnits that the hardware has.
using UnitRates = std::map<std::string, double, std::less<>>;

inline bool lists(const std::vector<std::string>& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

// Figures are per GPU, except tdp_w, which is per board.
struct Card {
  std::string id, name, vendor;
  bool spec_only = false;  // CUDA does not drive it.
  bool commonest = false;  // Of the variants of its model.
  std::vector<std::string> driver_names, pci_device_ids;
  int compute_capability = 0;  // 61 for 6.1
  std::string rate_variant, form_factor, cooling, memory_type;
  int gpus_per_board = 1, sm_count = 0, bus_width_bits = 0, pcie_gen = 0, pcie_lanes = 0;
  double boost_mhz = 0, memory_gib = 0, bandwidth_gbs = 0, tdp_w = 0;
  UnitRates peak_tflops;  // Dense.
  std::vector<std::string> sources, notes;
  std::vector<std::string> unconfirmed, unknown;  // Names of fields: "boost_mhz", "peak_tflops.fp16".
  std::string architecture;                       // Where there is no compute capability.
  std::string power_plug, idle, variant_of;
  bool modified = false, restricted = false;
  std::vector<double> memory_options_gib;  // The smallest first.
  std::string model;                       // These two are worked out from its names.
  std::vector<std::string> spellings;

  bool shares_memory() const { return form_factor == "SoC"; }

  double peak(std::string_view unit) const {
    const auto found = peak_tflops.find(unit);
    return found == peak_tflops.end() ? 0 : found->second;
  }
  bool peak_is_confirmed(std::string_view unit) const {
    return !lists(unconfirmed, "peak_tflops." + std::string(unit));
  }
};

// Someone else's measurement.
struct Published {
  std::string card, metric, unit, source, note;
  double value = 0;
  Params conditions;
  bool assumed = false;  // The source omits the variant, or used a near twin.
  bool suspect = false;  // Left out of comparisons.

  // The condition as text, or "".
  std::string condition(std::string_view name) const {
    const Value* found = conditions.find(name);
    return found != nullptr ? to_text(*found) : "";
  }
  // "llama.cpp CUDA c76b420 (llama-scoreboard)"
  std::string origin() const;
};

struct Source {
  std::string title, url;
};

// Operations per SM per clock; a multiply-add is two.
struct Architecture {
  int compute_capability = 0;
  std::string name;
  UnitRates rates;
  std::map<std::string, UnitRates, std::less<>> variants;  // "geforce", "no_tensor", "l40"
  std::vector<std::string> unconfirmed;

  const UnitRates& rates_for(std::string_view variant) const {
    const auto found = variants.find(variant);
    return found == variants.end() ? rates : found->second;
  }
};

}  // namespace gpubench::cards
