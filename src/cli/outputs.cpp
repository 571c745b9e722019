#include "cli/outputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/json.hpp"
#include "io/streams.hpp"
#include "io/text.hpp"
#include "results/result_file.hpp"
#include "runner/result_folder.hpp"
#include "suite/suite.hpp"
#include "tools/import.hpp"

namespace gpubench::cli {
namespace {

enum class Content : std::uint8_t { nothing, result, input, other_text };

template <class Read>
bool can_be_read(const Read& read) {
  try {
    return read();
  } catch (const BadInput&) {
    return false;
  }
}

bool holds_scores(const std::string& text) {
  results::ResultFile file;
  tools::import_output(file, text);
  return !file.results.empty();
}

// By its outline alone: a suite may name models that only another machine has.
bool is_suite_or_config(const std::string& text) {
  if (text.starts_with("benchmarks:") || text.find("\nbenchmarks:") != std::string::npos) return true;
  const io::Json json = io::parse_json(text);
  return std::ranges::any_of(std::array{"benchmarks", "model_type", "hidden_size", "weight_map"},
                             [&](const char* key) { return json.contains(key); });
}

Content content_of(const std::filesystem::path& path) {
  constexpr std::size_t kLargestText = std::size_t{256} << 20, kLargestLog = 4 << 20;
  if (io::is_stream(path) || !std::filesystem::exists(path)) return Content::nothing;
  std::string text;
  try {
    text = io::read_text_file(path, kLargestText);
  } catch (const BadInput&) {
    return Content::input;  // A model, perhaps.
  }
  if (text.find_first_not_of(" \t\r\n{}[]") == std::string::npos) return Content::nothing;
  // A damaged or newer result counts too.
  if (io::trimmed(text).starts_with('{') && text.find(R"("gpubench-result")") != std::string::npos)
    return Content::result;
  if (text.size() > kLargestLog) return Content::other_text;
  const bool is_input = can_be_read([&] { return !suite::parse_suite(text, path).cases.empty(); }) ||
                        can_be_read([&] { return is_suite_or_config(text); }) ||
                        can_be_read([&] { return holds_scores(text); });
  return is_input ? Content::input : Content::other_text;
}

void require_same_kind(const OutputOption& option, const std::string& path) {
  const Content old = content_of(path);
  const bool is_result = option.kind == OutputOption::Kind::result;
  if (old == Content::nothing || old == (is_result ? Content::result : Content::other_text)) return;
  throw BadInput(fmt::format("{} would overwrite '{}', which is {}; name another file, or remove it first", option.name,
                             path,
                             is_result                ? "not a gpubench result"
                             : old == Content::result ? "a gpubench result"
                                                      : "a suite, a model or another tool's output"));
}

void require_folder(const OutputOption& option, const std::string& path) {
  std::error_code error;
  if (!runner::names_folder(path) && (path.ends_with(".json") || std::filesystem::exists(path, error)))
    throw BadInput(fmt::format("{} must name a folder for the runs, such as baselines/, not '{}'", option.name, path));
  std::filesystem::create_directories(path, error);
  if (error) throw BadInput(fmt::format("cannot make the folder '{}': {}", path, error.message()));
  io::require_writable(runner::new_result_path(path));
}

}  // namespace

void require_outputs(const Arguments& arguments, const std::vector<OutputOption>& options,
                     std::vector<std::string> inputs) {
  for (const OutputOption& option : options) {
    if (!arguments.has(option.name)) continue;
    const std::string path = arguments.text(option.name);
    if (path == "-") throw BadInput(option.name + " needs a file; --format chooses what goes to standard output");
    if (option.kind == OutputOption::Kind::folder) {
      require_folder(option, path);
      continue;
    }
    io::require_writable(path);
    for (const std::string& input : inputs) {
      if (io::is_same_file(path, input == "-" ? "/dev/stdin" : input))
        throw BadInput(fmt::format("{} would overwrite '{}', which this command also uses", option.name, input));
    }
    require_same_kind(option, path);
    if (io::is_stream(path)) io::reserve_stream(path);
    inputs.push_back(path);
  }
}

}  // namespace gpubench::cli
