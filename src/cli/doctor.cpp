// `gpubench doctor`
#include <algorithm>
#include "cards/names.hpp"
#include "cli/command.hpp"
#include "cli/launch.hpp"
#include "cli/outputs.hpp"
#include "cli/shared_options.hpp"
#include "doctor/diagnose.hpp"
#include "doctor/diagnosis_output.hpp"
#include "doctor/examine.hpp"
#include "doctor/probes.hpp"
#include "doctor/ranks.hpp"
#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/log.hpp"
#include "runner/saver.hpp"

namespace gpubench::cli {
namespace {

int save_and_print(const Arguments& arguments, results::ResultFile& file) {
  file.label = arguments.text("--label");
  const bool saved = runner::ResultSaver(arguments.text("--output")).finish(file);
  const std::string format = arguments.text("--format");
  io::print(format == "json" ? results::to_json_text(file)
                             : doctor::format_diagnosis(file, format, arguments.has("--against"), io::is_verbose()));
  if (!file.complete) return kExitInterrupted;
  return doctor::has_fault(file.diagnosis) || !saved ? kExitFailure : kExitSuccess;
}

int run_doctor(const Arguments& arguments, const Platform& platform) {
  const Launch how{.choice = devices::DeviceChoice::parse(arguments.text("--device")), .with_unusable = true};
  if (mpi_rank() != 0) return launch(platform, how, nullptr);
  doctor::Examination examination = examination_of(arguments);
  const std::string probes = arguments.text("--probes");
  examination.probe_cards = probes == "all" || probes == "cards";
  examination.probe_host = probes == "all" || probes == "host";
  examination.data_dir = arguments.text("--data-dir");
  if (arguments.has("--data-dir") && examination.data_dir.empty()) throw BadInput("--data-dir needs a folder");
  std::optional<results::ResultFile> other;
  if (arguments.has("--against")) other = results::load_result_file(arguments.text("--against"));
  require_outputs(arguments, {{"--output"}}, {arguments.text("--against")});

  if (mpi_ranks() > 1) {
    if (!examination.data_dir.empty()) doctor::disk_probes(examination.data_dir);  // Throws if it is no folder.
    return launch(platform, how, [&](results::ResultFile file, process::Transport& ranks) {
      const bool lost_a_rank = !doctor::examine_ranks(ranks, examination, other, file);
      const int status = save_and_print(arguments, file);
      return lost_a_rank ? kExitFailure : status;
    });
  }
  results::ResultFile file = doctor::examine(platform, examination);
  file.diagnosis = doctor::diagnose(file);
  if (other) file.diagnosis.differences = doctor::differences(file, *other);
  const int status = save_and_print(arguments, file);
  if (file.complete) doctor::require_named(examination, file);
  return status;
}

}  // namespace

doctor::Examination examination_of(const Arguments& arguments) {
  doctor::Examination examination{.devices = devices::DeviceChoice::parse(arguments.text("--device")),
                                  .expected_card = arguments.text("--expect"),
                                  .max_temperature_c = arguments.number("--max-temp", 1, 150)};
  if (arguments.has("--expect")) {
    cards::card_named(cards::builtin_cards(), examination.expected_card);
    if (examination.devices.look() == devices::Look::cpu_only)
      throw BadInput("--expect is about a card, and -d cpu looks at none");
  }
  return examination;
}

Command doctor_command() {
  return {
      .name = "doctor",
      .summary = "Find out why a card is slow, or whether it is what it claims to be",
      .examples = {"gpubench doctor", "gpubench doctor --expect a100-sxm4-80gb --data-dir /data -o rented.json",
                   "gpubench doctor --against good.json"},
      .options = {{"-d,--device", "DEVICES",
                   devices::id_syntax() + ", all, or cpu for the host alone (default: every GPU)"},
                  {"-o,--output", "FILE", "Save the facts, probes and findings as a result file"},
                  format_option({"table", "json", "markdown"}),
                  {"--expect", "CARD", "The card that was paid for; another model or memory size is a fault"},
                  {"--against", "FILE", "Rank the differences from a machine that was saved with -o"},
                  {"--data-dir", "FOLDER", "Also measure reads from this folder, past the page cache"},
                  {.names = "--probes",
                   .value = "WHICH",
                   .help = "What to put under load; none only reads facts",
                   .choices = {"all", "cards", "host", "none"}},
                  {"--label", "TEXT", "A name for this machine in comparisons and reports"},
                  {"--max-temp", "CELSIUS", "Stop loading a card at this temperature (default: its slowdown point)"}},
      .action = run_doctor};
}

}  // namespace gpubench::cli
