#include "report/report.hpp"

#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/outputs.hpp"
#include "gate/baselines.hpp"
#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/log.hpp"
#include "report/buying_pages.hpp"
#include "results/model_sizes.hpp"

namespace gpubench::cli {
namespace {

constexpr std::size_t kLongestInput = std::size_t{256} << 20;

// It may be a pipe, so it is read once.
std::string page_of_one(const std::string& path, const std::string& title) {
  const std::string name = path == "-" ? "standard input" : path;
  const std::string text = io::read_text_file(path, kLongestInput);
  try {
    if (std::optional<std::string> page = report::buying_page(text, title)) return std::move(*page);
  } catch (const BadInput& error) {
    throw BadInput(fmt::format("{}: {}", name, error.what()));
  }
  const cards::Candidate run{.typed = path, .file = results::parse_result_file(text, name)};
  return report::html_report({&run, 1}, title);
}

std::string page_of(const std::vector<std::string>& paths, const std::string& title) {
  if (paths.size() == 1) return page_of_one(paths.front(), title);
  std::vector<cards::Candidate> runs;
  std::vector<results::ResultFile> files = results::load_result_files(paths, results::Detail::all);
  std::vector<results::ResultFile*> all;
  for (results::ResultFile& file : files) all.push_back(&file);
  results::tell_models_apart(all);
  for (results::ResultFile& file : files) runs.push_back({.typed = paths[runs.size()], .file = std::move(file)});
  return report::html_report(runs, title);
}

int write_report(const Arguments& arguments, const Platform&) {
  const std::string output = arguments.text("--output");
  // `report -o *.json` would otherwise replace the first result with the page.
  if (output.ends_with(".json"))
    throw BadInput(fmt::format("-o {}: a report is HTML; name a file such as report.html", output));
  const std::vector<std::string> paths = gate::baseline_paths(arguments.texts("RESULT"));
  require_outputs(arguments, {{"--output", OutputOption::Kind::other}}, paths);
  io::write_file(output, page_of(paths, arguments.text("--title")));
  io::log_info(fmt::format("wrote {}", output));
  return kExitSuccess;
}

}  // namespace

Command report_command() {
  return {.name = "report",
          .summary = "Write one self-contained HTML page from result files, a plan or a comparison",
          .examples = {"gpubench report mine.json -o report.html", "gpubench report nightly/ -o trend.html"},
          .options = {{.names = "RESULT",
                       .help = "Result files or folders of them, or the JSON of one plan or comparison",
                       .many = true,
                       .required = true},
                      {.names = "-o,--output", .value = "FILE", .help = "The page to write", .required = true},
                      {.names = "--title", .value = "TEXT", .help = "Its heading; by default the devices' names"}},
          .action = write_report};
}

}  // namespace gpubench::cli
