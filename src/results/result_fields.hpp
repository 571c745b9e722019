// The keys of a result file, each named once for both writing and reading (docs/results.md).
//   field(key, member)         left out while the member is empty or zero
//   field.always(key, member)  always written
//   field.needed(key, member)  always written, and a file without it is damaged
#pragma once

#include <concepts>
#include <type_traits>

#include "results/result_file.hpp"

namespace gpubench::results {

template <class T, class Plain>
concept MaybeConst = std::same_as<std::remove_const_t<T>, Plain>;

// Held as 61, and written as "6.1".
template <class Int>
struct Capability {
  Int& value;
};

// One member of each warning, as a list of its own: `warnings` was released as a list of texts.
template <class Warnings, class T>
struct WarningList {
  Warnings& warnings;
  T Warning::*member;
};

void fields(auto& field, MaybeConst<Work> auto& work) {
  field("flops", work.flops);
  field("bytes", work.bytes);
  field("examples", work.examples);
  field("tokens", work.tokens);
  field("parameters", work.parameters);
}

void fields(auto& field, MaybeConst<Timing> auto& time) {
  field.needed("median_s", time.median_s);
  field("ci95_s", time.ci95_s);
  field("wall_s", time.wall_s);
  field.always("samples_s", time.samples_s);
}

void fields(auto& field, MaybeConst<Verification> auto& verification) {
  field.needed("passed", verification.passed);
  field("error", verification.error);
  field("tolerance", verification.tolerance);
  field("losses", verification.losses);
  field("tokens", verification.tokens);
  field("loss_scale", verification.loss_scale);
}

void fields(auto& field, MaybeConst<SensorReading> auto& reading) {
  field.needed("time_s", reading.time_s);
  field("sm_clock_mhz", reading.sm_clock_mhz);
  field("memory_clock_mhz", reading.memory_clock_mhz);
  field("power_w", reading.power_w);
  field("temperature_c", reading.temperature_c);
  field("tflops", reading.tflops);
  field("errors", reading.errors);
}

void fields(auto& field, MaybeConst<Telemetry> auto& telemetry) {
  field("sm_clock_mhz", telemetry.sm_clock_mhz);
  field("memory_clock_mhz", telemetry.memory_clock_mhz);
  field("power_w", telemetry.power_w);
  field("power_limit_w", telemetry.power_limit_w);
  field("temperature_c", telemetry.temperature_c);
  field("pcie_generation", telemetry.pcie_generation);
  field("pcie_width", telemetry.pcie_width);
  field("other_processes", telemetry.other_processes);
  field("host_memory_bytes", telemetry.host_memory_bytes);
  field("throttling", telemetry.throttling);
  field("series", telemetry.series);
}

void fields(auto& field, MaybeConst<ProfileEntry> auto& entry) {
  field.needed("kind", entry.kind);
  field("op", entry.op);
  field("plan", entry.plan);
  field.always("calls", entry.calls);
  field.needed("seconds", entry.seconds);
  field("flops", entry.flops);
  field("bytes", entry.bytes);
  field("roofline_s", entry.roofline_s);
}

void fields(auto& field, MaybeConst<RankResult> auto& rank) {
  field.needed("rank", rank.rank);
  field.needed("device", rank.device);
  field("name", rank.name);
  field("median_s", rank.median_s);
  field("metrics", rank.metrics);
  field.always("outlier", rank.outlier);
  field("telemetry", rank.telemetry);
}

void fields(auto& field, MaybeConst<PlanId> auto& plan) {
  field("op", plan.op);
  field.needed("plan", plan.name);
  field.always("library", plan.library);
}

void fields(auto& field, MaybeConst<DroppedPlan> auto& dropped) {
  fields(field, dropped.plan);
  field.needed("cause", dropped.cause);
  field("detail", dropped.detail);
}

void fields(auto& field, MaybeConst<Result> auto& result) {
  field.needed("id", result.id);
  field.needed("workload", result.workload);
  field.needed("device", result.device);
  field("api", result.api);
  field.always("params", result.params);
  field.needed("status", result.status);
  field("cause", result.cause);
  field("reason", result.reason);
  field("work", result.work);
  field("time", result.time);
  field("headline", result.headline.key);
  field("unit", result.headline.unit);
  field("better", result.headline.better);
  field("metrics", result.metrics);
  field("peak", result.peak);
  field("plan", result.plan);
  field("fp16_sums", result.fp16_sums);
  field("dropped_plans", result.dropped_plans);
  field("memory_bytes", result.memory_bytes);
  field("verification", result.verification);
  field("telemetry", result.telemetry);
  field("profile", result.profile);
  field("ranks", result.ranks);
  field("tool", result.tool);
  field("conditions", result.conditions);
  using Warnings = std::remove_reference_t<decltype((result.warnings))>;
  WarningList<Warnings, std::string> texts{result.warnings, &Warning::text};
  WarningList<Warnings, Warning::Kind> kinds{result.warnings, &Warning::kind};
  field.always("warnings", texts);
  field("warning_kinds", kinds);
}

void fields(auto& field, MaybeConst<Capabilities> auto& capabilities) {
  field("tensor_cores", capabilities.tensor_cores);
  field("int8_tensor_cores", capabilities.int8_tensor_cores);
  field("fp16_is_storage", capabilities.fp16_is_storage);
  field("peak_instruction", capabilities.peak_instruction);
  field("own_shaders", capabilities.own_shaders);
  field("works_alone", capabilities.works_alone);
}

void fields(auto& field, MaybeConst<DeviceInfo> auto& device) {
  Capability<std::remove_reference_t<decltype((device.compute_capability))>> capability{device.compute_capability};
  field.needed("id", device.id);
  field("name", device.name);
  field("card", device.card);
  field("memory_bytes", device.memory_bytes);
  field("cache_bytes", device.cache_bytes);
  field("threads", device.threads);
  field("vendor", device.vendor);
  field("compute_capability", capability);
  field("sm_count", device.sm_count);
  field("sm_count_assumed", device.sm_count_assumed);
  field("clock_mhz", device.clock_mhz);
  field("max_clock_mhz", device.max_clock_mhz);
  field("memory_clock_mhz", device.memory_clock_mhz);
  field("bus_width_bits", device.bus_width_bits);
  field("pci_address", device.pci_address);
  field("integrated", device.integrated);
  field("software", device.software);
  field("hidden_memory_bytes", device.hidden_memory_bytes);
  field("mig", device.mig);
  field("peers", device.peers);
  field("rank", device.rank);
  field("host", device.host);
  field("capabilities", device.capabilities);
}

void fields(auto& field, MaybeConst<BuildInfo> auto& build) {
  field("version", build.version);
  field("commit", build.commit);
  field("compiler", build.compiler);
  field("architectures", build.architectures);
  field("libraries", build.libraries);
}

void fields(auto& field, MaybeConst<HostInfo> auto& host) {
  field("cpu", host.cpu);
  field("cores", host.cores);
  field("memory_bytes", host.memory_bytes);
  field("kernel", host.kernel);
  field("virtualisation", host.virtualisation);
  field("driver", host.driver);
}

void fields(auto& field, MaybeConst<Finding> auto& finding) {
  field.needed("id", finding.id);
  field("device", finding.device);
  field.needed("severity", finding.severity);
  field.needed("summary", finding.summary);
  field.always("evidence", finding.evidence);
  field("cost", finding.cost);
  field("cost_percent", finding.cost_percent);
  field.always("remedy", finding.remedy);
  field.always("blame", finding.blame);
}

void fields(auto& field, MaybeConst<Check> auto& check) {
  field.needed("id", check.id);
  field("device", check.device);
  field("detail", check.detail);
}

void fields(auto& field, MaybeConst<Difference> auto& difference) {
  field.needed("what", difference.what);
  field("device", difference.device);
  field("here", difference.here);
  field("there", difference.there);
  field("relative_speed", difference.relative_speed);
}

void fields(auto& field, MaybeConst<ResultFile> auto& file) {
  field("started", file.started);
  field.always("complete", file.complete);
  field("label", file.label);
  field("suite", file.suite);
  field("filter", file.filter);
  field("commit", file.commit);
  field("tags", file.tags);
  field("named_devices", file.named_devices);
  field("lost_cards", file.lost_cards);
  field("accepted", file.accepted);
  field("verdict", file.verdict);
  field("verdicts", file.verdicts);
  field("reasons", file.reasons);
  field("expected", file.expected);
  field.always("build", file.build);
  field.always("host", file.host);
  field.needed("devices", file.devices);
  field.needed("results", file.results);
  field("facts", file.diagnosis.facts);
  if (file.diagnosis.facts.empty()) return;
  field.always("findings", file.diagnosis.findings);
  field.always("passed", file.diagnosis.passed);
  field.always("not_checked", file.diagnosis.not_checked);
  field("differences", file.diagnosis.differences);
}

}  // namespace gpubench::results
