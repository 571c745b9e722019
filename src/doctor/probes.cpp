#include "doctor/probes.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "gpubench/errors.hpp"
#include "suite/cases.hpp"

namespace gpubench::doctor {
namespace {

constexpr int kWarmingRuns = 8;

void add(std::vector<Case>& cases, const char* workload, const suite::Settings& settings) {
  const suite::Settings limits = {{"max_time", {"1.5"}}, {"timeout", {"60"}}};
  for (Case& probe : suite::Sweep(suite::workload_named(workload), settings, limits).cases({}))
    cases.push_back(std::move(probe));
}

}  // namespace

std::vector<Case> card_probes(const DeviceInfo& card) {
  // Any other card gets the same sizes, so that machines compare. With two SMs they would take minutes.
  const bool tiny = card.sm_count <= 2;
  const auto sized = [&](const char* key, const char* usual, const char* small) {
    return suite::Setting{key, {tiny ? small : usual}};
  };
  std::vector<Case> cases;
  add(cases, "bandwidth", {{"kind", {"h2d", "d2h"}}, sized("size", "256MiB", "1MiB")});
  add(cases, "bandwidth", {{"kind", {"copy"}}, sized("size", "512MiB", "1MiB")});
  add(cases, "latency", {{"kind", {"launch"}}, {"wait", {"false"}}});
  add(cases, "train",
      {sized("model", "resnet50", "mobilenet_v2"),
       sized("batch", "32", "2"),
       sized("image", "128", "32"),
       sized("classes", "1000", "10"),
       sized("dtype", "fp16", "fp32"),
       {"graph", {"true", "false"}}});
  add(cases, "gemm", {sized("size", "4096", "128"), {"dtype", {"fp32"}}});
  for (int run = 0; run < kWarmingRuns; ++run) add(cases, "gemm", {sized("size", "8192", "128"), {"dtype", {"fp16"}}});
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
