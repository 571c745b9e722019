// The parameters of a case: how a workload declares them, and their checked values.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "gpubench/dtype.hpp"

namespace gpubench {

using Value = std::variant<bool, std::int64_t, double, std::string>;

std::string to_text(const Value& value);

// One declaration serves suite files, `key=value`, checks, `list` and the docs.
struct Parameter {
  enum class Kind : std::uint8_t {
    integer,
    bytes,    // An integer that may be written as "1GiB" or "512 MB".
    seconds,  // Held as a double.
    flag,
    choice,
    choice_or_path,  // What matches no choice is a path, relative to the suite, and arrives absolute.
    text,
    words,  // A list that is no sweep, and arrives in Case::words.
  };
  std::string name;
  Kind kind = Kind::integer;
  std::optional<Value> fallback;  // If absent, the workload's `resolve` decides, and `help` says how.
  std::string help;
  std::int64_t min = 1;  // Inclusive, for integers and bytes. Seconds are above zero and at most `max`.
  std::int64_t max = 1 << 20;
  std::vector<std::string> choices;
  bool defines_work = true;  // Part of a case's identity.
  bool quiet = false;        // Left out of the id while it has its default, so that older ids still match.
};

// Values by name, in the order they were first set. Reading an absent name throws std::out_of_range.
class Params {
 public:
  using Entry = std::pair<std::string, Value>;

  void set(std::string_view name, Value value);
  void erase(std::string_view name);
  const Value* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }

  std::int64_t integer(std::string_view name) const;
  double number(std::string_view name) const;  // An integer is a number too.
  bool flag(std::string_view name) const;
  const std::string& text(std::string_view name) const;
  Precision precision(std::string_view name = "dtype") const;

  const std::vector<Entry>& entries() const { return entries_; }

 private:
  const Value& at(std::string_view name) const;
  std::vector<Entry> entries_;
};

// One benchmark with every parameter settled.
struct Case {
  std::string workload;
  Params params;     // Published in results, so a file appears by its name alone.
  std::string path;  // Where that file or folder is. Never published.
  std::string id;
  std::vector<std::string> words;  // A command's arguments, which may hold paths. Never published.
  // Those of the run's devices that take it together, as places in their list. If empty, each device runs it by itself.
  std::vector<int> members;
};

}  // namespace gpubench
