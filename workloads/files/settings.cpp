#include "workloads/files/settings.hpp"

#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "gpubench/errors.hpp"
#include "io/text.hpp"

namespace gpubench::workloads {

std::string in_quotes(std::string_view text) {
  constexpr std::size_t kLongest = 80;
  return fmt::format("'{}{}'", io::printable(text.substr(0, kLongest)), text.size() > kLongest ? "..." : "");
}

ModelSettings ModelSettings::within(std::string_view group) const {
  ModelSettings inner;
  inner.prefix_ = full(group) + ".";
  inner.entries_.insert(entries_.lower_bound(inner.prefix_), entries_.lower_bound(full(group) + "/"));
  return inner;
}

ModelSettings ModelSettings::with_defaults(const std::map<std::string_view, Entry>& defaults) const {
  ModelSettings all = *this;
  for (const auto& [key, entry] : defaults) all.add(key, entry);
  return all;
}

bool ModelSettings::has(std::string_view key) const {
  const auto found = entries_.find(full(key));
  return found != entries_.end() && !std::holds_alternative<Null>(found->second);
}

bool ModelSettings::is_list(std::string_view key) const {
  return has(key) && std::holds_alternative<std::vector<double>>(required(key));
}

const ModelSettings::Entry& ModelSettings::required(std::string_view key) const {
  if (!has(key)) throw BadInput(fmt::format("'{}' is missing", full(key)));
  return entries_.find(full(key))->second;
}

std::int64_t ModelSettings::integer(std::string_view key, std::int64_t min, std::int64_t max,
                                    std::optional<std::int64_t> fallback) const {
  if (fallback && !has(key)) return *fallback;
  const auto* value = std::get_if<std::int64_t>(&required(key));
  if (value == nullptr || *value < min || *value > max) {
    throw BadInput(fmt::format("'{}' must be a whole number from {} to {}", full(key), min, max));
  }
  return *value;
}

double ModelSettings::positive(std::string_view key, std::optional<double> fallback) const {
  if (fallback && !has(key)) return *fallback;
  const Entry& entry = required(key);
  double value = 0;
  if (const auto* whole = std::get_if<std::int64_t>(&entry)) value = static_cast<double>(*whole);
  if (const auto* real = std::get_if<double>(&entry)) value = *real;
  if (value >= std::numeric_limits<float>::min() && value <= std::numeric_limits<float>::max()) return value;
  throw BadInput(fmt::format("'{}' must be a number above zero that fp32 can hold", full(key)));
}

bool ModelSettings::flag(std::string_view key, bool fallback) const {
  if (!has(key)) return fallback;
  if (const auto* value = std::get_if<bool>(&required(key))) return *value;
  throw BadInput(fmt::format("'{}' must be true or false", full(key)));
}

std::string ModelSettings::text(std::string_view key, std::optional<std::string> fallback) const {
  if (fallback && !has(key)) return *fallback;
  if (const auto* value = std::get_if<std::string>(&required(key))) return *value;
  throw BadInput(fmt::format("'{}' must be text", full(key)));
}

std::vector<double> ModelSettings::numbers(std::string_view key) const {
  if (!has(key)) return {};
  const Entry& entry = required(key);
  if (const auto* list = std::get_if<std::vector<double>>(&entry)) return *list;
  if (const auto* whole = std::get_if<std::int64_t>(&entry)) return {static_cast<double>(*whole)};
  if (const auto* real = std::get_if<double>(&entry)) return {*real};
  if (const auto* truth = std::get_if<bool>(&entry)) return {*truth ? 1.0 : 0.0};
  throw BadInput(fmt::format("'{}' must be a list of at most {} numbers", full(key), kLongestList));
}

std::vector<std::int64_t> ModelSettings::integers(std::string_view key) const {
  std::vector<std::int64_t> wholes;
  for (const double number : numbers(key)) {
    const bool is_whole = std::abs(number) < 0x1p53 && number == std::trunc(number);
    if (!is_whole) throw BadInput(fmt::format("'{}' must be a list of whole numbers", full(key)));
    wholes.push_back(static_cast<std::int64_t>(number));
  }
  return wholes;
}

std::vector<std::string> ModelSettings::texts(std::string_view key) const {
  if (!has(key)) return {};
  if (const auto* list = std::get_if<std::vector<std::string>>(&required(key))) return *list;
  throw BadInput(fmt::format("'{}' must be a list of names", full(key)));
}

}  // namespace gpubench::workloads
