#include "results/model_sizes.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "io/text.hpp"
#include "results/other_tools.hpp"

namespace gpubench::results {
namespace {

// Both are rounded as llama-bench's table rounds them, so that a table and JSON agree.
std::string parameters_text(const Result& result) {
  const double count = result.work.parameters.value_or(0);
  return count <= 0 ? "" : count < 1e9 ? fmt::format("{:.2f}M", count / 1e6) : fmt::format("{:.2f}B", count / 1e9);
}

std::string model_bytes_text(const Result& result) {
  const double bytes = io::parse_number(condition_of(result, "model_bytes")).value_or(0);
  if (bytes > 0)
    return bytes < 0x1p30 ? fmt::format("{:.2f}MiB", bytes / 0x1p20) : fmt::format("{:.2f}GiB", bytes / 0x1p30);
  std::string text = condition_of(result, "model_size");
  std::erase(text, ' ');
  return text;
}

void tell_apart_by(const std::vector<Result*>& results, const std::string& key, std::string (*text_of)(const Result&)) {
  const auto model_of = [&](const Result& result) {
    return condition_of(result, "model") + '\0' + (key == "size" ? parameters_text(result) : "");
  };
  std::map<std::string, std::set<std::string>> sizes;
  for (const Result* result : results) {
    if (std::string size = text_of(*result); !size.empty()) sizes[model_of(*result)].insert(std::move(size));
  }
  for (Result* result : results) {
    const std::string size = text_of(*result);
    if (size.empty() || sizes[model_of(*result)].size() < 2 || result->params.has(key)) continue;
    result->params.set(key, size);
    result->id += fmt::format(",{}={}", key, size);
  }
}

}  // namespace

void tell_models_apart(const std::vector<ResultFile*>& files) {
  std::vector<Result*> imported;
  for (ResultFile* file : files) {
    for (Result& result : file->results) {
      if (result.workload == kExternalWorkload && result.params.has("test")) imported.push_back(&result);
    }
  }
  tell_apart_by(imported, "params", parameters_text);
  tell_apart_by(imported, "size", model_bytes_text);
}

}  // namespace gpubench::results
