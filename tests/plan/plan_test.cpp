#include <fmt/format.h>

#include "io/text.hpp"
#include "tests/plan/commands.hpp"
#include "tests/support/sample_results.hpp"
#include "tests/support/table_devices.hpp"

namespace gpubench::testing {
namespace {

Words rig_names(const io::Json& plan) {
  Words names;
  for (const io::Json& rig : plan["rigs"]) names.push_back(rig["name"]);
  return names;
}

Words buyers_question() {
  return {"2xp40",      "3090",          "2x MI50 32GB", "v100",        "Arc B580", "5060 Ti",    "Mac mini M4",
          "--model",    "qwen3-30b-a3b", "--model",      "gpt-oss-20b", "--model",  "gemma3-27b", "--model",
          "llama3-70b", "--price",       "p40=200",      "--price",     "3090=700", "--price",    "mi50=230",
          "--price",    "v100=250",      "--price",      "b580=250",    "--price",  "5060ti=430", "--price",
          "m4=$599",    "--budget",      "600",          "--max-watts", "750W"};
}

TEST(Plan, AnswersABuyersQuestionOnOneScreen) {
  const Outcome outcome = run_plan(buyers_question());
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(outcome.out.starts_with("Best: 2x mi50-32gb (460, 600 W)")) << outcome.out;
  const Words lines = io::split(outcome.out, '\n');
  EXPECT_LE(lines.size(), 32U) << outcome.out;
  for (const std::string& line : lines) EXPECT_LE(line.size() - std::ranges::count(line, '\xc2'), 80U) << line;
  for (const char* caution :
       {"no fan", "EPS power plug", "last driver R580", "idle power", "rtx-3090: over budget", "rough"})
    EXPECT_CONTAINS(outcome.out, caution);

  const io::Json plan = plan_json(buyers_question());
  EXPECT_EQ(rig_names(plan)[1], "2x tesla-p40");
  EXPECT_EQ(rig_names(plan).back(), "rtx-3090");
  const io::Json& p40s = plan["rigs"][1];
  EXPECT_EQ(p40s["cards"], io::Json({"tesla-p40", "tesla-p40"}));
  EXPECT_EQ(p40s["price"], 400);
  EXPECT_EQ(p40s["watts"], 500);
  EXPECT_EQ(p40s["models"][1]["decode"]["basis"], "published");
  EXPECT_DOUBLE_EQ(p40s["models"][1]["decode_per_price"], 72.42 / 400);
  EXPECT_EQ(p40s["models"][3]["fits"], true);
  EXPECT_NEAR(p40s["models"][3]["memory_bytes"].get<double>() / (1 << 30), 42.7, 0.3);
  EXPECT_EQ(plan["rigs"].back()["models"][3]["fits"], false);
  EXPECT_TRUE(plan["rigs"].back()["models"][3]["decode"].is_null());
}

TEST(Plan, SizesTheCacheByContextAndTakesTheSpeedAtDepth) {
  const auto run = [](const Words& options) {
    Words words{"3090", "--model", "qwen3-32b"};
    words.insert(words.end(), options.begin(), options.end());
    return plan_json(words)["rigs"][0]["models"][0];
  };
  const io::Json usual = run({}), longer = run({"--context", "32k"}), deep = run({"--depth", "8000"});
  EXPECT_EQ(usual["fits"], true);
  EXPECT_EQ(longer["fits"], false);
  EXPECT_NEAR(longer["memory_bytes"].get<double>() - usual["memory_bytes"].get<double>(), 6.0 * (1 << 30), 2);
  EXPECT_LT(deep["decode"]["value"], usual["decode"]["value"]);
  EXPECT_CONTAINS(run_plan({"3090", "--model", "qwen3-32b", "--context", "32k"}).out, "fits at 16384 tokens");
  expect_refused({"3090", "--model", "qwen3-8b", "--context", "100", "--depth", "200"}, "past the end");
  expect_refused({"3090", "--model", "qwen3-8b", "--context", "-1"}, "number of tokens");
}

TEST(Plan, SearchesWithinTheLimitsAndBuysNoSpareCard) {
  const Words prices{"--price", "p40=150", "--price", "3090=700", "--price", "mi50-32gb=230"};
  const auto search = [&](Words words) {
    words.insert(words.end(), prices.begin(), prices.end());
    return words;
  };
  EXPECT_EQ(rig_names(plan_json(search({"--model", "qwen3-8b"}))), Words({"rtx-3090", "mi50-32gb", "tesla-p40"}));
  EXPECT_EQ(rig_names(plan_json(search({"--model", "llama3-70b", "--budget", "600"}))),
            Words({"2x mi50-32gb", "2x tesla-p40"}));
  EXPECT_EQ(rig_names(plan_json(search({"--model", "llama3-70b", "--max-watts", "500"}))), Words({"2x tesla-p40"}));
  EXPECT_EQ(std::ranges::count(rig_names(plan_json(search({"--model", "llama3-70b", "--budget", "900"}))),
                               "tesla-p40 + rtx-3090"),
            1);
  const Outcome none = run_plan(search({"--model", "llama3-70b", "--budget", "299"}));
  EXPECT_EQ(none.status, 1);
  EXPECT_TRUE(none.out.starts_with("No rig within the limits holds llama3-70b")) << none.out;
  expect_refused({"--model", "qwen3-8b"}, "give prices");
}

TEST(Plan, GivesAComputerTheSizeOfItsPriceOrTheLeastThatHoldsTheModel) {
  const auto name = [](const Words& words) { return rig_names(plan_json(words))[0]; };
  EXPECT_EQ(name({"m4", "--model", "qwen3-30b-a3b"}), "apple-m4-10 32GB");
  EXPECT_EQ(name({"m4", "--model", "qwen3-30b-a3b", "--price", "m4=599"}), "apple-m4-10 16GB");
  EXPECT_EQ(name({"m4", "--model", "qwen3-8b", "--price", "Mac mini M4 24GB=799"}), "apple-m4-10 24GB");
  // One variant's price is never another's.
  EXPECT_TRUE(
      plan_json({"v100", "v100-32gb", "--model", "qwen3-8b", "--price", "v100=250"})["rigs"][1]["price"].is_null());
}

TEST(Plan, ReadsPricesAsSpreadsheetsSaveThem) {
  const TemporaryFolder folder;
  std::string utf16 = "\xFF\xFE";
  for (const char letter : std::string("Card\tPrice\r\nP40\t180.5\r\n3090\t1200\r\n")) utf16 += {letter, '\0'};
  for (const std::string& text :
       {std::string("p40,180.5\n3090,1200"), utf16,
        std::string(
            "\xEF\xBB\xBFSeller,GPU,VRAM,Price (USD)\r\n\"A, \"\"B\"\"\nC\",NVIDIA Tesla P40 24GB,24,$180.50\r\n,,,\r\n"
            "D,RTX 3090 FE,24,\"$1,200.00\"\r\nE,3090,24,\"$1,300\"\r\nF,4090,24,\r\n,Total,,\"$2,680.50\"\r\n"),
        std::string("Card,Price per GB,Shipping cost,Cost\nP40,7.5,15,180.5\n3090,50,15,1200\n4090,,,N/A\n"),
        std::string("Seller name,GPU count,Model,USD/GB,USD\nA,1,P40,8,180.5\nB,1,3090,50,1200\nC,1,4090,, $ -  \n"),
        std::string("Karte;Preis neu;Preis\nP40;900;180,50\n3090;1500;1200,-\n"),
        std::string("Card,Price w/ tax,Tax amount,MSRP (USD),Price source\nP40,180.5,20,5699,A\n3090,1200,99,1499,B\n"),
        std::string("Card,System RAM,VRAM,Shipping cost,Price + shipping\nP40,64,22.5,9,180.5\n3090,64,24,9,1200\n"),
        std::string("sep=;\nKarte;Preis\nP40;180,50 \x80\n3090;1.200,00 \u20ac\n")}) {
    const io::Json rigs =
        plan_json({"2xp40", "3090", "--model", "qwen3-8b", "--prices", folder.write("p.csv", text)})["rigs"];
    EXPECT_EQ(rigs[0]["price"], 361) << text;
    EXPECT_EQ(rigs[1]["price"], 1200) << text;
  }
  const std::pair<const char*, const char*> flaws[] = {
      {"card,price\np40,ask\n", "line 2: 'ask'"},
      {"card,price\n3090,1,200\n", "line 2: it has more cells"},
      {"p40,24,180\n", "several numbers"},
      {"card,new price,used price\np40,900,180\n", "could be the price"},
      {"card,price\np40,200.-250\n", "is not a price"},
      {"p40,$180\n3090,700 EUR\n", "several currencies"},
      {"\"p40,180\n", "never closed"},
      {"", "no prices"}};
  for (const auto& [text, cause] : flaws)
    expect_refused({"--model", "qwen3-8b", "--prices", folder.write("p.csv", text)}, cause);
}

TEST(Plan, TakesTheVariantFromAPriceListsMemoryColumn) {
  const TemporaryFolder folder;
  const std::string list = folder.write("p.csv",
                                        "GPU,Memory bandwidth (GB/s),Memory,Price\nRTX 4060 Ti,288,8GB,250\n"
                                        "RTX 4060 Ti,288,16 GB,400\n2x MI50,1024,64,460\nP40 24GB,347,24,180\n");
  const io::Json rigs = plan_json(
      {"4060 Ti 8GB", "4060 Ti 16GB", "2x MI50 32GB", "p40", "--model", "qwen3-8b", "--prices", list})["rigs"];
  std::map<std::string, int> prices;
  for (const io::Json& rig : rigs) prices[rig["cards"][0]] = rig["price"];
  const std::map<std::string, int> expected{
      {"rtx-4060-ti-8gb", 250}, {"rtx-4060-ti-16gb", 400}, {"mi50-32gb", 460}, {"tesla-p40", 180}};
  EXPECT_EQ(prices, expected);
}

TEST(Plan, ReportsAllUnknownNamesAtOnce) {
  const TemporaryFolder folder;
  const Words words{"p41",     "p40+h21",   "--model",  "qwen3-8b",
                    "--price", "4080 Ti=5", "--prices", folder.write("p.csv", "voodoo,5")};
  for (const char* name : {"'p41'", "'h21'", "'4080 Ti'", "'voodoo'"}) expect_refused(words, name);
}

Result own_decode(const std::string& model, double rate) {
  return sample_result("llm",
                       {{"model", model},
                        {"dtype", "fp16"},
                        {"weights", "q4_k_m"},
                        {"phase", "decode"},
                        {"prompt", 1},
                        {"generate", 128},
                        {"batch", 1}},
                       metric::tokens_per_s, rate);
}

TEST(Plan, PutsTheUsersOwnResultInPlaceOfTheEstimateAndScalesTheRest) {
  const TemporaryFolder folder;
  const Words question{"p40", "--model", "qwen3-8b", "--model", "qwen3-14b"};
  const io::Json before = plan_json(question)["rigs"][0]["models"];
  const double half = before[0]["decode"]["value"].get<double>() / 2;
  Words words = question;
  words.insert(words.begin(), folder.write("mine.json", results::to_json_text(sample_file(
                                                            device_of("tesla-p40"), {own_decode("qwen3-8b", half)}))));
  const io::Json rigs = plan_json(words)["rigs"];
  ASSERT_EQ(rigs.size(), 1U);
  const io::Json& after = rigs[0]["models"];
  EXPECT_EQ(after[0]["decode"]["basis"], "measured");
  EXPECT_NEAR(after[0]["decode"]["value"], half, 1e-3);
  EXPECT_EQ(after[1]["decode"]["basis"], "estimated");
  EXPECT_NEAR(after[1]["decode"]["value"], before[1]["decode"]["value"].get<double>() / 2, 1e-3);
  EXPECT_EQ(after[0]["prefill"], before[0]["prefill"]);

  words[0] = folder.write("mine.json",
                          results::to_json_text(sample_file(device_of("tesla-p40"), {own_decode("llama3-70b", 0.5)})));
  EXPECT_EQ(plan_json(words)["rigs"][0]["models"], before) << "it spilled, so it says nothing of the card";

  Result wrong = own_decode("qwen3-8b", 999);
  wrong.fail(Cause::wrong_answer, "wrong");
  words[0] = folder.write("mine.json", results::to_json_text(sample_file(device_of("tesla-p40"), {wrong})));
  expect_refused(words, "no decode or prefill result");
}

TEST(Plan, AndAComparisonBecomePagesThatKeepNamesText) {
  const TemporaryFolder folder;
  const std::string table = folder.write(
      "cards.json",
      R"({"id": "<b>x", "compute_capability": 8.6, "sm_count": 46, "boost_mhz": 1725, "memory_gib": 8, "bandwidth_gbs": 448})");
  for (const char* command : {"plan", "compare"}) {
    const Outcome json = run_program({"gpubench", command, "<b>x", "2xp40", "--cards", table, "--model", "qwen3-8b",
                                      "--price", "<b>x=300", "--price", "p40=200", "--format", "json"});
    const Outcome page =
        run_program({"gpubench", "report", folder.write("a.json", json.out), "-o", folder.path("a.html")});
    ASSERT_EQ(page.status, 0) << json.err << page.err;
    const std::string html = folder.read("a.html");
    for (const char* part : {"Speed against price", "&lt;b&gt;x", "2x tesla-p40", "estimated"})
      EXPECT_CONTAINS(html, part);
    EXPECT_FALSE(contains(html, "<b>x"));
    EXPECT_EQ(html.find("<circle") == html.rfind("<circle"), false) << command;
  }
  const Outcome damaged =
      run_program({"gpubench", "report", folder.write("a.json", R"({"rigs": [1]})"), "-o", folder.path("a.html")});
  EXPECT_EQ(damaged.status, 2);
  EXPECT_CONTAINS(damaged.err, "a.json");
}

}  // namespace
}  // namespace gpubench::testing
