#include "cards/llm_estimates.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "io/text.hpp"
#include "tests/support/table_devices.hpp"

namespace gpubench::testing {
namespace {

using cards::Phase;

cards::ModelSize sized(std::string_view name, std::string_view weights = "") {
  cards::ModelSize model = *std::ranges::find(cards::builtin_models(), name, &cards::ModelSize::name);
  cards::set_weights(model, weights);
  return model;
}

cards::Rig rig_of(std::string_view text) {
  cards::CardLookup names(cards::builtin_cards());
  cards::Rig rig = cards::rig_named(names, text);
  names.require_all_found();
  return rig;
}

const cards::LlmEstimator& llm_estimator() {
  static const cards::LlmEstimator estimator(cards::builtin_cards());
  return estimator;
}

std::optional<cards::Figure> llm_figure(std::string_view name, const cards::ModelSize& model,
                                        const cards::LlmTest& test = {}) {
  const cards::Rig rig = rig_of(name);
  return llm_estimator().figure(rig, llm_estimator().place(rig, model, std::max(8192.0, test.depth)), model, test);
}

struct LeftOut {
  cards::PublishedLlm seen;
  double error = 0;
  bool inside = false;
};

// Each result against the estimate of a table that has no result for any variant of its card.
std::vector<LeftOut> left_out_results() {
  const std::vector<cards::PublishedLlm> all = cards::published_llm(cards::builtin_cards());
  std::set<std::string> models;
  for (const cards::PublishedLlm& seen : all) {
    if (cards::why_no_llm_estimate(*seen.card).empty()) models.insert(seen.card->model);
  }
  std::vector<LeftOut> results;
  for (const std::string& model : models) {
    cards::CardTable table = cards::builtin_cards();
    std::erase_if(table.published, [&](const cards::Published& row) { return card(row.card).model == model; });
    const cards::LlmEstimator blind(table);
    for (const cards::PublishedLlm& seen : all) {
      if (seen.card->model != model) continue;
      const cards::Rig rig{{static_cast<std::size_t>(seen.cards), {table.find(seen.card->id)}}};
      const cards::Placement placement = blind.place(rig, seen.model, seen.test.depth + seen.test.tokens);
      EXPECT_TRUE(placement.fits()) << seen.model.name << " ran on " << rig.name();
      const cards::Figure figure = blind.figure(rig, placement, seen.model, seen.test).value();
      EXPECT_EQ(figure.basis, cards::Basis::estimated);
      const double rate = seen.row->value;
      results.push_back({seen, std::abs(figure.value / rate - 1), figure.low <= rate && rate <= figure.high});
    }
  }
  return results;
}

// Prints the table in docs/buying.md.
TEST(LlmEstimates, HoldForDevicesThatAreLeftOut) {
  using Seen = const cards::PublishedLlm&;
  const struct {
    const char* name;
    Phase phase;
    bool (*counts)(Seen);
    double most_error, least_inside;
  } groups[] = {
      {"Decode", Phase::decode, [](Seen) { return true; }, 0.12, 0.8},
      {"Decode, NVIDIA", Phase::decode, [](Seen it) { return it.card->vendor == "NVIDIA"; }, 0.12, 0.8},
      {"Decode, AMD", Phase::decode, [](Seen it) { return it.card->vendor == "AMD"; }, 0.12, 0.8},
      {"Decode, Apple", Phase::decode, [](Seen it) { return it.card->vendor == "Apple"; }, 0.12, 0.8},
      {"Decode, with experts", Phase::decode, [](Seen it) { return it.model.expert_layers > 0; }, 0.12, 0.8},
      {"Decode, several cards", Phase::decode, [](Seen it) { return it.cards > 1; }, 0.2, 0.8},
      {"Decode, depth of 4,096 or more", Phase::decode, [](Seen it) { return it.test.depth >= 4096; }, 0.2, 0.8},
      {"Prefill", Phase::prefill, [](Seen) { return true; }, 0.2, 0.8},
      // These three miss the aims, and the manual says so.
      {"Prefill, AMD", Phase::prefill, [](Seen it) { return it.card->vendor == "AMD"; }, 0.4, 0.6},
      {"Prefill, several cards", Phase::prefill, [](Seen it) { return it.cards > 1; }, 0.4, 0.6},
      {"Prefill, depth of 4,096 or more", Phase::prefill, [](Seen it) { return it.test.depth >= 4096; }, 0.4, 0.6}};
  const std::vector<LeftOut> results = left_out_results();
  for (const auto& group : groups) {
    std::vector<double> errors;
    std::set<std::string> devices;
    double inside = 0;
    for (const LeftOut& result : results) {
      if (result.seen.test.phase != group.phase || !group.counts(result.seen)) continue;
      errors.push_back(result.error);
      devices.insert(result.seen.card->model);
      inside += result.inside ? 1 : 0;
    }
    ASSERT_GE(errors.size(), 20U) << group.name;
    std::ranges::sort(errors);
    const double median = (errors[(errors.size() - 1) / 2] + errors[errors.size() / 2]) / 2;
    inside /= static_cast<double>(errors.size());
    fmt::print("| {} | {} | {} | {:.0f}% | {:.0f}% | {:.0f}% |\n", group.name, devices.size(), errors.size(),
               100 * median, 100 * errors.back(), 100 * inside);
    EXPECT_LT(median, group.most_error) << group.name;
    EXPECT_GE(inside, group.least_inside) << group.name;
  }
}

TEST(LlmEstimates, KnowEveryPublishedModelAndTheSizeOfItsFile) {
  const std::vector<cards::PublishedLlm> known = cards::published_llm(cards::builtin_cards());
  EXPECT_EQ(std::ssize(known), std::ranges::count_if(cards::builtin_cards().published, [](const cards::Published& row) {
              return row.metric.starts_with("llama_") && !row.suspect && !row.conditions.has("offloaded");
            }));
  for (const cards::PublishedLlm& seen : known) {
    if (const std::optional<double> gib = io::parse_number(seen.row->condition("file_gib"))) {
      const bool is_upstream = !seen.model.weights.starts_with("ud-") && seen.model.weights != "q3_k_m";
      EXPECT_NEAR(seen.model.weight_bytes() / (1 << 30) / *gib, 1, is_upstream ? 0.01 : 0.06)
          << seen.model.name << " " << seen.model.weights;
    }
  }
}

TEST(LlmEstimates, QuoteAPublishedFigureOnlyForItsOwnRigModelAndDepth) {
  const cards::ModelSize llama = sized("llama3-70b");
  EXPECT_DOUBLE_EQ(llm_figure("2x3090", llama)->value, 16.57);
  EXPECT_DOUBLE_EQ(llm_figure("4x3090", llama)->value, 17.07);
  EXPECT_DOUBLE_EQ(llm_figure("2x3090", llama, {Phase::prefill})->value, 357.32);
  EXPECT_DOUBLE_EQ(llm_figure("2xp40", sized("gpt-oss-20b"))->value, 72.42);  // On one of them.
  EXPECT_DOUBLE_EQ(llm_figure("dgx spark", sized("gpt-oss-120b"), {Phase::decode, 32768})->value, 42.76);
  EXPECT_EQ(llm_figure("2x3090", llama, {Phase::decode, 4096})->basis, cards::Basis::estimated);
  EXPECT_EQ(llm_figure("2x3090", sized("llama3-70b", "q4_0"))->basis, cards::Basis::estimated);
  EXPECT_EQ(llm_figure("3090", sized("qwen3-32b"))->basis, cards::Basis::estimated);  // Qwen2.5 32B is published.
  EXPECT_EQ(llm_figure("3090+4090", llama)->basis, cards::Basis::estimated);
}

TEST(LlmEstimates, GiveNoneWhereResultsCannotSupportOne) {
  EXPECT_DOUBLE_EQ(llm_figure("b580", sized("llama2-7b", "q4_0"))->value, 70.14);
  for (const char* name : {"b580", "arc-a770", "tpu-v4", "cmp-170hx"})
    EXPECT_FALSE(llm_figure(name, sized("qwen3-8b"))) << name;
}

TEST(LlmEstimates, StayUnderTheBandwidthAndFallWithDepthOnEveryCard) {
  for (const char* name : {"smollm2-135m", "qwen3-30b-a3b", "llama3-70b"}) {
    const cards::ModelSize model = sized(name);
    for (const cards::Card& row : cards::builtin_cards().cards) {
      const cards::Placement all{.gpus = {{&row, 1}}};
      const std::optional<cards::Figure> near = llm_estimator().estimate(all, model, {});
      ASSERT_EQ(near.has_value(), cards::why_no_llm_estimate(row).empty()) << row.id;
      if (!near) continue;
      EXPECT_TRUE(0 < near->low && near->low < near->value && near->value <= near->high) << row.id;
      EXPECT_LE(near->high * model.active_bytes(), 1.0001 * row.bandwidth_gbs * 1e9) << row.id;
      EXPECT_LT(llm_estimator().estimate(all, model, {Phase::decode, 32768})->value, near->value) << row.id;
    }
  }
}

TEST(Placement, FillsTheFastestCardFirstAndLeavesOnlyExpertsToTheHost) {
  const auto place = [](const char* rig, const char* model, double context = 8192) {
    return llm_estimator().place(rig_of(rig), sized(model), context);
  };
  const cards::Placement small = place("p40+3090", "qwen3-8b"), large = place("p40+3090", "llama3-70b");
  ASSERT_EQ(small.gpus.size(), 1U);
  EXPECT_EQ(small.gpus[0].card->id, "rtx-3090");
  ASSERT_EQ(large.gpus.size(), 2U);
  EXPECT_GT(large.gpus[0].layers, large.gpus[1].layers);
  EXPECT_TRUE(place("mi50-32gb", "qwen3-32b", 32768).fits());
  EXPECT_TRUE(place("3090", "qwen3-32b", 32768).gpus.empty());
  EXPECT_EQ(place("k80", "qwen3-32b", 4096).gpus.size(), 2U);
  EXPECT_TRUE(place("m4 16GB", "qwen3-30b-a3b").gpus.empty());

  const cards::Placement offloaded = place("3060", "gpt-oss-120b");
  EXPECT_FALSE(offloaded.fits());
  EXPECT_NEAR(offloaded.host_bytes / (1 << 30), 48, 1);
  EXPECT_EQ(llm_figure("3060", sized("gpt-oss-120b"))->basis, cards::Basis::rough);
  EXPECT_LT(llm_figure("3060", sized("gpt-oss-120b"))->value, llm_figure("3090", sized("gpt-oss-120b"))->value);
}

TEST(MixedModel, LearnsAGroupAndIsLessSureOfOneThatItHasNotSeen) {
  std::vector<cards::MixedModel::Sample> samples;
  for (const double x : {1.0, 2.0, 5.0, 9.0, 20.0}) {
    samples.push_back({{{x, 1}, {{"all", 1}, {"a", 0, 0.5}}}, 3 * x + 2});
    samples.push_back({{{x, 1}, {{"all", 1}, {"b", 0, 0.5}}}, 2 * (3 * x + 2)});
  }
  const cards::MixedModel model(samples, 0.01);
  const auto at = [&](const char* group) { return model.predict({{12, 1}, {{"all", 1}, {group, 0, 0.5}}}); };
  EXPECT_NEAR(at("a").seconds, 38, 0.4);
  EXPECT_NEAR(at("b").seconds, 76, 0.8);
  EXPECT_TRUE(at("c").seconds > 38 && at("c").seconds < 76);
  EXPECT_LT(at("a").deviation, 0.02);
  EXPECT_GT(at("c").deviation, 0.5);
}

}  // namespace
}  // namespace gpubench::testing
