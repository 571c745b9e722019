#include "results/wording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "io/text.hpp"
#include "io/units.hpp"
#include "results/rates.hpp"

namespace gpubench::results {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

// Where all of `keys` are there, they give way to one pair: `name`, and their values with "x" between.
void join_sizes(Pairs& pairs, std::initializer_list<std::string_view> keys, const std::string& name) {
  std::vector<std::string> sizes;
  for (const std::string_view key : keys) {
    const auto found = std::ranges::find(pairs, key, &Pairs::value_type::first);
    if (found == pairs.end()) return;
    sizes.push_back(found->second);
  }
  *std::ranges::find(pairs, *keys.begin(), &Pairs::value_type::first) = {name, io::joined(sizes, "x")};
  std::erase_if(pairs,
                [&](const auto& pair) { return pair.first != name && std::ranges::count(keys, pair.first) > 0; });
}

bool speaks_for_itself(const std::string& key) {
  constexpr std::string_view kKeys[] = {"",     "model", "dtype", "kind", "phase",  "pass",
                                        "size", "tool",  "test",  "name", "command"};
  return std::ranges::count(kKeys, key) > 0;
}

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

std::string metric_text(std::string_view metric, double value) {
  return fmt::format("{} {}", rate_text(value), unit_of(metric));
}

std::string case_title(std::string_view id) {
  const std::size_t slash = id.find('/');
  if (slash == std::string_view::npos) return std::string(id);
  Pairs pairs;
  for (const std::string& piece : io::split(id.substr(slash + 1), ',')) {
    const std::size_t equals = piece.find('=');
    pairs.emplace_back(equals == std::string::npos ? "" : piece.substr(0, equals), piece.substr(equals + 1));
  }
  join_sizes(pairs, {"m", "n", "k"}, "size");
  join_sizes(pairs, {"batch", "channels", "height", "width"}, "size");
  join_sizes(pairs, {"filters", "kernel", "kernel"}, "filters");
  std::erase_if(
      pairs, [](const auto& pair) { return pair.second == "1" && (pair.first == "stride" || pair.first == "groups"); });

  std::string title(id.substr(0, slash));
  for (const auto& [key, value] : pairs)
    title += speaks_for_itself(key) ? fmt::format(" {}", value) : fmt::format(" {}={}", key, value);
  return title;
}

std::string device_title(const DeviceInfo& device) {
  std::string title = fmt::format("{}: {}", device.id, device.name);
  if (device.mig) title += " (a MIG slice)";
  if (device.threads > 0) title += fmt::format(", {}", io::counted(static_cast<std::size_t>(device.threads), "thread"));
  if (device.memory_bytes > 0) title += fmt::format(", {}", io::human_bytes(static_cast<double>(device.memory_bytes)));
  return title;
}

void add_dropped_plan(Result& result, DroppedPlan dropped) {
  result.warnings.push_back(warning_of(dropped));
  result.dropped_plans.push_back(std::move(dropped));
}

std::vector<std::string> notes_of(const Result& result) {
  std::vector<std::string> notes = result.warnings;
  if (result.fp16_sums) notes.emplace_back("some products were summed in fp16, which was faster and is less exact");
  if (!result.reason.empty()) notes.insert(notes.begin(), result.reason);
  return notes;
}

}  // namespace gpubench::results
