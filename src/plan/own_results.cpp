#include "plan/own_results.hpp"

#include <fmt/format.h>

#include <cmath>

#include "cards/fit.hpp"
#include "cards/llama_bench_run.hpp"
#include "cards/peaks.hpp"
#include "gpubench/errors.hpp"
#include "io/text.hpp"
#include "results/rates.hpp"
#include "results/teams.hpp"
#include "results/wording.hpp"

namespace gpubench::plan {
namespace {

constexpr double kShortestPrompt = 128;  // A shorter one does not fill the card.
// A smaller model's speed is mostly its engine's overhead, and says little of a larger one's.
constexpr double kSmallestToScaleBy = 1e9;

std::string text_in(const Params& params, std::string_view key) {
  const Value* value = params.find(key);
  return value != nullptr ? to_text(*value) : "";
}

double count_in(const Params& params, std::string_view key) {
  return io::parse_number(text_in(params, key)).value_or(0);
}

std::optional<cards::LlmTest> test_of(const Result& result) {
  const Params& params = result.params;
  const std::string phase = text_in(params, "phase");
  const double depth = count_in(params, "depth"), prompt = count_in(params, "prompt");
  if (result.workload != "llm" || count_in(params, "batch") > 1 || text_in(params, "split") == "tensor")
    return std::nullopt;
  if (phase == "decode") return cards::LlmTest{.phase = cards::Phase::decode, .depth = depth + prompt - 1};
  if (phase != "prefill") return std::nullopt;
  return cards::LlmTest{.phase = cards::Phase::prefill, .depth = depth, .tokens = prompt};
}

std::string card_for(const DeviceInfo& device, const std::string& name, cards::CardTable& table) {
  std::string id = device.card.empty() ? cards::identify_card(device) : device.card;
  if (table.find(id) != nullptr) return id;
  id = table.find(name) == nullptr ? name : fmt::format("{} {}", name, device.id);
  if (device.name.find(" + ") != std::string::npos)
    throw BadInput(fmt::format("{}: a result of unlike cards cannot stand for either; `compare` takes it", name));
  if (device.memory_bytes == 0)
    throw BadInput(
        fmt::format("{}: '{}' is not in the card table; import it again with --card NAME", name, device.name));
  cards::Card card{.id = id,
                   .name = device.name,
                   .spec_only = true,
                   .memory_gib = static_cast<double>(device.memory_bytes) / (1 << 30)};
  cards::index_names(card, {});
  if (table.find(id) == nullptr) table.cards.push_back(std::move(card));
  return id;
}

}  // namespace

bool OwnResults::Own::is_of(const cards::ModelSize& other) const {
  return gpu_layers > other.layers && cards::is_result_of(other, model, parameters);
}

std::vector<OwnResults::Cards> OwnResults::add(const cards::Candidate& file, cards::CardTable& table) {
  std::vector<Cards> used;
  for (const DeviceInfo& device : file.file->devices) {
    std::string id;
    for (const Result& result : file.file->results) {
      if (result.device != device.id || result.status != Status::ok) continue;
      const std::optional<cards::LlamaBenchRun> theirs = cards::llama_bench_run(result);
      const std::optional<cards::LlmTest> test = theirs ? theirs->test : test_of(result);
      const bool joint = results::is_joint(result);
      const auto is_other = [&](const RankResult& rank) { return rank.name != device.name; };
      if (!test || (test->phase == cards::Phase::prefill && test->tokens < kShortestPrompt) ||
          (joint && std::ranges::any_of(result.ranks, is_other)))
        continue;
      if (id.empty()) id = card_for(device, file.name(), table);
      const auto [low, high] = results::headline_range(result);
      results_.push_back({.card = id,
                          .model = text_in(result.params, "model"),
                          .weights = theirs ? theirs->weights : text_in(result.params, "weights"),
                          .parameters = result.work.parameters.value_or(0),
                          .gpus = joint    ? result.ranks.size()
                                  : theirs ? theirs->gpus
                                           : 1,
                          .gpu_layers = theirs ? theirs->gpu_layers : HUGE_VAL,
                          .test = *test,
                          .figure = {results::headline_of(result), low, high,
                                     result.tool.empty() ? cards::Basis::measured : cards::Basis::unverified,
                                     fmt::format("{} in {}{}", results::case_title(result), file.name(),
                                                 device.capabilities.own_shaders ? ", through " + device.api() : "")}});
      const Cards team{id, results_.back().gpus};
      if (std::ranges::count(used, team) == 0) used.push_back(team);
    }
  }
  if (used.empty()) {
    throw BadInput(
        fmt::format("{}: it has no decode or prefill result for one sequence; `gpubench run llm model=NAME "
                    "phase=decode,prefill` measures them",
                    file.typed));
  }
  return used;
}

std::optional<cards::Figure> OwnResults::measured(const cards::Placement& placement, const cards::ModelSize& model,
                                                  const cards::LlmTest& test) const {
  // The nearest in depth and length; then llama.cpp's, as the other figures are; then the latest.
  const auto distance = [&](const Own& it) {
    return std::pair(std::abs(it.test.depth - test.depth) + std::abs(it.test.tokens - test.tokens),
                     it.figure.basis == cards::Basis::measured);
  };
  const Own* nearest = nullptr;
  for (const Own& own : results_) {
    const auto is_its_card = [&](const cards::Placement::Share& gpu) { return gpu.card->id == own.card; };
    if (own.test.phase != test.phase || own.weights != model.weights || !own.is_of(model) || !placement.fits() ||
        own.gpus != placement.gpus.size() || !std::ranges::all_of(placement.gpus, is_its_card) ||
        std::abs(own.test.depth - test.depth) > std::max(512.0, 0.1 * test.depth)) {
      continue;
    }
    if (nearest == nullptr || distance(own) <= distance(*nearest)) nearest = &own;
  }
  return nearest != nullptr ? std::optional(nearest->figure) : std::nullopt;
}

void OwnResults::scale(cards::Figure& estimate, const cards::LlmEstimator& estimator, const cards::Placement& placement,
                       const cards::ModelSize& model, cards::Phase phase) const {
  double time = 0;
  bool scaled = false;
  for (const cards::Placement::Share& gpu : placement.gpus) {
    std::vector<double> ratios;
    for (const Own& own : results_) {
      if (own.card != gpu.card->id || own.test.phase != phase || cards::mixture_named(own.weights).empty()) continue;
      const std::vector<cards::ModelSize>& builtin = cards::builtin_models();
      const auto shape = std::ranges::find_if(builtin, [&](const cards::ModelSize& it) { return own.is_of(it); });
      if (!own.is_of(model) && (shape == builtin.end() || shape->parameters() < kSmallestToScaleBy)) continue;
      cards::ModelSize measured_model = own.is_of(model) ? model : *shape;
      cards::set_weights(measured_model, own.weights);
      // What spilled into host memory says nothing of the card.
      if (measured_model.weight_bytes() > static_cast<double>(own.gpus) * gpu.card->memory_gib * (1 << 30)) continue;
      const cards::Placement there{.gpus = {own.gpus, {gpu.card, 1.0 / static_cast<double>(own.gpus)}}};
      if (const auto expected = estimator.estimate(there, measured_model, own.test))
        ratios.push_back(own.figure.value / expected->value);
    }
    scaled |= !ratios.empty();
    time += gpu.layers / (ratios.empty() ? 1 : cards::geometric_mean(ratios));
  }
  if (!scaled) return;
  for (double* rate : {&estimate.value, &estimate.low, &estimate.high}) *rate /= time;
  estimate.origin += ", scaled to your own results";
  estimate.scaled_to_own = true;
}

}  // namespace gpubench::plan
