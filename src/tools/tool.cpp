#include "tools/tool.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "gpubench/errors.hpp"
#include "io/text.hpp"
#include "results/other_tools.hpp"
#include "results/statistics.hpp"
#include "tools/records.hpp"

namespace gpubench::tools {

Tool ai_benchmark();
Tool blender();
Tool fahbench();
Tool genai_perf();
Tool gpu_burn();
Tool ik_llama_bench();
Tool llama_bench();
Tool mamf_finder();
Tool mmapeak();
Tool nccl_tests();
Tool sysbench();
Tool tf_cnn_benchmarks();
Tool vllm();

const std::vector<Tool>& all_tools() {
  // GenAI-Perf's errors may mention vLLM, so it comes first.
  static const std::vector<Tool> tools = {
      llama_bench(),       ik_llama_bench(), genai_perf(),  vllm(),    blender(),    fahbench(), ai_benchmark(),
      tf_cnn_benchmarks(), gpu_burn(),       mamf_finder(), mmapeak(), nccl_tests(), sysbench()};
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

void settle(Reading& reading, const Tool& tool, const std::string& error) {
  if (reading.tool.empty()) reading.tool = tool.name;
  if (!is_plain_name(reading.device, "@[]")) reading.device.clear();
  const auto figure = reading.metrics.find(reading.headline);
  if (reading.status == Status::ok && figure == reading.metrics.end())
    reading.fail("it gave no figure: the run failed, or its output is cut off");
  if (reading.status == Status::ok && figure->second <= 0) reading.fail("its figure is not above zero");
  if (reading.status == Status::failed && !error.empty()) reading.reason += fmt::format(" ({})", error);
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

std::string_view file_name(std::string_view path) {
  path = path.substr(0, path.find_last_not_of("/\\") + 1);
  return path.substr(path.find_last_of("/\\") + 1);
}

void mark_stopped_early(Readings& readings, std::string_view why) {
  Reading run;
  if (!readings.empty()) {
    const Reading& last = readings.back();
    run = {.tool = last.tool, .device = last.device, .device_index = last.device_index, .on_cpu = last.on_cpu};
  }
  run.fail(why);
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
  if (has_any(output, {"out of memory", "Out of memory", "OutOfMemory", "OOM when"})) return "it ran out of memory";
  if (has_any(output, {"failed to load model", "unable to load model"})) return "it could not load the model";
  if (const std::string_view name = exception_in(output); !name.empty()) return fmt::format("Python raised {}", name);
  if (has_any(output, {"Segmentation fault", "core dumped"})) return "it crashed";
  if (has_any(output, {"invalid option:", "invalid parameter for argument:", "invalid argument:"}))
    return "it was given an option that it lacks";
  const bool any = has_any(output, {"Traceback (most recent call last)", "FATAL:", "ERROR:", "Error:", "error:"});
  return any ? "it reported an error" : "";
}

Readings read_as(const Tool& tool, const Output& output) {
  Readings readings = tool.read(output);
  if (readings.size() > kMaxRecords) throw BadInput(fmt::format("more results than the limit of {}", kMaxRecords));
  if (readings.empty()) readings.emplace_back();
  const std::string error = error_in(output);
  for (Reading& reading : readings) settle(reading, tool, error);
  return readings;
}

Readings read_any(const Output& output) {
  Readings all;
  for (const Tool& tool : all_tools()) {
    if (!has_any(output, tool.signs)) continue;
    for (Reading& reading : read_as(tool, output)) all.push_back(std::move(reading));
  }
  if (!all.empty() || error_in(output).empty()) return all;
  const auto hinted = std::ranges::find_if(all_tools(), [&](const Tool& tool) { return has_any(output, tool.hints); });
  return hinted == all_tools().end() ? all : read_as(*hinted, output);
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
