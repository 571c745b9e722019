#include "tools/llama_cpp_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "gpubench/errors.hpp"
#include "io/text.hpp"
#include "results/statistics.hpp"
#include "tools/child.hpp"
#include "tools/records.hpp"

namespace gpubench::tools {
namespace {

// As in our own sampling, three samples do for iterations of over a second, and others get at least six.
constexpr std::int64_t kMostSamples = 200;
constexpr double kLongIterationS = 1;
constexpr double kUsualSamplingS = 2;
constexpr int kMostBatchedRuns = 4;

// For a second run, once the first has shown how long one takes. None if it gave enough.
std::int64_t further_repetitions(const std::vector<double>& samples_s, double max_time_s) {
  const double each_s = results::median(samples_s);
  if (each_s > kLongIterationS) return 0;
  const double left_s = std::min(max_time_s, kUsualSamplingS) - std::reduce(samples_s.begin(), samples_s.end());
  return std::llround(std::clamp<double>(left_s / each_s, kFewestRepetitions, kMostSamples - kFewestRepetitions));
}

class LlamaCppRun {
 public:
  LlamaCppRun(const Case& benchmark, LlamaCppCommand command, const DeviceInfo& device, const Supervisor& supervise)
      : params_(benchmark.params), command_(std::move(command)), device_(device), supervise_(supervise) {}

  // Throws CaseFailed.
  Reading measure(const std::function<std::string()>& model_file) {
    check_devices();
    const std::string model = model_file();
    Reading reading = sample(model, kFewestRepetitions);
    std::vector<double>& samples = reading.samples_s;
    if (const std::int64_t more = further_repetitions(samples, params_.number("max_time")); more > 0)
      std::ranges::copy(sample(model, more).samples_s, std::back_inserter(samples));
    // Its own figure is a mean of rates, and ours is from the median time.
    reading.add_headline(metric::tokens_per_s,
                         static_cast<double>(command_.batch * command_.tokens) / results::median(samples));
    if (command_.is_batched()) note_build(reading);
    note_settings(reading);
    return reading;
  }

  const std::string& last_words() const { return last_words_; }

 private:
  [[noreturn]] void fail(std::string_view why) const { throw CaseFailed(fmt::format("{} {}", command_.name(), why)); }

  [[noreturn]] void fail_without_api() {
    last_words_.clear();
    fail(fmt::format("cannot use {}: it needs a build for {} that supports the card. --llama-bench names another",
                     command_.cards > 1 ? io::counted(command_.cards, "card") : device_.id, command_.api));
  }

  // In the program's own folder, since ggml also loads any backend library that it finds in the working one.
  ChildOutput run(const Words& words) {
    const double timeout = params_.number("timeout");
    std::size_t printed = 0;
    double printed_at = 0;
    ChildOutput child = run_child(words, command_.program.parent_path(), [&](const ChildOutput& so_far) {
      if (const std::size_t size = so_far.out.size() + so_far.err.size(); std::exchange(printed, size) != size)
        printed_at = so_far.seconds;
      return so_far.seconds - printed_at > timeout
                 ? fmt::format("made no progress for {:g} s (timeout), and was stopped", timeout)
                 : supervise_(command_.name());
    });
    child.out = plain_text(child.out);
    child.err = plain_text(child.err);
    last_words_ = last_words_of(child.out, child.err);
    if (child.stopped) fail(child.problem);
    return child;
  }

  void check_devices() {
    const ChildOutput child = run({command_.program, "--list-devices"});
    const std::string list = child.out + child.err;
    if (!child.problem.empty() || !has(list, "Available devices")) {
      // An older llama-bench tells in its results where it ran, which llama-batched-bench never does.
      if (command_.is_batched()) fail(child.problem.empty() ? "does not list its devices" : child.problem);
      command_.names_devices = false;
    } else if (command_.cards > 0 && !has(list, fmt::format(" {}{}:", command_.api, command_.cards - 1))) {
      fail_without_api();
    }
    for (std::size_t card = 0; card < command_.card_names.size(); ++card) {
      const std::string entry = fmt::format("{}{}: {}", command_.api, card, command_.card_names[card]);
      if (!has(list, entry + " ("))
        fail(fmt::format("does not list '{}', so it might use another card; it needs the same Vulkan drivers", entry));
    }
  }

  // llama-batched-bench prints from a thread that it does not wait for, so on a busy machine its last rows can be lost.
  Reading sample(const std::string& model, std::int64_t repetitions) {
    Reading reading = run_and_read(model, repetitions);
    std::vector<double>& samples = reading.samples_s;
    for (int runs = 1; command_.is_batched() && std::ssize(samples) < repetitions && runs < kMostBatchedRuns; ++runs) {
      Reading next = run_and_read(model, repetitions);
      next.samples_s.insert(next.samples_s.begin(), samples.begin(), samples.end());
      next.samples_s.resize(std::min<std::size_t>(next.samples_s.size(), repetitions));
      reading = std::move(next);
    }
    const auto is_a_time = [](double seconds) { return seconds > 0; };
    if (std::ssize(samples) != repetitions || !std::ranges::all_of(samples, is_a_time))
      fail(fmt::format("did not give the {} times that it was asked for", repetitions));
    return reading;
  }

  Reading run_and_read(const std::string& model, std::int64_t repetitions) {
    const ChildOutput child = run(command_.words(model, repetitions));
    if (!child.problem.empty()) fail(problem_of(child, child.err));
    Reading reading = command_.is_batched() ? read_batched(child.out) : read_single(child.out);
    if (has(child.err, "performance may be affected"))
      reading.warnings.push_back(fmt::format("this {} is a debug build, or has assertions on", command_.name()));
    return reading;
  }

  Reading read_single(const std::string& out) {
    const Readings readings = read_as(*find_tool("llama-bench"), Output(out));
    const Reading& read = readings.front();
    const Records records = records_with(out, "build_commit");
    if (readings.size() != 1 || read.status != Status::ok || records.rows.size() != 1)
      fail("did not print one whole result");
    const Record& row = records.rows.front();
    const auto count = [&](const char* key) { return std::llround(row.number(key).value_or(0)); };
    if (count(command_.decodes ? "n_gen" : "n_prompt") != command_.tokens ||
        count(command_.decodes ? "n_prompt" : "n_gen") != 0 || count("n_depth") != command_.depth)
      fail("timed another test than it was asked for");
    const std::string backend = read.settings.has("backend") ? to_text(*read.settings.find("backend")) : "";
    if (command_.cards > 0 && (read.on_cpu || !has(backend, command_.api))) fail_without_api();

    Reading reading{.samples_s = read.samples_s, .parameters = read.parameters};
    reading.note("version", row.text("build_commit"));
    reading.note("build_number", row.text("build_number"));
    reading.note("backend", backend);
    note_row(reading, row);
    return reading;
  }

  Reading read_batched(const std::string& out) const {
    const Records records = records_with(out, "t_tg");
    Reading reading;
    for (std::size_t index = 1; index < records.rows.size(); ++index) {
      const Record& row = records.rows[index];
      if (row.number("pl") != command_.batch || row.number(command_.decodes ? "tg" : "pp") != command_.tokens)
        fail("timed another test than it was asked for");
      reading.samples_s.push_back(row.number(command_.decodes ? "t_tg" : "t_pp").value_or(0));
      note_row(reading, row);
    }
    return reading;
  }

  static void note_row(Reading& reading, const Record& row) {
    reading.note("threads", row.text("n_threads"));
    reading.note("ngl", row.text("n_gpu_layers"));
    reading.note("fa", row.text("flash_attn"));
    reading.note("n_batch", row.text("n_batch"));
    reading.note("n_ubatch", row.text("n_ubatch"));
  }

  void note_settings(Reading& reading) const {
    reading.note("type_k", command_.cache_type);
    reading.note("type_v", command_.cache_type);
    if (command_.cards > 1) reading.note("sm", command_.split_mode);
  }

  // From "version: 9222 (3c585b3)", or "version: 0.4.0 (build 9222, commit 3c585b3)".
  void note_build(Reading& reading) {
    const ChildOutput child = run({command_.program, "--version"});
    const std::string text = child.out + child.err;
    const std::string_view line = Output(text).after("version:"), within = before(after(line, "("), ")");
    const bool is_labelled = has(within, "commit");
    reading.note("version", is_labelled ? after(within, "commit") : within);
    reading.note("build_number", is_labelled ? before(after(within, "build"), ",") : before(line, "("));
  }

  const Params& params_;
  LlamaCppCommand command_;
  const DeviceInfo& device_;
  const Supervisor& supervise_;
  std::string last_words_;
};

}  // namespace

ExternalOutcome measure_llama_cpp(const Case& benchmark, LlamaCppCommand command, const DeviceInfo& device,
                                  const std::function<std::string()>& model_file, const Supervisor& supervise) {
  ExternalOutcome outcome{
      {.id = benchmark.id, .workload = benchmark.workload, .device = device.id, .params = benchmark.params}};
  const std::string tool = command.name();
  const auto tokens = static_cast<double>(command.batch * command.tokens);
  LlamaCppRun run(benchmark, std::move(command), device, supervise);
  Reading reading;
  try {
    reading = run.measure(model_file);
    outcome.result.work.tokens = tokens;
  } catch (const Unsupported& obstacle) {
    reading = {.status = Status::skipped, .reason = obstacle.what()};
  } catch (const CaseFailed& failure) {
    reading.fail(failure.what());
    outcome.last_words = run.last_words();
  } catch (const std::exception& error) {
    reading.fail(error.what());
  }
  reading.tool = tool;
  fill_result(outcome.result, reading);
  return outcome;
}

}  // namespace gpubench::tools
