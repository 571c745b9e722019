#include "results/engines.hpp"

#include <algorithm>
#include <map>
#include <string>

#include "results/identity.hpp"
#include "results/rates.hpp"

namespace gpubench::results {
namespace {

std::string key_of(const Result& result) {
  Params params = result.params;
  params.erase("engine");
  return result.device + '\0' + identity_of(result.workload, params);
}

}  // namespace

bool is_llama_cpp(const Params& params) { return params.has("engine") && to_text(*params.find("engine")) == kLlamaCpp; }

std::vector<EnginePair> engine_pairs(std::span<const Result> results) {
  struct Runs {
    std::vector<std::size_t> ours;
    std::size_t paired = 0;
  };
  std::map<std::string, Runs> cases;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!is_llama_cpp(results[i].params)) cases[key_of(results[i])].ours.push_back(i);
  }
  std::vector<EnginePair> pairs;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!is_llama_cpp(results[i].params)) continue;
    EnginePair& pair = pairs.emplace_back(EnginePair{.llama_cpp = i});
    Runs& runs = cases[key_of(results[i])];
    if (!runs.ours.empty()) pair.gpubench = runs.ours[std::min(runs.paired++, runs.ours.size() - 1)];
  }
  return pairs;
}

void add_engine_ratios(std::span<Result> results) {
  for (const EnginePair& pair : engine_pairs(results)) {
    if (!pair.gpubench) continue;
    const Result& ours = results[*pair.gpubench];
    Result& theirs = results[pair.llama_cpp];
    if (ours.status == Status::ok && theirs.status == Status::ok)
      theirs.metrics[metric::gpubench_ratio] = headline_of(ours) / headline_of(theirs);
  }
}

}  // namespace gpubench::results
