// `gpubench run`
#include <fmt/format.h>

#include <algorithm>

#include "cards/normality.hpp"
#include "cli/command.hpp"
#include "io/files.hpp"
#include "io/log.hpp"
#include "io/text.hpp"
#include "results/run_output.hpp"
#include "results/table.hpp"
#include "runner/dry_run.hpp"
#include "runner/machine.hpp"
#include "runner/session.hpp"
#include "suite/filter.hpp"
#include "suite/suite.hpp"

namespace gpubench {
namespace {

Suite filtered_suite(const std::vector<std::string>& words, const IdFilter& filter) {
  Suite suite = load_suite(words);
  if (suite.duplicates > 0) log_info(fmt::format("Leaving out {}.", counted(suite.duplicates, "duplicate case")));
  const std::string example = suite.cases.front().id;
  std::erase_if(suite.cases, [&](const Case& benchmark) { return !filter.passes(benchmark.id); });
  if (suite.cases.empty())
    throw std::runtime_error(fmt::format("nothing was measured: --filter matches no id, such as {}", example));
  return suite;
}

void print_results(const ResultFile& file, const std::string& format) {
  print(format_results(file, format));
  for (const DeviceInfo& device : file.devices) {
    const std::string line = judge_normality(device, file.results).line;
    if (line.empty()) continue;
    if (format == "json" || format == "csv") {
      log_info(line);
    } else {
      print(render_line(line, format));
    }
  }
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
  if (arguments.has("SUITE")) suite = filtered_suite(arguments.texts("SUITE"), filter);
  arguments.require_outputs({"--output", "--trace"}, {suite ? suite->file : ""});

  const Machine machine = inspect_machine(platform, choice.look());
  const std::vector<DeviceInfo> devices = select_devices(machine, choice);
  if (!suite)
    suite = filtered_suite({std::ranges::any_of(devices, &DeviceInfo::is_gpu) ? "standard" : "smoke"}, filter);
  if (arguments.has("--dry-run")) {
    print(dry_run(suite->cases, devices, format));
    return kExitSuccess;
  }

  ResultFile header = new_result_file(machine, devices);
  header.label = arguments.text("--label");
  header.suite = suite->name;
  header.filter = arguments.text("--filter");
  Session session(std::move(header), arguments.text("--output"), options);
  session.run(suite->cases, devices);
  const bool saved = session.finish();
  print_results(session.file(), format);
  if (arguments.has("--trace")) write_file(arguments.text("--trace"), chrome_trace(session.file()));
  if (!session.file().complete) return kExitInterrupted;
  const int status = status_of(session.file());
  return saved ? status : kExitFailure;
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .summary = "Measure a suite or one workload",
          .examples = {"gpubench run quick -o mine.json", "gpubench run my-suite.yaml --filter fp16 --dry-run",
                       "gpubench run gemm size=4096,8192 dtype=fp16 -d cuda:0"},
          .options = {{.names = "SUITE",
                       .help = "A JSON or YAML file, - for standard input, a built-in name, or WORKLOAD key=value... "
                               "(default: standard on a GPU, smoke on a CPU)",
                       .many = true},
                      {"-d,--device", "DEVICES",
                       "cuda:N[,cuda:M], all (GPUs only) or cpu (default: every GPU, or else the CPU)"},
                      {"-o,--output", "FILE", "Save the result as JSON, after each case"},
                      format_option(),
                      {"--filter", "REGEX", "Run only the cases whose id matches"},
                      {"--dry-run", "", "List the cases, the memory they need and a rough duration"},
                      {"--label", "TEXT", "A name for this run in comparisons and reports"},
                      {"--max-temp", "CELSIUS",
                       "Stop loading a card at this temperature (default: just under its slowdown point)"},
                      {"--profile", "", "Also time each op, against the roofline"},
                      {"--trace", "FILE", "Profile, and save a trace for chrome://tracing or Perfetto"}},
          .action = run};
}

}  // namespace gpubench
