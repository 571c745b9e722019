#include "report/report.hpp"

#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/outputs.hpp"
#include "gate/baselines.hpp"
#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/log.hpp"

namespace gpubench::cli {
namespace {

int write_report(const Arguments& arguments, const Platform&) {
  const std::string output = arguments.text("--output");
  // `report -o *.json` would otherwise replace the first result with the page.
  if (output.ends_with(".json"))
    throw BadInput(fmt::format("-o {}: a report is HTML; name a file such as report.html", output));
  const std::vector<std::string> paths = gate::baseline_paths(arguments.texts("RESULT"));
  require_outputs(arguments, {{"--output", OutputOption::Kind::other}}, paths);
  std::vector<cards::Candidate> runs;
  for (results::ResultFile& file : results::load_result_files(paths, results::Detail::all))
    runs.push_back({.typed = paths[runs.size()], .file = std::move(file)});
  io::write_file(output, report::html_report(runs, arguments.text("--title")));
  io::log_info(fmt::format("wrote {}", output));
  return kExitSuccess;
}

}  // namespace

Command report_command() {
  return {.name = "report",
          .summary = "Write one self-contained HTML page from result files",
          .examples = {"gpubench report mine.json -o report.html", "gpubench report nightly/ -o trend.html"},
          .options = {{.names = "RESULT", .help = "Result files, or folders of them", .many = true, .required = true},
                      {.names = "-o,--output", .value = "FILE", .help = "The page to write", .required = true},
                      {.names = "--title", .value = "TEXT", .help = "Its heading; by default the devices' names"}},
          .action = write_report};
}

}  // namespace gpubench::cli
