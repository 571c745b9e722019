// Facts are named values, which `doctor` saves and its rules read. One that is not known is left out.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "gpubench/params.hpp"

namespace gpubench::rules {

template <class T>
void set_if_known(Params& facts, std::string_view name, const std::optional<T>& value) {
  if (!value) return;
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    facts.set(name, static_cast<std::int64_t>(*value));
  } else {
    facts.set(name, *value);
  }
}

inline void set_if_known(Params& facts, std::string_view name, const std::string& text) {
  if (!text.empty()) facts.set(name, text);
}

inline void merge(Params& into, const Params& more) {
  for (const auto& [name, value] : more.entries()) into.set(name, value);
}

}  // namespace gpubench::rules
