#include "gate/acceptance.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "gate/baselines.hpp"
#include "gpubench/errors.hpp"
#include "io/files.hpp"

namespace gpubench::gate {
namespace {

constexpr std::string_view kEveryCase = ".*";

bool is_same_run(const results::ResultFile& a, const results::ResultFile& b) {
  return a.started == b.started && std::ranges::equal(a.results, b.results, [](const Result& one, const Result& other) {
           return one.id == other.id && one.device == other.device && one.metrics == other.metrics;
         });
}

std::string unused_path(const std::filesystem::path& folder, std::string stem) {
  std::erase_if(stem, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-'; });
  for (int copy = 1;; ++copy) {
    const auto path = folder / fmt::format("{:.40}-accepted{}.json", stem, copy > 1 ? fmt::format("-{}", copy) : "");
    if (!std::filesystem::exists(path)) return path;
  }
}

Acceptance run_to_accept(const std::string& folder, const std::string& result) {
  const bool is_first = !result.empty() && std::filesystem::is_empty(folder);
  const std::vector<std::string> paths = is_first ? std::vector<std::string>() : baseline_paths({folder});
  const std::vector<results::ResultFile> files = results::load_result_files(paths, results::Detail::figures);
  if (result.empty()) {
    const auto newest = std::ranges::max_element(files.rbegin(), files.rend(), {}, &results::ResultFile::started);
    const std::string& path = paths[files.rend() - newest - 1];
    return {path, results::load_result_file(path)};
  }
  results::ResultFile file = results::load_result_file(result);
  for (std::size_t i = files.size(); i-- > 0;) {
    if (is_same_run(files[i], file)) return {paths[i], results::load_result_file(paths[i])};
  }
  return {unused_path(folder, file.started), std::move(file)};
}

}  // namespace

bool accepts_everything(const results::ResultFile& file) { return std::ranges::count(file.accepted, kEveryCase) > 0; }

AcceptedCases::AcceptedCases(const results::ResultFile& file)
    : was_run_(file.filter), filters_(file.accepted.begin(), file.accepted.end()) {}

bool AcceptedCases::includes(const std::string& id) const {
  return was_run_.passes(id) && std::ranges::any_of(filters_, [&](const io::IdFilter& one) { return one.passes(id); });
}

Acceptance accept(const std::string& folder, const std::string& result, const std::string& filter) {
  if (std::error_code error; !std::filesystem::is_directory(folder, error))
    throw BadInput(fmt::format("'{}' is not a folder; the command is `gpubench accept FOLDER [RESULT]`", folder));
  const io::IdFilter wanted(filter);
  Acceptance run = run_to_accept(folder, result);
  const std::string& name = result.empty() ? run.path : result;
  if (!run.file.complete) throw BadInput(name + ": the run did not finish, so it cannot be the new level");
  if (std::ranges::count(run.file.results, Status::ok, &Result::status) == 0)
    throw BadInput(name + ": nothing was measured, so it cannot be the new level");
  if (std::ranges::none_of(run.file.results, [&](const Result& one) { return wanted.passes(one.id); }))
    throw BadInput(fmt::format("{}: no case matches the filter '{}'", name, filter));
  const std::string pattern = filter.empty() ? std::string(kEveryCase) : filter;
  if (std::ranges::count(run.file.accepted, pattern) == 0) run.file.accepted.push_back(pattern);
  io::require_writable(run.path);
  results::save_result_file(run.file, run.path);
  return run;
}

}  // namespace gpubench::gate
