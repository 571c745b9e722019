// Whose figure a result is, in a file that several devices or MPI ranks made.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "results/result_file.hpp"

namespace gpubench::results {

using Devices = std::vector<const DeviceInfo*>;

// Nothing if it is absent, or of another type.
std::optional<std::int64_t> integer_param(const Result& result, std::string_view name);
std::optional<double> metric_of(const Metrics& metrics, const std::string& key);
// "" if it is absent.
std::string text_param(const Result& result, std::string_view name);

// Whether the case is one for the run's devices as a whole, however many of them took part, and not one for each.
bool is_joint(const Result& result);
// Those who made the figure: the ranks of a joint case, every rank under MPI, or else the one device.
Devices team_of(const ResultFile& file, const Result& result);
// Whether the figure is what several devices did between them.
bool is_team_rate(const Result& result);
bool are_alike(const Devices& team);

// The devices that results are listed under. Under MPI ids repeat, and rank 0 stands for all.
Devices subjects_of(const ResultFile& file);
bool is_listed_under(const Result& result, const DeviceInfo& subject);
// The devices that a subject stands for.
Devices devices_behind(const ResultFile& file, const DeviceInfo& subject);

// What one device did by itself: no joint case, and under MPI with its own figures in place of the slowest rank's.
std::vector<Result> own_results(const DeviceInfo& device, std::span<const Result> results);

// The device's id, or "rank 3 (ID on host 1)".
std::string rank_name(const DeviceInfo& device);
// "Tesla P40", or "2 x Tesla P40 + Tesla P100".
std::string team_name(const Devices& team);
// "2 cards together", "the slowest of 8 ranks", or "" for one device.
std::string whose_figure(const ResultFile& file, const Result& result);

}  // namespace gpubench::results
