#include "results/wording.hpp"

#include <fmt/format.h>

#include <utility>

#include "io/text.hpp"
#include "io/units.hpp"
#include "results/identity.hpp"
#include "results/rates.hpp"

namespace gpubench::results {
namespace {

std::string warning_of(const DroppedPlan& dropped) {
  const auto& [op, name, library] = dropped.plan;
  if (dropped.cause == DroppedPlan::Cause::refused)
    return fmt::format("{} was refused for {} ({}), so another plan ran", name, op, dropped.detail);
  if (dropped.cause == DroppedPlan::Cause::wrong_answer)
    return fmt::format("{} ({}) gave a wrong answer, so the next best plan ran", op, name);
  return fmt::format(
      "{} ({}) {} the device, so the case ran again without it and its variants; `gpubench burn` tests the card", op,
      name, dropped.cause == DroppedPlan::Cause::hang ? "hung" : "faulted");
}

}  // namespace

std::string metric_text(const Metric& metric, double value) {
  return fmt::format("{} {}", rate_text(value), metric.unit);
}

std::string case_title(std::string_view workload, const Params& params) {
  const Schema& schema = schema_of(workload);
  std::string title(workload);
  Params rest = params;
  if (const Value* name = params.find(kModelName)) rest.set("model", *name);
  try {
    if (schema.title != nullptr) title = schema.title(rest);
  } catch (const std::exception&) {
    rest = params;  // An edited file may lack a parameter, or give it another type.
  }
  for (const auto& [name, value] : rest.entries()) {
    const Parameter* declared = schema.find(name);
    if (!defines_work(workload, name) || (declared != nullptr && declared->implied && declared->fallback == value))
      continue;
    const std::string text = declared != nullptr ? spelling_of(*declared, value) : to_text(value);
    title += declared != nullptr && declared->bare ? " " + text : fmt::format(" {}={}", name, text);
  }
  return title;
}

std::string case_title(const Case& benchmark) { return case_title(benchmark.workload, benchmark.params); }

std::string case_title(const Result& result) {
  return result.params.entries().empty() ? result.id : case_title(result.workload, result.params);
}

std::string device_title(const DeviceInfo& device) {
  std::string title = fmt::format("{}: {}", device.id, device.name);
  if (device.mig) title += " (a MIG slice)";
  if (const std::string kind = kind_text(device); !kind.empty()) title += ", " + kind;
  if (device.threads > 0) title += fmt::format(", {}", io::counted(static_cast<std::size_t>(device.threads), "thread"));
  if (device.memory_bytes > 0) title += fmt::format(", {}", io::human_bytes(static_cast<double>(device.memory_bytes)));
  return title;
}

std::string kind_text(const DeviceInfo& device) {
  return device.software ? "a software driver" : device.integrated ? "an integrated GPU" : "";
}

std::string units_text(const DeviceInfo& device) {
  if (device.sm_count <= 0 || device.sm_count_assumed) return "";
  const bool has_sms = device.vendor.empty() || device.vendor == "NVIDIA";
  return io::counted(device.sm_count, has_sms ? "SM" : device.vendor == "Intel" ? "Xe core" : "compute unit");
}

std::vector<Warning> warnings_about(const DeviceInfo& device) {
  std::vector<Warning> warnings;
  if (device.software) warnings.emplace_back("this is a software driver: the processor did the work, and no card");
  if (device.hidden_memory_bytes > 0) {
    warnings.emplace_back(
        fmt::format("{} shows only {} of the card's {}; its firmware (VBIOS) or the driver may be at fault",
                    device.api(), io::human_bytes(static_cast<double>(device.memory_bytes)),
                    io::human_bytes(static_cast<double>(device.memory_bytes + device.hidden_memory_bytes))));
  }
  return warnings;
}

void warn_of_spilling(Result& result, std::int64_t host_tensor_bytes) {
  constexpr std::int64_t kOwnBuffersBytes = std::int64_t{384} << 20;  // Staging, commands, and a desktop's changes.
  if (!result.telemetry) return;
  const std::int64_t spilled = result.telemetry->host_memory_bytes.value_or(0) - host_tensor_bytes;
  if (spilled <= kOwnBuffersBytes) return;
  result.warnings.emplace_back(
      fmt::format("about {} of device memory has spilled into host memory, which is far slower; free some of the "
                  "card's memory, or set RADV_PERFTEST=nogttspill",
                  io::human_bytes(static_cast<double>(spilled))),
      Warning::Kind::spilled);
}

std::string throttling_text(const Telemetry& telemetry) {
  std::vector<std::string> names;
  for (const Throttle cause : telemetry.throttling) names.emplace_back(name_of(cause));
  return io::joined(names);
}

void add_dropped_plan(Result& result, DroppedPlan dropped) {
  result.warnings.emplace_back(warning_of(dropped));
  result.dropped_plans.push_back(std::move(dropped));
}

std::vector<std::string> notes_of(const Result& result) {
  std::vector<std::string> notes = texts_of(result.warnings);
  if (result.fp16_sums) notes.emplace_back("some products were summed in fp16, which was faster and is less exact");
  if (!result.reason.empty()) notes.insert(notes.begin(), result.reason);
  return notes;
}

}  // namespace gpubench::results
