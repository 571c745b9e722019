// `gpubench run`
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "cards/normality.hpp"
#include "cli/check.hpp"
#include "cli/cli.hpp"
#include "cli/outputs.hpp"
#include "gate/baselines.hpp"
#include "gate/gate_output.hpp"
#include "gate/lost_cards.hpp"
#include "gate/second_look.hpp"
#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/filter.hpp"
#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "io/text.hpp"
#include "results/engines.hpp"
#include "results/run_output.hpp"
#include "results/table.hpp"
#include "results/teams.hpp"
#include "runner/dry_run.hpp"
#include "runner/external.hpp"
#include "runner/local_runner.hpp"
#include "runner/machine.hpp"
#include "runner/mpi_runner.hpp"
#include "runner/session.hpp"
#include "suite/suite.hpp"
#include "tools/llama_cpp_command.hpp"

namespace gpubench::cli {
namespace {

suite::Suite suite_of(const std::vector<std::string>& words) {
  suite::Suite suite = suite::load_suite(words);
  if (suite.duplicates > 0)
    io::log_info(fmt::format("Leaving out {}.", io::counted(suite.duplicates, "duplicate case")));
  return suite;
}

bool runs_concurrently(const Arguments& arguments, const Fleet& fleet) {
  if (!arguments.has("--concurrent")) return false;
  if (fleet.mpi) io::log_warning("--concurrent adds nothing under MPI, where the ranks run each case at once");
  if (!fleet.mpi && fleet.devices.size() == 1) io::log_warning("--concurrent adds nothing on one device");
  return !fleet.mpi && fleet.devices.size() > 1;
}

gate::GateReport gate(runner::Session& session, runner::Runner& runner, const std::vector<runner::Task>& tasks,
                      const std::vector<results::ResultFile>& baselines, const gate::GateOptions& options) {
  return check_with_repeats(session.file(), baselines, options, [&](const std::string& id, const DeviceInfo& device) {
    const auto is_there = [&](int place) { return session.file().devices[place].id == device.id; };
    const auto task = std::ranges::find_if(tasks, [&](const runner::Task& one) {
      return one.benchmark.id == id && std::ranges::any_of(one.places, is_there);
    });
    if (io::interrupted() || session.broken() || task == tasks.end()) return false;
    io::log_info(fmt::format("Measuring {} again, as it looks slower.", id));
    session.run({*task}, runner);
    return true;
  });
}

// Beside the results for people, and on standard error where a program reads those.
void print_aside(const std::string& text, const std::string& format) {
  if (format == "json" || format == "csv") {
    if (!text.empty()) io::log_info(io::trimmed(text));
  } else {
    io::print(text);
  }
}

void print_results(const results::ResultFile& file, const std::optional<gate::GateReport>& report,
                   const std::string& format) {
  io::print(results::format_results(file, format, io::is_verbose()));
  const std::string_view style = format == "markdown" ? "markdown" : "table";
  for (const DeviceInfo* subject : results::subjects_of(file)) {
    for (const cards::Normality& normality : cards::judge_cards(file, *subject))
      print_aside(results::render_line(normality.line, style, results::kScreenWidth), format);
  }
  if (report) print_aside('\n' + gate::format_gate(*report, file, style), format);
}

int status_of(const results::ResultFile& file) {
  const auto count = [&](Status status) { return std::ranges::count(file.results, status, &Result::status); };
  if (count(Status::failed) > 0) {
    io::log_error(fmt::format("{} of {} failed", count(Status::failed), io::counted(file.results.size(), "case")));
  } else if (count(Status::ok) == 0) {
    io::log_error("nothing was measured: every case was skipped");
  } else {
    return kExitSuccess;
  }
  return kExitFailure;
}

// All that can be checked before a device is touched.
struct Request {
  const Arguments& arguments;
  devices::DeviceChoice choice = devices::DeviceChoice::parse(arguments.text("--device"));
  io::IdFilter filter{arguments.text("--filter")};
  runner::RunOptions options{.max_temperature_c = arguments.number("--max-temp", 1, 150),
                             .profile = arguments.has("--profile") || arguments.has("--trace"),
                             .allow_external = arguments.has("--allow-external")};
  std::optional<suite::Suite> suite;
  gate::GateOptions limits;
  std::vector<results::ResultFile> baselines;
};

Request request_of(const Arguments& arguments) {
  Request request{arguments};
  if (arguments.has("SUITE")) request.suite = suite_of(arguments.texts("SUITE"));
  if (request.suite && !request.suite->built_in && !request.options.allow_external && !arguments.has("--dry-run"))
    runner::refuse_external(request.suite->cases, request.filter);
  if (arguments.has("--llama-bench")) {
    request.options.llama_bench = tools::named_llama_bench(arguments.text("--llama-bench"));
    const auto uses_it = [](const Case& benchmark) { return results::is_llama_cpp(benchmark.params); };
    if (!request.suite || std::ranges::none_of(request.suite->cases, uses_it))
      io::log_warning("--llama-bench adds nothing without a case of llm with engine=llama.cpp");
  }
  request.limits = gate_options(arguments);
  std::vector<std::string> inputs = gate::baseline_paths(arguments.texts("--baseline"));
  request.baselines = gate::load_baselines(inputs);
  if (request.suite) {
    std::set<std::string> files = {request.suite->file};
    for (const Case& benchmark : request.suite->cases) {
      if (!benchmark.path.empty()) files.insert({benchmark.path, benchmark.path + "/config.json"});
    }
    inputs.insert(inputs.end(), files.begin(), files.end());
  }
  require_outputs(arguments, {{"--output"}, {"--trace", OutputOption::Kind::other}}, inputs);
  return request;
}

std::vector<runner::Task> tasks_of(Request& request, const Fleet& fleet) {
  if (!request.suite)
    request.suite = suite_of({std::ranges::any_of(fleet.devices, &DeviceInfo::is_gpu) ? "standard" : "smoke"});
  for (const DeviceInfo& device : fleet.devices) {
    if (!request.baselines.empty())  // Throws before the run, not after it.
      gate::baselines_for(device, request.baselines, request.limits.allow_different_card);
  }
  return runner::plan_tasks(request.suite->cases, fleet, runs_concurrently(request.arguments, fleet), request.filter);
}

int measure_and_print(Request& request, results::ResultFile header, runner::Runner& runner, bool mpi) {
  const Arguments& arguments = request.arguments;
  const std::vector<runner::Task> tasks = tasks_of(request, {header.devices, mpi});
  header.label = arguments.text("--label");
  header.suite = request.suite.value().name;
  header.filter = arguments.text("--filter");
  read_origin(arguments, header);
  header.named_devices = request.choice.ids;
  std::erase(header.named_devices, "all");
  gate::record_lost_cards(header, request.baselines);
  runner::Session session(std::move(header), arguments.text("--output"));
  session.run(tasks, runner);
  std::optional<gate::GateReport> report;
  if (!request.baselines.empty() && !io::interrupted())
    report = gate(session, runner, tasks, request.baselines, request.limits);
  const bool saved = session.finish();
  print_results(session.file(), report, arguments.text("--format"));
  if (arguments.has("--trace")) io::write_file(arguments.text("--trace"), results::chrome_trace(session.file()));
  if (io::interrupted() && !session.broken()) return kExitInterrupted;
  const int status = status_of(session.file());
  if (!mpi) devices::require_named(request.choice, session.file().devices);
  return saved && (!report || report->passed) ? status : kExitFailure;
}

// Rank 0 alone reads the suite and the baselines, and sends the others each case.
int follow_rank_0(const Arguments& arguments, const Platform& platform, const system::Launcher& launcher) {
  if (arguments.has("--dry-run")) return kExitSuccess;
  io::set_verbosity(io::Verbosity::quiet);
  const devices::DeviceChoice choice = devices::DeviceChoice::parse(arguments.text("--device"));
  runner::Rank self(platform, launcher, runner::inspect_machine(platform, choice.look()), choice);
  return exit_status_of([&] {
    self.serve();
    return kExitSuccess;
  });
}

int lead_ranks(Request& request, const Platform& platform, const system::Launcher& launcher,
               const devices::Machine& machine) {
  runner::Rank self(platform, launcher, machine, request.choice);
  runner::MpiRunner runner(self, request.options);
  results::ResultFile header = devices::new_result_file(machine, self.devices());
  header.build.libraries["openmpi"] = self.mpi().version();
  return runner.end_job(exit_status_of([&] { return measure_and_print(request, std::move(header), runner, true); }));
}

int run(const Arguments& arguments, const Platform& platform) {
  const std::optional<system::Launcher> launcher = system::find_launcher();
  if (launcher && launcher->rank != 0) return follow_rank_0(arguments, platform, *launcher);
  Request request = request_of(arguments);
  const devices::Machine machine = runner::inspect_machine(platform, request.choice.look());
  if (launcher && !arguments.has("--dry-run")) return lead_ranks(request, platform, *launcher, machine);

  const Fleet fleet{launcher ? runner::presumed_devices(platform, *launcher, machine, request.choice)
                             : devices::select_devices(machine, request.choice),
                    launcher.has_value()};
  if (arguments.has("--dry-run")) {
    io::print(runner::dry_run(tasks_of(request, fleet), fleet.devices, request.options, arguments.text("--format")));
    if (!launcher) devices::require_named(request.choice, fleet.devices);
    return kExitSuccess;
  }
  runner::LocalRunner runner(fleet.devices, request.options);
  return measure_and_print(request, devices::new_result_file(machine, fleet.devices), runner, false);
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .summary = "Measure a suite or one workload",
          .examples = {"gpubench run quick -o mine.json", "gpubench run my-suite.yaml --filter fp16 --dry-run",
                       "gpubench run gemm size=4096,8192 dtype=fp16 -d " + devices::example_id(0),
                       "gpubench run model.gguf engine=gpubench,llama.cpp",
                       "gpubench run quick -d all --baseline baselines/ -o new.json",
                       "gpubench run quick -d all --concurrent"},
          .options = with_gate_options(
              {{.names = "SUITE",
                .help = "A JSON or YAML file, - for standard input, a built-in name, a model, or WORKLOAD key=value... "
                        "(default: standard on a GPU, smoke on a CPU)",
                .many = true},
               {"-d,--device", "DEVICES",
                devices::id_syntax() + ", all (GPUs only) or cpu (default: every GPU, or else the CPU)"},
               {"-o,--output", "FILE", "Save the result as JSON, after each case"},
               format_option(),
               {"--concurrent", "", "After each card alone, run the cases on all at once"},
               {"--allow-external", "", "Let cases of the workload external start other programs"},
               {"--llama-bench", "PATH", "The llama-bench that engine=llama.cpp starts (default: the one on the PATH)"},
               {"--filter", "REGEX", "Run only the cases whose id matches"},
               {"--dry-run", "", "List the cases, the memory they need and a rough duration"},
               {"--label", "TEXT", "A name for this run in comparisons and reports"},
               {"--max-temp", "CELSIUS", "Stop loading a card at this temperature (default: its slowdown point)"},
               {"--profile", "", "Also time each op, against the roofline"},
               {"--trace", "FILE", "Profile, and save a trace for chrome://tracing or Perfetto"}}),
          .action = run};
}

}  // namespace gpubench::cli
