#include "results/result_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <nlohmann/json.hpp>
#include <set>
#include <thread>

#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/text.hpp"
#include "results/migration.hpp"
#include "results/result_json.hpp"

namespace gpubench::results {
namespace {

constexpr std::string_view kFormat = "gpubench-result";
constexpr int kVersion = 1;
constexpr std::size_t kMaxFileBytes = std::size_t{256} << 20;

void require_known_format(const io::Json& json) {
  if (!json.is_object() || !json.contains("format") || json["format"] != kFormat) {
    throw BadInput(fmt::format(R"(not a gpubench result: it lacks "format": "{}")", kFormat));
  }
  const io::Json version = json.value("version", io::Json());
  const double number =
      io::parse_number(version.is_string() ? version.get<std::string>() : io::json_line(version)).value_or(0);
  if (number > kVersion) {
    throw BadInput(
        fmt::format("format version {} is newer than this gpubench reads ({}); update gpubench", number, kVersion));
  }
  if (number != kVersion)
    throw BadInput(fmt::format("version must be {}, not {:.40}", kVersion, io::json_line(version)));
}

// What is wrong with an ok result, or "".
std::string flaw_of(const Result& result) {
  const auto positive = [](double value) { return value > 0; };
  if (!result.time && result.tool.empty()) return "time is missing";
  if (const std::optional<Timing>& time = result.time) {
    if (!positive(time->median_s)) return "time.median_s must be above zero";
    if (!std::ranges::all_of(time->samples_s, positive)) return "time.samples_s must be above zero";
    if (time->ci95_s && !positive(time->ci95_s->front())) return "time.ci95_s must be above zero";
  }
  if (result.verification && !result.verification->passed) return "verification did not pass, yet the status is ok";
  const auto headline = result.metrics.find(result.headline);
  if (headline == result.metrics.end()) return fmt::format("metrics lacks its headline rate '{}'", result.headline.key);
  return positive(headline->second) ? "" : fmt::format("metrics.{} must be above zero", result.headline.key);
}

void settle(ResultFile& file) {
  std::set<std::string_view> devices;
  const bool mpi = !file.devices.empty() && file.devices.front().rank;  // Then ids repeat, and ranks tell them apart.
  for (int rank = 0; const DeviceInfo& device : file.devices) {
    if (!devices.insert(device.id).second && !mpi) throw BadInput(fmt::format("devices lists '{}' twice", device.id));
    if (device.rank != (mpi ? std::optional(rank) : std::nullopt))
      throw BadInput(fmt::format("devices[{}].rank is out of place: all have one, counting from 0, or none", rank));
    ++rank;
  }
  for (std::size_t i = 0; i < file.results.size(); ++i) {
    Result& result = file.results[i];
    if (!devices.contains(result.device)) {
      throw BadInput(fmt::format("results[{}].device '{}' is not among the devices", i, result.device));
    }
    migrate(result);
    if (result.status != Status::ok) {
      result.metrics.clear();
      continue;
    }

    if (const std::string flaw = flaw_of(result); !flaw.empty()) throw BadInput(fmt::format("results[{}].{}", i, flaw));
  }
}

std::string shown_name(const std::filesystem::path& path) { return path == "-" ? "standard input" : path.string(); }

ResultFile load_quickly(const std::string& path, Detail detail) {
  const std::string text = io::read_text_file(path, kMaxFileBytes);
  std::optional<ResultFile> file = decode_plain_file(text, kFormat, kVersion, detail);
  if (!file) return parse_result_file(text, shown_name(path));
  try {
    settle(*file);
  } catch (const BadInput& error) {
    throw BadInput(fmt::format("{}: {}", shown_name(path), error.what()));
  }
  return std::move(*file);
}

}  // namespace

std::string to_json_text(const ResultFile& file) {
  io::Json json = {{"format", kFormat}, {"version", kVersion}};
  io::Json body = encode(file);
  for (auto& [key, value] : body.get_ref<io::Json::object_t&>()) json[key] = std::move(value);
  return io::json_text(json);
}

void save_result_file(const ResultFile& file, const std::filesystem::path& path) {
  io::write_file(path, to_json_text(file));
}

ResultFile parse_result_file(std::string_view text, std::string_view name) {
  try {
    if (io::trimmed(text).empty()) throw BadInput("the file is empty");
    const io::Json json = io::parse_json(text);
    require_known_format(json);
    auto file = decode<ResultFile>(json);
    settle(file);
    return file;
  } catch (const BadInput& error) {
    throw BadInput(fmt::format("{}: {}", name, error.what()));
  }
}

ResultFile load_result_file(const std::filesystem::path& path) {
  return parse_result_file(io::read_text_file(path, kMaxFileBytes), shown_name(path));
}

std::vector<ResultFile> load_result_files(const std::vector<std::string>& paths, Detail detail) {
  constexpr std::size_t kMostThreads = 8, kFilesPerThread = 8;
  std::vector<ResultFile> files(paths.size());
  std::vector<std::exception_ptr> errors(paths.size());
  std::atomic<std::size_t> next = 0;
  const auto load = [&] {
    for (std::size_t i = next++; i < paths.size(); i = next++) {
      try {
        files[i] = load_quickly(paths[i], detail);
      } catch (...) {
        errors[i] = std::current_exception();
        next = paths.size();
      }
    }
  };
  {
    const std::size_t cores = std::thread::hardware_concurrency();
    std::vector<std::jthread> helpers;
    while (helpers.size() + 1 < std::min({cores, kMostThreads, paths.size() / kFilesPerThread}))
      helpers.emplace_back(load);
    load();
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  return files;
}

}  // namespace gpubench::results
