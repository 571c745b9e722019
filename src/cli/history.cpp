// `gpubench history`
#include "gate/history.hpp"

#include <fmt/format.h>

#include "cli/command.hpp"
#include "gate/history_output.hpp"
#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/log.hpp"
#include "results/model_sizes.hpp"

namespace gpubench::cli {
namespace {

int print_history(const Arguments& arguments, const Platform& /*platform*/) {
  gate::HistoryOptions options{.filter = arguments.text("--filter")};
  options.least_percent = arguments.number("--threshold", 0, 1000, "%").value_or(options.least_percent);
  std::vector<results::ResultFile> files = gate::load_baselines(gate::baseline_paths(arguments.texts("RESULTS")));
  std::vector<results::ResultFile*> runs;
  for (results::ResultFile& file : files) runs.push_back(&file);
  results::tell_models_apart(runs);
  const std::vector<gate::CardHistory> cards = gate::history_of({runs.begin(), runs.end()}, options);
  if (cards.empty() && !options.filter.empty())
    throw BadInput(fmt::format("no measured case matches the filter '{}'", options.filter));
  if (cards.empty()) {
    io::log_error("nothing was measured in any of these runs");
    return kExitFailure;
  }
  io::print(gate::format_history(cards, arguments.text("--format")));
  return kExitSuccess;
}

}  // namespace

Command history_command() {
  return {.name = "history",
          .summary = "Find when each case got slower or faster, and what changed then",
          .examples = {"gpubench history baselines/", "gpubench history nightly/*.json --filter gemm --format json"},
          .options = {{.names = "RESULTS", .help = "Result files, or folders of them", .many = true, .required = true},
                      format_option(),
                      {"--filter", "REGEX", "Only the cases whose id matches"},
                      {"--threshold", "PERCENT", "The smallest step or drift to show (default 1)"}},
          .action = print_history};
}

}  // namespace gpubench::cli
