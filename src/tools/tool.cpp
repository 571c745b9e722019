#include "tools/tool.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "gpubench/errors.hpp"
#include "io/text.hpp"
#include "results/other_tools.hpp"
#include "results/statistics.hpp"
#include "tools/prefixes.hpp"
#include "tools/records.hpp"
#include "tools/runs.hpp"

namespace gpubench::tools {

Tool ai_benchmark();
Tool blender();
Tool fahbench();
Tool genai_perf();
Tool gpu_burn();
Tool ik_llama_bench();
Tool llama_bench();
Tool llama_sweep_bench();
Tool mamf_finder();
Tool mmapeak();
Tool nccl_tests();
Tool sysbench();
Tool tf_cnn_benchmarks();
Tool vllm();

const std::vector<Tool>& all_tools() {
  // GenAI-Perf's errors may mention vLLM, so it comes first.
  static const std::vector<Tool> tools = {
      llama_bench(),  ik_llama_bench(),    llama_sweep_bench(), genai_perf(),  vllm(),    blender(),    fahbench(),
      ai_benchmark(), tf_cnn_benchmarks(), gpu_burn(),          mamf_finder(), mmapeak(), nccl_tests(), sysbench()};
  return tools;
}

namespace {

constexpr std::size_t kLongestName = 80;
constexpr std::size_t kMostEntries = 100;  // Metrics, settings or conditions of one reading.

// With no slash, colon or at sign, it is no path and no address.
bool is_plain_name(std::string_view text, std::string_view also = "") {
  const auto is_plain = [&](char letter) {
    const auto byte = static_cast<unsigned char>(letter);
    return std::isalnum(byte) != 0 || byte >= 0x80 || has(" ._-+()", {&letter, 1}) || has(also, {&letter, 1});
  };
  return text.size() <= kLongestName && std::ranges::all_of(text, is_plain) && !has(text, "UUID") && !has(text, "GPU-");
}

void put(Params& params, std::string_view name, std::string_view value) {
  value = io::trimmed(value);
  if (value.empty() || !is_plain_name(name) || params.entries().size() >= kMostEntries) return;
  const double number = io::parse_number(value).value_or(0.5);
  const std::string whole = std::abs(number) < 1e15 ? std::to_string(std::llround(number)) : "";
  if ((value == whole || value == whole + ".0") && name != "version") {
    params.set(name, static_cast<std::int64_t>(number));
  } else {
    params.set(name, is_plain_name(value) ? std::string(value) : digest_of(value));
  }
}

bool has_any(const Output& output, const Words& parts) {
  return std::ranges::any_of(parts, [&](const std::string& part) { return output.has(part); });
}

std::string_view first_marker(const Output& output, const Words& markers) {
  const auto found =
      std::ranges::find_if(markers, [&](const std::string& one) { return !output.line_starts(one).empty(); });
  return found == markers.end() ? std::string_view() : *found;
}

// TensorFlow's allocator says so of what it can do without.
bool ran_out_of_memory(const Output& output) {
  const auto is_fatal = [](std::string_view line) {
    return !has(line, "trying to allocate") || !has(line, "Allocator");
  };
  return std::ranges::any_of(output.lines("out of memory"), is_fatal) ||
         has_any(output, {"Out of memory", "OutOfMemory", "OutOfDeviceMemory", "OOM when"});
}

// "torch.OutOfMemoryError", from the line that ends Python's traceback.
std::string_view exception_in(const Output& output) {
  const Output traceback(after(output.text(), "Traceback (most recent call last)"));
  std::string_view found;
  for (const std::string_view line : traceback.lines()) {
    const std::string_view name = line.substr(0, line.find(':'));
    const bool is_class = name.ends_with("Error") || name.ends_with("Exception") || name == "KeyboardInterrupt";
    if (is_class && is_plain_name(name) && !has(name, " ")) found = name;
  }
  return found;
}

// With no figure and no error, only a run that began and did not end can be said to have failed.
void settle_without_figure(Reading& reading, const Markers& markers, const Output& run) {
  const std::string_view closing = markers.closing.empty() ? "" : run.last_line(markers.closing);
  const bool has_ended = !closing.empty() && closing.end() != run.text().end();
  const bool has_begun = !first_marker(run, markers.openings).empty();
  if ((has_begun && !has_ended) || has_any(run, {" nan", "-nan", "NaN", " inf\n", "Infinity"}) ||
      !error_in(run).empty()) {
    reading.stop("it gave no figure: the run failed, or its output is cut off");
  } else {
    reading = not_understood(fmt::format("it has '{}', as {} prints, but no figure in a form that gpubench reads",
                                         first_marker(run, markers.signs), reading.tool));
  }
}

void settle(Reading& reading, const Tool& tool, const Output& run) {
  if (reading.tool.empty()) reading.tool = tool.name;
  if (!is_plain_name(reading.device, "@[]/,") || reading.device.find_first_of("/.") < reading.device.find(' '))
    reading.device.clear();
  const auto figure = reading.metrics.find(reading.headline.key);
  if (reading.status == Status::ok && figure == reading.metrics.end())
    settle_without_figure(reading, tool.markers, run);
  if (reading.status == Status::ok && figure->second <= 0) reading.fail("its figure is not above zero");
  if (const std::string error = reading.stopped ? error_in(run) : ""; !error.empty())
    reading.reason += fmt::format(" ({})", error);
}

Readings read_runs(const Tool& tool, const std::vector<Output>& runs) {
  Readings readings = tool.read_together != nullptr ? tool.read_together(runs) : Readings{};
  std::vector<bool> is_read(runs.size());
  for (const Reading& reading : readings) is_read[reading.run] = true;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (is_read[i] || (first_marker(runs[i], tool.markers.signs).empty() && error_in(runs[i]).empty())) continue;
    Readings more = tool.read != nullptr ? tool.read(runs[i]) : Readings{};
    if (more.empty()) more.emplace_back();
    for (Reading& reading : more) readings.emplace_back(std::move(reading)).run = i;
    require_few_results(readings.size());
  }
  for (Reading& reading : readings) settle(reading, tool, runs[reading.run]);
  return readings;
}

Readings read_tools(const Output& output, const std::vector<const Tool*>& tools) {
  const std::vector<ToolRun> all = cut_into_runs(output, tools);
  Readings readings;
  for (const Tool* tool : tools) {
    std::vector<Output> runs;
    for (const ToolRun& run : all) {
      if (run.tool == tool) runs.push_back(run.output);
    }
    for (Reading& reading : read_runs(*tool, runs)) readings.push_back(std::move(reading));
  }
  require_few_results(readings.size());
  return readings;
}

}  // namespace

void Reading::set(std::string_view setting, std::string_view value) { put(settings, setting, value); }
void Reading::note(std::string_view condition, std::string_view value) { put(conditions, condition, value); }

void Reading::add(const std::string& metric, std::optional<double> value) {
  if (value && std::isfinite(*value) && is_plain_name(metric) && metrics.size() < kMostEntries)
    metrics[metric] = *value;
}

void Reading::add_headline(const Metric& metric, std::optional<double> value) {
  headline = metric;
  if (value && std::isfinite(*value)) metrics[metric] = *value;
}

void Reading::name_devices(const Words& names) {
  Words distinct;
  for (const std::string& name : names) {
    if (!name.empty() && distinct.size() < kMostEntries && std::ranges::count(distinct, name) == 0)
      distinct.push_back(name);
  }
  device = io::joined(distinct, " + ");
}

// A parameter `gpus` would make it a case of the file's own devices.
void Reading::count_cards(std::size_t count) {
  if (count < 2) return;
  set("cards", std::to_string(count));
  note("gpus", std::to_string(count));
}

void Reading::fail(std::string_view why) {
  if (status == Status::failed) return;
  status = Status::failed;
  reason = why;
}

void Reading::stop(std::string_view why) {
  stopped |= status != Status::failed;
  fail(why);
}

Reading not_understood(std::string seen) {
  return {.status = Status::failed, .reason = std::move(seen), .understood = false};
}

std::string_view file_name(std::string_view path) {
  path = path.substr(0, path.find_last_not_of("/\\") + 1);
  return path.substr(path.find_last_of("/\\") + 1);
}

void mark_stopped_early(Readings& readings, std::string_view why) {
  Reading run;
  if (!readings.empty()) {
    const Reading& last = readings.back();
    run = {.tool = last.tool, .device = last.device, .device_index = last.device_index, .on_cpu = last.on_cpu};
    run.run = last.run;
  }
  run.stop(why);
  for (Reading& reading : readings) {
    if (reading.status == Status::ok)
      reading.warnings.emplace_back("partial: this finished, but the run stopped early");
  }
  readings.insert(readings.begin(), std::move(run));
}

bool has_option(const Words& args, std::string_view option) {
  return std::ranges::any_of(args, [&](std::string_view arg) { return arg.substr(0, arg.find('=')) == option; });
}

Words with_defaults(Words words, const std::vector<Words>& options, const Words& args) {
  for (const Words& option : options) {
    const std::string_view name = option.front();
    if (!has_option(args, name.substr(0, name.find('=')))) words.insert(words.end(), option.begin(), option.end());
  }
  words.insert(words.end(), args.begin(), args.end());
  return words;
}

const Tool* find_tool(std::string_view name) {
  const auto found = std::ranges::find(all_tools(), name, &Tool::name);
  return found == all_tools().end() ? nullptr : &*found;
}

std::string error_in(const Output& output) {
  if (ran_out_of_memory(output)) return "it ran out of memory";
  if (has_any(output, {"failed to load model", "unable to load model"})) return "it could not load the model";
  if (const std::string_view name = exception_in(output); !name.empty()) return fmt::format("Python raised {}", name);
  if (has_any(output, {"Segmentation fault", "core dumped"})) return "it crashed";
  if (has_any(output, {"invalid option:", "invalid parameter for argument:", "invalid argument:"}))
    return "it was given an option that it lacks";
  const bool any = has_any(output, {"Traceback (most recent call last)", "FATAL:", "ERROR:", "Error:", "error:"});
  return any ? "it reported an error" : "";
}

Readings read_as(const Tool& tool, const Output& output) {
  Readings readings = read_tools(output, {&tool});
  std::erase_if(readings, [](const Reading& reading) { return !reading.understood; });
  if (readings.empty())
    readings.emplace_back(Reading{.tool = tool.name}).fail("it gave no figure that gpubench can read");
  return readings;
}

Readings read_any(std::string_view plain) {
  std::vector<const Tool*> tools;
  for (const Tool& tool : all_tools()) {
    // The fork and the sweep have the reader of the original, which tells them apart.
    const bool is_new = tools.empty() || tool.read != nullptr || tools.back()->read_together != tool.read_together;
    if (is_new && !first_marker(Output(plain), tool.markers.signs).empty()) tools.push_back(&tool);
  }
  const Output whole(plain);
  if (!tools.empty()) {
    const std::string text = without_prefixes(plain, std::ranges::none_of(tools, &Tool::spans_ranks));
    return read_tools(Output(text), tools);
  }
  const auto hinted =
      std::ranges::find_if(all_tools(), [&](const Tool& tool) { return has_any(whole, tool.markers.hints); });
  const std::string text = hinted == all_tools().end() ? "" : without_prefixes(plain, false);
  return error_in(Output(text)).empty() ? Readings{} : read_as(*hinted, Output(text));
}

void fill_result(Result& result, const Reading& reading) {
  result.tool = reading.tool;
  result.status = reading.status;
  if (reading.status != Status::ok)
    result.cause = reading.status == Status::skipped ? Cause::unsupported : Cause::error;
  result.reason = reading.reason;
  result.conditions = reading.settings;
  for (const auto& [name, value] : reading.conditions.entries()) result.conditions.set(name, value);
  if (reading.status != Status::ok) return;
  result.headline = reading.headline;
  result.metrics = reading.metrics;
  result.work.parameters = reading.parameters;
  result.warnings.assign(reading.warnings.begin(), reading.warnings.end());
  result.warnings.emplace(result.warnings.begin(), std::string(results::kNotVerified), Warning::Kind::not_verified);
  const std::vector<double>& samples = reading.samples_s;
  if (!samples.empty() && std::ranges::min(samples) > 0)
    result.time =
        Timing{.median_s = results::median(samples), .ci95_s = results::median_interval(samples), .samples_s = samples};
}

}  // namespace gpubench::tools
