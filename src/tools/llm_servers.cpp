// vLLM's throughput test, and GenAI-Perf.
#include <fmt/format.h>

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

Readings read_vllm(const Output& output) {
  const Records records = records_with(output.text(), "elapsed_time");
  Readings summaries;
  if (output.has(" requests/s, ")) {
    for (const Output& run : output.runs(" requests/s, ")) summaries.push_back(vllm_summary(run));
  }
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
          .signs = {"\"total_num_tokens\"", " requests/s, "},
          .hints = {"vllm"},
          .read = read_vllm,
          .arguments = vllm_arguments,
          .programs = {"vllm"},
          .source = "https://docs.vllm.ai (pip install vllm)"};
}

Tool genai_perf() {
  return {.name = "genai-perf",
          .signs = {"\"request_throughput\":", "\"output_token_throughput\":", "\"response_timestamps\":"},
          .hints = {"genai_perf", "genai-perf"},
          .read = read_genai_perf,
          .arguments = genai_perf_arguments,
          .programs = {"genai-perf"},
          .source = "https://github.com/triton-inference-server/perf_analyzer (pip install genai-perf)",
          .report = "_genai_perf.json"};
}

}  // namespace gpubench::tools
