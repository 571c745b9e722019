// The parameters of a case: how a workload declares them, and their checked values.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "gpubench/dtype.hpp"

namespace gpubench {

using Value = std::variant<bool, std::int64_t, double, std::string>;

std::string to_text(const Value& value);

// One declaration serves suite files, `key=value`, checks, `list`, the schema and titles.
struct Parameter {
  enum class Kind : std::uint8_t {
    integer,
    bytes,    // An integer that may be written as "1GiB" or "512 MB".
    seconds,  // Held as a double.
    flag,
    choice,
    choice_or_path,  // A path is relative to the suite, and arrives absolute.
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
  bool implied = false;      // Left out of the title while it has its default.
  bool bare = false;         // The title has its value without its name.

  operator std::string_view() const { return name; }
};

// Added beside a `model` that is a hash, to be shown in its place. It is no part of a case's identity.
inline constexpr std::string_view kModelName = "model_name";

// As in an id, and exact: bytes are "1GiB" where they divide.
std::string spelling_of(const Parameter& parameter, const Value& value);

// A parameter with the type that `params[key]` gives. An enum's values are in the order of the choices.
template <class T>
struct Key : Parameter {
  Key as_quiet() const { return with(&Key::quiet, true).as_implied(); }
  Key as_implied() const { return with(&Key::implied, true); }
  Key as_bare() const { return with(&Key::bare, true); }
  Key outside_id() const { return with(&Key::defines_work, false); }
  Key without_default() const { return with(&Key::fallback, std::nullopt); }

 private:
  Key with(auto Parameter::*member, auto value) const {
    Key changed = *this;
    changed.*member = value;
    return changed;
  }
};

Key<std::int64_t> integer_parameter(std::string name, std::optional<std::int64_t> fallback, std::string help,
                                    std::int64_t max = 1 << 20, std::int64_t min = 1);
Key<std::int64_t> bytes_parameter(std::string name, std::optional<std::int64_t> fallback, std::string help,
                                  std::int64_t max, std::int64_t min);
// A limit, and so no part of the id.
Key<double> seconds_parameter(std::string name, double fallback, std::string help);
Key<bool> flag_parameter(std::string name, bool fallback, std::string help);
Key<std::string> text_parameter(std::string name, std::string help, Parameter::Kind kind = Parameter::Kind::text);
// The first choice is the default.
template <class T = std::string>
Key<T> choice_parameter(std::string name, std::vector<std::string> choices, std::string help) {
  Parameter parameter{.name = std::move(name),
                      .kind = Parameter::Kind::choice,
                      .fallback = choices.front(),
                      .help = std::move(help),
                      .choices = std::move(choices)};
  return {std::move(parameter)};
}

// Every workload has these. One may declare its own, with another default.
inline const auto kSeed = integer_parameter("seed", 1, "Seed of the weights and inputs", INT64_MAX, 0).outside_id();
inline const auto kMaxTime = seconds_parameter("max_time", 5, "Seconds of sampling, at most");
inline const auto kTimeout = seconds_parameter("timeout", 300, "Seconds without progress before the case is stopped");

// Values by name, in the order they were first set. Reading an absent name throws std::out_of_range.
class Params {
 public:
  using Entry = std::pair<std::string, Value>;

  void set(std::string_view name, Value value);
  void erase(std::string_view name);
  const Value* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }

  template <class T>
  T operator[](const Key<T>& key) const {
    if constexpr (std::is_same_v<T, Precision>) {
      return precision(key);
    } else if constexpr (std::is_enum_v<T>) {
      return static_cast<T>(std::find(key.choices.begin(), key.choices.end(), text(key)) - key.choices.begin());
    } else if constexpr (std::is_same_v<T, double>) {
      return number(key);
    } else {
      return std::get<T>(at(key));
    }
  }

  // By name, for what has no declaration at hand, such as a saved result's.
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

// All that a result's identity and title need of its workload. Each workload's Registration declares it.
struct Schema {
  // The start of a title. It erases the parameters that it covers, and the others follow it.
  using Title = std::string (*)(Params&);

  std::vector<Parameter> parameters;
  Title title = nullptr;

  const Parameter* find(std::string_view name) const;
};
const Schema& schema_of(std::string_view workload);  // Empty if there is no such workload.

// One benchmark with every parameter settled.
struct Case {
  std::string workload;
  Params params;     // Published in results, so a file appears by its name alone.
  std::string path;  // Where that file or folder is. Never published.
  std::string id;
  std::vector<std::string> words;  // A command's arguments, which may hold paths. Never published.
  // The indices of the run's devices that run it together. If empty, each device runs it by itself.
  std::vector<int> ranks;
};

}  // namespace gpubench
