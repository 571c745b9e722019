#include "gpubench/params.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

namespace gpubench {

std::string to_text(const Value& value) {
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
}

std::string spelling_of(const Parameter& parameter, const Value& value) {
  const auto* bytes = std::get_if<std::int64_t>(&value);
  if (parameter.kind != Parameter::Kind::bytes || bytes == nullptr || *bytes == 0) return to_text(value);
  const std::initializer_list<std::pair<const char*, std::int64_t>> units = {{"TiB", 1LL << 40},    {"GiB", 1 << 30},
                                                                             {"GB", 1'000'000'000}, {"MiB", 1 << 20},
                                                                             {"MB", 1'000'000},     {"KiB", 1 << 10}};
  for (const auto& [unit, factor] : units) {
    if (*bytes % factor == 0) return fmt::format("{}{}", *bytes / factor, unit);
  }
  return to_text(value);
}

Key<std::int64_t> integer_parameter(std::string name, std::optional<std::int64_t> fallback, std::string help,
                                    std::int64_t max, std::int64_t min) {
  return {{.name = std::move(name), .fallback = fallback, .help = std::move(help), .min = min, .max = max}};
}

Key<std::int64_t> bytes_parameter(std::string name, std::optional<std::int64_t> fallback, std::string help,
                                  std::int64_t max, std::int64_t min) {
  Key<std::int64_t> key = integer_parameter(std::move(name), fallback, std::move(help), max, min);
  key.kind = Parameter::Kind::bytes;
  return key.as_bare();
}

Key<double> seconds_parameter(std::string name, double fallback, std::string help) {
  constexpr std::int64_t kDay = 86400;
  return {{.name = std::move(name),
           .kind = Parameter::Kind::seconds,
           .fallback = fallback,
           .help = std::move(help),
           .max = kDay,
           .defines_work = false}};
}

Key<bool> flag_parameter(std::string name, bool fallback, std::string help) {
  return {{.name = std::move(name), .kind = Parameter::Kind::flag, .fallback = fallback, .help = std::move(help)}};
}

Key<std::string> text_parameter(std::string name, std::string help, Parameter::Kind kind) {
  return {{.name = std::move(name), .kind = kind, .help = std::move(help)}};
}

const Parameter* Schema::find(std::string_view name) const {
  const auto found = std::ranges::find(parameters, name, &Parameter::name);
  return found == parameters.end() ? nullptr : &*found;
}

void Params::set(std::string_view name, Value value) {
  const auto found = std::ranges::find(entries_, name, &Entry::first);
  if (found == entries_.end()) {
    entries_.emplace_back(name, std::move(value));
  } else {
    found->second = std::move(value);
  }
}

void Params::erase(std::string_view name) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.first == name; });
}

const Value* Params::find(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &Entry::first);
  return found == entries_.end() ? nullptr : &found->second;
}

const Value& Params::at(std::string_view name) const {
  const Value* value = find(name);
  if (value == nullptr) throw std::out_of_range(fmt::format("no parameter '{}'", name));
  return *value;
}

std::int64_t Params::integer(std::string_view name) const { return std::get<std::int64_t>(at(name)); }
bool Params::flag(std::string_view name) const { return std::get<bool>(at(name)); }
const std::string& Params::text(std::string_view name) const { return std::get<std::string>(at(name)); }
Precision Params::precision(std::string_view name) const { return precision_named(text(name)).value(); }

double Params::number(std::string_view name) const {
  const Value& value = at(name);
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return static_cast<double>(*whole);
  return std::get<double>(value);
}

}  // namespace gpubench
