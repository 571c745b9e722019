#include "cards/estimates.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>

#include "cards/names.hpp"
#include "cards/normality.hpp"
#include "tests/support/process.hpp"
#include "tests/support/sample_results.hpp"
#include "tests/support/table_devices.hpp"

namespace gpubench::testing {
namespace {

struct Errors {
  std::vector<double> relative;
  int covered = 0;
};

// Each card's published rate against the estimate of a table that has no results for any variant of its model.
std::map<std::string, Errors> left_out_errors() {
  std::map<std::string, Errors> errors;
  for (const cards::Card& held : cards::builtin_cards().cards) {
    std::optional<cards::Estimator> blind;
    cards::CardTable table = cards::builtin_cards();
    for (const cards::EstimatedCase& benchmark : cards::estimated_cases()) {
      if (benchmark.phase) continue;
      double log_sum = 0, rows = 0;
      for (const cards::Published& row : cards::builtin_cards().published) {
        if (row.card != held.id || row.suspect || benchmark.learns_from(row) != benchmark.unit) continue;
        log_sum += std::log(row.value);
        ++rows;
      }
      if (rows == 0 || held.spec_only) continue;
      if (!blind) {
        std::erase_if(table.published,
                      [&](const cards::Published& row) { return model_of(card(row.card)) == cards::model_of(held); });
        blind.emplace(table);
      }
      const double published = std::exp(log_sum / rows);
      const cards::Figure figure = blind->figure(benchmark, held).value();
      EXPECT_EQ(figure.basis, cards::Basis::estimated);
      errors[benchmark.name].relative.push_back(std::abs(figure.value / published - 1));
      errors[benchmark.name].covered += figure.low <= published && published <= figure.high ? 1 : 0;
    }
  }
  return errors;
}

// Prints the table in docs/buying.md.
TEST(Estimates, HoldForCardsThatAreLeftOut) {
  std::map<std::string, Errors> errors = left_out_errors();
  ASSERT_EQ(errors.size(), cards::estimated_cases().size() - 2);  // The language model's two have their own test.
  for (auto& [name, seen] : errors) {
    std::ranges::sort(seen.relative);
    const std::size_t cards = seen.relative.size();
    const double median = (seen.relative[(cards - 1) / 2] + seen.relative[cards / 2]) / 2;
    fmt::print("| `{}` | {} | {:.0f}% | {:.0f}% | {} of {} |\n", name, cards, 100 * median, 100 * seen.relative.back(),
               seen.covered, cards);
    if (name == "resnet50-train-amp") {
      EXPECT_LT(median, 0.15) << name;
    }
    if (cards >= 10) {
      EXPECT_GE(seen.covered, 0.8 * static_cast<double>(cards)) << name;
    }
  }
}

TEST(Estimates, CoverEveryRunnableCardWithinItsPhysicalLimits) {
  const cards::Estimator estimator(cards::builtin_cards());
  for (const cards::Card& row : cards::builtin_cards().cards) {
    for (const cards::EstimatedCase& benchmark : cards::estimated_cases()) {
      const std::optional<cards::Figure> figure = estimator.figure(benchmark, row);
      ASSERT_TRUE(figure || row.spec_only || row.restricted || row.memory_gib < 6) << row.id << " " << benchmark.name;
      if (!figure) continue;
      EXPECT_TRUE(0 < figure->low && figure->low <= figure->value && figure->value <= figure->high) << row.id;
    }
    EXPECT_LE(estimator.figure(cards::estimated_case(cards::kCopyCase), row)->high, row.bandwidth_gbs);
  }
}

TEST(Estimates, QuoteAPublishedRowOnlyForTheVerySameCase) {
  const cards::Estimator estimator(cards::builtin_cards());
  const cards::Figure decode = estimator.figure(cards::estimated_case(cards::kDecodeCase), card("tesla-p40")).value();
  EXPECT_EQ(decode.basis, cards::Basis::published);
  EXPECT_DOUBLE_EQ(decode.value, 54.74);
  EXPECT_CONTAINS(decode.origin, "llama.cpp");
  // Published at batch 448, not 64.
  const cards::Figure training =
      estimator.figure(cards::estimated_case("resnet50-train-amp"), card("rtx-3090")).value();
  EXPECT_EQ(training.basis, cards::Basis::estimated);
  EXPECT_NEAR(training.value, 905, 0.01);
}

TEST(Fit, RecoversExactCoefficientsAndKeepsThemFromGoingNegative) {
  std::vector<cards::Observation> exact, falling;
  for (const double x : {1.0, 2.0, 5.0, 9.0}) {
    exact.push_back({std::to_string(x), {x, 1}, 1 / (3 * x + 2)});
    falling.push_back({std::to_string(x), {x, 1}, 1 / (20 - x)});
  }
  EXPECT_NEAR(cards::fit_times(exact).rate({100, 1}), 1 / 302.0, 1e-9);
  EXPECT_NEAR(cards::fit_times(exact).spread, 1, 1e-6);
  EXPECT_EQ(cards::fit_times(falling).coefficients[0], 0);
}

using Verdict = cards::Normality::Verdict;

cards::Normality judge(std::string_view id, const std::vector<Result>& results) {
  return cards::judge_normality(device_of(id), results);
}

TEST(Normality, IsDecidedByLargeGemmAndBandwidthAlone) {
  const Result slow_model = sample_result("train", {{"model", "resnet50"}}, "examples_per_s", 1);
  const cards::Normality healthy = judge("rtx-3090", {sample_gemm(8192, "fp16", 68), sample_gemm(4096, "fp32", 23),
                                                      sample_gemm(256, "fp16", 1), sample_copy(830), slow_model});
  EXPECT_EQ(healthy.verdict, Verdict::normal) << healthy.line;
  EXPECT_EQ(healthy.evidence.size(), 3U);
  const cards::Normality starved = judge("rtx-3090", {sample_gemm(8192, "fp16", 68), sample_copy(400)});
  EXPECT_EQ(starved.verdict, Verdict::slow);
  EXPECT_EQ(judge("tesla-p40", {sample_gemm(4096, "fp32", 6)}).verdict, Verdict::slow);
  EXPECT_CONTAINS(starved.line, "copy 400 GB/s");
  EXPECT_EQ(judge("rtx-3090", {slow_model, sample_copy(9, 4096)}).verdict, Verdict::unknown);
}

TEST(Normality, AllowsForAStockPowerCapButNotALoweredOne) {
  Result gemm = sample_gemm(8192, "fp16", 24);
  gemm.telemetry = {.sm_clock_mhz = 750, .power_limit_w = 70, .throttling = {Throttle::power_cap}};
  EXPECT_EQ(judge("tesla-t4", {gemm}).verdict, Verdict::normal);
  gemm.telemetry->power_limit_w = 60;
  EXPECT_CONTAINS(judge("tesla-t4", {gemm}).line, "power limit is set to 60 W");
  gemm.telemetry = {.sm_clock_mhz = 750, .power_limit_w = 70, .throttling = {Throttle::power_cap, Throttle::thermal}};
  EXPECT_EQ(judge("tesla-t4", {gemm}).verdict, Verdict::slow);
}

TEST(Normality, GivesNoVerdictOnAFailureAnUnknownCardOrACpu) {
  Result wrong = sample_gemm(8192, "fp16", 68);
  wrong.status = Status::failed;
  EXPECT_EQ(judge("rtx-3090", {wrong, sample_copy(830)}).verdict, Verdict::unknown);
  EXPECT_CONTAINS(cards::judge_normality({.id = "cuda:0", .name = "Prototype"}, {}).line, "not in the card table");
  EXPECT_EQ(cards::judge_normality({.id = "cpu"}, {}).line, "");
}

}  // namespace
}  // namespace gpubench::testing
