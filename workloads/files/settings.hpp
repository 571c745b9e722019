// The named values in a config.json or a GGUF header, read with checks. Every failed check is BadInput.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

namespace gpubench::workloads {

// Text from a file, made safe for a message: short, printable and in quotes.
std::string in_quotes(std::string_view text);

class ModelSettings {
 public:
  struct Null {};
  struct Group {};  // A list or an object.
  using Entry = std::variant<Null, Group, bool, std::int64_t, double, std::string>;

  // False if the key was there already.
  bool add(std::string key, Entry entry) { return entries_.emplace(std::move(key), std::move(entry)).second; }

  // A null counts as absent everywhere but here.
  bool mentions(std::string_view key) const { return entries_.contains(key); }
  bool has(std::string_view key) const;

  // Without a fallback the key is required.
  std::int64_t integer(std::string_view key, std::int64_t min, std::int64_t max,
                       std::optional<std::int64_t> fallback = {}) const;
  double positive(std::string_view key, std::optional<double> fallback = {}) const;
  bool flag(std::string_view key, bool fallback) const;
  std::string text(std::string_view key, std::optional<std::string> fallback = {}) const;

 private:
  const Entry& required(std::string_view key) const;
  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace gpubench::workloads
