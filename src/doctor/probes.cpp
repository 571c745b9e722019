#include "doctor/probes.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "gpubench/errors.hpp"
#include "suite/cases.hpp"
#include "suite/suite.hpp"

namespace gpubench::doctor {
namespace {

// Every card gets the same sizes, so that machines compare.
constexpr const char* kCardProbes = R"(
defaults: {max_time: 1.5, timeout: 60}
benchmarks:
  - {workload: bandwidth, kind: [h2d, d2h], size: 256MiB}
  - {workload: bandwidth, kind: copy, size: 512MiB}
  - {workload: latency, kind: launch, wait: false}
  - {workload: train, model: resnet50, batch: 32, image: 128, classes: 1000, dtype: fp16, graph: [true, false]}
  - {workload: gemm, size: 4096, dtype: fp32}
  - {workload: gemm, size: 8192, dtype: fp16}
)";
// Those would take a software driver an hour.
constexpr const char* kSoftwareProbes = R"(
defaults: {max_time: 0.5, timeout: 60}
benchmarks:
  - {workload: bandwidth, kind: copy, size: 16MiB}
  - {workload: gemm, size: 256, dtype: [fp32, fp16]}
)";
constexpr int kWarmingRuns = 8;

void add(std::vector<Case>& cases, const char* workload, const suite::Settings& settings) {
  const suite::Settings limits = {{"max_time", {"1.5"}}, {"timeout", {"60"}}};
  for (Case& probe : suite::Sweep(suite::workload_named(workload), settings, limits).cases({}))
    cases.push_back(std::move(probe));
}

}  // namespace

std::vector<Case> card_probes(const Platform& platform, const DeviceInfo& device) {
  if (device.software) return suite::parse_suite(kSoftwareProbes, "card-probes").cases;
  const auto replaced = platform.suites.find("card-probes");
  std::vector<Case> cases =
      suite::parse_suite(replaced != platform.suites.end() ? replaced->second : kCardProbes, "card-probes").cases;
  const Case last = cases.back();
  cases.insert(cases.end(), kWarmingRuns - 1, last);
  return cases;
}

std::vector<Case> host_probes() {
  std::vector<Case> cases;
  add(cases, "host", {{"kind", {"single_core", "all_cores", "memory_bandwidth", "memory_latency"}}});
  return cases;
}

std::vector<Case> disk_probes(const std::string& folder) {
  std::error_code error;
  if (!std::filesystem::is_directory(folder, error))
    throw BadInput(fmt::format("--data-dir '{}' is not a folder", folder));
  std::vector<Case> cases;
  add(cases, "host",
      {{"kind", {"disk_sequential", "disk_random"}}, {"folder", {std::filesystem::absolute(folder, error)}}});
  return cases;
}

}  // namespace gpubench::doctor
