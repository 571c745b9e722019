// Another program's figure. It has no graph: the runner starts the command.
#include "gpubench/errors.hpp"
#include "gpubench/workload.hpp"
#include "io/text.hpp"
#include "results/other_tools.hpp"
#include "tools/external_case.hpp"

namespace gpubench::workloads::external {
namespace {

std::vector<Parameter> parameters() {
  std::vector<std::string> runnable;
  for (const tools::Tool& tool : tools::all_tools()) {
    if (tool.arguments != nullptr) runnable.push_back(tool.name);
  }
  using enum Parameter::Kind;
  return {
      choice_parameter("tool", runnable, "A known tool, with its usual command").without_default(),
      text_parameter("name", "What to call the case"), text_parameter("args", "Further arguments for the tool", words),
      text_parameter("command", "A program and its arguments; no shell reads them", words),
      // The id has the digest of the command, which covers these two, and `metric`, which covers `unit` and `better`.
      text_parameter("pattern", "A regular expression whose one group is the figure; the last match counts")
          .outside_id(),
      text_parameter("pointer", "Or a JSON pointer to the figure, such as /results/0/score").outside_id(),
      text_parameter("unit", "The figure's unit, such as frames/s or ms").outside_id(),
      text_parameter("metric", "Or its key under metrics; with neither, score"),
      choice_parameter("better", {"higher", "lower"},
                       "Which way is better; by default lower for a time, and else higher")
          .without_default()
          .outside_id(),
      integer_parameter("repeats", 1, "Runs, whose median is quoted", 1000).outside_id(),
      seconds_parameter("timeout", 900, "Seconds that each run may take")};
}

// An imported result has its tool's settings for parameters. The unit stands beside the figure.
std::string title(Params& params) {
  std::vector<std::string> words;
  if (!params.has("tool")) words.emplace_back(results::kExternalWorkload);
  for (const char* name : {"tool", "name", "command", "model", "dtype", "kind", "test", "size"}) {
    if (const Value* value = params.find(name)) words.push_back(to_text(*value));
    params.erase(name);
  }
  params.erase("metric");
  return io::joined(words, " ");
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
     .spread = spread,
     .title = title,
     .kind = Workload::Kind::command}};

}  // namespace
}  // namespace gpubench::workloads::external
