#include "tools/external_case.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "gpubench/errors.hpp"
#include "io/log.hpp"
#include "io/text.hpp"
#include "results/other_tools.hpp"
#include "results/user_metric.hpp"
#include "tools/child.hpp"
#include "tools/pattern.hpp"
#include "tools/records.hpp"

namespace gpubench::tools {
namespace {

constexpr std::size_t kLongestLabel = 60;

std::string text_or_empty(const Params& params, std::string_view name) {
  return params.has(name) ? params.text(name) : "";
}

void check_reader(const Params& params) {
  const int readers = int{params.has("tool")} + int{params.has("pattern")} + int{params.has("pointer")};
  if (!params.has("tool") && !params.has("command"))
    throw BadInput("external needs a tool, or a command with a pattern or a pointer");
  if (readers != 1) throw BadInput("give one of tool, pattern and pointer, to say where the figure is");
  if (params.has("args") && params.has("command")) throw BadInput("args go with a tool; a command has all of its own");
  if (params.has("pattern")) require_pattern(params.text("pattern"));
  if (params.has("pointer")) require_pointer(params.text("pointer"));
  for (const char* key : {"unit", "metric", "better"}) {
    if (params.has("tool") && params.has(key)) throw BadInput(fmt::format("a known tool has its own {}", key));
  }
}

void check_name(const std::string& name) {
  if (!name.empty() && name.size() <= kLongestLabel && name.find_first_of(",=/") == std::string::npos) return;
  throw BadInput(fmt::format("name must have 1 to {} characters, and no ',', '=' or '/'", kLongestLabel));
}

// llama.cpp's other programs take their model from this variable, and a built-in suite has no other way to name one.
void add_usual_model(Case& benchmark) {
  const char* model = std::getenv("LLAMA_ARG_MODEL");
  const auto given = [&](const char* option) { return has_option(benchmark.words, option); };
  if (model == nullptr || *model == '\0' || std::ranges::any_of(std::array{"-m", "--model", "-hf", "--hf-repo"}, given))
    return;
  benchmark.words.insert(benchmark.words.end(), {"-m", std::filesystem::absolute(model)});
}

std::string quoted_for_shell(const std::string& word) {
  const auto is_plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || has("_-+=.,:/@%", {&letter, 1});
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char letter : io::printable(word))
    quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return quoted + "'";
}

Words command_of_tool(const Tool& tool, const Case& benchmark, bool on_gpu) {
  for (const std::string& name : tool.programs) {
    const std::optional<std::filesystem::path> program = find_program(name, "");
    if (!program) continue;
    Words words = tool.arguments(benchmark.words, on_gpu);
    words.insert(words.begin(), *program);
    if (name.ends_with(".py")) words.insert(words.begin(), "python3");
    return words;
  }
  throw Unsupported(fmt::format("{} is not installed: {} is not on the PATH. Get it from {}", tool.name,
                                tool.programs.front(), tool.source));
}

}  // namespace

bool is_external(const Case& benchmark) { return benchmark.workload == results::kExternalWorkload; }

const Tool* tool_of(const Case& benchmark) { return find_tool(text_or_empty(benchmark.params, "tool")); }

void resolve_external(Case& benchmark) {
  Params& params = benchmark.params;
  check_reader(params);
  if (params.has("name")) check_name(params.text("name"));
  if (io::joined(benchmark.words, "").find('\0') != std::string::npos)
    throw BadInput("a word cannot hold a NUL character");
  const std::string tool = text_or_empty(params, "tool");
  if (tool.empty()) {
    results::settle_metric(params);
    if (const std::string warning = results::direction_warning(params); !warning.empty()) io::log_warning(warning);
  }
  if (tool == "blender" && has_option(benchmark.words, "--submit"))
    throw BadInput("--submit would publish the result on Blender's site; run the launcher yourself for that");
  if (params.has("command")) {
    std::string program(file_name(benchmark.words.at(0)).substr(0, kLongestLabel));
    if (program.empty()) throw BadInput("the first word of a command is its program, and cannot be empty");
    std::ranges::replace_if(
        program, [](char letter) { return letter == ',' || letter == '='; }, '_');
    params.set("command", program);
  } else if (tool.ends_with("llama-bench")) {
    add_usual_model(benchmark);
  }
  params.erase("args");
  if (benchmark.words.empty()) return;
  std::string everything = fmt::format("{}\n{}", text_or_empty(params, "pattern"), text_or_empty(params, "pointer"));
  for (const std::string& word : benchmark.words) everything += '\0' + word;
  params.set("digest", digest_of(everything));
}

Words command_of(const Case& benchmark, bool on_gpu) {
  const Tool* tool = tool_of(benchmark);
  if (!benchmark.params.has("command")) return command_of_tool(*tool, benchmark, on_gpu);
  Words words = benchmark.words;
  const std::optional<std::filesystem::path> program = find_program(words.front(), benchmark.path);
  if (!program) {
    throw Unsupported(fmt::format("{} is not installed: {}{}", benchmark.params.text("command"),
                                  has(words.front(), "/") ? "there is no such file" : "it is not on the PATH",
                                  tool != nullptr ? ". Get it from " + tool->source : ""));
  }
  words.front() = *program;
  return words;
}

std::string shown_command(Words words) {
  std::ranges::transform(words, words.begin(), quoted_for_shell);
  return io::joined(words, " ");
}

std::string shown_command(const Case& benchmark, bool on_gpu) {
  Words words = benchmark.words;
  if (!benchmark.params.has("command")) {
    const Tool& tool = *tool_of(benchmark);
    try {
      words = tool.arguments(words, on_gpu);
    } catch (const Unsupported&) {
      words.emplace_back("...");
    }
    words.insert(words.begin(), tool.programs.front());
  }
  return shown_command(std::move(words));
}

}  // namespace gpubench::tools
