// `gpubench run`
#include <fmt/format.h>

#include <algorithm>

#include "cards/normality.hpp"
#include "cli/check.hpp"
#include "gate/baselines.hpp"
#include "gate/gate_output.hpp"
#include "gate/second_look.hpp"
#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/filter.hpp"
#include "io/log.hpp"
#include "io/text.hpp"
#include "results/run_output.hpp"
#include "results/table.hpp"
#include "results/teams.hpp"
#include "runner/dry_run.hpp"
#include "runner/interrupt.hpp"
#include "runner/local_runner.hpp"
#include "runner/machine.hpp"
#include "runner/session.hpp"
#include "suite/suite.hpp"

namespace gpubench {
namespace {

Suite suite_of(const std::vector<std::string>& words) {
  Suite suite = load_suite(words);
  if (suite.duplicates > 0) log_info(fmt::format("Leaving out {}.", counted(suite.duplicates, "duplicate case")));
  return suite;
}

bool runs_concurrently(const Arguments& arguments, const Fleet& fleet) {
  if (!arguments.has("--concurrent")) return false;
  if (fleet.mpi) log_warning("--concurrent adds nothing under MPI, where the ranks run each case at once");
  if (!fleet.mpi && fleet.devices.size() == 1) log_warning("--concurrent adds nothing on one device");
  return !fleet.mpi && fleet.devices.size() > 1;
}

GateReport gate(Session& session, Runner& runner, const std::vector<Task>& tasks,
                const std::vector<ResultFile>& baselines, const GateOptions& options) {
  return check_with_repeats(session.file(), baselines, options, [&](const std::string& id, const DeviceInfo& device) {
    const auto is_there = [&](int place) { return session.file().devices[place].id == device.id; };
    const auto task = std::ranges::find_if(
        tasks, [&](const Task& one) { return one.benchmark.id == id && std::ranges::any_of(one.places, is_there); });
    if (interrupted() || session.cut_short() || task == tasks.end()) return false;
    log_info(fmt::format("Measuring {} again, as it looks slower.", id));
    session.run({*task}, runner);
    return true;
  });
}

// Beside the results for people, and on standard error where a program reads those.
void print_aside(const std::string& text, const std::string& format) {
  if (format == "json" || format == "csv") {
    if (!text.empty()) log_info(trimmed(text));
  } else {
    print(text);
  }
}

void print_results(const ResultFile& file, const std::optional<GateReport>& report, const std::string& format) {
  print(format_results(file, format));
  const std::string_view style = format == "markdown" ? "markdown" : "table";
  for (const DeviceInfo* subject : subjects_of(file)) {
    for (const Normality& normality : judge_cards(file, *subject))
      print_aside(render_line(normality.line, style), format);
  }
  if (report) print_aside('\n' + format_gate(*report, file, style), format);
}

int status_of(const ResultFile& file) {
  const auto count = [&](Status status) { return std::ranges::count(file.results, status, &Result::status); };
  if (count(Status::failed) > 0) {
    log_error(fmt::format("{} of {} failed", count(Status::failed), counted(file.results.size(), "case")));
  } else if (count(Status::ok) == 0) {
    log_error("nothing was measured: every case was skipped");
  } else {
    return kExitSuccess;
  }
  return kExitFailure;
}

int run(const Arguments& arguments, const Platform& platform) {
  const std::string format = arguments.text("--format");
  const DeviceChoice choice = DeviceChoice::parse(arguments.text("--device"));
  const IdFilter filter(arguments.text("--filter"));
  const RunOptions options{.max_temperature_c = arguments.number("--max-temp", 1, 150),
                           .profile = arguments.has("--profile") || arguments.has("--trace")};
  std::optional<Suite> suite;
  if (arguments.has("SUITE")) suite = suite_of(arguments.texts("SUITE"));
  const GateOptions limits = gate_options(arguments);
  std::vector<std::string> inputs = baseline_paths(arguments.texts("--baseline"));
  const std::vector<ResultFile> baselines = load_baselines(inputs);
  if (suite) inputs.push_back(suite->file);
  arguments.require_outputs({"--output", "--trace"}, inputs);

  const Machine machine = inspect_machine(platform, choice.look());
  const std::vector<DeviceInfo> devices = select_devices(machine, choice);
  if (!suite) suite = suite_of({std::ranges::any_of(devices, &DeviceInfo::is_gpu) ? "standard" : "smoke"});
  const Fleet fleet{devices};
  const std::vector<Task> tasks = plan_tasks(suite->cases, fleet, runs_concurrently(arguments, fleet), filter);
  for (const DeviceInfo& device : devices) {
    if (!baselines.empty())
      baselines_for(device, baselines, limits.allow_different_card);  // Throws before the run, not after it.
  }
  if (arguments.has("--dry-run")) {
    print(dry_run(tasks, devices, format));
    return kExitSuccess;
  }

  ResultFile header = new_result_file(machine, devices);
  header.label = arguments.text("--label");
  header.suite = suite->name;
  header.filter = arguments.text("--filter");
  Session session(std::move(header), arguments.text("--output"));
  LocalRunner runner(devices, options);
  session.run(tasks, runner);
  std::optional<GateReport> report;
  if (!baselines.empty() && !interrupted()) report = gate(session, runner, tasks, baselines, limits);
  const bool saved = session.finish();
  print_results(session.file(), report, format);
  if (arguments.has("--trace")) write_file(arguments.text("--trace"), chrome_trace(session.file()));
  if (interrupted()) return kExitInterrupted;
  const int status = status_of(session.file());
  return saved && (!report || report->passed) ? status : kExitFailure;
}

}  // namespace

Command run_command() {
  return {
      .name = "run",
      .summary = "Measure a suite or one workload",
      .examples = {"gpubench run quick -o mine.json", "gpubench run my-suite.yaml --filter fp16 --dry-run",
                   "gpubench run gemm size=4096,8192 dtype=fp16 -d cuda:0",
                   "gpubench run quick -d all --baseline baselines/ -o new.json"},
      .options = with_gate_options(
          {{.names = "SUITE",
            .help = "A JSON or YAML file, - for standard input, a built-in name, or WORKLOAD key=value... "
                    "(default: standard on a GPU, smoke on a CPU)",
            .many = true},
           {"-d,--device", "DEVICES", "cuda:N[,cuda:M], all (GPUs only) or cpu (default: every GPU, or else the CPU)"},
           {"-o,--output", "FILE", "Save the result as JSON, after each case"},
           format_option(),
           {"--concurrent", "", "After each card alone, run the cases on all at once"},
           {"--filter", "REGEX", "Run only the cases whose id matches"},
           {"--dry-run", "", "List the cases, the memory they need and a rough duration"},
           {"--label", "TEXT", "A name for this run in comparisons and reports"},
           {"--max-temp", "CELSIUS",
            "Stop loading a card at this temperature (default: just under its slowdown point)"},
           {"--profile", "", "Also time each op, against the roofline"},
           {"--trace", "FILE", "Profile, and save a trace for chrome://tracing or Perfetto"}}),
      .action = run};
}

}  // namespace gpubench
