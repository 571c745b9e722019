// The rules, on the stored machines of tests/data/machines. Those were constructed, and not measured.
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>

#include "doctor/diagnose.hpp"
#include "doctor/diagnosis_output.hpp"
#include "io/text.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/process.hpp"

namespace gpubench {
namespace {

using testing::contains;

results::ResultFile machine(const std::string& name) {
  return results::load_result_file(testing::data_path("machines/" + name + ".json"));
}

// "severity id" for each, the costliest first.
std::string findings(const results::ResultFile& file) {
  std::vector<std::string> found;
  for (const results::Finding& finding : doctor::diagnose(file).findings) {
    found.push_back(std::string(name_of(finding.severity)) + " " + finding.id);
    for (const std::string& text : {finding.summary, finding.evidence, finding.cost, finding.remedy})
      EXPECT_NE(text, "") << finding.id;
  }
  return io::joined(found);
}

results::Finding first_finding(const results::ResultFile& file) { return doctor::diagnose(file).findings.at(0); }

using FactList = std::vector<std::pair<std::string, Value>>;

results::ResultFile with(results::ResultFile file, const std::string& subject, const FactList& facts) {
  for (const auto& [name, value] : facts) file.diagnosis.facts[subject].set(name, value);
  return file;
}

Result& probe(results::ResultFile& file, std::string_view part_of_id) {
  return *std::ranges::find_if(file.results, [&](const Result& result) { return contains(result.id, part_of_id); });
}

std::string reason_unchecked(const results::ResultFile& file, std::string_view id) {
  const std::vector<results::Check> checks = doctor::diagnose(file).not_checked;
  const auto found = std::ranges::find(checks, id, &results::Check::id);
  return found != checks.end() ? found->detail : "it was checked";
}

TEST(StoredMachines, HealthyOnesRaiseNothingAndPassWhatMatters) {
  for (const char* name : {"healthy_a100", "boosting_geforce", "capped_t4", "idle_link"}) {
    SCOPED_TRACE(name);
    EXPECT_EQ(findings(machine(name)), "");
    const results::Diagnosis diagnosis = doctor::diagnose(machine(name));
    for (const char* id :
         {"identity", "speed", "throttling", "pcie_link", "transfers", "memory_bandwidth", "host_bound"}) {
      EXPECT_EQ(std::ranges::count(diagnosis.passed, id, &results::Check::id), 1) << id;
    }
  }
}

TEST(StoredMachines, TheSlowCloudA100HasASoundCardAndASlowHost) {
  const results::ResultFile file = machine("slow_cloud_a100");
  EXPECT_EQ(findings(file),
            "warning memory_bandwidth, warning launch_latency, warning host_bound, warning memory_latency, warning "
            "cpu_steal");
  EXPECT_FALSE(doctor::has_fault(doctor::diagnose(file)));
}

TEST(StoredMachines, AMigSliceIsNamedAndNeverComparedWithTheWholeCard) {
  EXPECT_EQ(findings(machine("mig_slice")), "warning slice");
  EXPECT_EQ(first_finding(machine("mig_slice")).cost_percent, 87);
}

TEST(StoredMachines, AnX1RiserIsAFault) {
  EXPECT_EQ(findings(machine("x1_riser")), "fault pcie_link");
  const results::Finding finding = first_finding(machine("x1_riser"));
  EXPECT_EQ(finding.evidence, "Gen 2 x1 (0.500 GB/s) under load; the card can do Gen 4 x16 (31.5 GB/s)");
  EXPECT_CONTAINS(finding.remedy, "riser");
}

TEST(StoredMachines, AnUncooledP40ThrottlesAndIsSlow) {
  EXPECT_EQ(findings(machine("uncooled_p40")), "fault throttling, fault speed, warning temperature");
  EXPECT_CONTAINS(first_finding(machine("uncooled_p40")).evidence, "582 MHz against a rated 1531, at 89 C");
}

TEST(StoredMachines, ARelabelledCardIsAFault) {
  EXPECT_EQ(findings(machine("relabelled")), "fault identity");
  for (const char* seen : {"SMs 28, not 82", "memory 11.7, not 24", "bus 192, not 384", "3060"}) {
    EXPECT_CONTAINS(first_finding(machine("relabelled")).evidence, seen);
  }
}

TEST(Identity, AnUnknownCardIsNoFaultAndAnUnlistedVariantOnlyWarns) {
  results::ResultFile file = with(machine("boosting_geforce"), "cuda:0", {{"pci_device_id", "ffff"}});
  file.devices[0].memory_bytes *= 2;
  EXPECT_EQ(findings(file), "warning identity");
  file.devices[0].name = "NVIDIA GeForce RTX 9990";
  EXPECT_EQ(findings(file), "");
  EXPECT_CONTAINS(reason_unchecked(file, "speed"), "not in the card table");
}

TEST(Identity, TheExpectedCardMustAgreeInModelAndMemory) {
  const auto expecting = [](const char* name, const char* card) {
    return findings(with(machine(name), "host", {{"expected_card", card}}));
  };
  for (const char* card : {"a100", "A100 40GB", "a100-sxm4-40gb"})
    EXPECT_EQ(expecting("healthy_a100", card), "") << card;
  for (const char* card : {"A100 80GB", "h100", "a100-pcie-40gb"})
    EXPECT_EQ(expecting("healthy_a100", card), "fault expected_card") << card;
  EXPECT_EQ(expecting("mig_slice", "a100"), "fault expected_card, warning slice");
  EXPECT_EQ(expecting("relabelled", "3090"), "fault expected_card, fault identity");
  EXPECT_EQ(findings(with({}, "host", {{"expected_card", "p40"}})), "fault expected_card");
}

TEST(Identity, WithNoDriverThePciIdTellsWhatToInstall) {
  const auto remedy = [](const char* pci_id, const char* holder) {
    const results::ResultFile file{.devices = {{.id = "pci:0000:01:00.0"}}};
    return first_finding(with(file, file.devices[0].id,
                              {{"problem", "no driver"}, {"pci_device_id", pci_id}, {"kernel_driver", holder}}))
        .remedy;
  };
  EXPECT_CONTAINS(remedy("1b38", "none"), "580 (the last for this card), with the proprietary");
  EXPECT_CONTAINS(remedy("2b85", "nouveau"), "take the card from nouveau");
  EXPECT_CONTAINS(remedy("2b85", "none"), "open kernel module");
}

TEST(Rules, EachFactRaisesItsOwnFinding) {
  struct Row {
    const char* subject;
    FactList facts;
    const char* expected;
  };
  const FactList clocks = {{"default_sm_clock_mhz", 1095.0},
                           {"application_sm_clock_mhz", 765.0},
                           {"default_memory_clock_mhz", 1215.0},
                           {"application_memory_clock_mhz", 1215.0}};
  const std::vector<Row> rows = {
      {"cuda:0", {{"vgpu", true}}, "warning slice"},
      {"cuda:0", {{"power_limit_w", 200.0}}, "warning power_limit"},
      {"cuda:0", clocks, "warning application_clocks"},
      {"cuda:0", {{"ecc_enabled", false}}, ""},
      {"cuda:0", {{"ecc_corrected_ever", 12.0}}, ""},
      {"cuda:0", {{"new_ecc_corrected", 12.0}}, "warning ecc_errors"},
      {"cuda:0", {{"ecc_uncorrected_ever", 1.0}}, "warning ecc_errors"},
      {"cuda:0", {{"ecc_uncorrected", 1.0}}, "fault ecc_errors"},
      {"cuda:0", {{"remapped_rows", 2.0}}, "note retired_memory"},
      {"cuda:0", {{"repair_pending", true}}, "warning retired_memory"},
      {"cuda:0", {{"remapping_failed", true}}, "fault retired_memory"},
      {"cuda:0", {{"logged_xids", "13 31 43"}}, ""},
      {"cuda:0", {{"logged_xids", "119 13"}}, "warning xid"},
      {"cuda:0", {{"new_xids", "79"}}, "fault xid"},
      {"cuda:0", {{"lost", true}}, "fault xid"},
      {"cuda:0", {{"other_processes", 2.0}}, "warning other_processes"},
      {"cuda:0", {{"memory_used_percent", 93.0}}, "warning memory_use"},
      {"cuda:0", {{"compute_mode", "exclusive"}}, "note compute_mode"},
      {"cuda:0", {{"compute_mode", "prohibited"}}, "fault compute_mode"},
      {"cuda:0", {{"pcie_replays", 900.0}}, ""},
      {"cuda:0", {{"new_pcie_replays", 900.0}}, "warning pcie_replays"},
      {"cuda:0", {{"numa_node", 1.0}, {"may_use_near_cpus", false}}, "warning numa"},
      {"cuda:0", {{"iommu", "translating"}}, ""},
      {"host", {{"cpu_limit", 1.5}}, "warning cpu_limit"},
      {"host", {{"cpu_limit", 8.0}, {"memory_limit_bytes", 60e9}}, ""},
      {"host", {{"memory_limit_bytes", 8e9}}, "warning memory_limit"},
      {"host", {{"governor", "powersave"}, {"frequency_driver", "acpi-cpufreq"}}, "warning governor"},
      {"host", {{"governor", "powersave"}, {"frequency_driver", "amd-pstate-epp"}}, ""},
      {"host", {{"costly_mitigations", "meltdown (PTI)"}}, "note mitigations"},
      {"host", {{"swap_used_bytes", 2e9}}, ""},
      {"host", {{"new_swapped_bytes", 2e9}}, "warning swap"},
      {"software", {{"runtime_cuda", "13.1"}}, ""},
      {"software", {{"driver_cuda", "11.4"}, {"problem", "install a newer one"}}, "fault driver"},
      {"software", {{"nvml", "version mismatch"}}, "fault kernel_module"},
      {"software", {{"cudnn_problem", "install it"}}, "warning libraries"},
      {"software", {{"environment", "CUDA_LAUNCH_BLOCKING=1"}}, "warning environment"},
  };
  const results::ResultFile healthy = machine("healthy_a100");
  for (const Row& row : rows)
    EXPECT_EQ(findings(with(healthy, row.subject, row.facts)), row.expected) << row.facts[0].first;
}

TEST(Rules, EachMeasurementRaisesItsOwnFinding) {
  const auto after = [](const char* part_of_id, const std::function<void(Result&)>& change) {
    results::ResultFile file = machine("idle_link");
    change(probe(file, part_of_id));
    return findings(file);
  };
  const auto rate = [](double value) { return [value](Result& result) { result.metrics[result.headline] = value; }; };
  EXPECT_EQ(after("copy", rate(160)), "warning speed");
  EXPECT_EQ(after("d2h", rate(3)), "warning transfers");
  EXPECT_EQ(after("single_core", rate(4)), "warning single_core");
  EXPECT_EQ(after("single_core",
                  [](Result& result) {
                    result.metrics = {{result.headline, 4}, {"cpu_wait_percent", 70}};
                  }),
            "warning cpu_load");
  EXPECT_EQ(after("all_cores", rate(30)), "warning all_cores");
  EXPECT_EQ(after("gemm", [](Result& result) { result.telemetry->throttling = {Throttle::power_brake}; }),
            "fault throttling");
  EXPECT_EQ(
      after("train", [](Result& result) { result = {.id = result.id, .device = result.device, .reason = "wrong"}; }),
      "fault probes");
}

TEST(Rules, ALinkIsJudgedByWhatItCarriesUnderLoad) {
  const auto on_link = [](int width, double gbps, const FactList& facts = {}) {
    results::ResultFile file = with(machine("idle_link"), "cuda:0", facts);
    probe(file, "h2d").telemetry->pcie_width = width;
    for (const char* kind : {"h2d", "d2h"}) probe(file, kind).metrics["gbps"] = gbps;
    return file;
  };
  EXPECT_EQ(findings(on_link(8, 6.4)), "note pcie_link");
  EXPECT_EQ(findings(on_link(4, 3.2)), "warning pcie_link");
  EXPECT_EQ(first_finding(on_link(4, 3.2)).evidence,
            "Gen 3 x4 (3.94 GB/s) under load; the card can do Gen 3 x16 (15.8 GB/s)");
  EXPECT_CONTAINS(first_finding(on_link(4, 3.2, {{"slot_pcie_width", 4.0}})).remedy, "the slot has 4 lanes");
  EXPECT_EQ(findings(on_link(1, 350)), "") << "a card that is joined to its processor by NVLink";

  results::ResultFile integrated = on_link(1, 0.5);
  integrated.devices[0].integrated = true;
  EXPECT_CONTAINS(reason_unchecked(integrated, "pcie_link"), "has no link");
}

TEST(Rules, ASlowDiskWslAndAnIommuBetweenCards) {
  results::ResultFile file = with(machine("idle_link"), "host", {{"data_dir_given", true}});
  for (const char* kind : {"disk_sequential", "disk_random"}) {
    Result& disk = file.results.emplace_back(probe(file, "memory_bandwidth"));
    disk.params.set("kind", kind);
    disk.metrics["gbps"] = 0.1;
  }
  file.host.virtualisation = "wsl";
  file.devices.push_back({.id = "cuda:1"});
  EXPECT_EQ(findings(with(file, "cuda:0", {{"iommu", "translating"}})),
            "warning disk_random, warning disk_sequential, note virtualisation, note iommu");
}

TEST(Rules, WhatIsNotKnownIsNotCheckedAndNeverPasses) {
  const results::Diagnosis diagnosis = doctor::diagnose({.devices = {{.id = "cuda:0", .name = "Unheard Of"}}});
  EXPECT_TRUE(diagnosis.findings.empty());
  std::vector<std::string> passed;
  for (const results::Check& check : diagnosis.passed) passed.push_back(check.id);
  EXPECT_EQ(io::joined(passed), "usable, slice, cpu_limit, memory_limit");
}

TEST(Against, MeasurementsAreRankedByTheirRatioAndSettingsFollow) {
  results::ResultFile here =
      with(machine("slow_cloud_a100"), "cuda:0", {{"power_limit_w", 390.0}, {"idle_temperature_c", 41.0}});
  results::ResultFile saved = machine("healthy_a100");
  here.diagnosis = doctor::diagnose(here);
  saved.diagnosis = doctor::diagnose(saved);
  const std::vector<results::Difference> found = doctor::differences(here, saved);
  ASSERT_EQ(found.size(), 12U);
  EXPECT_CONTAINS(found[0].what, "memory_bandwidth");
  EXPECT_NEAR(*found[0].relative_speed, 5.1 / 32, 1e-9);
  EXPECT_NEAR(*found[1].relative_speed, 3.5 / 21, 1e-9) << "a longer latency is slower";
  EXPECT_EQ(found[10].what, "check cpu_steal");
  EXPECT_EQ(found[11].what, "power_limit_w");
  EXPECT_TRUE(doctor::differences(saved, saved).empty());
}

TEST(Rules, EachFindingSaysWhatIsToBlame) {
  using results::Blame;
  const auto blame = [](const char* subject, const FactList& facts) {
    return first_finding(with(machine("healthy_a100"), subject, facts)).blame;
  };
  EXPECT_EQ(blame("cuda:0", {{"ecc_uncorrected", 1.0}}), Blame::card);
  EXPECT_EQ(blame("cuda:0", {{"remapping_failed", true}}), Blame::card);
  EXPECT_EQ(blame("cuda:0", {{"logged_xids", "13 79 95"}}), Blame::card);
  EXPECT_EQ(blame("cuda:0", {{"logged_xids", "63 79"}}), Blame::unclear) << "a lost card may have lost its power";
  EXPECT_EQ(blame("cuda:0", {{"problem", "it does not open"}}), Blame::unclear);
  EXPECT_EQ(blame("cuda:0", {{"problem", "no driver"}, {"kernel_driver", "nouveau"}}), Blame::host);
  EXPECT_EQ(blame("host", {{"expected_card", "h100"}}), Blame::identity);
  EXPECT_EQ(first_finding(machine("relabelled")).blame, Blame::identity);
  for (const char* name : {"x1_riser", "uncooled_p40", "slow_cloud_a100", "mig_slice"})
    EXPECT_EQ(first_finding(machine(name)).blame, Blame::host) << name;
  EXPECT_EQ(first_finding(with(machine("mig_slice"), "host", {{"expected_card", "a100"}})).blame, Blame::host);
  EXPECT_EQ(first_finding(with({}, "host", {{"expected_card", "p40"}})).blame, Blame::host) << "no card is seen";
}

TEST(Output, FindingsLeadWithFaultsAboveCostlierWarnings) {
  results::ResultFile file = with(machine("x1_riser"), "cuda:0", {{"other_processes", 9.0}});
  EXPECT_EQ(findings(file), "fault pcie_link, warning other_processes");
  file.diagnosis = doctor::diagnose(file);
  const std::vector<std::string> lines = io::split(doctor::format_diagnosis(file, "table", false, false), '\n');
  EXPECT_TRUE(lines.at(0).starts_with("1 fault, 1 warning;")) << lines[0];
  EXPECT_TRUE(lines.at(3).starts_with("fault")) << lines[3];
  EXPECT_LE(lines.size(), 24U);
  for (const std::string& line : lines) EXPECT_LE(line.size(), 80U) << line;
}

TEST(Output, ADiagnosisSurvivesItsFileAndShowsEveryPart) {
  results::ResultFile file = machine("x1_riser");
  file.diagnosis = doctor::diagnose(file);
  file.diagnosis.differences = doctor::differences(file, machine("boosting_geforce"));
  const results::ResultFile read = results::parse_result_file(results::to_json_text(file), "saved");
  EXPECT_EQ(results::to_json_text(read), results::to_json_text(file));
  EXPECT_EQ(findings(read), "fault pcie_link");
  for (const char* part :
       {"Passed", "Not checked", "60.0x slower", "Seen: Gen 2 x1", "Cost: about 98%", "To do: reseat", "1 fault;"}) {
    EXPECT_CONTAINS(doctor::format_diagnosis(read, "table", true, true), part);
  }
}

}  // namespace
}  // namespace gpubench
