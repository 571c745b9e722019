// `doctor` from the command line, through its workers, to NVML and sysfs. tests/doctor holds the rules' own tests.
#include <csignal>
#include <filesystem>

#include "tests/virtual_gpu/cli/virtual_cli.hpp"

namespace gpubench::testing {
namespace {

// "severity id" for each.
std::string findings(const Reported& run) {
  std::vector<std::string> found;
  for (const results::Finding& finding : run.file.diagnosis.findings)
    found.push_back(std::string(name_of(finding.severity)) + " " + finding.id);
  return io::joined(found);
}

std::string ids(const std::vector<results::Check>& checks) {
  std::string text = " ";
  for (const results::Check& check : checks) text += check.id + " ";
  return text;
}

TEST(Doctor, ASoundCardRaisesNothing) {
  const Reported run = report_on("pascal,hopper", "doctor --probes none");
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_EQ(findings(run), "");
  EXPECT_CONTAINS(run.out, "\"findings\": []");
  for (const char* id : {" usable ", " power_limit ", " application_clocks ", " ecc_errors ", " retired_memory ",
                         " xid ", " memory_use ", " compute_mode ", " pcie_replays ", " driver ", " kernel_module ",
                         " libraries ", " environment "}) {
    EXPECT_CONTAINS(ids(run.file.diagnosis.passed), id);
  }
  EXPECT_CONTAINS(ids(run.file.diagnosis.not_checked), " identity ");
}

TEST(Doctor, ProbesShowANarrowLinkAndThrottling) {
  const Reported run = report_on("hopper+narrow-link+throttle", "doctor --probes cards");
  EXPECT_EQ(run.status, 1);
  for (const char* finding : {"fault throttling", "fault pcie_link", "warning pcie_replays"})
    EXPECT_CONTAINS(findings(run), finding);
  EXPECT_CONTAINS(ids(run.file.diagnosis.passed), " host_bound ");
  for (const Result& probe : run.file.results) EXPECT_EQ(probe.status, Status::ok) << probe.id << ": " << probe.reason;
}

TEST(Doctor, AWrongAnswerOrOverheatingIsAFault) {
  EXPECT_CONTAINS(findings(report_on("hopper+no-cudnn+wrong-output", "doctor --probes cards")), "fault probes");
  const Reported hot = report_on("hopper+overheat", "doctor --probes cards");
  EXPECT_EQ(findings(hot), "fault temperature");
  EXPECT_CONTAINS(hot.file.diagnosis.findings.at(0).evidence, "reached 90 C");
  EXPECT_FALSE(contains(hot.file.diagnosis.findings.at(0).evidence, "fans")) << "the remedy says that";
}

TEST(Doctor, FactsComeFromTheRightCard) {
  const Reported run = report_on("hopper+retired=3,pascal+retired=62+xid=48+busy", "doctor --probes none");
  EXPECT_EQ(run.status, 1);
  EXPECT_EQ(findings(run),
            "fault retired_memory, fault xid, warning other_processes, warning memory_use, note retired_memory");
  EXPECT_EQ(run.file.diagnosis.findings.front().device, "cuda:1");
  EXPECT_EQ(run.file.diagnosis.findings.back().device, "cuda:0");
  EXPECT_EQ(report_on("hopper,pascal+xid=48", "doctor --probes none -d cuda:0").status, 0);
}

TEST(Doctor, ABrokenSetUpIsAFindingAndNotAnError) {
  const std::pair<const char*, const char*> cases[] = {{"no-driver", "fault usable"},
                                                       {"old-driver", "fault usable, fault driver"},
                                                       {"driver-mismatch", "fault usable, fault kernel_module"},
                                                       {"no-image", "fault usable"}};
  for (const auto& [fault, expected] : cases) {
    const Reported run = report_on(std::string("hopper+") + fault, "doctor --probes cards");
    EXPECT_EQ(run.status, 1) << run.err;
    EXPECT_EQ(findings(run), expected);
  }
  const Reported bare = report_on("hopper+no-cudnn+no-nvml", "doctor --probes none",
                                  {"CUDA_LAUNCH_BLOCKING=1", "NVIDIA_TF32_OVERRIDE=0"});
  EXPECT_EQ(bare.status, 0);
  EXPECT_EQ(findings(bare), "warning environment, warning libraries");
  EXPECT_CONTAINS(bare.file.diagnosis.findings.at(0).evidence, "NVIDIA_TF32_OVERRIDE=0");
}

TEST(Doctor, ExpectAndAgainst) {
  const TemporaryFolder folder;
  const Outcome saved = run_on("hopper", "doctor --probes none --expect RTX-3090 -o " + folder.path("good.json"));
  EXPECT_EQ(saved.status, 1);
  EXPECT_CONTAINS(saved.out, "This is not the card that was expected");
  EXPECT_EQ(results::load_result_file(folder.path("good.json")).diagnosis.findings.at(0).id, "expected_card");

  const Outcome compared = run_on("pascal", "doctor --probes none --against " + folder.path("good.json"));
  EXPECT_EQ(compared.status, 0) << compared.err;
  EXPECT_CONTAINS(compared.out, "Virtual Hopper");
}

TEST(Doctor, BadInputIsRefusedBeforeAnythingRuns) {
  const TemporaryFolder folder;
  const std::string file = folder.write("file.json", "{}");
  for (const std::string& option :
       {std::string("--expect no-such-card"), "--against " + file, "--data-dir " + file,
        "--data-dir " + folder.path("none"), "-o " + folder.path("none/out.json"), std::string("--probes some")}) {
    const Outcome run = run_on("hopper", "doctor " + option);
    EXPECT_EQ(run.status, 2) << option;
    EXPECT_EQ(run.out, "");
  }
  EXPECT_EQ(run_on("hopper", "doctor -d cuda:1").status, 3);
}

TEST(Devices, OneThatIsNamedAndAbsentIsStatus3AfterTheOthersHaveRun) {
  for (const char* command : {"run gemm size=32", "burn --duration 1s --memory 4MiB"}) {
    const Reported run = report_on("hopper", std::string(command) + " -d cuda:0,cuda:1");
    EXPECT_EQ(run.status, 3) << run.err;
    EXPECT_EQ(run.file.results.at(0).status, Status::ok) << command;
    EXPECT_CONTAINS(run.err, "there is no cuda:1");
  }
  const Reported doctor = report_on("hopper", "doctor --probes none -d cuda:0,cuda:1");
  EXPECT_EQ(doctor.status, 3);
  EXPECT_CONTAINS(ids(doctor.file.diagnosis.passed), " usable ");
  EXPECT_EQ(run_on("hopper,kepler", "run gemm size=32 -d cuda:0,cuda:1").status, 3);
  EXPECT_EQ(run_on("hopper,kepler", "run gemm size=32 -d all").status, 0);
}

TEST(Doctor, CtrlCLeavesTheVerdictSoFar) {
  Process process(io::split("gpubench-virtual doctor --format json", ' '), {{"GPUBENCH_VIRTUAL=hopper+hang+busy"}});
  ASSERT_TRUE(process.wait_for_log("train"));
  kill(process.id(), SIGINT);
  const Outcome outcome = process.wait();
  EXPECT_EQ(outcome.status, 130);
  const results::ResultFile file = results::parse_result_file(outcome.out, "the output");
  EXPECT_FALSE(file.complete);
  EXPECT_EQ(file.diagnosis.findings.at(0).id, "other_processes");
}

TEST(HostWorkload, EveryKindIsVerifiedAndLeavesNoFileOrFolderName) {
  const TemporaryFolder folder;
  std::filesystem::create_directory(folder.path("someone"));
  const Reported run = report_on(
      "hopper", "run host size=16MiB max_time=0.01 folder=" + folder.path("someone") +
                    " kind=single_core,all_cores,memory_bandwidth,memory_latency,disk_sequential,disk_random");
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_EQ(run.file.results.size(), 6U);
  for (const Result& result : run.file.results)
    EXPECT_TRUE(result.status == Status::ok && result.verification->passed) << result.reason;
  EXPECT_FALSE(contains(run.out, "someone"));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path("someone")));
}

}  // namespace
}  // namespace gpubench::testing
