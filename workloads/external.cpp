// Another program's figure. It has no graph: the runner starts the command.
#include "gpubench/errors.hpp"
#include "gpubench/workload.hpp"
#include "results/other_tools.hpp"
#include "tools/external_case.hpp"

namespace gpubench::workloads::external {
namespace {

using Kind = Parameter::Kind;

std::vector<Parameter> parameters() {
  std::vector<std::string> runnable;
  for (const tools::Tool& tool : tools::all_tools()) {
    if (tool.arguments != nullptr) runnable.push_back(tool.name);
  }
  constexpr std::int64_t kDay = 86400;
  return {{.name = "tool", .kind = Kind::choice, .help = "A known tool, with its usual command", .choices = runnable},
          {.name = "name", .kind = Kind::text, .help = "What to call the case"},
          {.name = "args", .kind = Kind::words, .help = "Further arguments for the tool"},
          {.name = "command", .kind = Kind::words, .help = "A program and its arguments; no shell reads them"},
          // The digest of the command covers these two.
          {.name = "pattern",
           .kind = Kind::text,
           .help = "A regular expression whose one group is the figure; the last match counts",
           .defines_work = false},
          {.name = "pointer",
           .kind = Kind::text,
           .help = "Or a JSON pointer to the figure, such as /results/0/score",
           .defines_work = false},
          {.name = "unit", .kind = Kind::text, .help = "The figure's unit, such as frames/s or ms"},
          {.name = "metric", .kind = Kind::text, .help = "Or its key under metrics; with neither, score"},
          {.name = "better",
           .kind = Kind::choice,
           .help = "Which way is better; by default lower for a time, and else higher",
           .choices = {"higher", "lower"}},
          {.name = "repeats",
           .fallback = std::int64_t{1},
           .help = "Runs, whose median is quoted",
           .max = 1000,
           .defines_work = false},
          {.name = "timeout",
           .kind = Kind::seconds,
           .fallback = 900.0,
           .help = "Seconds that each run may take",
           .max = kDay,
           .defines_work = false}};
}

Job build(const Case& /*benchmark*/, const Target& /*target*/) { throw Unsupported("another program has no graph"); }

std::vector<Case> spread(const Case& benchmark, const Fleet& fleet) {
  if (fleet.mpi) throw Unsupported("other programs are not started under MPI");
  return {benchmark};
}

const Registration registration{
    {.name = std::string(results::kExternalWorkload),
     .summary = "Another benchmark or any command, whose figure is not verified; needs --allow-external",
     .parameters = parameters(),
     .resolve = tools::resolve_external,
     .build = build,
     .spread = spread}};

}  // namespace
}  // namespace gpubench::workloads::external
