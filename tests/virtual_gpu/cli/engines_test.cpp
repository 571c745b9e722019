// Which of cuDNN's engines a case is timed with.
#include "tests/virtual_gpu/cli/virtual_cli.hpp"

namespace gpubench::testing {
namespace {

// The plan of each pass, which must have been measured with no complaint about the card.
std::vector<std::string> healthy_plans(const std::string& card, const std::string& words) {
  const Reported run = report_on(card,
                                 "run conv batch=2 channels=32 height=12 filters=32 max_time=0.05 "
                                 "pass=forward,data,filter " +
                                     words);
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_EQ(run.file.results.size(), 3U);
  std::vector<std::string> plans;
  for (const Result& result : run.file.results) {
    EXPECT_TRUE(result.dropped_plans.empty()) << result.id;
    EXPECT_EQ(io::joined(texts_of(result.warnings)).find("wrong"), std::string::npos) << result.id;
    plans.push_back(result.plan);
  }
  return plans;
}

TEST(Engines, AnInexactOneIsTimedWhereItsAnswerCanBeChecked) {
  for (const std::string& plan : healthy_plans("pascal", "dtype=fp32")) EXPECT_CONTAINS(plan, "Winograd 6x6");
}

TEST(Engines, OneThatIsTooInexactIsPassedOverWithoutAWord) {
  for (const std::string& plan : healthy_plans("pascal", "dtype=fp16")) EXPECT_CONTAINS(plan, "reduced-precision");
  for (const std::string& plan : healthy_plans("pascal", "dtype=fp32 kernel=5")) EXPECT_CONTAINS(plan, "FFT");
}

TEST(Engines, WithNoFavouriteTheFallbacksRace) {
  for (const std::string& plan : healthy_plans("volta", "dtype=fp32 groups=2")) EXPECT_CONTAINS(plan, "fallback 2");
}

TEST(Engines, AWrongAnswerFromAnInexactOneIsStillCaught) {
  for (const std::string dtype : {"fp32", "fp16"}) {
    const Reported run =
        report_on("pascal+wrong-algorithm", "run conv batch=2 channels=32 height=12 filters=32 dtype=" + dtype);
    EXPECT_CONTAINS(io::joined(texts_of(run.only().warnings)), "wrong");
  }
}

}  // namespace
}  // namespace gpubench::testing
