#include "workloads/llm_title.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "gpubench/configs.hpp"
#include "io/text.hpp"
#include "workloads/llm_parameters.hpp"

namespace gpubench::workloads {
namespace {

std::string in_capitals(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::toupper(letter); });
  return text;
}

// A built-in shape as its makers spell it, and a file by its own name.
std::string model_title(const std::string& name) {
  constexpr std::pair<std::string_view, std::string_view> kFamilies[] = {
      {"llama", "Llama-"}, {"tinyllama", "TinyLlama"}, {"smollm", "SmolLM"},  {"qwen", "Qwen"},
      {"gemma", "Gemma-"}, {"mistral", "Mistral"},     {"mixtral", "Mixtral"}};
  const auto is_it = [&](const ConfigFile& file) { return file.folder == "models" && file.name == name; };
  if (std::ranges::none_of(config_files(), is_it))
    return name.ends_with(".gguf") ? name.substr(0, name.rfind('.')) : name;
  for (const auto& [prefix, spelling] : kFamilies) {
    if (name.starts_with(prefix)) return std::string(spelling) + in_capitals(name.substr(prefix.size()));
  }
  return name;
}

}  // namespace

std::string llm_title(Params& params) {
  const std::string weights = params[llm::kWeights], dtype = params.text(llm::kDtype);
  const llm::Phase phase = params[llm::kPhase];
  std::string title = model_title(params[llm::kModel]);
  if (io::loose_name(title).find(io::loose_name(weights)) == std::string::npos) title += " " + in_capitals(weights);

  const std::int64_t prompt = params[llm::kPrompt];
  std::int64_t depth = params.has(llm::kDepth) ? params[llm::kDepth] : 0;
  if (phase == llm::Phase::prefill) {
    title += fmt::format(" pp{}", prompt);
  } else if (phase == llm::Phase::decode) {
    title += fmt::format(" tg{}", params[llm::kGenerate]);
    if (prompt > 1) depth += prompt;  // It is in the cache before the timing starts.
  } else {
    title += fmt::format(" serve pp{}+tg{}", prompt, params[llm::kGenerate]);
  }
  if (depth > 0) title += fmt::format(" @{}", depth);

  // 16-bit activations go without saying, and so do those of the weights' own type.
  const bool is_plain = weights == "fp32" || weights == "bf16";
  if (dtype == (is_plain ? weights : "fp16")) params.erase(llm::kDtype);
  if (params[llm::kBatch] == 1) params.erase(llm::kBatch);
  for (const char* name : {"model", "weights", "phase", "prompt", "generate", "depth", "shape"}) params.erase(name);
  return title;
}

}  // namespace gpubench::workloads
