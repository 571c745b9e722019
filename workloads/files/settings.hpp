// The named values in a config.json or a GGUF header, read with checks. Every failed check is BadInput.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "gpubench/errors.hpp"

namespace gpubench::workloads {

// A model that may well be sound, but has something that gpubench does not compute.
struct UnsupportedModel : BadInput {
  using BadInput::BadInput;
};

// Text from a file, made safe for a message: short, printable and in quotes.
std::string in_quotes(std::string_view text);

class ModelSettings {
 public:
  static constexpr std::size_t kLongestList = 4096;
  struct Null {};
  struct Group {};  // An object, or a list that is mixed or longer than kLongestList.
  using Entry =
      std::variant<Null, Group, bool, std::int64_t, double, std::string, std::vector<double>, std::vector<std::string>>;

  // False if the key was there already.
  bool add(std::string_view key, Entry entry) { return entries_.emplace(full(key), std::move(entry)).second; }
  // The settings whose keys begin with "group.", without that. Messages still give the whole key.
  ModelSettings within(std::string_view group) const;
  ModelSettings with_defaults(const std::map<std::string_view, Entry>& defaults) const;

  // A null counts as absent everywhere but here.
  bool mentions(std::string_view key) const { return entries_.contains(full(key)); }
  bool has(std::string_view key) const;
  bool is_list(std::string_view key) const;  // Of numbers.

  // Without a fallback the key is required.
  std::int64_t integer(std::string_view key, std::int64_t min, std::int64_t max,
                       std::optional<std::int64_t> fallback = {}) const;
  double positive(std::string_view key, std::optional<double> fallback = {}) const;
  bool flag(std::string_view key, bool fallback) const;
  std::string text(std::string_view key, std::optional<std::string> fallback = {}) const;

  // Lists, which are empty if absent. A lone number is a list of one, and true is 1.
  std::vector<double> numbers(std::string_view key) const;
  std::vector<std::int64_t> integers(std::string_view key) const;
  std::vector<std::string> texts(std::string_view key) const;

  std::string full(std::string_view key) const { return prefix_ + std::string(key); }

 private:
  const Entry& required(std::string_view key) const;
  std::map<std::string, Entry, std::less<>> entries_;
  std::string prefix_;
};

}  // namespace gpubench::workloads
