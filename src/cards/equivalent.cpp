#include "cards/equivalent.hpp"

#include <fmt/format.h>

#include <charconv>

#include "gpubench/errors.hpp"
#include "io/text.hpp"

namespace gpubench::cards {
namespace {

struct Prefix {
  std::string_view letter, word;
  double tflops;
};
constexpr std::array<Prefix, 7> kPrefixes{{{"", "", 1e-12},
                                           {"m", "mega", 1e-6},
                                           {"g", "giga", 1e-3},
                                           {"t", "tera", 1},
                                           {"p", "peta", 1e3},
                                           {"e", "exa", 1e6},
                                           {"z", "zetta", 1e9}}};

std::optional<double> tflops_per(const std::string& unit) {
  for (const Prefix& prefix : kPrefixes) {
    for (const char* rate : {"flops", "flop/s", "flop", "ops", "op/s"}) {
      if (unit == std::string(prefix.letter) + rate || unit == std::string(prefix.word) + rate) return prefix.tflops;
    }
  }
  return std::nullopt;
}

}  // namespace

double parse_tflops(std::string_view claim) {
  const std::string_view text = io::trimmed(claim);
  double number = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  const std::string_view unit = text.substr(end - text.data());
  // loose_name would also drop a second decimal point or a sign.
  const bool plain = unit.find_first_of(".-") == std::string_view::npos;
  const double tflops = plain ? number * tflops_per(io::loose_name(unit)).value_or(0) : 0;
  if (!(tflops > 0 && tflops < 1e15)) {
    throw BadInput(fmt::format("--equivalent: '{}' is not a rate such as 10EFLOPS, \"2.5 PFLOP/s\" or 500TOPS", claim));
  }
  return tflops;
}

Equivalent peaks_for_claim(const Card& card, std::string_view dtype) {
  std::string unit(dtype);
  if (unit == "fp16" && card.peak(unit) == 0)
    unit = card.peak("fp16_acc16") > card.peak("fp32") ? "fp16_acc16" : "fp32";
  if (card.peak(unit) == 0) {
    std::vector<std::string> units;
    for (const auto& [name, peak] : card.peak_tflops) units.push_back(name);
    throw BadInput(
        fmt::format("the {} has no {} peak; it has {}", card.name, dtype, units.empty() ? "none" : io::joined(units)));
  }
  const bool sparse = card.compute_capability >= 80 && unit != "fp32" && !unit.starts_with("fp64");
  return {.unit = unit,
          .dense_tflops = card.peak(unit),
          .sparse_tflops = sparse ? std::optional(2 * card.peak(unit)) : std::nullopt};
}

}  // namespace gpubench::cards
