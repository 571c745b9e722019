#include "cards/estimates.hpp"

#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "cards/names.hpp"

namespace gpubench::cards {
namespace {

constexpr double kDesktopBoost = 1.26;  // The most that a published result exceeds its card's rated peak.
constexpr double kOtherVendorSpread = 1.5;

double geometric_mean(const std::vector<double>& values) {
  double sum = 0;
  for (const double value : values) sum += std::log(value);
  return std::exp(sum / static_cast<double>(values.size()));
}

// One for each unit that the card has rows for, so that a card with many rows counts no more than others.
std::map<std::string, Observation> observations_of(const CardTable& table, const EstimatedCase& benchmark,
                                                   const Card& card) {
  std::map<std::string, std::vector<double>> values;
  for (const Published& row : table.published) {
    if (row.card != card.id || row.suspect) continue;
    if (const std::string unit = benchmark.learns_from(row); !unit.empty()) values[unit].push_back(row.value);
  }
  std::map<std::string, Observation> observations;
  for (const auto& [unit, rates] : values) {
    Observation seen{.group = model_of(card), .terms = benchmark.terms(card, unit), .rate = geometric_mean(rates)};
    if (!seen.terms.empty()) observations.emplace(unit, std::move(seen));
  }
  return observations;
}

// Published over predicted, for the card's own rows or, with `variants`, for those of its whole model.
std::vector<double> residuals(const CardTable& table, const EstimatedCase& benchmark, const Fit& fit, const Card& card,
                              bool variants) {
  const std::string model = model_of(card);
  std::vector<double> ratios;
  for (const Card& other : table.cards) {
    if (variants ? model_of(other) != model : other.id != card.id) continue;
    for (const auto& [unit, seen] : observations_of(table, benchmark, other)) {
      if (unit == benchmark.unit) ratios.push_back(seen.rate / fit.rate(seen.terms));
    }
  }
  return ratios;
}

double limit_of(const EstimatedCase& benchmark, const Card& card) {
  if (benchmark.workload == "bandwidth") return card.bandwidth_gbs;
  if (benchmark.workload == "gemm") return card.peak(benchmark.unit) * (is_desktop_card(card.name) ? kDesktopBoost : 1);
  return std::numeric_limits<double>::infinity();
}

// "llama.cpp CUDA c76b420"
std::string software_of(const Published& row) {
  for (const char* key : {"software", "framework"}) {
    if (row.conditions.has(key)) return row.condition(key);
  }
  return "unnamed software";
}

// The first row of the very case, with the range of them all.
std::optional<Figure> published_figure(const CardTable& table, const EstimatedCase& benchmark, const Card& card) {
  std::optional<Figure> figure;
  for (const Published& row : table.published) {
    if (row.card != card.id || row.suspect || !benchmark.is_same_case(row)) continue;
    if (!figure) {
      const char* doubt = row.assumed ? ", which may be another variant" : "";
      figure = {row.value, row.value, row.value, Basis::published,
                fmt::format("{} ({}{})", software_of(row), row.source, doubt)};
    }
    figure->low = std::min(figure->low, row.value);
    figure->high = std::max(figure->high, row.value);
  }
  return figure;
}

}  // namespace

std::string_view name_of(Basis basis) {
  constexpr std::array<std::string_view, 3> kNames{"measured", "published", "estimated"};
  return kNames.at(static_cast<std::size_t>(basis));
}

Estimator::Estimator(const CardTable& table) : table_(table) {
  for (const EstimatedCase& benchmark : estimated_cases()) {
    std::vector<Observation> observations;
    for (const Card& card : table.cards) {
      if (card.spec_only) continue;
      for (auto& [unit, seen] : observations_of(table, benchmark, card)) observations.push_back(std::move(seen));
    }
    const auto of_another_model = [&](const Observation& seen) { return seen.group != observations.front().group; };
    if (std::ranges::any_of(observations, of_another_model)) fits_[benchmark.name] = fit_times(observations);
  }
}

std::optional<Figure> Estimator::figure(const EstimatedCase& benchmark, const Card& card) const {
  if (auto published = published_figure(table_, benchmark, card)) return published;
  if (card.memory_gib < benchmark.needs_gib) return std::nullopt;
  if (benchmark.name != kGemmFp16Case || card.peak("fp16") > 0) return estimate(benchmark, card);
  std::optional<Figure> widened = estimate(estimated_case(kGemmFp32Case), card);
  if (widened) widened->origin += "; fp16 storage with fp32 arithmetic";
  return widened;
}

std::optional<Figure> Estimator::estimate(const EstimatedCase& benchmark, const Card& card) const {
  const auto found = fits_.find(benchmark.name);
  const std::vector<double> terms = benchmark.terms(card, benchmark.unit);
  if (found == fits_.end() || terms.empty()) return std::nullopt;
  const Fit& fit = found->second;

  Figure figure{.value = fit.rate(terms), .origin = benchmark.software};
  std::vector<double> ratios = residuals(table_, benchmark, fit, card, false);
  if (ratios.empty()) ratios = residuals(table_, benchmark, fit, card, true);
  if (!ratios.empty()) {
    figure.value *= geometric_mean(ratios);
    figure.origin += "; scaled to this model's own published results";
  }
  if (card.spec_only) figure.origin += "; fitted to NVIDIA cards only, so a rough guide";

  const double spread = fit.spread * (card.spec_only ? kOtherVendorSpread : 1);
  const double limit = limit_of(benchmark, card);
  figure.value = std::min(figure.value, limit);
  figure.low = figure.value / spread;
  figure.high = std::min(figure.value * spread, limit);
  return figure;
}

}  // namespace gpubench::cards
