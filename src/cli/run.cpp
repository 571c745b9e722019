// `gpubench run`
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "cards/normality.hpp"
#include "cli/check.hpp"
#include "cli/launch.hpp"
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
#include "runner/result_folder.hpp"
#include "runner/session.hpp"
#include "suite/suite.hpp"
#include "suite/values.hpp"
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
  const bool several = runner::turns_of(fleet.devices).front().size() > 1;
  if (!fleet.mpi && !several) io::log_warning("--concurrent adds nothing on one device");
  return !fleet.mpi && several;
}

gate::GateReport gate(runner::Session& session, runner::Runner& runner, const std::vector<runner::Task>& tasks,
                      const std::vector<results::ResultFile>& baselines, const gate::GateOptions& options) {
  return check_with_repeats(session.file(), baselines, options, [&](const std::string& id, const DeviceInfo& device) {
    const auto is_there = [&](int rank) { return session.file().devices[rank].id == device.id; };
    const auto task = std::ranges::find_if(tasks, [&](const runner::Task& one) {
      return one.benchmark.id == id && std::ranges::any_of(one.ranks, is_there);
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

int repeats_of(const Arguments& arguments) {
  if (!arguments.has("--repeat")) return 1;
  const Parameter repeat{.name = "--repeat", .max = 1000};
  const Value count = suite::parse_value(repeat, arguments.text(repeat.name), {});
  if (!arguments.has("--output")) throw BadInput("--repeat saves one file for each run, so it needs -o FOLDER/");
  return static_cast<int>(std::get<std::int64_t>(count));
}

// All that can be checked before a device is touched.
struct Request {
  const Arguments& arguments;
  devices::DeviceChoice choice = devices::DeviceChoice::parse(arguments.text("--device"));
  io::IdFilter filter{arguments.text("--filter")};
  runner::RunOptions options{.max_temperature_c = arguments.number("--max-temp", 1, 150),
                             .profile = arguments.has("--profile") || arguments.has("--trace"),
                             .allow_external = arguments.has("--allow-external")};
  int repeats = repeats_of(arguments);
  bool into_folder = arguments.has("--repeat") || runner::names_folder(arguments.text("--output"));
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
  if (request.into_folder && arguments.has("--dry-run")) return request;  // The guard would make the folder.
  using Kind = OutputOption::Kind;
  require_outputs(arguments,
                  {{"--output", request.into_folder ? Kind::folder : Kind::result}, {"--trace", Kind::other}}, inputs);
  return request;
}

std::vector<runner::Task> tasks_of(Request& request, const Fleet& fleet) {
  const auto is_card = [](const DeviceInfo& device) { return device.is_gpu() && !device.software; };
  if (!request.suite) request.suite = suite_of({std::ranges::any_of(fleet.devices, is_card) ? "standard" : "smoke"});
  for (const DeviceInfo& device : fleet.devices) {
    if (!request.baselines.empty())  // Throws before the run, not after it.
      gate::baselines_for(device, request.baselines, request.limits.allow_different_card);
  }
  return runner::plan_tasks(request.suite->cases, fleet, runs_concurrently(request.arguments, fleet), request.filter);
}

struct FinishedRun {
  results::ResultFile file;
  std::optional<gate::GateReport> report;
  bool passed = false;  // It was saved, and neither a case nor the gate failed.
};

FinishedRun run_once(const Request& request, results::ResultFile header, const std::vector<runner::Task>& tasks,
                     runner::Runner& runner) {
  const std::filesystem::path output = request.arguments.text("--output");
  const std::filesystem::path path = request.into_folder ? runner::new_result_path(output) : output;
  header.started = devices::utc_now();
  runner::Session session(std::move(header), path);
  session.run(tasks, runner);
  std::optional<gate::GateReport> report;
  if (!request.baselines.empty() && !io::interrupted())
    report = gate(session, runner, tasks, request.baselines, request.limits);
  const bool saved = session.finish();
  std::error_code ignored;
  if (request.into_folder && session.file().results.empty()) {
    std::filesystem::remove(path, ignored);
  } else if (request.into_folder && saved) {
    io::log_info("Saved " + path.string());
  }
  const bool failed = std::ranges::count(session.file().results, Status::failed, &Result::status) > 0;
  FinishedRun finished{.file = session.file(), .passed = saved && !failed && (!report || report->passed)};
  // A report points into the file that it judged, and the session's ends here.
  if (report) finished.report = gate::check_run(finished.file, request.baselines, request.limits);
  return finished;
}

int measure_and_print(Request& request, results::ResultFile header, process::Transport& transport) {
  const Arguments& arguments = request.arguments;
  const bool mpi = mpi_ranks() > 0;
  const std::vector<runner::Task> tasks = tasks_of(request, {header.devices, mpi});
  header.label = arguments.text("--label");
  header.suite = request.suite.value().name;
  header.filter = arguments.text("--filter");
  read_origin(arguments, header);
  header.named_devices = request.choice.ids;
  std::erase(header.named_devices, "all");
  gate::record_lost_cards(header, request.baselines);
  runner::Runner runner(transport, header.devices, request.options);
  FinishedRun shown = run_once(request, header, tasks, runner);  // The first that failed, or else the last.
  for (int done = 1; done < request.repeats && !io::interrupted() && !runner.broken(); ++done) {
    io::log_info(fmt::format("Run {} of {}", done + 1, request.repeats));
    FinishedRun next = run_once(request, header, tasks, runner);
    if (shown.passed && !next.file.results.empty()) shown = std::move(next);
  }
  print_results(shown.file, shown.report, arguments.text("--format"));
  if (arguments.has("--trace")) io::write_file(arguments.text("--trace"), results::chrome_trace(shown.file));
  const bool lost_a_rank = runner.broken() && !shown.passed;
  if (io::interrupted() && !lost_a_rank) return kExitInterrupted;
  const int status = status_of(shown.file);
  if (!mpi) devices::require_named(request.choice, runner.usable_devices());
  return shown.passed ? status : kExitFailure;
}

// A rank that does not lead reads the baselines only to choose its device as rank 0 does, which reports their faults.
int follow(const Arguments& arguments, const Platform& platform, Launch how) {
  try {
    how.choice.first_driver_only =
        gate::hold_only_the_cpu(gate::load_baselines(gate::baseline_paths(arguments.texts("--baseline"))));
  } catch (const BadInput& error) {
    io::log_debug(error.what());
  }
  return launch(platform, how, nullptr);
}

int run(const Arguments& arguments, const Platform& platform) {
  Launch how{.choice = devices::DeviceChoice::parse(arguments.text("--device")), .collectives = true};
  if (mpi_rank() != 0) return arguments.has("--dry-run") ? kExitSuccess : follow(arguments, platform, how);
  Request request = request_of(arguments);
  how.choice.first_driver_only = gate::hold_only_the_cpu(request.baselines);
  if (!arguments.has("--dry-run")) {
    return launch(platform, how, [&](results::ResultFile header, process::Transport& transport) {
      return measure_and_print(request, std::move(header), transport);
    });
  }
  const Fleet fleet = presumed_fleet(platform, how.choice);
  io::print(runner::dry_run(tasks_of(request, fleet), fleet.devices, request.options, arguments.text("--format")));
  if (!fleet.mpi) devices::require_named(request.choice, fleet.devices);
  return kExitSuccess;
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .summary = "Measure a suite or one workload",
          .examples = {"gpubench run quick -o mine.json", "gpubench run my-suite.yaml --filter fp16 --dry-run",
                       "gpubench run gemm size=4096,8192 dtype=fp16 -d " + devices::example_id(0),
                       "gpubench run model.gguf engine=gpubench,llama.cpp",
                       "gpubench run quick -d all --baseline baselines/ -o new.json",
                       "gpubench run quick --repeat 5 -o baselines/", "gpubench run quick -d all --concurrent"},
          .options = with_gate_options(
              {{.names = "SUITE",
                .help = "A JSON or YAML file, - for standard input, a built-in name, a model, or WORKLOAD key=value... "
                        "(default: standard on a GPU, smoke on a CPU)",
                .many = true},
               {"-d,--device", "DEVICES",
                devices::id_syntax() + ", all (GPUs only) or cpu (default: every GPU, or else the CPU)"},
               {"-o,--output", "FILE", "Save the result as JSON, after each case; FOLDER/ gets a new file"},
               {"--repeat", "N", "Make N separate runs into -o FOLDER/, and print the last, or the first that fails"},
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
