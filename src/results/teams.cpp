#include "results/teams.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/text.hpp"

namespace gpubench::results {
namespace {

bool is_pair(const Result& result) { return result.workload == "p2p"; }

// Files may have been edited, so a rank that is not among the devices is passed over.
Devices devices_at(const ResultFile& file, const std::vector<std::int64_t>& ranks) {
  Devices team;
  for (const std::int64_t rank : ranks) {
    if (rank >= 0 && rank < std::ssize(file.devices)) team.push_back(&file.devices[rank]);
  }
  return team;
}

std::int64_t index_of(const ResultFile& file, const std::string& id) {
  return std::ranges::find(file.devices, id, &DeviceInfo::id) - file.devices.begin();
}

std::vector<std::int64_t> ranks_of(const ResultFile& file, const Result& result) {
  const bool mpi = file.devices.front().rank.has_value();
  std::vector<std::int64_t> ranks;
  for (const RankResult& rank : result.ranks) ranks.push_back(rank.rank);
  if (!ranks.empty()) return ranks;
  if (is_pair(result)) {
    for (const char* key : {"from", "to"}) {
      if (const auto end = integer_param(result, key))
        ranks.push_back(mpi ? *end
                            : index_of(file, fmt::format("{}:{}", DeviceInfo{.id = result.device}.scheme(), *end)));
    }
    return ranks;
  }
  const std::int64_t count = integer_param(result, "gpus").value_or(mpi ? std::ssize(file.devices) : 0);
  for (std::int64_t rank = 0; rank < std::min<std::int64_t>(count, std::ssize(file.devices)); ++rank)
    ranks.push_back(rank);
  return ranks;
}

}  // namespace

std::optional<std::int64_t> integer_param(const Result& result, std::string_view name) {
  const auto* number = std::get_if<std::int64_t>(result.params.find(name));
  return number != nullptr ? std::optional(*number) : std::nullopt;
}

std::optional<double> metric_of(const Metrics& metrics, const std::string& key) {
  const auto found = metrics.find(key);
  return found == metrics.end() ? std::nullopt : std::optional(found->second);
}

std::string text_param(const Result& result, std::string_view name) {
  const Value* value = result.params.find(name);
  return value != nullptr ? to_text(*value) : "";
}

bool is_joint(const Result& result) { return is_pair(result) || result.params.has("gpus"); }

Devices team_of(const ResultFile& file, const Result& result) {
  const Devices team = devices_at(file, ranks_of(file, result));
  return team.empty() ? devices_at(file, {index_of(file, result.device)}) : team;
}

bool is_team_rate(const Result& result) { return is_pair(result) || integer_param(result, "gpus") > 1; }

bool are_alike(const Devices& team) {
  return std::ranges::all_of(team, [&](const DeviceInfo* device) { return device->name == team.front()->name; });
}

Devices subjects_of(const ResultFile& file) {
  Devices subjects;
  for (const DeviceInfo& device : file.devices) {
    if (subjects.empty() || !device.rank) subjects.push_back(&device);
  }
  return subjects;
}

bool is_listed_under(const Result& result, const DeviceInfo& subject) {
  return subject.rank || result.device == subject.id;
}

Devices devices_behind(const ResultFile& file, const DeviceInfo& subject) {
  Devices devices;
  for (const DeviceInfo& device : file.devices) {
    if (&device == &subject || (subject.rank && device.rank)) devices.push_back(&device);
  }
  return devices;
}

std::vector<Result> own_results(const DeviceInfo& device, std::span<const Result> results) {
  std::vector<Result> own;
  for (const Result& result : results) {
    if (is_joint(result) || !is_listed_under(result, device)) continue;
    Result one = result;
    one.device = device.id;
    if (!result.ranks.empty()) {
      const auto rank = std::ranges::find(result.ranks, device.rank.value_or(-1), &RankResult::rank);
      if (rank == result.ranks.end() || !rank->metrics.contains(result.headline)) continue;
      one.params.erase("ranks");
      one.metrics = rank->metrics;
      one.telemetry = rank->telemetry;
    }
    own.push_back(std::move(one));
  }
  return own;
}

std::string rank_name(const DeviceInfo& device) {
  if (!device.rank) return device.id;
  return fmt::format("rank {} ({} on host {})", *device.rank, device.id, device.host.value_or(0));
}

std::string team_name(const Devices& team) {
  std::vector<std::pair<std::string, int>> kinds;
  for (const DeviceInfo* device : team) {
    auto kind = std::ranges::find(kinds, device->name, &decltype(kinds)::value_type::first);
    if (kind == kinds.end()) kind = kinds.insert(kind, {device->name, 0});
    ++kind->second;
  }
  std::vector<std::string> parts;
  parts.reserve(kinds.size());
  for (const auto& [name, count] : kinds) parts.push_back(count > 1 ? fmt::format("{} x {}", count, name) : name);
  return io::joined(parts, " + ");
}

std::string whose_figure(const ResultFile& file, const Result& result) {
  const Devices team = team_of(file, result);
  // Another program's result names one device, however many it ran on.
  const auto size = std::max<std::int64_t>(std::ssize(team), integer_param(result, "gpus").value_or(0));
  if (size < 2) return "";
  const std::string who = io::counted(size, team.front()->rank ? "rank" : "card");
  return is_joint(result) ? who + " together" : "the slowest of " + who;
}

}  // namespace gpubench::results
