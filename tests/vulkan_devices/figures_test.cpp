// What runs on Vulkan devices, and how their figures are judged and set beside others. All figures are made up.
#include <algorithm>

#include "cards/comparison_output.hpp"
#include "cards/normality.hpp"
#include "doctor/diagnose.hpp"
#include "gate/baselines.hpp"
#include "gate/history.hpp"
#include "gate/lost_cards.hpp"
#include "gpubench/errors.hpp"
#include "io/text.hpp"
#include "report/report.hpp"
#include "results/run_output.hpp"
#include "runner/external.hpp"
#include "runner/tasks.hpp"
#include "suite/suite.hpp"
#include "tests/support/sample_results.hpp"
#include "tests/support/table_devices.hpp"
#include "tests/vulkan_devices/machines.hpp"

namespace gpubench::testing {
namespace {

DeviceInfo cuda_p40() {
  DeviceInfo device = device_of("tesla-p40");
  device.pci_address = kP40.address;
  return device;
}

results::ResultFile run_on(const DeviceInfo& device, std::vector<Result> all) {
  for (Result& result : all) {
    result.device = device.id;
    result.api = device.api();
  }
  return sample_file(device, std::move(all));
}

std::vector<runner::Task> tasks_on(const std::vector<DeviceInfo>& fleet, const std::string& entry,
                                   bool concurrent = false) {
  return runner::plan_tasks(suite::parse_suite("benchmarks: [" + entry + "]", "s.yaml").cases, {fleet}, concurrent,
                            io::IdFilter(""));
}

DeviceInfo second(DeviceInfo device) {
  device.id = "vulkan:1";
  return device;
}

TEST(VulkanTasks, OneCardIsNeverLoadedThroughBothApisAtOnce) {
  const std::vector fleet = {cuda_p40(), described(kP40), second(described(kMi50))};
  EXPECT_EQ(runner::turns_of(fleet), (std::vector<std::vector<int>>{{0, 2}, {1}}));
  EXPECT_EQ(tasks_on(fleet, "{workload: gemm, size: 8, dtype: fp32}", true).back().ranks, (std::vector{0, 2}));
}

TEST(VulkanTasks, WorkOnSeveralDevicesIsSkippedExceptByLlamaCpp) {
  const std::vector mixed = {cuda_p40(), described(kMi50)}, alike = {described(kMi50), second(described(kA770))};
  const std::string llama_cpp = "{workload: llm, model: smollm2-135m, phase: decode, gpus: 2, engine: llama.cpp}";
  for (const char* entry : {"{workload: allreduce}", "{workload: p2p}", "{workload: train, model: resnet50, gpus: 2}",
                            "{workload: llm, model: smollm2-135m, gpus: 2}"}) {
    for (const auto& fleet : {mixed, alike})
      EXPECT_CONTAINS(tasks_on(fleet, entry).at(0).why_not, "vulkan:0 cannot work with other devices") << entry;
  }
  EXPECT_NE(tasks_on(mixed, llama_cpp).at(0).why_not, "");
  EXPECT_EQ(tasks_on(alike, llama_cpp).at(0).ranks, (std::vector{0, 1}));
}

TEST(VulkanTasks, AProgramThatMightTakeAnotherCardIsSkipped) {
  const auto case_of = [](const char* entry) { return tasks_on({cuda_p40()}, entry).at(0).benchmark; };
  const Case blender = case_of("{workload: external, tool: blender}");
  EXPECT_THROW(runner::require_confinable(blender, described(kMi50)), Unsupported);
  EXPECT_NO_THROW(runner::require_confinable(blender, cuda_p40()));
  EXPECT_NO_THROW(runner::require_confinable(case_of("{workload: external, tool: sysbench}"), described(kMi50)));
}

TEST(VulkanFigures, OnlyBandwidthCanMakeACardAbnormal) {
  const auto verdict = [](const DeviceInfo& device, double gbps) {
    return cards::judge_normality(device, run_on(device, {sample_gemm(4096, "fp32", 1), sample_copy(gbps)}).results)
        .verdict;
  };
  using Verdict = cards::Normality::Verdict;
  EXPECT_EQ(verdict(cuda_p40(), 280), Verdict::slow);
  EXPECT_EQ(verdict(described(kP40), 170), Verdict::normal);
  EXPECT_EQ(verdict(described(kP40), 100), Verdict::slow);
  EXPECT_EQ(verdict(described(kM1Max), 10), Verdict::unknown);
}

TEST(VulkanFigures, TheFileAndTheCsvRecordTheApiAndScreensLabelASoftwareDriver) {
  const results::ResultFile file = run_on(described(kLavapipe), {sample_copy(5)});
  const results::ResultFile read = results::parse_result_file(results::to_json_text(file), "file");
  EXPECT_EQ(read.results.at(0).api, "Vulkan");
  const std::vector<std::string> lines = io::split(results::format_results(read, "csv"), '\n');
  EXPECT_TRUE(lines.at(0).ends_with(",api"));
  EXPECT_TRUE(lines.at(1).ends_with(",Vulkan"));
  EXPECT_CONTAINS(results::format_results(read, "table"), "a software driver");
  EXPECT_CONTAINS(results::format_results(run_on(described(kUhd), {sample_copy(5)}), "table"), "an integrated GPU");
}

TEST(VulkanFigures, CompareAndReportSayWhereTheApiDiffers) {
  const auto run = [](const char* name, const DeviceInfo& device) {
    return cards::Candidate{.typed = name, .file = run_on(device, {sample_copy(250)})};
  };
  const auto shown = [](const std::vector<cards::Candidate>& all, const char* format) {
    return cards::format_comparison(cards::compare(all, cards::builtin_cards()), format, std::nullopt, false);
  };
  const cards::Candidate mi50 = run("amd", described(kMi50)), p40 = run("nvidia", cuda_p40());
  const cards::Candidate listed{.typed = "p40", .rig = {.boards = {{&card("tesla-p40")}}}};
  for (const cards::Candidate& other : {p40, listed}) {
    for (const char* format : {"table", "markdown", "json"})
      EXPECT_CONTAINS(shown({mi50, other}, format), "The API differs");
    EXPECT_CONTAINS(shown({mi50, other}, "csv"), "own Vulkan shaders");
  }
  EXPECT_FALSE(contains(shown({mi50, run("arc", described(kA770))}, "table"), "API"));
  EXPECT_FALSE(contains(shown({p40, listed}, "table"), "API"));
  const std::string page = report::html_report(std::vector{mi50, p40}, "");
  EXPECT_LT(page.find("The API differs"), page.find("</header>"));
}

TEST(VulkanFigures, TheGateAndTheHistoryNeverMixApis) {
  DeviceInfo through_vulkan = described(kP40);
  through_vulkan.memory_bytes = cuda_p40().memory_bytes;
  const std::vector files = {run_on(cuda_p40(), {sample_copy(280)}), run_on(through_vulkan, {sample_copy(250)})};
  EXPECT_EQ(gate::baselines_for(through_vulkan, files, true).size(), 1U);
  EXPECT_EQ(gate::baselines_for(described(kMi50), files, true).size(), 1U);
  EXPECT_THROW(gate::baselines_for(through_vulkan, {files[0]}, true), BadInput);
  EXPECT_THROW(gate::baselines_for(cuda_p40(), {files[1]}, true), BadInput);
  EXPECT_EQ(gate::history_of({&files[0], &files[1]}, {}).size(), 2U);

  results::ResultFile both = files[0];
  both.devices.push_back(through_vulkan);
  both.named_devices = {"cuda:0", "vulkan:0"};
  EXPECT_TRUE(gate::lost_cards(files[0], {both}).empty());
}

TEST(VulkanFigures, ACardKeepsItsBaselinesWhenMesaRenamesIt) {
  Listed renamed = kMi50;
  renamed.name = "AMD Instinct MI60 / MI50 (RADV VEGA20)";
  EXPECT_TRUE(gate::is_same_card(described(kMi50), described(renamed)));
  EXPECT_FALSE(gate::is_same_card(described(kMi50), described(kA770)));
}

using FactList = std::vector<std::pair<std::string, Value>>;

results::ResultFile examined(const DeviceInfo& device, std::vector<Result> probes, const FactList& facts = {}) {
  results::ResultFile file = run_on(device, std::move(probes));
  for (const auto& [name, value] : facts) file.diagnosis.facts[device.id].set(name, value);
  file.diagnosis.facts["software"].set("environment", std::string());
  return file;
}

std::string findings_in(const results::ResultFile& file) {
  std::string text;
  for (const results::Finding& finding : doctor::diagnose(file).findings)
    text += std::string(name_of(finding.severity)) + " " + finding.id + ": " + finding.remedy + "\n";
  return text;
}

TEST(VulkanDoctor, SlowShadersAndLaunchesAreNoFinding) {
  const Result launch = sample_result("latency", {{"kind", "launch"}}, "latency_us", 90);
  EXPECT_EQ(findings_in(examined(described(kMi50), {sample_gemm(4096, "fp32", 1), sample_copy(600), launch})), "");
}

TEST(VulkanDoctor, RemediesAreThoseOfTheCardsMaker) {
  const FactList capped = {{"power_limit_w", 100.0}, {"default_power_limit_w", 225.0}, {"performance_level", "low"}};
  const std::string amd = findings_in(examined(described(kMi50), {sample_copy(100)}, capped));
  for (const char* part : {"warning speed", "warning performance_level", "write 225000000 to power1_cap"})
    EXPECT_CONTAINS(amd, part);
  EXPECT_FALSE(contains(amd + findings_in(examined(described(kA770), {sample_copy(10)}, capped)), "nvidia"));
  EXPECT_CONTAINS(findings_in(examined(described(kP40), {}, capped)), "nvidia-smi -pl 225");
  EXPECT_CONTAINS(findings_in(examined(described(kP40), {}, {{"new_xids", "48"}})), "fault xid");
}

TEST(VulkanDoctor, AK80sDriverIsNotTooOldForVulkan) {
  results::ResultFile file = examined(described(kK80), {});
  file.diagnosis.facts["software"].set("driver_cuda", std::string("11.4"));
  file.diagnosis.facts["software"].set("runtime_cuda", std::string("12.9"));
  EXPECT_EQ(findings_in(file), "");
  file.devices[0].id = "cuda:0";
  EXPECT_CONTAINS(findings_in(file), "fault driver");
}

TEST(VulkanDoctor, TellsOfUnusableAlteredAndUnexpectedCards) {
  EXPECT_EQ(findings_in(examined({.id = "vulkan:0000:03:00.0", .vendor = "AMD"}, {}, {{"problem", "install it"}})),
            "fault usable: install it\n");
  const DeviceInfo cut_down = described({"AMD Radeon RX 6800 XT (RADV NAVI21)", 0x1002, 0x73bf, 16, 60});
  EXPECT_TRUE(findings_in(examined(cut_down, {})).starts_with("warning identity"));
  Listed halved = kMi50;
  halved.gib = 16;
  EXPECT_TRUE(
      findings_in(examined(described(halved, StoredMachine{"amdgpu"}), {})).starts_with("warning visible_memory"));

  const auto expecting = [](const char* name, const DeviceInfo& device) {
    results::ResultFile file = examined(device, {});
    file.diagnosis.facts["host"].set("expected_card", std::string(name));
    return findings_in(file);
  };
  EXPECT_EQ(expecting("mi50 32gb", described(kMi50)), "");
  EXPECT_CONTAINS(expecting("mi60", described(kMi50)), "fault expected_card");
  EXPECT_EQ(expecting("mi60", described({"AMD Radeon Graphics"})), "") << "a name that says nothing proves nothing";
}

}  // namespace
}  // namespace gpubench::testing
