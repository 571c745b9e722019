#include "gpubench/params.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

namespace gpubench {

std::string to_text(const Value& value) {
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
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
