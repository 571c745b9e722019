#include "cards/estimates.hpp"

#include <cmath>
#include <limits>

#include "cards/names.hpp"

namespace gpubench::cards {
namespace {

constexpr double kDesktopBoost = 1.26;  // The most that a published result exceeds its card's rated peak.
constexpr double kOtherVendorSpread = 1.5;
constexpr double kSlotWatts = 75;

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
  std::vector<double> ratios;
  for (const Card& other : table.cards) {
    if (variants ? other.model != card.model : other.id != card.id) continue;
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

// The first row of the very case, with the range of them all.
std::optional<Figure> published_figure(const CardTable& table, const EstimatedCase& benchmark, const Card& card) {
  std::optional<Figure> figure;
  for (const Published& row : table.published) {
    if (row.card != card.id || row.suspect || !benchmark.is_same_case(row)) continue;
    if (!figure) figure = {row.value, row.value, row.value, Basis::published, row.origin()};
    figure->low = std::min(figure->low, row.value);
    figure->high = std::max(figure->high, row.value);
  }
  return figure;
}

}  // namespace

Estimator::Estimator(const CardTable& table) : table_(table) {
  for (const EstimatedCase& benchmark : estimated_cases()) {
    if (benchmark.phase) continue;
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
  if (benchmark.phase) {
    const Rig rig{{{&card}}};
    const Placement placement = llm().place(rig, scoreboard_model(), kScoreboardContext);
    return llm().figure(rig, placement, scoreboard_model(), {*benchmark.phase});
  }
  if (auto published = published_figure(table_, benchmark, card)) return published;
  if (card.memory_gib < benchmark.needs_gib) return std::nullopt;
  if (benchmark.unit != "memory" && (card.restricted || card.vendor == "Intel")) return std::nullopt;
  if (benchmark.name != kGemmFp16Case) return estimate(benchmark, card);
  if (card.peak("fp16") > 0) {
    std::optional<Figure> tensor = estimate(benchmark, card);
    // One owner's L4 reached 57% of its peak.
    if (tensor && !card.spec_only && card.tdp_w > 0 && card.peak("fp16") > 0.8 * card.tdp_w &&
        card.tdp_w <= kSlotWatts) {
      tensor->low = std::min(tensor->low, 0.5 * card.peak("fp16"));
      tensor->warning = "its low power limit can hold it to half of its peak";
    }
    return tensor;
  }
  std::optional<Figure> widened = estimate(estimated_case(kGemmFp32Case), card);
  if (widened) widened->origin += "; fp16 storage with fp32 arithmetic";
  if (widened && card.compute_capability == 75)
    widened->warning = "it has no tensor cores, and fp16 in PyTorch was eight times slower than this for one owner";
  return widened;
}

const LlmEstimator& Estimator::llm() const {
  if (!llm_) llm_.emplace(table_);
  return *llm_;
}

std::optional<Figure> Estimator::estimate(const EstimatedCase& benchmark, const Card& card) const {
  const auto found = fits_.find(benchmark.name);
  if (found == fits_.end()) return std::nullopt;
  const std::vector<double> terms = benchmark.terms(card, benchmark.unit);
  if (terms.empty()) return std::nullopt;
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
