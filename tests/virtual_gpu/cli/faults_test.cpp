// Each planted fault is caught, with the right status, reason and exit code, and costs no more than it must.
#include <csignal>

#include "tests/virtual_gpu/cli/virtual_cli.hpp"

namespace gpubench::testing {
namespace {

constexpr const char* kGemm = "run gemm size=32";
constexpr const char* kSweep = "run gemm size=32,48,64";
constexpr const char* kConv = "run conv batch=1 channels=8 height=6 filters=8";
constexpr const char* kModel = "run infer model=mobilenet_v2 batch=1 image=32 classes=10";

std::string statuses(const Reported& run) {
  std::vector<std::string> names;
  for (const Result& result : run.file.results) names.emplace_back(results::name_of(result.status));
  return io::joined(names, " ");
}

void expect_failure(const std::string& profile, const std::string& command, std::string_view reason) {
  SCOPED_TRACE(profile + ": " + command);
  const Reported run = report_on(profile, command);
  EXPECT_EQ(run.status, 1);
  EXPECT_EQ(run.only().status, Status::failed);
  EXPECT_CONTAINS(run.only().reason, reason);
  EXPECT_TRUE(run.only().metrics.empty());
}

void expect_fallback(const std::string& profile, const std::string& command, std::string_view warning) {
  SCOPED_TRACE(profile + ": " + command);
  const Reported run = report_on(profile, command);
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_EQ(run.only().status, Status::ok);
  EXPECT_CONTAINS(io::joined(texts_of(run.only().warnings)), warning);
}

TEST(Timing, WorkOnTheWrongStreamFails) {
  for (const char* command : {kGemm, kConv}) expect_failure("hopper+wrong-stream", command, "wall clock");
  expect_failure("hopper+racing-stream", kGemm, "");
}

TEST(Timing, AMissingSynchroniseFails) { expect_failure("hopper+missing-sync", kGemm, "wall clock"); }

TEST(Timing, AnImpossibleRateFails) {
  expect_failure("hopper+impossible-rate", "run gemm size=384", "peak");
  expect_failure("pascal+impossible-rate", "run bandwidth kind=copy size=4MiB", "peak");
}

TEST(Answers, AWrongOutputFailsAndNamesTheOp) {
  expect_failure("hopper+wrong-output", kGemm, "Matmul");
  expect_failure("pascal+wrong-output", kConv, "Conv");
  expect_failure("hopper+wrong-output=144", kModel, "Conv features.");
}

TEST(Answers, NanFails) {
  expect_failure("hopper+nan", kGemm, "nan");
  expect_failure("pascal+nan", kConv, "nan");
}

TEST(Answers, AnOutputThatGoesWrongAfterWarmUpFails) {
  for (const char* fault : {"wrong-later=16", "nan-later=16"}) {
    expect_failure(std::string("hopper+") + fault, "run gemm size=128", "did not give the verified answer again");
  }
}

TEST(Answers, AFailureShowsInEveryFormat) {
  for (const std::string format : {"table", "csv", "markdown"}) {
    const Outcome run = run_on("hopper+wrong-output", kGemm + (" --format " + format));
    EXPECT_EQ(run.status, 1);
    EXPECT_CONTAINS(io::loose_name(run.out), "failed");
  }
}

TEST(Answers, FourCardsThatAllDoNothingPassNothing) {
  const TemporaryFolder folder;
  const std::string cards = "pascal+memory=4+crash,pascal+memory=4+crash,pascal+memory=4+crash,pascal+memory=4+crash";
  const std::string file = folder.path("r.json");
  EXPECT_EQ(run_on(cards, kGemm + (" -o " + file)).status, 1);
  EXPECT_EQ(run_on(cards, "check " + file + " --baseline " + file).status, 1);
  EXPECT_EQ(statuses(report_on(cards, "burn --duration 1s")), "failed failed failed failed");
}

TEST(Fallbacks, ARefusedOrLossyGraphFallsBackToPlainLaunches) {
  expect_fallback("hopper+refuse-capture", kModel, "plain launches");
  expect_fallback("hopper+lossy-graph", kModel, "plain launches");
}

TEST(Sweeps, RunningOutOfMemoryCostsOneCase) {
  for (const char* profile : {"hopper+memory=64", "hopper+out-of-memory=40"}) {
    const Reported run = report_on(profile, "run bandwidth kind=write size=1MiB,80MiB,2MiB");
    EXPECT_EQ(run.status, 0) << run.err;
    EXPECT_EQ(statuses(run), "ok skipped ok");
    EXPECT_CONTAINS(run.file.results.at(1).reason, "80.0 MiB");
  }
}

TEST(Sweeps, AStickyErrorACrashOrAHangCostsOneCase) {
  for (const auto& [fault, reason] :
       {std::pair{"sticky-error", "cudaErrorIllegalAddress"}, {"crash", "crashed"}, {"hang", "timeout"}}) {
    const Reported run = report_on(std::string("hopper+") + fault + "=48", kSweep + std::string(" timeout=3"));
    EXPECT_EQ(run.status, 1);
    EXPECT_EQ(statuses(run), "ok failed ok");
    EXPECT_CONTAINS(run.file.results.at(1).reason, reason);
    EXPECT_TRUE(run.file.complete);
  }
}

TEST(Sweeps, CtrlCDuringAHangKeepsWhatHasFinished) {
  const TemporaryFolder folder;
  Process process(io::split("gpubench-virtual run gemm size=32,48,64 -o " + folder.path("out.json"), ' '),
                  {{"GPUBENCH_VIRTUAL=hopper+hang=48"}});
  ASSERT_TRUE(process.wait_for_log("[1/3]"));
  kill(process.id(), SIGINT);
  EXPECT_EQ(process.wait().status, 130);
  const results::ResultFile file = results::load_result_file(folder.path("out.json"));
  EXPECT_FALSE(file.complete);
  EXPECT_EQ(file.results.size(), 1U);
}

TEST(SetUp, AK80IsToldWhyAndNotToUpdateItsDriver) {
  for (const char* profile : {"kepler+old-driver,kepler", "kepler+no-driver"}) {
    for (const auto& [command, status] :
         std::vector<std::pair<std::string, int>>{{"run", 3},
                                                  {"run -d cuda:0", 3},
                                                  {"burn", 3},
                                                  {"devices", 0},
                                                  {"doctor --probes none --format json", 1}}) {
      const Outcome run = run_on(profile, command);
      EXPECT_EQ(run.status, status) << profile << ' ' << command;
      EXPECT_CONTAINS(run.out + run.err, "a Tesla K80 has compute capability 3.7, which ends at CUDA 11");
      EXPECT_FALSE(contains(run.out + run.err, "or newer (a K80")) << profile << ' ' << command;
    }
  }
  const Outcome mixed = run_on("kepler+old-driver,pascal", "run");
  EXPECT_CONTAINS(mixed.err, "a Tesla K80 has");
  EXPECT_CONTAINS(mixed.err, "the NVIDIA driver is too old");
}

TEST(SetUp, ACardThatCannotBeUsedIsStatus3WithARemedyAndNeverACpuRun) {
  for (const auto& [fault, remedy] : {std::pair{"no-driver", "install"},
                                      {"old-driver", "too old"},
                                      {"driver-mismatch", "reboot"},
                                      {"no-image", "scripts/build"}}) {
    const Outcome run = run_on(std::string("hopper+") + fault, kGemm);
    EXPECT_EQ(run.status, 3) << fault;
    EXPECT_CONTAINS(run.err, remedy);
    EXPECT_EQ(run.out, "");
  }
}

TEST(SetUp, TheOtherCardsRunBesideAnUnusableOne) {
  const Reported run = report_on("hopper+no-image,hopper", kGemm);
  EXPECT_EQ(run.only().device, "cuda:1");
  EXPECT_CONTAINS(run.err, "cuda:0");
}

TEST(SetUp, AMissingLibraryCostsOnlyTheCasesThatNeedIt) {
  const TemporaryFolder folder;
  const std::string suite = folder.write("suite.yaml", R"(benchmarks:
  - {workload: conv, batch: 1, channels: 8, height: 6, filters: 8}
  - {workload: gemm, size: 32}
  - {workload: bandwidth, size: 64KiB})");
  const Reported without_cudnn = report_on("hopper+no-cudnn", "run " + suite);
  EXPECT_EQ(without_cudnn.status, 0);
  EXPECT_EQ(statuses(without_cudnn), "skipped ok ok");
  EXPECT_CONTAINS(without_cudnn.file.results.at(0).reason, "libcudnn.so.9");
  EXPECT_EQ(statuses(report_on("hopper+no-cublas", "run " + suite)), "ok skipped ok");
  EXPECT_EQ(report_on("hopper+no-cudnn", kConv).status, 1) << "nothing was measured";
}

TEST(Sensors, WithoutNvmlReadingsAreLeftOut) {
  const Reported run = report_on("hopper+no-nvml", kGemm);
  EXPECT_EQ(run.only().status, Status::ok);
  EXPECT_FALSE(run.only().telemetry);
  EXPECT_FALSE(run.only().metrics.contains("joules_per_tflop"));
}

TEST(Sensors, CardsAreInPciOrderAndEachHasItsOwnReadings) {
  const Reported both = report_on("pascal,hopper", kGemm);
  ASSERT_EQ(statuses(both), "ok ok");
  EXPECT_EQ(both.file.devices.at(0).name, "Virtual Pascal");
  EXPECT_EQ(both.file.results[0].telemetry->temperature_c, 50);
  EXPECT_EQ(both.file.results[1].telemetry->temperature_c, 51);

  const Reported second = report_on("pascal,hopper", kGemm, {"CUDA_VISIBLE_DEVICES=1"});
  EXPECT_EQ(second.only().device, "cuda:0");
  EXPECT_EQ(second.only().telemetry->temperature_c, 51);
}

TEST(Sensors, EachCaseHasItsOwnClocksInTheOrderThatItRan) {
  const Reported run = report_on("hopper", "run gemm size=64,32");
  ASSERT_EQ(statuses(run), "ok ok");
  EXPECT_EQ(run.file.results[0].params.integer("m"), 64);
  for (const Result& result : run.file.results) {
    EXPECT_EQ(result.telemetry->sm_clock_mhz, 1500);
    EXPECT_LT(result.telemetry->series.front().time_s, 0.5);
  }
  EXPECT_CONTAINS(run_on("hopper", kGemm).out, "Under load: 1500 MHz");
}

TEST(Sensors, ThrottledAndSharedSamplesAreKeptAndLabelled) {
  expect_fallback("pascal+throttle", kGemm, "too hot");
  expect_fallback("pascal+busy", kGemm, "1 other process");
}

TEST(Sensors, ADesktopsProgramsAreNoOtherJob) {
  EXPECT_EQ(report_on("hopper+desktop", kGemm).only().telemetry->other_processes, 0);
  EXPECT_EQ(report_on("hopper+desktop+busy", kGemm).only().telemetry->other_processes, 1);
  EXPECT_TRUE(report_on("hopper+desktop", "doctor --probes none").file.diagnosis.findings.empty());
}

// The energy counter's steps would put it off by up to a tenth.
TEST(Sensors, AShortCaseHasTheRightPower) {
  for (const char* card : {"pascal", "volta", "hopper"})
    EXPECT_NEAR(report_on(card, "run gemm size=200").only().telemetry->power_w.value(), 200, 1) << card;
}

TEST(Sensors, AP100WorksAt80C) {
  const Reported run = report_on("pascal60", kGemm);
  EXPECT_EQ(run.only().status, Status::ok);
  EXPECT_EQ(run.only().telemetry->temperature_c, 80);
}

TEST(Sensors, EveryCardIsGuardedFromHeatOrSaidNotToBe) {
  expect_failure("pascal60+overheat", kGemm, "the limit (--max-temp) is 82 C");
  expect_failure("ada+overheat", kGemm, "the limit (--max-temp) is 90 C");
  expect_failure("ada+no-threshold+overheat", kGemm, "the limit (--max-temp) is 95 C");
  EXPECT_CONTAINS(run_on("ada+no-nvml", kGemm).err, "cuda:0: its temperature cannot be read");
  EXPECT_FALSE(contains(run_on("ada", kGemm).err, "temperature"));
}

TEST(Sensors, TheLinkIsReadUnderLoad) {
  const Reported run = report_on("hopper+narrow-link", "run bandwidth kind=h2d size=1MiB");
  EXPECT_EQ(run.only().telemetry->pcie_generation, 3);
  EXPECT_EQ(run.only().telemetry->pcie_width, 1);
}

TEST(Sensors, OverheatingStopsThatCardOnly) {
  const Reported run = report_on("pascal+overheat=1,hopper", kSweep);
  EXPECT_EQ(run.status, 1);
  EXPECT_EQ(statuses(run), "failed skipped skipped ok ok ok");
  EXPECT_CONTAINS(run.file.results.at(0).reason, "poor cooling");
  expect_failure("hopper", kGemm + std::string(" --max-temp 50"), "poor cooling");
}

TEST(Machines, ACardThatIsNotInTheTableRunsAndGetsNoVerdict) {
  const Outcome run = run_on("pascal", kGemm);
  EXPECT_EQ(run.status, 0);
  EXPECT_CONTAINS(run.out, "cannot tell whether");
}

TEST(Machines, AMigSliceIsLabelledAndComparedWithItsOwnShare) {
  const Reported whole = report_on("hopper", kGemm);
  const Reported slice = report_on("hopper+mig+memory=1024", kGemm);
  const auto peak = [](const Result& result) {
    return result.metrics.at("tflops") / result.metrics.at("percent_of_peak");
  };
  EXPECT_NEAR(peak(slice.only()) / peak(whole.only()), 0.5, 1e-9);
  EXPECT_EQ(slice.file.devices.at(0).memory_bytes, 1 << 30);
  EXPECT_CONTAINS(run_on("hopper+mig", kGemm).out, "(a MIG slice)");
  EXPECT_CONTAINS(run_on("hopper+mig", "doctor --probes none").out, "This is a MIG slice");
}

// The virtual host has 4 GiB available, and CUDA calls 1 MiB of it free.
TEST(Machines, AnIntegratedGpuIsBudgetedFromTheHostsMemoryAndHasNoLink) {
  const std::string card = "hopper+integrated+memory=8192";
  const Reported run = report_on(card, "run bandwidth kind=write,h2d size=2MiB,3.5GiB");
  ASSERT_EQ(statuses(run), "ok skipped ok skipped");
  EXPECT_CONTAINS(run.file.results[1].reason, "3.00 GiB is free");
  EXPECT_FALSE(run.file.results[0].metrics.contains("percent_of_peak"));
  EXPECT_CONTAINS(io::joined(texts_of(run.file.results[2].warnings)), "no link is measured");
  EXPECT_TRUE(report_on(card, "doctor --probes none").file.diagnosis.findings.empty());
}

TEST(Machines, UnderWslNothingAsksForMoreThanIsFreeAndScarcePinnedMemoryIsASkip) {
  const Reported run = report_on("hopper+wsl+memory=16", "run bandwidth kind=write size=2MiB,15.5MiB,30MiB");
  EXPECT_EQ(statuses(run), "ok skipped skipped");
  EXPECT_EQ(run.file.host.virtualisation, "wsl");
  EXPECT_EQ(run.file.host.driver, "580.65.06");
  EXPECT_EQ(report_on("hopper+wsl+memory=4", "burn --duration 1s").status, 0);
  const Reported pinned = report_on("hopper+wsl", "run bandwidth kind=d2h size=16MiB,1MiB");
  EXPECT_EQ(statuses(pinned), "skipped ok");
  EXPECT_CONTAINS(pinned.file.results.at(0).reason, "cudaMallocHost of 16.0 MiB");
  EXPECT_EQ(run_on("hopper+wsl+old-driver", kGemm).status, 3) << "with no card on the bus, still no run on the CPU";
}

}  // namespace
}  // namespace gpubench::testing
