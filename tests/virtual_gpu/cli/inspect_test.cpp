// Each verdict of `inspect`, from planted faults.
#include <csignal>

#include "tests/virtual_gpu/cli/virtual_cli.hpp"

namespace gpubench::testing {
namespace {

using results::Verdict;

// cuDNN's cases would only take time.
Reported inspect_on(const std::string& faults, const std::string& more = "") {
  return report_on("hopper+memory=4+no-cudnn" + faults, "inspect --duration 10s" + more);
}

void expect_verdict(const Reported& run, Verdict verdict, std::string_view first_reason) {
  EXPECT_EQ(run.file.verdict, verdict) << io::joined(run.file.reasons) << run.err;
  EXPECT_EQ(run.status, verdict == Verdict::keep ? 0 : 1);
  EXPECT_CONTAINS(run.file.reasons.at(0), first_reason);
  EXPECT_LE(run.file.reasons.size(), 5U);
}

TEST(Inspect, ASoundCardIsKeptAfterEveryStep) {
  const Reported run = inspect_on("+retired=2");
  expect_verdict(run, Verdict::keep, "No wrong bit");
  EXPECT_CONTAINS(io::joined(run.file.reasons), "Link: Gen 3 x16");
  const std::vector<Result>& all = run.file.results;
  const auto burn = std::ranges::find(all, "burn", &Result::workload);
  ASSERT_TRUE(burn != all.begin() && burn < all.end() - 1);
  EXPECT_GE(burn->metrics.at("memory_rounds"), 1);
  EXPECT_EQ(std::next(burn)->status, Status::ok);
}

TEST(Inspect, BadMemoryOrAFalseIdentityIsReturnedWhateverTheHost) {
  expect_verdict(inspect_on("+stuck-bit+narrow-link"), Verdict::return_card, "The memory is bad");
  expect_verdict(inspect_on("+aliased-memory"), Verdict::return_card, "The memory is bad");
  expect_verdict(inspect_on("+wrong-output"), Verdict::return_card, "wrong answers");
  expect_verdict(inspect_on("+ecc-error=1"), Verdict::return_card, "ncorrect");
  expect_verdict(inspect_on("", " --expect p40"), Verdict::return_card, "not the card that was expected");
}

TEST(Inspect, ANarrowSlotPoorAirflowOrNoDriverIsTheHosts) {
  expect_verdict(inspect_on("+narrow-link"), Verdict::fix_host, "narrower");
  expect_verdict(inspect_on("+throttle"), Verdict::fix_host, "too hot");
  expect_verdict(inspect_on("+no-driver"), Verdict::fix_host, "driver");
  const Reported hot = inspect_on("+overheat");
  expect_verdict(hot, Verdict::fix_host, "overheated");
  EXPECT_EQ(std::ranges::count(hot.file.results, "burn", &Result::workload), 0) << "a hot card was loaded again";
}

TEST(Inspect, WhatMayBeEithersFaultOrWasNotTestedIsUndecided) {
  expect_verdict(inspect_on("+crash"), Verdict::undecided, "crashed");
  expect_verdict(inspect_on("+lost-card=1"), Verdict::undecided, "fell off the bus");
  expect_verdict(inspect_on("", " --memory 1MiB"), Verdict::undecided, "was tested");
}

TEST(Inspect, EachCardHasItsVerdictAndTheWorstLeadsTheScreenAndThePage) {
  const TemporaryFolder folder;
  const Outcome run =
      run_on("hopper+memory=4+no-cudnn,pascal+memory=4+stuck-bit",
             "inspect --duration 2s -o " + folder.path("i.json") + " --report " + folder.path("i.html"));
  EXPECT_EQ(run.status, 1);
  EXPECT_TRUE(run.out.starts_with("RETURN: cuda:1 (Virtual Pascal)\n")) << run.out;
  EXPECT_EQ(results::load_result_file(folder.path("i.json")).verdicts,
            (std::map<std::string, Verdict>{{"cuda:0", Verdict::keep}, {"cuda:1", Verdict::return_card}}));
  EXPECT_CONTAINS(folder.read("i.html"), "in the memory test");
}

TEST(Inspect, CtrlCIsNeverKeep) {
  Process running(io::split("gpubench-virtual inspect --duration 100h --format json", ' '),
                  {{"GPUBENCH_VIRTUAL=hopper+memory=4+no-cudnn"}});
  ASSERT_TRUE(running.wait_for_log("/100:00:00"));
  kill(running.id(), SIGINT);
  const Outcome outcome = running.wait();
  EXPECT_EQ(outcome.status, 130);
  EXPECT_EQ(results::parse_result_file(outcome.out, "the output").verdict, Verdict::undecided);
}

TEST(Inspect, TheProcessorIsInspectedOnlyIfItIsNamed) {
  const Reported run = report_on("hopper", "inspect -d cpu --duration 0.2s --memory 8MiB");
  expect_verdict(run, Verdict::keep, "No wrong bit");
  EXPECT_EQ(run.file.verdicts.size(), 1U);
  for (const char* wrong :
       {"-d cpu --expect p40", "--expect no-such-card", "--duration 0", "-o a.json --report a.json"})
    EXPECT_EQ(run_on("hopper", std::string("inspect ") + wrong).status, 2) << wrong;
  EXPECT_EQ(run_on("hopper", "inspect -d cuda:1").status, 3);
}

}  // namespace
}  // namespace gpubench::testing
