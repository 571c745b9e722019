#include "workloads/files/settings.hpp"

#include <fmt/format.h>

#include <limits>

#include "gpubench/errors.hpp"
#include "io/text.hpp"

namespace gpubench::workloads {

std::string in_quotes(std::string_view text) {
  constexpr std::size_t kLongest = 80;
  return fmt::format("'{}{}'", io::printable(text.substr(0, kLongest)), text.size() > kLongest ? "..." : "");
}

bool ModelSettings::has(std::string_view key) const {
  const auto found = entries_.find(key);
  return found != entries_.end() && !std::holds_alternative<Null>(found->second);
}

const ModelSettings::Entry& ModelSettings::required(std::string_view key) const {
  if (!has(key)) throw BadInput(fmt::format("'{}' is missing", key));
  return entries_.find(key)->second;
}

std::int64_t ModelSettings::integer(std::string_view key, std::int64_t min, std::int64_t max,
                                    std::optional<std::int64_t> fallback) const {
  if (fallback && !has(key)) return *fallback;
  const auto* value = std::get_if<std::int64_t>(&required(key));
  if (value == nullptr || *value < min || *value > max) {
    throw BadInput(fmt::format("'{}' must be a whole number from {} to {}", key, min, max));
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
  throw BadInput(fmt::format("'{}' must be a number above zero that fp32 can hold", key));
}

bool ModelSettings::flag(std::string_view key, bool fallback) const {
  if (!has(key)) return fallback;
  if (const auto* value = std::get_if<bool>(&required(key))) return *value;
  throw BadInput(fmt::format("'{}' must be true or false", key));
}

std::string ModelSettings::text(std::string_view key, std::optional<std::string> fallback) const {
  if (fallback && !has(key)) return *fallback;
  if (const auto* value = std::get_if<std::string>(&required(key))) return *value;
  throw BadInput(fmt::format("'{}' must be text", key));
}

}  // namespace gpubench::workloads
