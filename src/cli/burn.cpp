// `gpubench burn`
#include <fmt/format.h>

#include "burn/burn_output.hpp"
#include "cli/launch.hpp"
#include "cli/outputs.hpp"
#include "cli/shared_options.hpp"
#include "io/files.hpp"
#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "io/text.hpp"
#include "runner/burn_in.hpp"
#include "runner/saver.hpp"
#include "suite/values.hpp"

namespace gpubench::cli {
namespace {

std::optional<Value> option_value(const Arguments& arguments, const Parameter& parameter) {
  if (!arguments.has(parameter.name)) return std::nullopt;
  return suite::parse_value(parameter, arguments.text(parameter.name), {});
}

double option_seconds(const Arguments& arguments, const char* name, double fallback) {
  constexpr std::int64_t kWeekS = 7 * 24 * 3600;
  return std::get<double>(
      option_value(arguments, {.name = name, .kind = Parameter::Kind::seconds, .max = kWeekS}).value_or(fallback));
}

int burn_status(const results::ResultFile& file) {
  int status = file.complete ? kExitSuccess : io::interrupted() ? kExitInterrupted : kExitFailure;
  for (std::size_t i = 0; i < file.results.size(); ++i) {
    const Result& result = file.results[i];
    if (result.status == Status::ok || (result.status == Status::skipped && !file.complete)) continue;
    io::log_error(burn::burn_verdict(file.devices[i], result, file.complete));
    status = kExitFailure;
  }
  return status;
}

int burn_devices(const Arguments& arguments, const Platform& platform) {
  const Launch how{devices::DeviceChoice::parse(arguments.text("--device"))};
  if (mpi_rank() != 0) return launch(platform, how, nullptr);
  burn::Options options = burn_options(arguments);
  options.timeout_s = option_seconds(arguments, "--timeout", options.timeout_s);
  options.precision = precision_named(arguments.text("--dtype")).value();
  const runner::RunOptions limits{.max_temperature_c = arguments.number("--max-temp", 1, 150)};
  require_outputs(arguments, {{"--output"}}, {});

  return launch(platform, how, [&](results::ResultFile file, process::Transport& transport) {
    file.label = arguments.text("--label");
    file.suite = "burn";
    io::log_info(fmt::format("Burning {} for {:g} s. Ctrl-C gives the verdict so far.",
                             io::counted(file.devices.size(), "device"), options.duration_s));
    runner::Runner runner(transport, file.devices, limits);
    runner::ResultSaver saver(arguments.text("--output"));
    runner::burn_in(runner, burn::make_case(options), file, [&] { saver.checkpoint(file); });
    file.complete = !io::interrupted() && !runner.broken();
    const bool saved = saver.finish(file);
    io::print(burn::format_burn(file, arguments.text("--format")));
    const int status = burn_status(file);
    if (file.complete && mpi_ranks() < 2) devices::require_named(how.choice, runner.usable_devices());
    return saved ? status : kExitFailure;
  });
}

}  // namespace

burn::Options burn_options(const Arguments& arguments) {
  burn::Options options{.duration_s = option_seconds(arguments, "--duration", 600)};
  const Parameter memory{
      .name = "--memory", .kind = Parameter::Kind::bytes, .min = 1 << 20, .max = std::int64_t{1} << 44};
  if (const auto bytes = option_value(arguments, memory)) options.memory_bytes = std::get<std::int64_t>(*bytes);
  return options;
}

Command burn_command() {
  return {
      .name = "burn",
      .summary = "Load the cards for minutes, and check every result and nearly all their memory",
      .examples = {"gpubench burn --duration 10m -o burn.json",
                   "gpubench burn -d " + devices::example_id(1) + " --dtype fp16 --max-temp 85",
                   "gpubench burn -d cpu --duration 30s --memory 4GiB"},
      .options = {{"--duration", "TIME", "How long, such as 90s, 10m or 2h (default: 10m)"},
                  {"--memory", "SIZE",
                   "Memory to use on each device (default: all that is free on a GPU, 1GiB on the CPU)"},
                  {.names = "--dtype",
                   .value = "TYPE",
                   .help = "Type of the matrix products; fp16 tests the tensor cores",
                   .choices = {"fp32", "fp64", "tf32", "fp16", "bf16"}},
                  {"--max-temp", "CELSIUS", "Stop loading a card at this temperature (default: its slowdown point)"},
                  {"--timeout", "TIME", "A device that completes no work for this long has hung (default: 2m)"},
                  {"-d,--device", "DEVICES",
                   devices::id_syntax() + ", all (GPUs only) or cpu (default: every GPU, or else the CPU)"},
                  {"-o,--output", "FILE", "Save the result, with its time series, as JSON every few seconds"},
                  format_option(),
                  {"--label", "TEXT", "A name for this run in reports"}},
      .action = burn_devices};
}

}  // namespace gpubench::cli
