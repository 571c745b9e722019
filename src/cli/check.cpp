// `gpubench check`
#include "cli/check.hpp"

#include "cli/outputs.hpp"
#include "gate/baselines.hpp"
#include "gate/gate_output.hpp"
#include "gpubench/errors.hpp"
#include "io/files.hpp"

namespace gpubench::cli {
namespace {

int check(const Arguments& arguments, const Platform& /*platform*/) {
  if (!arguments.has("--baseline"))
    throw BadInput("--baseline is required: an earlier result file, or a folder of them");
  const gate::GateOptions options = gate_options(arguments);
  std::vector<std::string> inputs = gate::baseline_paths(arguments.texts("--baseline"), arguments.text("NEW"));
  const std::vector<results::ResultFile> baselines = gate::load_baselines(inputs);
  inputs.push_back(arguments.text("NEW"));
  require_outputs(arguments, {{"--output", OutputOption::Kind::other}}, inputs);

  const results::ResultFile file = results::load_result_file(arguments.text("NEW"));
  const gate::GateReport report = gate::check_run(file, baselines, options);
  if (arguments.has("--output"))
    io::write_file(arguments.text("--output"), gate::format_gate(report, file, arguments.text("--format")));
  io::print(gate::format_gate(report, file, arguments.has("--output") ? "table" : arguments.text("--format")));
  return report.passed ? kExitSuccess : kExitFailure;
}

}  // namespace

std::vector<Option> with_gate_options(std::vector<Option> options) {
  options.insert(options.end(),
                 {{.names = "--baseline",
                   .value = "PATH",
                   .help = "An earlier result, or a folder of them; several teach the noise between runs",
                   .many = true},
                  {"--threshold", "PERCENT", "How much slower a case may get, unless its suite says (default 5)"},
                  {"--strict", "", "Also fail a case that is too noisy to tell"},
                  {"--allow-different-card", "", "Use other cards' baselines if this card has none"}});
  return options;
}

gate::GateOptions gate_options(const Arguments& arguments) {
  for (const std::string name : {"--threshold", "--strict", "--allow-different-card"}) {
    if (arguments.has(name) && !arguments.has("--baseline")) throw BadInput(name + " needs a --baseline");
  }
  gate::GateOptions options{.strict = arguments.has("--strict"),
                            .allow_different_card = arguments.has("--allow-different-card"),
                            .filter = arguments.text("--filter")};
  options.threshold_percent = arguments.number("--threshold", 0, 1000, "%").value_or(options.threshold_percent);
  return options;
}

Command check_command() {
  return {.name = "check",
          .summary = "Fail if a result is slower than its baselines, for CI",
          .examples = {"gpubench check new.json --baseline old.json",
                       "gpubench check new.json --baseline baselines/ --format junit -o gpubench.xml"},
          .options = with_gate_options(
              {{.names = "NEW", .help = "The result file to judge", .required = true},
               format_option({"table", "json", "csv", "markdown", "junit", "github-action-benchmark"}),
               {"-o,--output", "FILE", "Write that format to a file, and print the table"},
               {"--filter", "REGEX", "Judge only the cases whose id matches"}}),
          .action = check};
}

}  // namespace gpubench::cli
