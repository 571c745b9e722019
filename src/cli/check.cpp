// `gpubench check`
#include "cli/check.hpp"

#include <algorithm>
#include <utility>

#include "cli/outputs.hpp"
#include "gate/baselines.hpp"
#include "gate/gate_output.hpp"
#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "results/model_sizes.hpp"

namespace gpubench::cli {
namespace {

constexpr std::pair<const char*, const char*> kReportOptions[] = {
    {"--junit", "junit"}, {"--markdown", "markdown"}, {"--benchmark-json", "github-action-benchmark"}};

int check(const Arguments& arguments, const Platform& /*platform*/) {
  if (!arguments.has("--baseline"))
    throw BadInput("--baseline is required: an earlier result file, or a folder of them");
  const gate::GateOptions options = gate_options(arguments);
  const std::string path = arguments.text("NEW");
  std::vector<std::string> inputs = gate::baseline_paths(arguments.texts("--baseline"), path);
  std::vector<results::ResultFile> baselines = gate::load_baselines(inputs);
  inputs.push_back(path);
  std::vector<OutputOption> outputs = {{"--output", OutputOption::Kind::other}};
  for (const auto& [option, format] : kReportOptions) outputs.push_back({option, OutputOption::Kind::other});
  require_outputs(arguments, outputs, inputs);

  results::ResultFile file = results::load_result_file(path);
  std::vector<results::ResultFile*> all = {&file};
  for (results::ResultFile& baseline : baselines) all.push_back(&baseline);
  results::tell_models_apart(all);
  if (!file.accepted.empty())  // It is its own baseline, though a folder's copy of it was left out.
    baselines.insert(std::ranges::upper_bound(baselines, file.started, {}, &results::ResultFile::started), file);
  const gate::GateReport report = gate::check_run(file, baselines, options);
  for (const auto& [option, format] : kReportOptions) {
    if (arguments.has(option)) io::write_file(arguments.text(option), gate::format_gate(report, file, format));
  }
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

Command with_origin_options(Command command) {
  command.options.insert(
      command.options.end(),
      {{"--commit", "REVISION", "Your own project's commit, for `history` to name"},
       {.names = "--tag", .value = "TEXT", .help = "A tag such as torch=2.5; may be repeated", .many = true}});
  return command;
}

void read_origin(const Arguments& arguments, results::ResultFile& file) {
  file.commit = arguments.text("--commit");
  file.tags = arguments.texts("--tag");
  std::erase(file.tags, "");
}

Command check_command() {
  return {.name = "check",
          .summary = "Fail if a result is slower than its baselines, for CI",
          .examples = {"gpubench check new.json --baseline old.json",
                       "gpubench check new.json --baseline baselines/ --junit junit.xml --markdown summary.md"},
          .options = with_gate_options(
              {{.names = "NEW", .help = "The result file to judge", .required = true},
               format_option({"table", "json", "csv", "markdown", "junit", "github-action-benchmark"}),
               {"-o,--output", "FILE", "Write that format to a file, and print the table"},
               {"--junit", "FILE", "Also write a JUnit report"},
               {"--markdown", "FILE", "Also write the table as Markdown"},
               {"--benchmark-json", "FILE", "Also write the figures for github-action-benchmark"},
               {"--filter", "REGEX", "Judge only the cases whose id matches"}}),
          .action = check};
}

}  // namespace gpubench::cli
