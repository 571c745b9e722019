// `gpubench accept`
#include <fmt/format.h>

#include <algorithm>

#include "cli/command.hpp"
#include "gate/acceptance.hpp"
#include "io/files.hpp"
#include "io/log.hpp"
#include "io/text.hpp"

namespace gpubench::cli {
namespace {

int accept_run(const Arguments& arguments, const Platform& /*platform*/) {
  const std::string filter = arguments.text("--filter");
  const auto [path, file] = gate::accept(arguments.text("FOLDER"), arguments.text("RESULT"), filter);
  const io::IdFilter wanted(filter);
  const std::size_t failed = std::ranges::count_if(
      file.results, [&](const Result& result) { return result.status == Status::failed && wanted.passes(result.id); });
  if (failed > 0)
    io::log_warning(fmt::format("{} failed in it, which `check` now allows", io::counted(failed, "case")));
  io::print(
      io::printable(fmt::format("Accepted {} as the level for {}.", path,
                                filter.empty() ? "every case" : fmt::format("the cases that match '{}'", filter))) +
      '\n');
  return kExitSuccess;
}

}  // namespace

Command accept_command() {
  return {
      .name = "accept",
      .summary = "Make a run the level that `check` judges by, and keep the history",
      .examples = {"gpubench accept baselines/", "gpubench accept baselines/ new.json --filter gemm"},
      .options = {{.names = "FOLDER", .help = "The folder of baselines", .required = true},
                  {.names = "RESULT", .help = "The run, which is added to the folder (default: the folder's newest)"},
                  {"--filter", "REGEX", "Accept only the cases whose id matches"}},
      .action = accept_run};
}

}  // namespace gpubench::cli
