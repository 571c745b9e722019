#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "cards/equivalent.hpp"
#include "cards/estimated_cases.hpp"
#include "cards/names.hpp"
#include "gpubench/errors.hpp"
#include "io/json.hpp"
#include "io/text.hpp"
#include "results/identity.hpp"
#include "suite/suite.hpp"
#include "tests/support/process.hpp"
#include "tests/support/sample_results.hpp"
#include "tests/support/table_devices.hpp"

namespace gpubench::testing {
namespace {

Outcome gpubench(std::vector<std::string> words) {
  words.insert(words.begin(), "gpubench");
  return run_program(words);
}

io::Json json_of(std::vector<std::string> words) {
  words.insert(words.end(), {"--format", "json"});
  const Outcome outcome = gpubench(words);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return io::parse_json(outcome.out);
}

io::Json cells_of(const io::Json& comparison, std::string_view name) {
  for (const io::Json& row : comparison.at("rows")) {
    if (row.at("case") == name) return row.at("cells");
  }
  throw std::out_of_range(std::string(name));
}

void expect_bad_input(const std::vector<std::string>& words, std::string_view cause) {
  const Outcome outcome = gpubench(words);
  EXPECT_EQ(outcome.status, 2) << cause;
  EXPECT_CONTAINS(outcome.err, cause);
  EXPECT_EQ(outcome.out, "");
}

TEST(Names, MatchLooselyAndAnExactModelBeatsALongerName) {
  const std::pair<const char*, const char*> names[] = {{"3090", "rtx-3090"},
                                                       {"RTX-3090", "rtx-3090"},
                                                       {"NVIDIA GeForce RTX 3090 Ti", "rtx-3090-ti"},
                                                       {"rtx3090ti", "rtx-3090-ti"},
                                                       {"p4", "tesla-p4"},
                                                       {"P40", "tesla-p40"},
                                                       {"a10", "a10"},
                                                       {"l40", "l40"},
                                                       {"a6000", "rtx-a6000"},
                                                       {"6000 ada", "rtx-6000-ada"},
                                                       {"v100", "tesla-v100-pcie-16gb"},
                                                       {"v100 32GB", "tesla-v100-pcie-32gb"},
                                                       {"v100-sxm2", "tesla-v100-sxm2-16gb"},
                                                       {"a100-80gb-sxm", "a100-sxm4-80gb"},
                                                       {"h100-sxm", "h100-sxm5-80gb"},
                                                       {"NVIDIA H100 80GB HBM3", "h100-sxm5-80gb"},
                                                       {"3060", "rtx-3060-12gb"},
                                                       {"3070", "rtx-3070"},
                                                       {"m1", "apple-m1"},
                                                       {"v5e", "tpu-v5e"},
                                                       {"MI50", "mi50"}};
  for (const auto& [name, id] : names) EXPECT_EQ(cards::card_named(cards::builtin_cards(), name).card->id, id) << name;
  for (const char* name : {"h20", "5040", "rtx", "tpu", "3090-48gb", "", "--"}) {
    EXPECT_THROW(cards::card_named(cards::builtin_cards(), name), BadInput) << name;
  }
}

TEST(Names, EveryRowAnswersToItsIdItsNameAndItsModel) {
  for (const cards::Card& row : cards::builtin_cards().cards) {
    EXPECT_EQ(cards::card_named(cards::builtin_cards(), row.id).card, &row);
    EXPECT_EQ(cards::card_named(cards::builtin_cards(), row.name).card, &row) << row.name;
    EXPECT_EQ(cards::model_of(*cards::card_named(cards::builtin_cards(), cards::model_of(row)).card),
              cards::model_of(row));
  }
}

TEST(Table, EveryRowCitesSourcesAndAgreesWithItsSmsAndClock) {
  const cards::CardTable& table = cards::builtin_cards();
  for (const cards::Card& row : table.cards) {
    EXPECT_FALSE(row.sources.empty()) << row.id;
    for (const std::string& key : row.sources) EXPECT_TRUE(table.sources.contains(key)) << key;
    if (row.spec_only) continue;
    const double derived =
        row.sm_count * row.boost_mhz * cards::find_architecture(row.compute_capability)->rates.at("fp32") / 1e6;
    EXPECT_NEAR(row.peak("fp32") / derived, 1, 0.03) << row.id;
  }
  for (const cards::Published& row : table.published) EXPECT_TRUE(table.sources.contains(row.source)) << row.source;
}

TEST(Table, QuickAndStandardHoldEveryEstimatedCase) {
  for (const char* name : {"quick", "standard"}) {
    std::vector<std::string> identities;
    for (const Case& held : suite::load_suite({name}).cases)
      identities.push_back(results::identity_of(held.workload, held.params));
    for (const cards::EstimatedCase& wanted : cards::estimated_cases()) {
      EXPECT_TRUE(cards::lists(identities, results::identity_of(wanted.workload, wanted.params)))
          << name << " lacks " << wanted.name;
    }
  }
}

TEST(Cards, TellsABuyerWhatToKnow) {
  const std::string p40 = gpubench({"cards", "p40"}).out;
  for (const char* fact : {"24 GiB", "347.1 GB/s", "No usable fp16", "Passive cooling", "EPS", "Idle", "R580", "54.7"})
    EXPECT_CONTAINS(p40, fact);
  EXPECT_LE(std::ranges::count(p40, '\n'), 24);
  EXPECT_CONTAINS(gpubench({"cards", "p40", "--verbose"}).out, "github.com");
  EXPECT_CONTAINS(gpubench({"cards", "k80"}).out, "2 GPUs share the board's advertised 24 GB");
  EXPECT_CONTAINS(gpubench({"cards", "rtx", "3090"}).out, "data centres");
  EXPECT_CONTAINS(gpubench({"cards", "m4"}).out, "Not runnable here");
  for (const char* name : {"m1", "mi50", "b580", "k80"})
    EXPECT_CONTAINS(gpubench({"cards", name}).out, "runs on it through Vulkan") << name;
  EXPECT_CONTAINS(gpubench({"cards", "v100"}).err, "commonest");
  expect_bad_input({"cards", "tpu"}, "tpu-v4, tpu-v5e");
}

TEST(Cards, SortsAndFiltersByMemory) {
  const io::Json cards =
      json_of({"cards", "--min-memory", "80GB", "--max-memory", "141", "--sort", "bandwidth"}).at("cards");
  ASSERT_GE(cards.size(), 5U);
  for (const io::Json& row : cards) EXPECT_TRUE(row.at("memory_gib") >= 80 && row.at("memory_gib") <= 141) << row;
  EXPECT_EQ(cards.front().at("id"), "h200-nvl");
  EXPECT_EQ(cards.back().at("bandwidth_gbs"), 256);
  expect_bad_input({"cards", "--min-memory", "24MB"}, "not a size in GiB");
}

TEST(Cards, CountsTheCardsInAClaim) {
  const io::Json claim = json_of({"cards", "h100-sxm", "--equivalent", "10EFLOPS", "--dtype", "bf16"});
  EXPECT_NEAR(claim.at("dense").at("gpus").get<double>(), 10107, 1);
  EXPECT_NEAR(claim.at("sparse").at("gpus").get<double>(), 5054, 1);
  EXPECT_FALSE(cards::peaks_for_claim(card("tesla-t4"), "fp16").sparse_tflops);
  for (const char* text : {"2.5 PFLOP/s", "2500tops", "2.5 petaflops", "2.5e15 FLOPS"})
    EXPECT_DOUBLE_EQ(cards::parse_tflops(text), 2500);
  for (const char* text : {"10", "-1EFLOPS", "1.2.EFLOPS", "1,5 PFLOPS", "inf flops", "EFLOPS"}) {
    EXPECT_THROW(cards::parse_tflops(text), BadInput) << text;
  }
  expect_bad_input({"cards", "p40", "--equivalent", "1EFLOPS", "--dtype", "bf16"}, "has no bf16 peak");
}

TEST(Cards, AFileAddsRowsWhosePeaksAndRatesAreWorkedOut) {
  const TemporaryFolder folder;
  const std::string twin = folder.write("twin.json",
                                        "\xEF\xBB\xBF"
                                        R"({"devices": [{"id": "twin", "name": "RTX 3070 twin",
      "compute_capability": 8.6, "sm_count": 46, "boost_mhz": 1725, "memory_gib": 8, "bandwidth_gbs": 448}]})");
  EXPECT_NEAR(json_of({"cards", "twin", "--cards", twin}).at("peak_tflops").at("fp16").get<double>(), 40.6, 0.1);
  const io::Json cells = cells_of(json_of({"compare", "3070", "twin", "--cards", twin}), cards::kDecodeCase);
  EXPECT_EQ(cells[1].at("basis"), "estimated");
  EXPECT_NEAR(cells[1].at("ratio").get<double>(), 1, 0.1);  // The 3070 has results of its own.

  const std::pair<const char*, const char*> flaws[] = {
      {R"([{"id": "x", "memory_gib": 8, "bandwith_gbs": 1}])", "did you mean 'bandwidth_gbs'"},
      {R"([{"id": "x", "memory_gib": 8}])", "device 1: \"bandwidth_gbs\" is missing"},
      {R"({"id": "x", "memory_gib": -8, "bandwidth_gbs": 1})", "\"memory_gib\" must be a number"},
      {R"({"results": [{"device": "y", "metric": "m", "value": 1, "unit": "u", "source": "s"}]})",
       "no card has the id"},
      {"{\"devices\": [", "bad.json"}};
  for (const auto& [text, cause] : flaws) expect_bad_input({"cards", "--cards", folder.write("bad.json", text)}, cause);
}

TEST(Compare, WorksOutRatiosPowerPriceAndTheCostOfTokens) {
  const io::Json json =
      json_of({"compare", "p40", "rtx-3090", "k80", "--price", "P40=180", "--price", "k80=50", "--kwh-price", "0.3"});
  const io::Json cells = cells_of(json, cards::kDecodeCase);
  EXPECT_EQ(cells[0].at("name"), "tesla-p40");
  EXPECT_EQ(cells[0].at("basis"), "published");
  EXPECT_DOUBLE_EQ(cells[1].at("ratio"), 158.16 / 54.74);
  EXPECT_DOUBLE_EQ(cells[0].at("per_watt"), 54.74 / 250);
  EXPECT_DOUBLE_EQ(cells[0].at("per_price"), 54.74 / 180);
  EXPECT_NEAR(cells[0].at("cost_per_million_tokens").get<double>(), 0.3806, 1e-4);
  EXPECT_FALSE(cells[1].contains("per_price"));
  // Each of the K80's two GPUs bears half of the board's power and price.
  EXPECT_DOUBLE_EQ(cells[2].at("per_watt"), 13.8 / 150);
  EXPECT_DOUBLE_EQ(cells[2].at("per_price"), 13.8 / 25);
  EXPECT_EQ(json.at("columns")[2].at("models_that_fit").at("llama2-7b"), io::Json({"q8_0", "q4_0"}));
  EXPECT_TRUE(json.at("columns")[0].at("models_that_fit").at("llama3-70b").empty());
  expect_bad_input({"compare", "p40", "--price", "3090=700"}, "does not name one of the columns");
  expect_bad_input({"compare", "p40", "--price", "p40=free"}, "NAME=AMOUNT");
}

TEST(Compare, FitsSixCardsOnAScreenAndWarnsWhereAnEstimateMayMislead) {
  const std::string six = gpubench({"compare", "p40", "p100", "v100", "3090", "mi50-32gb", "5060ti"}).out;
  EXPECT_LE(std::ranges::count(six, '\n'), 24) << six;
  for (const std::string& line : io::split(six, '\n')) EXPECT_LE(line.size(), 80U) << line;
  EXPECT_CONTAINS(gpubench({"compare", "p40", "--verbose"}).out, "llama-scoreboard");
  EXPECT_CONTAINS(gpubench({"compare", "gtx-1660-ti"}).out, "no tensor cores");
  EXPECT_LT(cells_of(json_of({"compare", "l4"}), cards::kGemmFp16Case)[0].at("low"), 68.83);
  EXPECT_TRUE(cells_of(json_of({"compare", "tpu-v4"}), cards::kDecodeCase)[0].at("value").is_null());
  expect_bad_input({"compare", "p41", "p40", "h21"}, "'p41'");
  expect_bad_input({"compare", "p41", "p40", "h21"}, "'h21'");
}

TEST(Compare, TakesRigsAndModelsAndAgreesWithPlan) {
  const auto ask = [](const char* command) {
    return json_of(
        {command, "2xp40", "p40+3090", "3090", "--model", "llama3-70b", "--price", "p40=200", "--price", "3090=700"});
  };
  const io::Json cells = cells_of(ask("compare"), "llama3-70b-q4_k_m-decode"), rigs = ask("plan").at("rigs");
  for (const std::size_t i : {0, 1}) {
    const io::Json& planned = rigs[i].at("models")[0];
    EXPECT_EQ(cells[i].at("value"), planned.at("decode").at("value"));
    EXPECT_EQ(cells[i].at("per_price"), planned.at("decode_per_price"));
    EXPECT_EQ(cells[i].at("watts"), rigs[i].at("watts"));
  }
  EXPECT_EQ(cells[2].at("note"), "too big");
}

TEST(Compare, CostsOnlyWhatManyFilesHoldAndPointsToHistory) {
  const TemporaryFolder folder;
  std::vector<std::string> words{"compare"};
  for (int i = 1; i <= 200; ++i) {
    const results::ResultFile file = sample_file(device_of("rtx-3090"), {sample_gemm(i, "fp16", 30)});
    words.push_back(folder.write(std::to_string(i) + ".json", results::to_json_text(file)));
  }
  for (const char* format : {"table", "json", "csv"}) {
    std::vector<std::string> asked = words;
    asked.insert(asked.end(), {"--format", format});
    const Outcome outcome = gpubench(asked);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_CONTAINS(outcome.err, "gpubench history");
    EXPECT_LT(outcome.out.size(), 200U * 2000) << format;
  }
}

TEST(Compare, SetsAMeasurementBesideItsEstimate) {
  const TemporaryFolder folder;
  results::ResultFile file =
      sample_file(device_of("tesla-p40"), {sample_gemm(4096, "fp32", 10), sample_gemm(2048, "fp32", 9)});
  file.label = "mine";
  file.results[0].params.set("seed", 7);
  file.results[0].telemetry = {.power_w = 200};
  const io::Json json =
      json_of({"compare", "p40", folder.write("a.json", results::to_json_text(file)), "--price", "mine=100"});
  const io::Json cells = cells_of(json, cards::kGemmFp32Case);
  EXPECT_EQ(cells[0].at("basis"), "estimated");
  EXPECT_EQ(cells[1].at("name"), "mine");
  EXPECT_EQ(cells[1].at("basis"), "measured");
  EXPECT_DOUBLE_EQ(cells[1].at("low"), 8);
  EXPECT_DOUBLE_EQ(cells[1].at("high"), 12.5);
  EXPECT_DOUBLE_EQ(cells[1].at("per_watt"), 0.05);
  EXPECT_DOUBLE_EQ(cells[1].at("per_price"), 0.1);
  EXPECT_TRUE(cells_of(json, file.results[1].id)[0].at("value").is_null());
}

TEST(Compare, KeepsUnlikeCasesApartAndPointsOutWhatDiffers) {
  const TemporaryFolder folder;
  const auto latency = [](double us) { return sample_result("ping", {}, "round_trip_us", us); };
  results::ResultFile before = sample_file(device_of("rtx-3090"), {sample_gemm(512, "fp16", 30), latency(10)});
  results::ResultFile after = sample_file(device_of("rtx-3090"), {sample_gemm(512, "bf16", 30), latency(5)});
  before.host.driver = "550.1";
  after.host.driver = "560.2";
  const std::string a = folder.write("a.json", results::to_json_text(before));
  const std::string b = folder.write("b.json", results::to_json_text(after));
  const io::Json json = json_of({"compare", a, b});
  EXPECT_EQ(json.at("rows").size(), 3U);
  EXPECT_DOUBLE_EQ(cells_of(json, "ping")[1].at("ratio"), 2);
  EXPECT_CONTAINS(gpubench({"compare", a, b}).out, "The driver differs: 550.1 (a), 560.2 (b).");

  after.results.pop_back();
  const Outcome apart = gpubench({"compare", a, folder.write("b.json", results::to_json_text(after))});
  EXPECT_EQ(apart.status, 1);
  EXPECT_CONTAINS(apart.err, "no case in common");
  expect_bad_input({"compare", a, folder.write("b.json", "{\"other\": 1}")}, "b.json");
  expect_bad_input({"compare", "p40", "missing.json"}, "missing.json");
}

TEST(Compare, ShowsAFailureAndKeepsLabelsTextInEveryFormat) {
  const TemporaryFolder folder;
  results::ResultFile file =
      sample_file(device_of("rtx-3090"), {sample_gemm(512, "fp16", 30), sample_gemm(512, "fp16", 30)});
  file.label = "=1|<b>\x1b";
  file.results[1].status = Status::failed;
  file.results[1].reason = "wrong answer";
  const std::string path = folder.write("a.json", results::to_json_text(file));
  for (const char* format : {"table", "json", "csv", "markdown"}) {
    const std::string out = gpubench({"compare", path, "--format", format}).out;
    EXPECT_CONTAINS(out, "failed");
    EXPECT_CONTAINS(out, "wrong answer");
    EXPECT_FALSE(contains(out, "\x1b") || contains(out, ",=1") || contains(out, ",\"=1")) << out;
  }
  EXPECT_FALSE(contains(gpubench({"compare", path, "--format", "markdown"}).out, "1|<b>"));
}

}  // namespace
}  // namespace gpubench::testing
