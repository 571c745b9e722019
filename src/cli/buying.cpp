#include "cli/buying.hpp"

#include <fmt/format.h>

#include <cmath>
#include <filesystem>

#include "gpubench/errors.hpp"
#include "io/text.hpp"
#include "plan/model_files.hpp"

namespace gpubench::cli {
namespace {

constexpr double kUsualContext = 8192;
constexpr double kLongestContext = 1 << 24;

// "32768" or "32k"
std::optional<double> token_count(const Arguments& arguments, const std::string& option, double least) {
  if (!arguments.has(option)) return std::nullopt;
  const std::string text(io::trimmed(arguments.text(option)));
  const bool thousands = text.ends_with('k') || text.ends_with('K');
  const double count =
      io::parse_number(text.substr(0, text.size() - (thousands ? 1 : 0))).value_or(-1) * (thousands ? 1024 : 1);
  if (count < least || count > kLongestContext || count != std::floor(count)) {
    throw BadInput(fmt::format("{}: '{}' is not a number of tokens from {} to {}, such as 32768 or 32k", option, text,
                               least, kLongestContext));
  }
  return count;
}

}  // namespace

Option cards_option() {
  return {.names = "--cards", .value = "FILE", .help = "Add the cards in this JSON file to the table", .many = true};
}

std::vector<Option> model_options(bool required) {
  return {{.names = "--model",
           .value = "NAME|PATH",
           .help = "A built-in model, a config.json or a GGUF file, whose header is enough",
           .many = true,
           .required = required},
          {.names = "--weights",
           .value = "TYPE",
           .help = "Such as q8_0 or iq4_xs; by default a GGUF file's own, or q4_k_m"},
          {.names = "--context", .value = "N", .help = "Tokens that the cache must hold (default: 8192)"},
          {.names = "--depth", .value = "N", .help = "Tokens in the cache when the speed is taken (default: 0)"}};
}

cards::ModelRequest requested_models(const Arguments& arguments) {
  for (const char* option : {"--weights", "--context", "--depth"}) {
    if (arguments.has(option) && !arguments.has("--model")) throw BadInput(fmt::format("{} needs --model", option));
  }
  const double depth = token_count(arguments, "--depth", 0).value_or(0);
  const double context =
      token_count(arguments, "--context", 1).value_or(std::max(kUsualContext, depth + cards::kMicroBatch));
  if (depth > context) throw BadInput(fmt::format("--depth {} is past the end of --context {}", depth, context));
  return {plan::load_models(arguments.texts("--model"), arguments.text("--weights")), context, depth};
}

// A seller's name may have a slash too: "Tesla P40 w/ fan".
bool names_a_file(const std::string& word) {
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(word, ignored);
  const bool is_there = std::filesystem::exists(status) && !std::filesystem::is_directory(status);
  const bool is_path = word.find('/') != std::string::npos && word.find(' ') == std::string::npos;
  return is_there || word == "-" || word.ends_with(".json") || is_path;
}

}  // namespace gpubench::cli
