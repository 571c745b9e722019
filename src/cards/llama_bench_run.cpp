#include "cards/llama_bench_run.hpp"

#include <cmath>

#include "io/text.hpp"
#include "results/other_tools.hpp"

namespace gpubench::cards {
namespace {

constexpr double kAllLayers = 99;

// "llama 7B Q4_0", "qwen3moe 30B.A3B Q4_K - Medium"
std::string weights_in(const std::string& description) {
  const std::vector<std::string> words = io::split(description, ' ');
  for (std::size_t i = 1; i < words.size(); ++i) {
    const bool is_sized = i + 2 < words.size() && lists({"Small", "Medium", "Large"}, words[i + 2]);
    for (const std::string& name : {is_sized ? words[i] + words[i + 2].front() : "", words[i]}) {
      if (std::string mixture = mixture_named(name); !mixture.empty()) return mixture;
    }
  }
  return "";
}

// "tg128", "pp512 @ d4096"
std::optional<LlmTest> test_named(const std::string& name) {
  const std::vector<std::string> words = name_words(name);
  if (words.empty() || words.size() > 2 || words[0].size() < 3) return std::nullopt;
  const std::optional<double> tokens = io::parse_number(words[0].substr(2));
  const std::optional<double> depth = words.size() == 1 ? 0 : io::parse_number(words[1].substr(1));
  if (!tokens || !depth || *tokens < 1) return std::nullopt;
  return LlmTest{words[0].starts_with("tg") ? Phase::decode : Phase::prefill, *depth, *tokens};
}

}  // namespace

std::optional<LlamaBenchRun> llama_bench_run(const Result& result) {
  const auto text = [&](std::string_view key) {
    const Value* value = result.params.find(key);
    return value != nullptr ? to_text(*value) : results::condition_of(result, key);
  };
  const std::string tool = text("tool");
  if (result.workload != results::kExternalWorkload || (tool != "llama-bench" && tool != "ik-llama-bench"))
    return std::nullopt;
  LlamaBenchRun run{.model = text("model"),
                    .weights = weights_in(text("model")),
                    .gpus = static_cast<std::size_t>(std::clamp(io::parse_number(text("gpus")).value_or(1), 1.0, 1e3))};
  bool usual = tool == "llama-bench";
  for (const auto& [key, value] : result.params.entries()) {
    const double layers = io::parse_number(to_text(value)).value_or(0);
    if (key == "ngl" && (layers < 0 || layers >= kAllLayers)) continue;
    const bool of_build = lists({"version", "backend", "fa", "dev", "main_gpu", "threads", "mmap"}, key);
    if (key == "ngl") run.gpu_layers = layers;
    (of_build ? run.build : run.work).set(key, value);
    usual &= of_build || lists({"tool", "test", "model", "params", "size", "gpus", "cards"}, key) ||
             (key == "ngl" && layers > 0) || (key == "sm" && to_text(value) == "none");
  }
  if (const std::string version = text("version"); !version.empty()) run.build.set("version", version);
  if (usual) run.test = test_named(text("test"));
  return run;
}

bool is_result_of(const ModelSize& model, std::string_view called, double parameters) {
  const std::string name = io::loose_name(called);
  if (parameters == 0) return name == io::loose_name(model.name);
  // Qwen2.5 and Qwen3 have models of the same size.
  if (name.starts_with("qwen") && model.family.starts_with("qwen") && !name.starts_with(model.family.substr(0, 5)))
    return false;
  return std::abs(parameters / model.parameters() - 1) < (parameters < 3e9 ? 0.005 : 0.002);
}

}  // namespace gpubench::cards
