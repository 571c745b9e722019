// Tools that end with a score on a line of its own: FAHBench, ai-benchmark, tf_cnn_benchmarks and sysbench.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/text.hpp"
#include "tools/tool.hpp"

namespace gpubench::tools {
namespace {

const Metric kPoints{"points", "points"};

template <Reading (*kRead)(const Output&)>
Readings one_reading(const Output& run) {
  return {kRead(run)};
}

Reading fahbench_run(const Output& run) {
  const std::string_view rest = run.after("; Platform ");  // "Device ID 0; Platform OpenCL; Platform ID 0"
  const std::string_view platform = rest.substr(0, rest.find(';'));
  Reading reading{.on_cpu = platform == "CPU" || platform == "Reference"};
  reading.set("test", file_name(run.after("Work unit:")));
  reading.set("backend", platform);
  reading.note("run_length", run.word_after("Run length:"));
  reading.add_headline({"ns_per_day", "ns/day"}, run.figure_after("Final score:", 4));
  reading.add("scaled_ns_per_day", run.figure_after("Scaled score:", 4));
  // It exits with 0 after this.
  if (run.has("Something went wrong")) {
    const bool was_checking = run.has("Comparing forces and energy") && !run.has("Starting Benchmark");
    reading.fail(was_checking ? "its accuracy check failed" : "it says that something went wrong");
  }
  return reading;
}

// "1.1 - inference | batch=50, size=224x224: 48.2 ± 1.9 ms"
void add_ai_benchmark_times(Reading& reading, const Output& run) {
  for (const std::string_view line : run.lines("| batch=")) {
    std::string test = fmt::format("{}_{}_ms", before(after(line, " - "), "|"), before(line, " - "));
    std::ranges::replace(test, '.', '_');
    const std::vector<std::string_view> words = words_in(after(line, ": "));
    if (words.size() > 1 && has(line, " ms")) reading.add(test, figure_in(words.front()));
  }
}

Reading ai_benchmark_run(const Output& run) {
  Reading reading{.on_cpu = !run.has("GPU/0:") && run.has("TF Version:")};
  reading.device = run.after(reading.on_cpu ? "CPU:" : "GPU/0:");
  if (reading.device == "N/A") reading.device.clear();
  const std::optional<double> inference = run.figure_after("Device Inference Score:");
  const std::optional<double> training = run.figure_after("Device Training Score:");
  // The sum shows that a total at the very end of the text is whole.
  const std::optional<double> total = figure_in(run.word_after("Device AI Score:"));
  const auto half = [&](const char* test, std::optional<double> points) {
    reading.set("test", test);
    reading.add_headline(kPoints, points);
    reading.warnings.emplace_back("partial: only half of the benchmark ran, so this is no AI score");
  };
  if (inference && training && (*inference == 0 || *training == 0)) {
    half(*training == 0 ? "inference" : "training", *inference + *training);
  } else if (inference && training) {
    reading.set("test", "score");
    reading.add_headline(kPoints, total && std::abs(*total - *inference - *training) <= 1 ? total : std::nullopt);
    reading.add("inference_points", inference);
    reading.add("training_points", training);
  } else if (run.has("Device AI Score:")) {
    reading.set("test", "score");
    reading.add_headline(kPoints, run.figure_after("Device AI Score:"));
  } else if (!run.has(inference ? "- training" : "- inference") && !(inference && run.has("Device Training"))) {
    half(inference ? "inference" : "training", inference ? inference : training);
  }
  reading.set("tensorflow", run.word_after("TF Version:"));
  reading.set("version", run.word_after("AI-Benchmark-v."));
  add_ai_benchmark_times(reading, run);
  return reading;
}

Reading tf_cnn_run(const Output& run) {
  Reading reading{.on_cpu = has(run.after("Devices:"), "cpu:") && !has(run.after("Devices:"), "gpu:")};
  // The next run may log its cards before its header.
  const Output start(run.text().substr(0, run.text().find("Running warm up")));
  if (!reading.on_cpu)
    reading.device = before(after((start.has("pci bus id") ? start : run).last_line("pci bus id"), "name: "), ",");
  reading.set("model", run.word_after("Model:"));
  reading.set("mode", run.word_after("Mode:"));
  reading.set("batch", run.word_after("Batch size:"));
  const std::optional<double> batch = run.figure_after("Batch size:");
  const std::optional<double> each = figure_before(run.last_line(" per device"), " per device");
  if (each > 0 && batch > each) reading.count_cards(static_cast<std::size_t>(std::min(*batch / *each, 1e6)));
  reading.set("dataset", run.after("Dataset:"));
  reading.set("version", run.word_after("TensorFlow:"));
  reading.note("data_format", run.word_after("Data format:"));
  // Under Horovod every process prints the total of all, so the last is taken and none are added.
  reading.add_headline(metric::examples_per_s, run.figure_after("total images/sec:", 2));
  reading.warnings.emplace_back("its log does not say whether fp16 or XLA was on");
  for (const std::string_view step : run.lines("(jitter")) {
    const std::string loss = io::loose_name(after(step, ")"));
    if (has(loss, "nan") || has(loss, "inf")) reading.fail("its loss is not a number");
  }
  return reading;
}

Words tf_cnn_arguments(const Words& args, bool on_gpu) {
  std::vector<Words> options = {{"--model=resnet50"}, {"--batch_size=64"}, {"--num_gpus=1"}};
  if (!on_gpu) options.insert(options.end(), {{"--device=cpu"}, {"--data_format=NHWC"}});
  return with_defaults({}, options, args);
}

Reading sysbench_run(const Output& run) {
  Reading reading{.on_cpu = true};
  const bool is_memory = run.has("memory speed test") || run.has("MiB transferred");
  const bool is_cpu = run.has("Prime numbers limit:") || run.has("CPU speed:");
  if (!is_memory && !is_cpu && run.has("General statistics:"))
    return not_understood("of sysbench's tests, only cpu and memory are read");
  if (is_memory || is_cpu) reading.set("test", is_cpu ? "cpu" : "memory");
  reading.set("operation", run.word_after("operation:"));
  reading.set("block", run.word_after("block size:"));
  if (run.word_after("scope:") != "global") reading.set("scope", run.word_after("scope:"));
  reading.set("primes", run.word_after("Prime numbers limit:"));
  reading.set("threads", run.word_after("Number of threads:"));
  const std::string_view title = before(run.last_line("LuaJIT"), "(using");
  reading.set("version", title.substr(title.rfind(' ') + 1));
  if (is_memory) {
    constexpr double kLargestCacheKib = 256 << 10;
    const std::optional<double> rate = figure_before(run.last_line("MiB transferred"), "MiB/sec");
    reading.add_headline({"mib_per_s", "MiB/s"}, rate);
    if (rate) reading.add("gbps", *rate * 0x1p20 / 1e9);
    if (figure_before(run.word_after("block size:"), "KiB").value_or(HUGE_VAL) < kLargestCacheKib)
      reading.warnings.emplace_back("a block this small may measure the cache and not the memory");
  } else {
    reading.add_headline({"events_per_s", "events/s"}, run.figure_after("events per second:", 2));
  }
  if (run.has("FATAL:")) reading.stop("it gave up");
  return reading;
}

Words sysbench_arguments(const Words& args, bool /*on_gpu*/) {
  Words words = has_option(args, "memory") ? with_defaults({}, {{"--memory-block-size=1G"}}, args)
                                           : with_defaults({}, {{"cpu"}}, args);
  if (!has_option(args, "run")) words.emplace_back("run");
  return words;
}

}  // namespace

Tool fahbench() {
  return {.name = "fahbench",
          .markers = {.signs = {"FAHBench Simulation", "Scaled score:", "Something went wrong:\n"},
                      .openings = {"FAHBench Simulation"},
                      .closing = "Scaled score:"},
          .read = one_reading<fahbench_run>,
          .arguments =
              [](const Words& args, bool on_gpu) {
                return with_defaults(
                    {}, {{"--platform", on_gpu ? "OpenCL" : "CPU"}, {"--precision", "single"}, {"--run-length", "60"}},
                    args);
              },
          .programs = {"FAHBench-cmd"},
          .source = "https://fahbench.github.io"};
}

// It sends the machine's details and scores to its authors, so gpubench never starts it.
Tool ai_benchmark() {
  return {
      .name = "ai-benchmark",
      .markers = {.signs = {"AI-Benchmark-v.", "Device AI Score:", "Device Inference Score:", "Device Training Score:"},
                  .hints = {"ai_benchmark"},
                  .openings = {"AI-Benchmark-v.", "TF Version:"},
                  .results = {"| batch=", " Score:"},
                  .closing = "Device AI Score:"},
      .read = one_reading<ai_benchmark_run>};
}

Tool tf_cnn_benchmarks() {
  return {.name = "tf-cnn-benchmarks",
          .markers = {.signs = {"total images/sec:", "SingleSess:", "(jitter = "},
                      .hints = {"tf_cnn_benchmarks"},
                      .openings = {"TensorFlow: "},
                      .results = {"Running warm up", "images/sec:"},
                      .closing = "total images/sec:",
                      .from_each_rank = true},
          .read = one_reading<tf_cnn_run>,
          .arguments = tf_cnn_arguments,
          .programs = {"tf_cnn_benchmarks.py"},
          .source = "https://github.com/tensorflow/benchmarks",
          .spans_ranks = true};
}

Tool sysbench() {
  return {.name = "sysbench",
          .markers = {.signs = {"(using system LuaJIT", "(using bundled LuaJIT",
                                "Prime numbers limit:", " MiB transferred ("},
                      .hints = {"sysbench", "invalid option: --"},
                      .openings = {" LuaJIT ", "Number of threads:", "Prime numbers limit:"},
                      .closing = "General statistics:"},
          .read = one_reading<sysbench_run>,
          .arguments = sysbench_arguments,
          .programs = {"sysbench"},
          .source = "https://github.com/akopytov/sysbench, or Debian's sysbench",
          .on_host = true};
}

}  // namespace gpubench::tools
