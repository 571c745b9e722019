#include "workloads/llm_title.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "gpubench/configs.hpp"
#include "io/text.hpp"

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
  const std::string weights = params.text("weights"), phase = params.text("phase"), dtype = params.text("dtype");
  std::string title = model_title(params.text("model"));
  if (io::loose_name(title).find(io::loose_name(weights)) == std::string::npos) title += " " + in_capitals(weights);

  const std::int64_t prompt = params.integer("prompt");
  std::int64_t depth = params.has("depth") ? params.integer("depth") : 0;
  if (phase == "prefill") {
    title += fmt::format(" pp{}", prompt);
  } else if (phase == "decode") {
    title += fmt::format(" tg{}", params.integer("generate"));
    if (prompt > 1) depth += prompt;  // It is in the cache before the timing starts.
  } else {
    title += fmt::format(" serve pp{}+tg{}", prompt, params.integer("generate"));
  }
  if (depth > 0) title += fmt::format(" @{}", depth);

  // 16-bit activations go without saying, and so do those of the weights' own type.
  const bool is_plain = weights == "fp32" || weights == "bf16";
  if (dtype == (is_plain ? weights : "fp16")) params.erase("dtype");
  if (params.integer("batch") == 1) params.erase("batch");
  for (const char* name : {"model", "weights", "phase", "prompt", "generate", "depth", "shape"}) params.erase(name);
  return title;
}

}  // namespace gpubench::workloads
