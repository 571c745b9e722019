// `gpubench inspect`
#include "inspect/inspect.hpp"

#include "burn/burn.hpp"
#include "cli/command.hpp"
#include "cli/launch.hpp"
#include "cli/outputs.hpp"
#include "cli/shared_options.hpp"
#include "inspect/verdict.hpp"
#include "io/files.hpp"
#include "report/report.hpp"

namespace gpubench::cli {
namespace {

int inspect_cards(const Arguments& arguments, const Platform& platform) {
  if (mpi_rank() != 0) return kExitSuccess;
  if (mpi_ranks() > 1) throw BadInput("inspect takes all the cards of one host; start it once on each, without MPI");
  const inspect::Options options{examination_of(arguments), burn::make_case(burn_options(arguments)),
                                 arguments.text("--label")};
  require_outputs(arguments, {{"--output"}, {"--report", OutputOption::Kind::other}}, {});

  runner::ResultSaver saver(arguments.text("--output"));
  const results::ResultFile file = inspect::run(platform, options, saver);
  const bool saved = saver.finish(file);
  const std::string format = arguments.text("--format");
  io::print(format == "json" ? results::to_json_text(file) : inspect::format_verdict(file, format));
  if (arguments.has("--report")) {
    const std::vector<cards::Candidate> runs = {{.typed = "inspect", .file = file}};
    io::write_file(arguments.text("--report"), report::html_report(runs, ""));
  }
  if (!saved || file.verdict == results::Verdict::return_card) return kExitFailure;
  if (!file.complete) return kExitInterrupted;
  doctor::require_named(options.examination, file);
  return file.verdict == results::Verdict::keep ? kExitSuccess : kExitFailure;
}

}  // namespace

Command inspect_command() {
  return {
      .name = "inspect",
      .summary = "Test a card that has just arrived, and say whether to keep or return it",
      .examples = {"gpubench inspect --expect p40 -o p40.json --report p40.html",
                   "gpubench inspect -d " + devices::example_id(1) + " --duration 1h"},
      .options = {{"-d,--device", "DEVICES", devices::id_syntax() + ", all or cpu (default: every GPU)"},
                  {"--duration", "TIME", "How long the burn-in takes, such as 90s, 10m or 2h (default: 10m)"},
                  {"--memory", "SIZE", "Memory to test (default: all that is free on a GPU, 1GiB on the CPU)"},
                  {"--expect", "CARD", "What the listing promised; another model or memory size is RETURN"},
                  {"-o,--output", "FILE", "Save the verdict and all measurements as a result file"},
                  {"--report", "FILE", "Write an HTML page that leads with the verdict"},
                  format_option({"table", "json", "markdown"}),
                  {"--label", "TEXT", "A name for this card in reports"},
                  {"--max-temp", "CELSIUS", "Stop loading a card at this temperature (default: its slowdown point)"}},
      .action = inspect_cards};
}

}  // namespace gpubench::cli
