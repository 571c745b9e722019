#include "cards/llm_estimates.hpp"

#include <fmt/format.h>

#include <cmath>
#include <ranges>
#include <utility>

#include "cards/fit.hpp"
#include "io/text.hpp"

namespace gpubench::cards {
namespace {

constexpr double kRangeDeviations = 1.5;
constexpr double kDriverBytes = 512 << 20;  // On each GPU: the context, the libraries and the activations.
// Two channels of DDR4-3200, of which llama.cpp reaches about 80%.
constexpr double kHostBytesPerSecond = 40e9;
constexpr double kHostSpread = 1.6;

// The constants are only where the fit starts.
std::vector<double> llm_terms(const Card& card, std::size_t gpus, const ModelSize& model, const LlmTest& test) {
  const double bandwidth = card.bandwidth_gbs * 1e9, vector = card.peak("fp32") * 1e12;
  const double matrix =
      1e12 * std::max({card.peak("int8") / 2, card.peak("fp16"), card.peak("fp16_acc16"), card.peak("fp32")});
  double cache_bytes = 0, attention_flops = 0, scores = 0;
  for (const ModelSize::Attention& kind : model.attention) {
    const double position = test.depth + test.tokens / 2;
    const double seen = kind.layers * (kind.window > 0 ? std::min(position, kind.window) : position);
    cache_bytes += seen * kind.cache_bytes;
    attention_flops += seen * kind.flops;
    scores += seen * kind.heads;
  }
  const double k_quants = model.has_k_quants() ? 1 : 0;
  if (test.phase == Phase::decode) {
    const double unpacking = model.is_quantized() ? model.active_parameters() / vector : 0;
    return {model.active_bytes() / (0.9 * bandwidth),
            4 * unpacking,
            2 * unpacking * k_quants,
            30e-6 * model.layers,  // Launches.
            20e-6 * model.expert_layers,
            50e-6 * model.recurrent_layers,
            cache_bytes / bandwidth,
            attention_flops / vector,
            200e-6 * static_cast<double>(gpus - 1)};
  }
  const double flops = 2 * (model.active_parameters() - model.head.parameters);  // Only the last token has logits.
  const double batch = std::min(test.tokens, test.micro_batch);
  return {1.5 * flops / matrix,
          0.03 * flops / vector,
          0.3 * flops / matrix * k_quants,
          200 * model.layers * model.width / bandwidth,    // Activations.
          60 * model.experts.parameters / matrix / batch,  // Each expert costs a whole tile, however few its tokens.
          2e-6 * model.expert_layers,
          3e3 * model.recurrent_layers * model.width / vector,
          3 * attention_flops / matrix,
          30 * scores / vector,
          200e-6 * model.layers / batch};
}

// Chips that llama.cpp gives the same kernels.
std::string llm_family(const Card& card) {
  if (card.compute_capability == 0) return card.architecture;
  const int capability = card.compute_capability;
  return std::to_string(capability < 60 || capability >= 100 ? capability / 10 * 10 : capability);
}

std::string vendor_of(const Card& card) { return card.compute_capability > 0 ? "nvidia" : io::loose_name(card.vendor); }

// Prefill depends more on how well a chip's kernels are tuned.
std::vector<MixedModel::Group> llm_groups(const Card& card, Phase phase) {
  const bool decode = phase == Phase::decode;
  std::vector<MixedModel::Group> groups{{"all", 1},
                                        {"vendor " + vendor_of(card), 0.4},
                                        {"family " + llm_family(card), decode ? 0.25 : 0.3, decode ? 0.05 : 0.2},
                                        {"model " + card.model, decode ? 0.1 : 0.15, decode ? 0.06 : 0.1}};
  if (card.memory_type.starts_with("HBM")) groups.push_back({"HBM", 0.3});
  if (card.vendor == "Apple" && has_word(card.name, "ultra")) groups.push_back({"two dies", 0.3});
  const bool lacks_dp4a = card.compute_capability > 0 ? card.compute_capability < 61
                                                      : lists({"GCN 4", "GCN 5", "RDNA 1"}, card.architecture);
  if (lacks_dp4a && decode) groups.push_back({"no dp4a", 0.4});
  return groups;
}

// Results for one case count as one, or a much-posted card would outweigh the others.
MixedModel fit_llm(const std::vector<PublishedLlm>& published, Phase phase) {
  std::map<std::pair<std::string_view, std::vector<double>>, std::pair<const Card*, std::vector<double>>> cases;
  for (const PublishedLlm& seen : published) {
    if (seen.test.phase != phase || !why_no_llm_estimate(*seen.card).empty()) continue;
    auto& [card, rates] = cases[{seen.card->id, llm_terms(*seen.card, seen.cards, seen.model, seen.test)}];
    card = seen.card;
    rates.push_back(seen.row->value);
  }
  std::vector<MixedModel::Sample> samples;
  for (const auto& [key, seen] : cases)
    samples.push_back({{key.second, llm_groups(*seen.first, phase)}, 1 / geometric_mean(seen.second)});
  return {samples, phase == Phase::decode ? 0.07 : 0.12};
}

// For one token. In decode the CPU reads the experts that it needs; for a prompt, all are sent to the card.
double host_seconds(const Placement& placement, const ModelSize& model, const LlmTest& test) {
  if (test.phase == Phase::decode) return placement.host_bytes * model.expert_share / kHostBytesPerSecond;
  const Card& card = *placement.gpus.front().card;
  const double lane = 0.2e9 * std::exp2(card.pcie_gen > 0 ? std::min(card.pcie_gen, 4) - 1 : 2);
  return placement.host_bytes / (lane * (card.pcie_lanes > 0 ? card.pcie_lanes : 16)) / test.micro_batch;
}

}  // namespace

std::vector<PublishedLlm> published_llm(const CardTable& table) {
  std::map<std::string, const ModelSize*> models;
  for (const std::vector<ModelSize>* known : {&builtin_models(), &table.models}) {
    for (const ModelSize& model : *known) models[io::loose_name(model.name)] = &model;
  }
  std::vector<PublishedLlm> results;
  for (const Published& row : table.published) {
    const bool decode = row.metric == "llama_decode";
    if ((!decode && row.metric != "llama_prompt") || row.unit != "tokens/s") continue;
    const auto model = models.find(io::loose_name(row.condition("model")));
    const std::string weights = mixture_named(row.condition("quant"));
    if (row.suspect || row.condition("offloaded") == "true" || model == models.end() || weights.empty()) continue;
    const auto number = [](std::string_view text, double fallback) {
      return std::clamp(io::parse_number(text).value_or(fallback), std::min(fallback, 1.0), 1e9);
    };
    PublishedLlm& result =
        results.emplace_back(PublishedLlm{.row = &row,
                                          .card = table.find(row.card),
                                          .cards = static_cast<int>(number(row.condition("cards"), 1)),
                                          .model = *model->second,
                                          .test = {decode ? Phase::decode : Phase::prefill}});
    set_weights(result.model, weights);
    result.test.depth = number(row.condition("depth"), 0);
    result.test.tokens = number(row.condition("test").erase(0, 2), result.test.tokens);
    result.test.micro_batch = number(row.condition("ubatch"), kMicroBatch);
  }
  return results;
}

std::string_view why_no_llm_estimate(const Card& card) {
  if (card.restricted) return "its arithmetic is cut down by an unknown amount";
  if (vendor_of(card) == "intel") return "Intel's results vary too much with the software";
  if (card.form_factor == "cloud") return "llama.cpp does not run on it";
  if (!lists({"nvidia", "amd", "apple"}, vendor_of(card))) return "no results are known for its vendor";
  return card.peak("fp32") > 0 ? "" : "its fp32 peak is not known";
}

// llama.cpp leaves the input embedding in host memory, and keeps room for the logits of a whole batch.
double memory_needed(const ModelSize& model, double context, std::size_t gpus) {
  return model.weight_bytes() - model.embedding.bytes + model.cache_bytes(context) +
         4 * kMicroBatch * model.vocabulary + kDriverBytes * static_cast<double>(gpus);
}

MixedModel::Prediction LlmEstimator::predict(const Card& card, std::size_t gpus, const ModelSize& model,
                                             const LlmTest& test) const {
  std::optional<MixedModel>& fit = fits_.at(static_cast<std::size_t>(test.phase));
  if (!fit) fit = fit_llm(published_, test.phase);
  const auto [known, is_new] = predictions_.try_emplace({&card, llm_terms(card, gpus, model, test)});
  if (is_new) known->second = fit->predict({known->first.second, llm_groups(card, test.phase)});
  return known->second;
}

Placement LlmEstimator::place(const Rig& rig, const ModelSize& model, double context) const {
  std::vector<std::pair<double, const Rig::Board*>> gpus;  // Each with its time for a token.
  const bool mixed = std::ranges::count(rig.boards, rig.boards.front()) < std::ssize(rig.boards);
  for (const Rig::Board& board : rig.boards) {
    const bool known = mixed && why_no_llm_estimate(*board.card).empty();
    gpus.insert(gpus.end(), board.card->gpus_per_board,
                {known ? predict(*board.card, 1, model, {}).seconds : HUGE_VAL, &board});
  }
  std::ranges::stable_sort(gpus, {}, [](const auto& gpu) { return gpu.first; });
  const double whole = memory_needed(model, context) - kDriverBytes;
  Placement placement;
  double placed = 0;
  for (const Rig::Board* board : std::views::values(gpus)) {
    const double bytes = std::min(whole - placed, board->usable_bytes() - kDriverBytes);
    if (bytes < 1) continue;
    placement.gpus.push_back({board->card, bytes});
    placed += bytes;
  }
  placement.memory_bytes = memory_needed(model, context, std::max<std::size_t>(1, placement.gpus.size()));
  for (Placement::Share& share : placement.gpus) share.layers /= placed;
  if (whole - placed < 1) return placement;
  if (whole - placed <= model.experts.bytes && !rig.boards.front().card->shares_memory() && placed > 0) {
    placement.host_bytes = whole - placed;
  } else {
    placement.gpus.clear();
  }
  return placement;
}

// The first row of the case, with the range of them all. A longer prompt stands in only where none of this length ran.
std::optional<Figure> LlmEstimator::published(const Card& card, std::size_t count, const ModelSize& model,
                                              const LlmTest& test) const {
  std::optional<Figure> figure;
  bool same_length = false;
  for (const PublishedLlm& seen : published_) {
    if (seen.card != &card || std::cmp_not_equal(seen.cards, count) || seen.test.phase != test.phase ||
        seen.test.depth != test.depth || !is_same_size(seen.model, model)) {
      continue;
    }
    const bool exact = test.phase == Phase::decode || seen.test.tokens == test.tokens;
    const double value = seen.row->value;
    if (!figure || (exact && !same_length)) {
      figure = {value, value, value, Basis::published, seen.row->origin()};
      if (seen.test.tokens != test.tokens) figure->origin += ", " + seen.row->condition("test");
      same_length = exact;
    }
    if (exact != same_length) continue;
    figure->low = std::min(figure->low, value);
    figure->high = std::max(figure->high, value);
  }
  return figure;
}

std::optional<Figure> LlmEstimator::figure(const Rig& rig, const Placement& placement, const ModelSize& model,
                                           const LlmTest& test) const {
  if (!placement.fits()) return estimate(placement, model, test);
  const Card& card = *placement.gpus.front().card;
  if (rig.boards.size() > placement.gpus.size() &&
      std::ranges::count(rig.boards, &card, &Rig::Board::card) == std::ssize(rig.boards)) {
    if (auto whole = published(card, rig.boards.size(), model, test)) return whole;
  }
  if (std::ranges::count(placement.gpus, &card, &Placement::Share::card) == std::ssize(placement.gpus)) {
    if (auto used = published(card, placement.gpus.size(), model, test)) return used;
  }
  return estimate(placement, model, test);
}

std::optional<Figure> LlmEstimator::estimate(const Placement& placement, const ModelSize& model,
                                             const LlmTest& test) const {
  if (placement.gpus.empty()) return std::nullopt;
  const double host = host_seconds(placement, model, test);
  double seconds = host, longest = host * kHostSpread, shortest = host / (2 * kHostSpread);
  for (const auto& [card, layers] : placement.gpus) {
    if (!why_no_llm_estimate(*card).empty()) return std::nullopt;
    const MixedModel::Prediction each = predict(*card, placement.gpus.size(), model, test);
    const double spread = std::exp(kRangeDeviations * each.deviation);
    const double least = test.phase == Phase::decode ? model.active_bytes() / (card->bandwidth_gbs * 1e9) : 0;
    seconds += layers * std::max(each.seconds, least);
    longest += layers * std::max(each.seconds, least) * spread;
    shortest += layers * std::max(each.seconds / spread, least);
  }
  if (host == 0) return Figure{1 / seconds, 1 / longest, 1 / shortest, Basis::estimated, "llama.cpp"};
  return Figure{1 / seconds, 1 / longest, 1 / shortest, Basis::rough,
                "llama.cpp, with experts in host memory of two DDR4-3200 channels"};
}

}  // namespace gpubench::cards
