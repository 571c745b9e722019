// `gpubench import`
#include "tools/import.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cards/names.hpp"
#include "cli/check.hpp"
#include "cli/command.hpp"
#include "cli/outputs.hpp"
#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/log.hpp"
#include "io/text.hpp"
#include "results/run_output.hpp"
#include "runner/machine.hpp"
#include "runner/saver.hpp"
#include "tools/output.hpp"

namespace gpubench::cli {
namespace {

const cards::Card* given_card(const Arguments& arguments) {
  if (!arguments.has("--card")) return nullptr;
  const cards::NamedCard named = cards::card_named(cards::builtin_cards(), arguments.text("--card"));
  if (!named.remark.empty()) io::log_info(named.remark);
  return named.card;
}

int import_files(const Arguments& arguments, const Platform& /*platform*/) {
  const cards::Card* card = given_card(arguments);
  require_outputs(arguments, {{"--output"}}, arguments.texts("FILE"));
  results::ResultFile file =
      devices::new_result_file({}, {});  // The tools may have run elsewhere, so this host is left out.
  file.label = arguments.text("--label");
  read_origin(arguments, file);
  file.complete = true;
  for (const std::string& path : arguments.texts("FILE")) {
    const std::string printed = io::read_text_file(path, tools::kMaxOutputBytes);
    try {
      tools::import_output(file, printed, card);
    } catch (const BadInput& error) {
      throw BadInput(fmt::format("{}: {}", path == "-" ? "standard input" : path, error.what()));
    }
  }
  const bool saved = runner::ResultSaver(arguments.text("--output")).finish(file);
  io::print(results::format_results(file, arguments.text("--format")));
  const auto count = [&](Status status) { return std::ranges::count(file.results, status, &Result::status); };
  if (count(Status::failed) == 0 && count(Status::ok) > 0) return saved ? kExitSuccess : kExitFailure;
  io::log_error(count(Status::failed) == 0 ? "nothing was measured: every result was skipped"
                                           : fmt::format("{} of {} failed", count(Status::failed),
                                                         io::counted(file.results.size(), "result")));
  return kExitFailure;
}

}  // namespace

Command import_command() {
  return {
      .name = "import",
      .summary = "Read other benchmarks' output into a result file",
      .examples = {"gpubench import llama-bench.json gpu-burn.log -o theirs.json",
                   "sysbench cpu run | gpubench import -"},
      .options = {{.names = "FILE",
                   .help = "What llama-bench, Blender's benchmark, gpu-burn or another known tool wrote; - for "
                           "standard input",
                   .many = true,
                   .required = true},
                  {"-o,--output", "FILE", "Save the result as JSON"},
                  format_option(),
                  {"--label", "TEXT", "A name for these results in comparisons and reports"},
                  {"--card", "NAME", "The card that ran them, where an output names none, or only its model or maker"}},
      .action = import_files};
}

}  // namespace gpubench::cli
