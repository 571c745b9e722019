// How a command declares itself. Only cli.cpp knows the library that parses the command line.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gpubench/platform.hpp"

namespace gpubench::cli {

inline constexpr int kExitSuccess = 0;
inline constexpr int kExitFailure = 1;  // A case failed, a regression, a fault found, or nothing was measured.
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitNoDevice = 3;
inline constexpr int kExitInterrupted = 130;

struct Option {
  std::string names;  // "-o,--output", or "FILES" for a positional argument.
  std::string value;  // What --help calls its value: "FILE". Empty for a flag or a positional argument.
  std::string help;
  bool many = false;  // An option that may be repeated, or a positional argument that takes all the rest.
  bool required = false;
  std::vector<std::string> choices;  // In any letter case. The first is the default.
};

Option format_option(std::vector<std::string> formats = {"table", "json", "csv", "markdown"});

// What was typed, by the last of an option's names: "--output", "FILES". Other names throw std::out_of_range.
struct Arguments {
  std::map<std::string, std::vector<std::string>> values;

  bool has(const std::string& name) const { return !texts(name).empty(); }
  const std::vector<std::string>& texts(const std::string& name) const { return values.at(name); }
  std::string text(const std::string& name) const { return has(name) ? texts(name).back() : ""; }
  // Throws BadInput for what is not a number from `min` to `max`. The `unit` may follow it.
  std::optional<double> number(const std::string& name, double min, double max, std::string_view unit = "") const;
};

struct Command {
  std::string name;
  std::string summary;                // A command without one is left out of --help.
  std::vector<std::string> examples;  // Whole command lines.
  std::vector<Option> options;
  // Returns the exit status. What it throws is printed: BadInput is status 2, UnusableDevice 3 and all else 1.
  std::function<int(const Arguments&, const Platform&)> action;
};

// In the order of --help.
std::vector<Command> commands();

}  // namespace gpubench::cli
