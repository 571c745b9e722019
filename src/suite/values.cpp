#include "suite/values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <map>

#include "gpubench/errors.hpp"
#include "io/text.hpp"

namespace gpubench::suite {
namespace {

using Kind = Parameter::Kind;
using Units = std::map<std::string, double>;

const Units kByteUnits = {{"b", 1},     {"bytes", 1},    {"kb", 1e3},     {"mb", 1e6},     {"gb", 1e9},
                          {"tb", 1e12}, {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}};
const Units kTimeUnits = {{"ms", 1e-3}, {"s", 1}, {"sec", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
const std::map<std::string, std::string> kAliases = {
    {"float64", "fp64"}, {"double", "fp64"},   {"f64", "fp64"},           {"float32", "fp32"}, {"float", "fp32"},
    {"single", "fp32"},  {"f32", "fp32"},      {"tensorfloat32", "tf32"}, {"float16", "fp16"}, {"half", "fp16"},
    {"f16", "fp16"},     {"bfloat16", "bf16"}, {"float8", "fp8"},         {"f8", "fp8"},       {"e4m3", "fp8"},
    {"i8", "int8"},      {"i32", "int32"},     {"vit-b/16", "vit_b_16"}};

std::vector<std::string> names_of(const Units& units) {
  std::vector<std::string> names;
  for (const auto& unit : units) names.push_back(unit.first);
  return names;
}

std::optional<double> parse_quantity(std::string_view text, const Units& units) {
  text = io::trimmed(text);
  const std::size_t digits = text.find_last_of("0123456789") + 1;
  const std::optional<double> number = io::parse_number(text.substr(0, digits));
  const std::string unit = io::loose_name(text.substr(digits));
  if (!number || unit.empty()) return number;
  const auto found = units.find(unit);
  return found == units.end() ? std::nullopt : std::optional(*number * found->second);
}

// `number` is the text as a double, which is exact only up to 2^53: a larger seed must be plain digits.
std::optional<Value> whole_value(const Parameter& parameter, std::string_view text, std::optional<double> number) {
  std::int64_t value = 0;
  if (const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
      error != std::errc{} || end != text.end()) {
    if (!number || *number != std::trunc(*number) || std::abs(*number) > 0x1p53) return std::nullopt;
    value = static_cast<std::int64_t>(*number);
  }
  if (value < parameter.min || value > parameter.max) return std::nullopt;
  return value;
}

std::optional<Value> seconds_value(const Parameter& parameter, std::string_view text) {
  const std::optional<double> seconds = parse_seconds(text);
  if (!seconds || *seconds <= 0 || *seconds > static_cast<double>(parameter.max)) return std::nullopt;
  return *seconds;
}

std::optional<Value> flag_value(std::string_view text) {
  const std::string word = text.starts_with('-') ? "" : io::loose_name(text);
  if (word == "true" || word == "yes" || word == "on" || text == "1") return true;
  if (word == "false" || word == "no" || word == "off" || text == "0") return false;
  return std::nullopt;
}

std::optional<Value> choice_value(const Parameter& parameter, std::string_view text) {
  std::string name = io::loose_name(text);
  const auto alias = std::ranges::find(kAliases, name, [](const auto& one) { return io::loose_name(one.first); });
  if (alias != kAliases.end()) name = io::loose_name(alias->second);
  const auto found = std::ranges::find(parameter.choices, name, io::loose_name);
  if (found == parameter.choices.end()) return std::nullopt;
  return *found;
}

// A downloaded model's folder is often named as a built-in shape is, so a file comes first. These have always gone
// before files, and suites rely on that.
constexpr std::array<std::string_view, 9> kBeforeFiles = {"llama2-7b",   "llama3-8b",    "llama3-70b",
                                                          "llama3.2-1b", "smollm2-135m", "tinyllama-1.1b",
                                                          "tiny",        "base",         "large-v3"};

Value choice_or_path_value(const Parameter& parameter, std::string_view text, const std::filesystem::path& folder) {
  std::optional<Value> choice = choice_value(parameter, text);
  if (choice && std::ranges::count(kBeforeFiles, to_text(*choice)) > 0) return *choice;
  std::error_code error;
  std::filesystem::path path = std::filesystem::absolute(folder / text, error).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  if (!text.empty() && std::filesystem::exists(path, error)) return path.string();
  constexpr std::string_view kFamily = "whisper";
  if (const std::string name = io::loose_name(text); !choice && name.starts_with(kFamily))
    choice = choice_value(parameter, name.substr(kFamily.size()));
  if (choice) return *choice;
  throw BadInput(fmt::format("{} '{:.200}' is no built-in name, and there is no file '{:.400}'; {}", parameter.name,
                             text, path.string(), io::suggestion(text, parameter.choices)));
}

std::string expectation(const Parameter& parameter) {
  std::string values = accepted_values(parameter);
  if (parameter.kind == Kind::integer) return "a whole number, " + values;
  if (parameter.kind == Kind::bytes) return "a size such as 1GiB, 512 MB or 4096 (bytes), " + values;
  return values;
}

}  // namespace

std::optional<double> parse_bytes(std::string_view text) { return parse_quantity(text, kByteUnits); }

std::optional<double> parse_seconds(std::string_view text) { return parse_quantity(text, kTimeUnits); }

std::vector<std::string> byte_units() { return names_of(kByteUnits); }
std::vector<std::string> time_units() { return names_of(kTimeUnits); }

std::vector<std::string> aliases_of(std::string_view choice) {
  std::vector<std::string> names;
  for (const auto& [alias, meaning] : kAliases) {
    if (meaning == choice) names.push_back(alias);
  }
  return names;
}

bool may_sweep(const Parameter& parameter) { return parameter.kind != Kind::seconds || parameter.defines_work; }

Value parse_value(const Parameter& parameter, std::string_view text, const std::filesystem::path& folder) {
  if (parameter.kind != Kind::text) text = io::trimmed(text);  // A pattern's spaces count.
  std::optional<Value> value;
  switch (parameter.kind) {
    case Kind::integer: value = whole_value(parameter, text, io::parse_number(text)); break;
    case Kind::bytes: value = whole_value(parameter, text, parse_bytes(text)); break;
    case Kind::seconds: value = seconds_value(parameter, text); break;
    case Kind::flag: value = flag_value(text); break;
    case Kind::choice: value = choice_value(parameter, text); break;
    case Kind::choice_or_path: return choice_or_path_value(parameter, text, folder);
    case Kind::text:
    case Kind::words: value = std::string(text); break;
  }
  if (value) return *value;
  if (parameter.kind == Kind::choice) {
    throw BadInput(
        fmt::format("{} cannot be '{:.60}'; {}", parameter.name, text, io::suggestion(text, parameter.choices)));
  }
  const bool has_comma = text.find(',') != std::string_view::npos;
  throw BadInput(
      fmt::format("{} must be {}, not '{:.60}'{}", parameter.name, expectation(parameter), text,
                  has_comma ? "; a number has a decimal point and no commas, and a sweep is a list: [1, 2]" : ""));
}

std::string accepted_values(const Parameter& parameter) {
  switch (parameter.kind) {
    case Kind::flag: return "true or false";
    case Kind::seconds: return fmt::format("seconds above 0, up to {}", parameter.max);
    case Kind::choice: return io::joined(parameter.choices);
    case Kind::choice_or_path: return io::joined(parameter.choices) + ", or a path";
    case Kind::text: return "text";
    case Kind::words: return "a list of words";
    case Kind::integer:
    case Kind::bytes: break;
  }
  const bool unbounded = parameter.max == std::numeric_limits<std::int64_t>::max();
  return fmt::format("{} to {}", spelling_of(parameter, parameter.min),
                     unbounded ? "2^63 - 1" : spelling_of(parameter, parameter.max));
}

}  // namespace gpubench::suite
