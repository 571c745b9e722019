#include "results/user_metric.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "gpubench/errors.hpp"
#include "io/text.hpp"

namespace gpubench::results {
namespace {

constexpr std::size_t kLongestKey = 60;
constexpr std::string_view kPer = "_per_";

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

// "Frames/s" is "frames_per_s".
std::string key_spelling(std::string_view text) {
  std::vector<std::string> parts(1);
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

// Keys are in ids, so this function and the next two never change.
std::string key_of_unit(const std::string& unit) {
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
  // Letter case tells bytes from bits.
  if (unit == "GB/s") return "gbps";
  if (unit == "Gb/s" || unit == "Gbps") return "gbit_per_s";
  const bool is_micro = unit.starts_with("\u00b5s") || unit.starts_with("\u03bcs");
  std::string key = fmt::format("{}{}", is_micro ? "u" : "", key_spelling(unit));
  if (key.ends_with("_per_sec") || key.ends_with("_per_second")) key.resize(key.rfind('_') + 2);
  return known.contains(key) ? known.at(key) : key;
}

bool has_time_suffix(std::string_view key) {
  return key.ends_with("_ns") || key.ends_with("_us") || key.ends_with("_ms") || key.ends_with("time_s");
}

std::string with_direction(const std::string& key, std::string better) {
  const bool is_duration = is_one_of(key.substr(0, key.find(kPer)), {"ns", "us", "ms", "s", "sec", "seconds",
                                                                     "milliseconds", "min", "minutes", "h", "hours"});
  if (better.empty() && is_duration && !key.ends_with("_per_s") && !key.ends_with("_per_day")) better = "lower";
  const bool reads_lower = has_time_suffix(key) || key.ends_with("_lower");
  return better.empty() || (better == "lower") == reads_lower ? key : key + "_" + better;
}

// 0 if the word is no unit of time.
double seconds_in(std::string_view word) {
  if (is_one_of(word, {"min", "mins", "minute", "minutes"})) return 60;
  if (is_one_of(word, {"h", "hr", "hrs", "hour", "hours"})) return 3600;
  if (is_one_of(word, {"day", "days"})) return 86400;
  constexpr std::pair<std::string_view, double> kPrefixes[] = {
      {"", 1},         {"m", 1e-3}, {"milli", 1e-3}, {"mili", 1e-3}, {"u", 1e-6},
      {"micro", 1e-6}, {"n", 1e-9}, {"nano", 1e-9},  {"p", 1e-12},   {"pico", 1e-12}};
  for (const auto& [prefix, seconds] : kPrefixes) {
    if (word.starts_with(prefix) && is_one_of(word.substr(prefix.size()), {"s", "sec", "secs", "second", "seconds"}))
      return seconds;
  }
  return 0;
}

// The same for several words. In "tokens_sec" and "min_fps" a short word is no unit, as it is in "elapsed_s".
double seconds_in_phrase(std::string_view phrase) {
  const std::vector<std::string> words = io::split(phrase, '_');
  const bool is_timed = words.size() == 1 || std::ranges::any_of(words, [](const std::string& word) {
                          return is_one_of(word, {"time", "latency", "elapsed", "duration", "runtime", "wall", "cpu",
                                                  "gpu", "mean", "median", "avg", "p50", "p90", "p95", "p99"});
                        });
  for (const std::string& word : words) {
    const double seconds = seconds_in(word);
    const bool may_be_minimum = word == "min" && &word != &words.back();
    const bool is_plain = seconds < 1 || (word.size() > 1 && word.ends_with('s'));
    if (seconds > 0 && !may_be_minimum && (is_timed || is_plain)) return seconds;
  }
  return 0;
}

std::optional<Better> direction_of(std::string_view key) {
  if (key.ends_with("_lower")) return Better::lower;
  if (key.ends_with("_higher")) return Better::higher;
  const std::size_t per = key.find(kPer);
  const std::string_view amount = key.substr(0, per);
  const double taken = seconds_in_phrase(amount);
  const double over = per == std::string_view::npos ? 0 : seconds_in(key.substr(key.rfind(kPer) + kPer.size()));
  // Of two times the shorter is the simulated one: ns/day is a rate, and hours/ns a cost.
  if (over > 0) return taken > over ? Better::lower : Better::higher;
  if (taken > 0 || has_time_suffix(key) || is_one_of(amount, {"time", "latency", "elapsed", "duration", "runtime"}))
    return Better::lower;
  const std::string_view last = key.substr(key.rfind('_') + 1);
  const bool is_rate = last.ends_with("flops") || last.ends_with("bps") ||
                       is_one_of(last, {"score", "points", "fps", "tops", "iops", "qps", "rps", "tps", "hz"});
  return is_rate ? std::optional(Better::higher) : std::nullopt;
}

std::string unit_in(std::string_view key) {
  if (key.ends_with("_lower") || key.ends_with("_higher")) key = key.substr(0, key.rfind('_'));
  if (key == "gflops") return "GFLOP/s";
  if (key == "tops") return "TOP/s";
  if (key == "mib_per_s") return "MiB/s";
  if (key.ends_with("tflops")) return "TFLOP/s";
  if (key.ends_with("gbps")) return "GB/s";
  const std::size_t per = key.rfind(kPer);
  if (per == std::string_view::npos && has_time_suffix(key)) return std::string(key.substr(key.rfind('_') + 1));
  std::string unit(key);
  if (per != std::string_view::npos) unit.replace(per, kPer.size(), "/");
  std::ranges::replace(unit, '_', ' ');
  return unit;
}

std::optional<Better> direction_of(const Params& params) {
  if (params.has("better")) return params.text("better") == "lower" ? Better::lower : Better::higher;
  return direction_of(params.has("unit") ? key_of_unit(params.text("unit")) : params.text("metric"));
}

}  // namespace

void settle_metric(Params& params) {
  if (params.has("unit") && params.has("metric")) throw BadInput("give unit or metric, not both");
  const std::string key = params.has("unit")     ? key_of_unit(params.text("unit"))
                          : params.has("metric") ? key_spelling(params.text("metric"))
                                                 : "score";
  if (key.empty() || key.size() > kLongestKey)
    throw BadInput(fmt::format("a unit or metric has 1 to {} letters and digits, as in frames/s", kLongestKey));
  params.set("metric", with_direction(key, params.has("better") ? params.text("better") : ""));
}

Metric user_metric(const Params& params) {
  const std::string& key = params.text("metric");
  const bool has_unit = params.has("unit") && params.text("unit").size() <= kLongestKey &&
                        !is_one_of(key, {"time_ms", "time_us", "time_ns"});
  return {key, has_unit ? std::string(io::trimmed(params.text("unit"))) : unit_in(key),
          direction_of(params).value_or(Better::higher)};
}

std::string direction_warning(const Params& params) {
  if (direction_of(params)) return "";
  return fmt::format("the unit '{}' is not known, so higher is taken as better; set better=higher or better=lower",
                     user_metric(params).unit);
}

const Metric* declared_headline(std::string_view key) {
  using namespace metric;
  for (const Metric* own : {&tflops, &gbps, &tokens_per_s, &examples_per_s, &output_tokens_per_s, &audio_s_per_s,
                            &latency_us, &latency_ns, &algbw_gbps, &busbw_gbps, &million_keys_per_s, &reads_per_s}) {
    if (own->key == key) return own;
  }
  return nullptr;
}

Metric metric_from_key(const std::string& key) {
  return {key, unit_in(key), direction_of(key).value_or(Better::higher)};
}

}  // namespace gpubench::results
