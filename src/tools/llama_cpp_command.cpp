#include "tools/llama_cpp_command.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "gpubench/errors.hpp"
#include "io/text.hpp"
#include "tools/child.hpp"

namespace gpubench::tools {
namespace {

namespace fs = std::filesystem;

bool is_program(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

fs::path llama_bench_on_path() {
  if (const std::optional<fs::path> found = find_program("llama-bench", "")) return *found;
  throw Unsupported(fmt::format("llama-bench is not on the PATH. Get it from {}, or name it with --llama-bench",
                                find_tool("llama-bench")->source));
}

// Another on the PATH may be of another build.
fs::path batched_bench_beside(const fs::path& llama_bench) {
  std::error_code ignored;
  for (const fs::path& sibling : {fs::canonical(llama_bench, ignored), llama_bench}) {
    fs::path path = sibling.parent_path() / "llama-batched-bench";
    if (path.is_absolute() && is_program(path)) return path;
  }
  throw Unsupported("llama-bench times one sequence, and there is no llama-batched-bench beside it");
}

std::string cache_type_of(const Params& params) {
  const std::string& type = params.text(params.has("cache") ? "cache" : "dtype");
  return type == "fp16" ? "f16" : type == "fp32" ? "f32" : type;
}

void require_timeable(const Params& params) {
  const bool is_batched = params.integer("batch") > 1;
  if (params.text("phase") == "serve")
    throw Unsupported("llama-bench does not time whole requests; use phase=prefill,decode");
  if (is_batched && params.text("phase") == "prefill" && params.integer("depth") > 0)
    throw Unsupported("llama-batched-bench times prompts only at depth=0");
  if (!is_batched && cache_type_of(params) == "f32")
    throw Unsupported("llama-bench has no fp32 KV cache; use dtype=fp16");
}

Words single_options(const LlamaCppCommand& command, std::int64_t repetitions) {
  const std::string tokens = std::to_string(command.tokens);
  Words words = {"-p", command.decodes ? "0" : tokens, "-n", command.decodes ? tokens : "0"};
  if (command.depth > 0) words.insert(words.end(), {"-d", std::to_string(command.depth)});
  words.insert(words.end(), {"-r", std::to_string(repetitions), "-fa", "1", "-o", "jsonl", "--progress"});
  return words;
}

Words batched_options(const LlamaCppCommand& command, std::int64_t repetitions) {
  // It times both phases, and for one without tokens prints a rate of nan, which is no JSON.
  const std::int64_t prompt = command.decodes ? std::max<std::int64_t>(command.depth, 1) : command.tokens;
  const std::int64_t generate = command.decodes ? command.tokens : 1;
  constexpr std::int64_t kCacheStep = 256;  // llama.cpp rounds each sequence's cache up to this.
  const std::int64_t context = (prompt + generate + kCacheStep - 1) / kCacheStep * kCacheStep;
  return {"-npp",
          std::to_string(prompt),
          "-ntg",
          std::to_string(generate),
          "-npl",
          io::joined(Words(repetitions + 1, std::to_string(command.batch)), ","),
          "-c",
          std::to_string(command.batch * context),
          "-fa",
          "on",
          "--output-format",
          "jsonl"};
}

}  // namespace

fs::path named_llama_bench(const std::string& typed) {
  std::error_code ignored;
  fs::path path = fs::absolute(typed, ignored);
  if (fs::is_directory(path, ignored)) path /= "llama-bench";
  if (is_program(path)) return path;
  if (const auto found = has(typed, "/") ? std::nullopt : find_program(typed, "")) return *found;
  throw BadInput(fmt::format("--llama-bench: '{}' is neither a program nor a folder with llama-bench in it", typed));
}

LlamaCppCommand::LlamaCppCommand(const Params& params, const std::vector<DeviceInfo>& devices,
                                 const std::string& llama_bench)
    : decodes(params.text("phase") == "decode"),
      batch(params.integer("batch")),
      tokens(params.integer(decodes ? "generate" : "prompt")),
      // gpubench's first decode step takes in the prompt's last token.
      depth(params.integer("depth") + (decodes ? params.integer("prompt") - 1 : 0)),
      cache_type(cache_type_of(params)),
      split_mode(devices.size() > 1 ? params.text("split") : "none"),
      cards(devices.front().is_gpu() ? devices.size() : 0),
      threads(devices.front().threads) {
  require_timeable(params);
  api = devices.front().is_gpu() ? devices.front().api() : "CPU";
  for (const DeviceInfo& device : devices) {
    if (device.scheme() == "vulkan") card_names.push_back(device.name);
  }
  program = llama_bench.empty() ? llama_bench_on_path() : fs::path(llama_bench);
  if (is_batched()) program = batched_bench_beside(program);
}

Words LlamaCppCommand::words(const std::string& model, std::int64_t repetitions) const {
  Words all = {program, "-m", model};
  const auto add = [&](const Words& more) { all.insert(all.end(), more.begin(), more.end()); };
  add(is_batched() ? batched_options(*this, repetitions) : single_options(*this, repetitions));
  add({"-ctk", cache_type, "-ctv", cache_type});
  add(cards > 0 ? Words{"-ngl", "999", "-sm", split_mode} : Words{"-ngl", "0", "-t", std::to_string(threads)});
  // Or a build with a second backend would use the cards through that too, which hides none from it.
  Words names;
  for (std::size_t card = 0; card < cards; ++card) names.push_back(fmt::format("{}{}", api, card));
  if (names_devices) add({"-dev", cards > 0 ? io::joined(names, is_batched() ? "," : "/") : "none"});
  return all;
}

}  // namespace gpubench::tools
