// The other benchmarks that gpubench can read and run (docs/other-tools.md). A new one is a function that gives its
// Tool, and a line in tool.cpp.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gpubench/device.hpp"
#include "gpubench/result.hpp"
#include "tools/output.hpp"

namespace gpubench::tools {

using Words = std::vector<std::string>;

// In a command, this stands for an empty folder that lasts for one run.
inline constexpr std::string_view kScratch = "{scratch}";
// A whole argument that stands for DeviceInfo::api.
inline constexpr const char* kApi = "{api}";

// One figure of a tool. An output can name its host, its user and their folders anywhere, so of its text only plain
// names get in here, and a reason never quotes it.
struct Reading {
  std::string tool;       // If empty, the one whose reader this came from.
  std::string device;     // As the tool spells it. Empty if it does not say.
  int device_index = 0;   // Where it has readings of several cards.
  double device_gib = 0;  // If it says.
  bool on_cpu = false;
  Params settings;    // Two readings are the same case if these agree.
  Params conditions;  // What else it says about the run.
  Metric headline;
  Metrics metrics;
  std::vector<double> samples_s;
  std::optional<double> parameters;
  Status status = Status::ok;
  std::string reason;
  std::vector<std::string> warnings;
  std::size_t run = 0;     // Set by a reader of several.
  bool stopped = false;    // It failed for a cause that only an error in the log could tell.
  bool understood = true;  // If not, nothing is known of the run, and `reason` says what was seen.

  // These pass over what is empty or absent. Text that is no plain name is replaced by its digest.
  void set(std::string_view setting, std::string_view value);
  void note(std::string_view condition, std::string_view value);
  void add(const std::string& metric, std::optional<double> value);
  void add_headline(const Metric& metric, std::optional<double> value);
  // Cards that worked together: one name if they are alike.
  void name_devices(const Words& names);
  void count_cards(std::size_t count);
  // The first reason stays.
  void fail(std::string_view why);
  void stop(std::string_view why);
};
using Readings = std::vector<Reading>;

Reading not_understood(std::string seen);

// The last part of a path, whichever system's it is.
std::string_view file_name(std::string_view path);
// Keeps what finished, each with a warning, behind a failed reading for the run as a whole.
void mark_stopped_early(Readings& readings, std::string_view why);

// `words`, then each of the options that `args` lacks with its value, then `args`.
Words with_defaults(Words words, const std::vector<Words>& options, const Words& args);
bool has_option(const Words& args, std::string_view option);

// What a tool's lines have, as Output::line_starts takes it.
struct Markers {
  Words signs;     // Any of them marks its output.
  Words hints;     // Beside an error, any of them marks a run that got no further.
  Words openings;  // A run has each at most once, and before any of `results`.
  Words results;
  std::string ending;   // From here to `closing`, buffered openings may still come out.
  std::string closing;  // A run that has this went to its end.
  bool from_each_rank = false;
};

struct Tool {
  std::string name;
  Markers markers;
  // One of these. The reading to quote comes first. They throw BadInput for what could be read in more than one way.
  Readings (*read)(const Output& run) = nullptr;
  Readings (*read_together)(const std::vector<Output>& runs) = nullptr;

  // What follows the program's name. Null if gpubench never starts it. Throws Unsupported if `args` lack something.
  Words (*arguments)(const Words& args, bool on_gpu) = nullptr;
  Words programs;      // The first that is on the PATH runs.
  std::string source;  // Where to get it.
  std::string script;  // Saved as script.py in the scratch folder.
  std::string report;  // How the name of a file that it leaves there ends, if that has the figures.
  bool runs_in_its_folder = false;
  bool needs_other_cards = false;
  bool spans_ranks = false;  // The ranks of a job make one run of it.
  bool on_host = false;      // It loads the processor, whichever device was chosen.
};

const std::vector<Tool>& all_tools();
const Tool* find_tool(std::string_view name);

// Never empty. A reading is ok only with a headline above zero, and one that is not understood has failed.
Readings read_as(const Tool& tool, const Output& output);
// Those of every tool that the plain text is from, however its lines are prefixed: none if it is from no known one.
Readings read_any(std::string_view plain);

// The kind of error that the output tells of, in words of our own, or "".
std::string error_in(const Output& output);

// Fills in the status, figures and conditions, and marks the result as not verified.
void fill_result(Result& result, const Reading& reading);

}  // namespace gpubench::tools
