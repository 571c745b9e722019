// vLLM's throughput and serving tests, and GenAI-Perf.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "gpubench/errors.hpp"
#include "tools/records.hpp"
#include "tools/tool.hpp"

namespace gpubench::tools {
namespace {

constexpr std::string_view kCutOff = "its JSON is cut off or damaged";

Reading vllm_reading(std::optional<double> total, std::optional<double> requests) {
  Reading reading{.warnings = {"the rate counts prompt tokens too, and vLLM's output names no model or GPU"}};
  reading.add_headline(metric::total_tokens_per_s, total);
  reading.add("requests_per_s", requests);
  return reading;
}

// "Throughput: R requests/s, T total tokens/s, G output tokens/s"; older versions have only "T tokens/s".
Reading vllm_summary(const Output& run) {
  const std::string_view line = run.last_line(" requests/s, ");
  const std::string_view unit = has(line, "total tokens/s") ? "total tokens/s" : "tokens/s";
  Reading reading = vllm_reading(figure_before(line, unit), figure_before(line, "requests/s"));
  reading.add("output_tokens_per_s", figure_before(line, "output tokens/s"));
  reading.set("prompt_tokens", run.word_after("Total num prompt tokens:"));
  reading.set("output_tokens", run.word_after("Total num output tokens:"));
  return reading;
}

// What `vllm bench serve` prints, under the keys of its JSON.
Record printed_serving(const Output& run) {
  constexpr std::pair<const char*, const char*> kLines[] = {
      {"completed", "Successful requests:"},
      {"failed", "Failed requests:"},
      {"max_concurrency", "Maximum request concurrency:"},
      {"request_rate", "Traffic request rate:"},
      {"request_rate", "Request rate configured (RPS):"},
      {"duration", "Benchmark duration (s):"},
      {"total_input_tokens", "Total input tokens:"},
      {"total_output_tokens", "Total generated tokens:"},
      {"request_throughput", "Request throughput (req/s):"},
      {"output_throughput", "Output token throughput (tok/s):"},
      {"total_token_throughput", "Total Token throughput (tok/s):"},
      {"total_token_throughput", "Total token throughput (tok/s):"},
      {"mean_ttft_ms", "Mean TTFT (ms):"},
      {"median_ttft_ms", "Median TTFT (ms):"},
      {"p99_ttft_ms", "P99 TTFT (ms):"},
      {"mean_tpot_ms", "Mean TPOT (ms):"},
      {"mean_itl_ms", "Mean ITL (ms):"},
      {"median_itl_ms", "Median ITL (ms):"},
      {"p99_itl_ms", "P99 ITL (ms):"}};
  Record row;
  for (const auto& [key, label] : kLines) {
    if (const std::optional<double> figure = run.figure_after(label, 2)) row.fields[key] = fmt::format("{}", *figure);
  }
  const std::string_view options = run.last_line("Namespace(");
  row.fields["model_id"] = before(after(options, " model='"), "'");
  row.fields["num_prompts"] = before(after(options, "num_prompts="), ",");
  return row;
}

Reading serving_reading(const Record& row) {
  Reading reading;
  const double completed = row.number("completed").value_or(0);
  const double requests = std::max(row.number("num_prompts").value_or(0), completed + row.number("failed").value_or(0));
  reading.set("test", "serve");
  reading.set("model", file_name(row.text("model_id")));
  if (requests > 0) reading.set("requests", fmt::format("{}", requests));
  reading.set("concurrency", row.text("max_concurrency"));
  if (row.number("request_rate")) reading.set("request_rate", row.text("request_rate"));
  reading.set("prompt_tokens", row.text("total_input_tokens"));
  reading.note("output_tokens", row.text("total_output_tokens"));  // The model may stop early, and not always alike.
  reading.note("seconds", row.text("duration"));
  reading.add_headline(metric::output_tokens_per_s, row.number("output_throughput"));
  reading.add(metric::total_tokens_per_s, row.number("total_token_throughput"));
  reading.add(metric::requests_per_s, row.number("request_throughput"));
  for (const char* latency : {"ttft", "tpot", "itl"}) {
    for (const char* statistic : {"mean", "median", "p99"})
      reading.add(fmt::format("{}_{}_ms", latency, statistic), row.number(fmt::format("{}_{}_ms", statistic, latency)));
  }
  if (row.has("completed") && completed < requests)
    reading.stop(fmt::format("{} of its {} requests failed", requests - completed, requests));
  return reading;
}

Readings read_serving(const Output& run) {
  if (run.has("retokenized"))
    return {not_understood("it has 'retokenized', as SGLang's bench_serving does and vLLM's does not")};
  Records records = run.has("\"output_throughput\"") ? records_with(run.text(), "output_throughput") : Records{};
  const Record printed = printed_serving(run);
  const auto is_printed = [&](const Record& row) {
    return std::abs(row.number("output_throughput").value_or(0) - printed.number("output_throughput").value_or(0)) <
           0.01;
  };
  if (run.has("Serving Benchmark Result") || run.has("Request throughput (req/s)")) {
    if (std::ranges::none_of(records.rows, is_printed)) records.rows.insert(records.rows.begin(), printed);
  }
  Readings readings(records.rows.size());
  std::ranges::transform(records.rows, readings.begin(), serving_reading);
  if (records.cut_off) mark_stopped_early(readings, kCutOff);
  return readings;
}

Readings read_throughput(const Output& output) {
  const Records records = output.has("\"elapsed_time\"") ? records_with(output.text(), "elapsed_time") : Records{};
  Readings summaries;
  if (output.has(" requests/s, ")) summaries.push_back(vllm_summary(output));
  Readings readings;
  for (const Record& row : records.rows) {
    Reading& reading =
        readings.emplace_back(vllm_reading(row.number("tokens_per_second"), row.number("requests_per_second")));
    reading.set("requests", row.text("num_requests"));
    reading.set("tokens", row.text("total_num_tokens"));
    reading.note("seconds", row.text("elapsed_time"));
    // Only what it prints has the rate of generation.
    if (summaries.size() == records.rows.size()) reading.metrics.merge(summaries[readings.size() - 1].metrics);
  }
  if (readings.empty()) readings = std::move(summaries);
  if (records.cut_off) mark_stopped_early(readings, kCutOff);
  return readings;
}

Readings read_vllm(const Output& run) {
  Readings readings = read_throughput(run);
  for (Reading& reading : read_serving(run)) readings.push_back(std::move(reading));
  return readings;
}

Words vllm_arguments(const Words& args, bool /*on_gpu*/) {
  if (!has_option(args, "--model"))
    throw Unsupported("vLLM needs a model: give args: [--model, FOLDER]; it downloads a name that is no folder");
  return with_defaults(
      {"bench", "throughput"},
      {{"--input-len", "1024"}, {"--output-len", "128"}, {"--num-prompts", "200"}, {"--no-enable-prefix-caching"}},
      args);
}

std::optional<double> milliseconds(const Record& row, const std::string& metric) {
  const std::optional<double> value = row.number(metric + "/avg");
  const std::string unit = row.text(metric + "/unit");
  if (value && unit == "ns") return *value / 1e6;
  return unit == "ms" ? value : std::nullopt;
}

Reading genai_reading(const Record& row) {
  Reading reading;
  // Its settings were flat in 2024, and nested later.
  const auto setting = [&](const char* flat, const char* nested) {
    const std::string value = row.text(fmt::format("input_config/{}", nested));
    return value.empty() ? row.text(fmt::format("input_config/{}", flat)) : value;
  };
  const std::string model = setting("model/0", "model_names/0");
  reading.set("model", file_name(model.empty() ? row.text("input_config/model") : model));
  reading.set("concurrency", setting("concurrency", "perf_analyzer/stimulus/concurrency"));
  reading.set("request_rate", setting("request_rate", "perf_analyzer/stimulus/request_rate"));
  reading.set("endpoint", setting("endpoint_type", "endpoint/type"));
  reading.set("streaming", setting("streaming", "endpoint/streaming"));
  reading.set("prompt", setting("synthetic_input_tokens_mean", "input/synthetic_tokens/mean"));
  reading.set("generate", setting("output_tokens_mean", "input/output_tokens/mean"));
  reading.add_headline(metric::tokens_per_s, row.number("output_token_throughput/avg"));
  reading.add("tokens_per_s_per_user", row.number("output_token_throughput_per_user/avg"));
  reading.add("requests_per_s", row.number("request_throughput/avg"));
  for (const char* latency : {"request_latency", "time_to_first_token", "inter_token_latency"})
    reading.add(fmt::format("{}_ms", latency), milliseconds(row, latency));
  reading.note("mean_prompt_tokens", row.text("input_sequence_length/avg"));
  reading.note("mean_output_tokens", row.text("output_sequence_length/avg"));
  return reading;
}

Readings read_genai_perf(const Output& output) {
  const Records records = records_with(output.text(), "request_throughput");
  if (records.rows.empty() && output.has("\"response_timestamps\""))
    throw BadInput("this is GenAI-Perf's raw trace; its figures are beside it, in profile_export_genai_perf.json");
  Readings readings;
  for (const Record& row : records.rows) readings.push_back(genai_reading(row));
  if (records.cut_off) mark_stopped_early(readings, kCutOff);
  return readings;
}

Words genai_perf_arguments(const Words& args, bool /*on_gpu*/) {
  if (!has_option(args, "-m") && !has_option(args, "--model"))
    throw Unsupported("GenAI-Perf needs a server that is up: give args: [-m, MODEL, --url, HOST:PORT]");
  return with_defaults({"profile", "--artifact-dir", std::string(kScratch)},
                       {{"--endpoint-type", "chat"}, {"--streaming"}}, args);
}

}  // namespace

Tool vllm() {
  return {.name = "vllm",
          .markers = {.signs = {"\"total_num_tokens\"", " requests/s, ",
                                "\"output_throughput\":", "Serving Benchmark Result", "Request throughput (req/s)"},
                      .hints = {"vllm"},
                      .openings = {"Namespace(", "Traffic request rate:", "Serving Benchmark Result", " requests/s, "},
                      .results = {" requests/s, ", "Request throughput (req/s)"}},
          .read = read_vllm,
          .arguments = vllm_arguments,
          .programs = {"vllm"},
          .source = "https://docs.vllm.ai (pip install vllm)"};
}

Tool genai_perf() {
  return {.name = "genai-perf",
          .markers =
              {
                  .signs = {"\"request_throughput\": {", "\"request_throughput\":{",
                            "\"output_token_throughput\":", "\"response_timestamps\":"},
                  .hints = {"genai_perf", "genai-perf"},
              },
          .read = read_genai_perf,
          .arguments = genai_perf_arguments,
          .programs = {"genai-perf"},
          .source = "https://github.com/triton-inference-server/perf_analyzer (pip install genai-perf)",
          .report = "_genai_perf.json"};
}

}  // namespace gpubench::tools
