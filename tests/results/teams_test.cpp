// Results that several devices made, in every command that shows or judges them.
#include "results/teams.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "cards/comparison_output.hpp"
#include "cards/normality.hpp"
#include "doctor/diagnose.hpp"
#include "gate/gate.hpp"
#include "gpubench/errors.hpp"
#include "io/text.hpp"
#include "report/report.hpp"
#include "results/run_output.hpp"
#include "tests/support/process.hpp"
#include "tests/support/sample_results.hpp"
#include "tests/support/table_devices.hpp"

namespace gpubench::testing {
namespace {

results::ResultFile box_of(const std::vector<std::string>& cards) {
  results::ResultFile file{.complete = true};
  for (const std::string& id : cards) {
    file.devices.push_back(device_of(id));
    file.devices.back().id = "cuda:" + std::to_string(file.devices.size() - 1);
  }
  return file;
}

// Two cards to a host.
results::ResultFile cluster_of(int ranks) {
  results::ResultFile file{.complete = true};
  for (int rank = 0; rank < ranks; ++rank) {
    DeviceInfo& device = file.devices.emplace_back(device_of("rtx-3090"));
    device.id = "cuda:" + std::to_string(rank % 2);
    device.rank = rank;
    device.host = rank / 2;
  }
  return file;
}

void add(results::ResultFile& file, Result result, const std::vector<double>& by_rank = {}) {
  for (int rank = 0; rank < std::ssize(by_rank); ++rank) {
    result.ranks.push_back({.rank = rank,
                            .device = file.devices[rank].id,
                            .metrics = {{result.headline, by_rank[rank]}},
                            .outlier = by_rank[rank] < 0.9 * by_rank[0],
                            .telemetry = Telemetry{.power_w = 200}});
  }
  result.time = Timing{1, {{0.999, 1.001}}, 1, {0.999, 1, 1.001}};
  file.results.push_back(std::move(result));
}

Result training(std::int64_t gpus, double rate) {
  Result result = sample_result("train", {{"parallel", "data"}, {"gpus", gpus}}, "examples_per_s", rate);
  result.work = {.flops = 1e12, .bytes = 1e9};
  result.metrics.insert({{"single_examples_per_s", 100},
                         {"scaling_efficiency_percent", 75},
                         {"exposed_communication_ms", 12.5},
                         {"slowest_rank", 1}});
  return result;
}

Result pair_of(std::int64_t from, std::int64_t to, double gbps) {
  Result result = sample_result(
      "p2p", {{"kind", "bandwidth"}, {"route", "direct"}, {"size", 1 << 20}, {"from", from}, {"to", to}}, "gbps", gbps);
  result.device = "cuda:" + std::to_string(from);
  return result;
}

results::ResultFile trained_on(const std::vector<std::string>& cards, double rate = 150) {
  results::ResultFile file = box_of(cards);
  add(file, training(2, rate), {100, 80});
  add(file, pair_of(0, 1, 11));
  add(file, pair_of(1, 0, 3));
  return file;
}

// Rank 5 is at half speed, and sets the headline.
results::ResultFile gemm_on_cluster(int ranks) {
  results::ResultFile file = cluster_of(ranks);
  std::vector<double> rates(ranks, 68);
  rates.at(5) = 34;
  Result result = sample_gemm(8192, "fp16", 34);
  result.metrics.insert({{"total_tflops", 68.0 * ranks - 34}, {"slowest_rank", 5}});
  add(file, result, rates);
  return results::parse_result_file(results::to_json_text(file), "the file");
}

std::string verdicts(const results::ResultFile& now, const results::ResultFile& before,
                     const gate::GateOptions& options = {}) {
  return check_run(now, {before}, options).summary;
}

TEST(TeamOutput, PairsAreAMatrixInWhichAFailureIsNamed) {
  results::ResultFile file = trained_on({"tesla-p40", "tesla-p40", "tesla-p40"});
  Result broken = pair_of(1, 2, 0);
  broken.status = Status::failed;
  broken.reason = "it hung";
  add(file, broken);
  EXPECT_CONTAINS(single_spaced(results::format_results(file, "table")),
                  "p2p bandwidth in GB/s, direct, 1.00 MiB at a time\nFrom / to cuda:0 cuda:1 cuda:2\n"
                  "cuda:0 - 11.0 -\ncuda:1 3.00 - FAILED\n to cuda:2: it hung\n");
  EXPECT_CONTAINS(results::format_results(file, "markdown"), "| cuda:1 | 3.00 | - | FAILED | to cuda:2: it hung |");
}

TEST(TeamOutput, ScalingIsShownAsTheTeamsAndNotAsOneCards) {
  const results::ResultFile file = trained_on({"tesla-p40", "tesla-m40-24gb"});
  const std::string table = single_spaced(results::format_results(file, "table", true));
  EXPECT_TRUE(table.starts_with("Together, cuda:0, cuda:1: Tesla P40 + Tesla M40")) << table;
  EXPECT_CONTAINS(
      table, " 75%\n the first device alone does 100 examples/s; exposed communication 12.5 ms; the slowest is cuda:1");
  EXPECT_CONTAINS(table, "cuda:0: 100, cuda:1: 80.0 (OUTLIER)");
  const std::vector<std::string> lines = io::split(results::format_results(file, "csv"), '\n');
  EXPECT_TRUE(lines[0].ends_with(",ranks,rank_figures,outlier_ranks"));
  EXPECT_CONTAINS(lines[1], ",cuda:0,Tesla P40 + Tesla M40");
  EXPECT_TRUE(lines[1].ends_with(",0 1,100 80,1")) << lines[1];
}

TEST(TeamOutput, ConcurrentRatesStandBesideTheRateAloneAndAreNotJudged) {
  results::ResultFile file = box_of({"rtx-3090"});
  Result result = sample_gemm(8192, "fp16", 30);
  result.params.set("concurrent", true);
  result.metrics.insert({{"alone_tflops", 60}, {"total_tflops", 95}, {"percent_of_alone", 50}});
  add(file, result);
  EXPECT_CONTAINS(single_spaced(results::format_results(file, "table", true)), " 60.0 TFLOP/s 50% 95.0 TFLOP/s\n");
  EXPECT_EQ(cards::judge_normality(file.devices[0], file.results).verdict, cards::Normality::Verdict::unknown);
}

TEST(TeamOutput, ModelsOfOneNameAreToldApartByTheirShapes) {
  results::ResultFile file = box_of({"rtx-3090"});
  const auto add_model = [&](const char* shape) {
    add(file, sample_result("llm",
                            {{"model", "config.json"},
                             {"dtype", "fp16"},
                             {"weights", "fp16"},
                             {"phase", "decode"},
                             {"prompt", 1},
                             {"generate", 8},
                             {"batch", 1},
                             {"shape", shape}},
                            metric::tokens_per_s, 100));
  };
  add_model("2x64-aa");
  EXPECT_FALSE(contains(results::format_results(file, "table"), "2x64-aa"));
  add_model("2x96-bb");
  EXPECT_CONTAINS(results::format_results(file, "table"), "shape=2x96-bb");
}

TEST(TeamOutput, AWorkloadsOwnTotalIsNotTakenForTheTeams) {
  results::ResultFile file = box_of({"rtx-3090"});
  Result result = sample_result("llm", {{"phase", "serve"}}, "output_tokens_per_s", 100);
  result.metrics.insert({{"total_tokens_per_s", 500}, {"total_output_tokens_per_s", 200}});
  add(file, result);
  EXPECT_CONTAINS(single_spaced(results::format_results(file, "table")),
                  " 200 output tokens/s\n total_tokens_per_s 500\n");
}

TEST(TeamOutput, ManyRanksAreFoldedButOutliersAreNamed) {
  const std::string table = single_spaced(results::format_results(gemm_on_cluster(12), "table", true));
  EXPECT_TRUE(table.starts_with("The slowest of 12 ranks on 6 hosts: 12 x ")) << table;
  EXPECT_CONTAINS(table, " 782 TFLOP/s\n");
  EXPECT_CONTAINS(table, "34.0 to 68.0, with 68.0 in the middle; OUTLIERS: rank 5 (cuda:1 on host 2): 34.0\n");
  EXPECT_EQ(table.find("Case"), table.rfind("Case"));
}

TEST(TeamFiles, IdsMayRepeatOnlyAmongRanksInOrder) {
  results::ResultFile file = cluster_of(4);
  EXPECT_EQ(results::parse_result_file(results::to_json_text(file), "f").devices.size(), 4U);
  file.devices[2].rank = 3;
  EXPECT_THROW(results::parse_result_file(results::to_json_text(file), "f"), BadInput);
  for (DeviceInfo& device : file.devices) device.rank.reset();
  EXPECT_THROW(results::parse_result_file(results::to_json_text(file), "f"), BadInput);
}

TEST(TeamFiles, RanksThatAreNotAmongTheDevicesHarmNoOutput) {
  results::ResultFile file = trained_on({"tesla-p40", "tesla-p40"});
  file.results[0].ranks[1].rank = 99;
  file.results[0].metrics["slowest_rank"] = -1e300;
  file.results[1].params.set("to", std::int64_t{-7});
  file.results[2].params.set("size", "large");
  for (const char* format : {"table", "csv"}) EXPECT_CONTAINS(results::format_results(file, format), "p2p");
  const std::vector<cards::Candidate> files = {{.typed = "a", .file = file}};
  EXPECT_CONTAINS(report::html_report(files, ""), "Several devices");
}

TEST(TeamNormality, EachRankIsJudgedByItsOwnFigure) {
  const results::ResultFile file = gemm_on_cluster(12);
  const std::vector<cards::Normality> judged = cards::judge_cards(file, file.devices[0]);
  ASSERT_EQ(judged.size(), 2U);
  EXPECT_TRUE(judged[0].line.starts_with("rank 0 (cuda:0 on host 0) is normal")) << judged[0].line;
  EXPECT_TRUE(judged[0].line.ends_with("The same goes for 10 other ranks."));
  EXPECT_TRUE(judged[1].line.starts_with("rank 5 (cuda:1 on host 2) is slower than normal"));

  results::ResultFile alone = box_of({"rtx-3090"});
  add(alone, sample_gemm(8192, "fp16", 68));
  EXPECT_TRUE(doctor::differences(alone, file).empty());
}

TEST(TeamGate, JointCasesAreJudgedOnceAndOnlyAgainstTheSameCards) {
  const results::ResultFile before = trained_on({"tesla-p40", "tesla-p40"});
  EXPECT_EQ(verdicts(before, before), "PASSED: 3 ok");
  const results::ResultFile mixed = trained_on({"tesla-p40", "tesla-m40-24gb", "tesla-p40"});
  const results::ResultFile reordered = trained_on({"tesla-p40", "tesla-p40", "tesla-m40-24gb"});
  EXPECT_EQ(verdicts(mixed, reordered), "FAILED: no case could be judged, 3 different cards");
  EXPECT_EQ(verdicts(mixed, reordered, {.allow_different_card = true}), "PASSED: 3 ok");
  EXPECT_EQ(verdicts(gemm_on_cluster(6), gemm_on_cluster(6)), "PASSED: 1 ok");
  EXPECT_CONTAINS(verdicts(gemm_on_cluster(8), gemm_on_cluster(6)), "1 different cards");
}

TEST(TeamComparison, ATeamsRateCostsAllItsCards) {
  const std::vector<cards::Candidate> files = {{.typed = "box", .file = trained_on({"tesla-p40", "tesla-m40-24gb"})},
                                               {.typed = "cluster", .file = gemm_on_cluster(6)}};
  cards::Comparison comparison = cards::compare(files, cards::builtin_cards());
  ASSERT_EQ(comparison.columns.size(), 3U);
  const auto economy = [&](const std::string& workload, std::size_t column) {
    const auto is_it = [&](const cards::Comparison::Row& row) {
      return row.cells[column].result != nullptr && row.cells[column].result->workload == workload;
    };
    return economy_of(comparison, *std::ranges::find_if(comparison.rows, is_it), column, std::nullopt);
  };
  cards::set_price(comparison, cards::builtin_cards(), "p40=200");
  EXPECT_FALSE(economy("train", 0).per_price);
  cards::set_price(comparison, cards::builtin_cards(), "m40-24gb=100");
  cards::set_price(comparison, cards::builtin_cards(), "cluster=680");
  EXPECT_EQ(economy("train", 0).per_price, 0.5);
  EXPECT_EQ(economy("train", 0).watts, 400);
  EXPECT_FALSE(economy("p2p", 0).per_price);
  EXPECT_EQ(economy("gemm", 2).per_price, 0.05);
  const std::string table = cards::format_comparison(comparison, "table", std::nullopt);
  EXPECT_CONTAINS(table, "2 cards together");
  EXPECT_CONTAINS(table, "the slowest of 6 ranks");
}

TEST(TeamReport, HasMatricesAndRanksAsTextAndNoTeamUnderOneCardsRoof) {
  results::ResultFile file = trained_on({"tesla-p40", "tesla-p40"});
  file.devices[1].name = file.results[0].ranks[1].name = "<b>card";
  file.results[1].warnings = {"<b>warning"};
  const std::vector<cards::Candidate> files = {{.typed = "box", .file = file}};
  const std::string page = report::html_report(files, "");
  for (const char* part : {"p2p bandwidth in GB/s", "scaling efficiency 75%", "OUTLIER", "&lt;b&gt;card"})
    EXPECT_CONTAINS(page, part);
  EXPECT_FALSE(contains(page, "<b>card") || contains(page, "<b>warning") || contains(page, "Roofline"));
}

}  // namespace
}  // namespace gpubench::testing
