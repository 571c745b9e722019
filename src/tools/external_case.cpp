#include "tools/external_case.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "gpubench/errors.hpp"
#include "io/text.hpp"
#include "results/other_tools.hpp"
#include "results/rates.hpp"
#include "tools/child.hpp"
#include "tools/pattern.hpp"
#include "tools/records.hpp"

namespace gpubench::tools {
namespace {

constexpr std::size_t kLongestLabel = 60;

std::string text_or_empty(const Params& params, std::string_view name) {
  return params.has(name) ? params.text(name) : "";
}

// "Frames/s" is "frames_per_s".
std::string key_spelling(std::string_view text) {
  Words parts(1);
  for (const unsigned char letter : text) {
    if (std::isalnum(letter) != 0) {
      parts.back() += static_cast<char>(std::tolower(letter));
    } else {
      parts.insert(parts.end(), {letter == '/' ? "per" : letter == '%' ? "percent" : "", ""});
    }
  }
  std::erase(parts, "");
  return io::joined(parts, "_");
}

// "minutes", or a time for each piece of work: "ms_per_token".
bool is_duration(const std::string& key) {
  constexpr std::string_view kUnits[] = {"ns",           "us",  "ms",      "s", "sec",  "seconds",
                                         "milliseconds", "min", "minutes", "h", "hours"};
  return std::ranges::count(kUnits, key.substr(0, key.find("_per_"))) > 0;
}

std::string metric_for(const std::string& unit) {
  static const std::map<std::string, std::string> known = {{"tflop_per_s", "tflops"},
                                                           {"gflop_per_s", "gflops"},
                                                           {"top_per_s", "tops"},
                                                           {"tok_per_s", "tokens_per_s"},
                                                           {"t_per_s", "tokens_per_s"},
                                                           {"images_per_s", "examples_per_s"},
                                                           {"s", "time_s"},
                                                           {"sec", "time_s"},
                                                           {"seconds", "time_s"},
                                                           {"ms", "time_ms"},
                                                           {"us", "time_us"},
                                                           {"ns", "time_ns"}};
  // Message case tells bytes from bits.
  if (unit == "GB/s") return "gbps";
  if (unit == "Gb/s" || unit == "Gbps") return "gbit_per_s";
  const bool is_micro = unit.starts_with("\u00b5s") || unit.starts_with("\u03bcs");
  std::string key = fmt::format("{}{}", is_micro ? "u" : "", key_spelling(unit));
  if (key.ends_with("_per_sec") || key.ends_with("_per_second")) key.resize(key.rfind('_') + 2);
  return known.contains(key) ? known.at(key) : key;
}

// A metric's key says which way is better, so `unit` and `better` come down to that.
void settle_metric(Params& params) {
  if (params.has("unit") && params.has("metric")) throw BadInput("give unit or metric, not both");
  std::string key = params.has("unit")     ? metric_for(params.text("unit"))
                    : params.has("metric") ? key_spelling(params.text("metric"))
                                           : "score";
  if (key.empty() || key.size() > kLongestLabel)
    throw BadInput(fmt::format("a unit or metric has 1 to {} letters and digits, as in frames/s", kLongestLabel));
  // "ns/day" is simulated time, of which more is better.
  const bool is_cost = is_duration(key) && !key.ends_with("_per_s") && !key.ends_with("_per_day");
  const std::string better = params.has("better") ? params.text("better") : is_cost ? "lower" : "";
  if (!better.empty() && (better == "lower") != results::is_better_lower(key)) key += "_" + better;
  params.set("metric", key);
  params.erase("unit");
  params.erase("better");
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
  if (tool.empty()) settle_metric(params);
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
