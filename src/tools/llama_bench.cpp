// llama.cpp's llama-bench, and ik_llama.cpp's with its llama-sweep-bench.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <set>

#include "gpubench/errors.hpp"
#include "io/text.hpp"
#include "tools/llama_log.hpp"
#include "tools/llama_rows.hpp"
#include "tools/tool.hpp"

namespace gpubench::tools {
namespace {

// The table shows a setting, under a short name, only if it is not the usual one. The other formats are brought to
// that.
struct Setting {
  std::string_view key, column, usual;
};
constexpr Setting kSettings[] = {{"n_batch", "n_batch", "2048"}, {"n_ubatch", "n_ubatch", "512"},
                                 {"type_k", "type_k", "f16"},    {"type_v", "type_v", "f16"},
                                 {"flash_attn", "fa", "-1"},     {"n_cpu_moe", "n_cpu_moe", "0"},
                                 {"split_mode", "sm", "layer"},  {"no_kv_offload", "nkvo", "0"},
                                 {"tensor_split", "ts", "0.00"}, {"tensor_buft_overrides", "ot", "none"},
                                 {"devices", "dev", "auto"},     {"use_mmap", "mmap", "1"},
                                 {"embeddings", "embd", "0"},    {"no_op_offload", "nopo", "0"},
                                 {"fit_target", "fitt", "0"},    {"mla_attn", "mla", "0"},
                                 {"attn_max_batch", "amb", "0"}};

// What is read by name, or is no setting.
constexpr std::string_view kOtherKeys[] = {
    "build_commit", "build_number", "cpu_info", "gpu_info",  "backends", "model_type", "model_size", "model_n_params",
    "n_gpu_layers", "n_prompt",     "n_gen",    "n_depth",   "test",     "test_time",  "size",       "params",
    "avg_ns",       "stddev_ns",    "avg_ts",   "stddev_ts", "is_table", "is_sweep"};

// A label is trusted over the counts: ik_llama's "tg128@pp2048" sets both, and times only the generation.
std::string test_of(const Record& row) {
  std::string label = row.text("test");
  std::erase(label, ' ');
  if (const std::size_t at = label.find("@d"); at != std::string::npos) label.replace(at, 1, " @ ");
  if (!label.empty()) return label.find_first_not_of("ptgd0123456789+@ ") == std::string::npos ? label : "";
  Words parts;
  if (const auto prompt = row.number("n_prompt"); prompt > 0) parts.push_back(fmt::format("pp{:.0f}", *prompt));
  if (const auto tokens = row.number("n_gen"); tokens > 0) parts.push_back(fmt::format("tg{:.0f}", *tokens));
  const double depth = row.number("n_depth").value_or(0);
  return io::joined(parts, "+") + (depth > 0 ? fmt::format(" @ d{:.0f}", depth) : "");
}

// Empty for a table that does not say.
Words backends_of(const Record& row) {
  if (row.has("backends")) return io::split(row.text("backends"), ',');
  if (row.has("is_table") || row.has("is_sweep")) return {};
  for (const char* name : {"CUDA", "Vulkan", "Metal", "SYCL"}) {
    if (row.text(io::loose_name(name)) == "1") return {name};
  }
  return {"CPU"};
}

// `backends` lists what was loaded, and not what did the work.
void find_device(Reading& reading, const Record& row, const CardLog& log) {
  Words backends = backends_of(row);
  reading.set("backend", io::joined(backends, "+"));
  const bool names_backends = !backends.empty();
  std::erase_if(backends, [](const std::string& name) { return name == "CPU" || name == "BLAS" || name == "ZenDNN"; });
  const bool has_card = row.has("is_table") || row.has("is_sweep")
                            ? (!names_backends || !backends.empty()) && !log.found_none
                            : !row.text("gpu_info").empty();
  const bool left_idle = row.text("devices") == "none" || row.text("dev") == "none";
  reading.on_cpu = !has_card || left_idle || row.number("n_gpu_layers") == 0;
  if (!reading.on_cpu) {
    const std::vector<LoggedCard> cards = cards_of(row, backends, log);
    Words names(cards.size());
    std::ranges::transform(cards, names.begin(), &LoggedCard::name);
    reading.name_devices(names);
    reading.count_cards(cards.size());
    if (!cards.empty()) reading.device_gib = std::ranges::min(cards, {}, &LoggedCard::memory_gib).memory_gib;
    if (cards.size() == 1) reading.device_index = cards[0].index;
    reading.set("ngl", row.text("n_gpu_layers"));
    return;
  }
  reading.device = row.text("cpu_info");
  reading.set("threads", row.text("n_threads"));
  if (has_card && !left_idle) reading.warnings.emplace_back("no layer was on the GPU, though it may help with prompts");
  if (log.found_none) reading.warnings.emplace_back("its log says that it found no card");
}

bool is_setting(std::string_view key) {
  return std::ranges::count(kOtherKeys, key) == 0 && !key.starts_with("samples_") && !key.starts_with(kFigureColumn);
}

// "peak t/s" is peak_tokens_per_s, and "ttfr (ms)" is ttfr_ms.
void add_figure_columns(Reading& reading, const Record& row) {
  for (const auto& [key, value] : row.fields) {
    if (!key.starts_with(kFigureColumn)) continue;
    std::string name = key.substr(kFigureColumn.size());
    if (const std::size_t at = name.find("t/s"); at != kNowhere) name.replace(at, 3, "tokens per s");
    std::ranges::replace_if(
        name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, ' ');
    name = fmt::format("{}", fmt::join(words_in(name), "_"));
    if (!name.empty() && !reading.metrics.contains(name)) reading.add(name, figure_in(value));
  }
}

// The table has "6.74 B" or "134.52 M".
std::optional<double> parameters_of(const Record& row) {
  const std::string cell = row.text("params");
  if (cell.empty()) return row.number("model_n_params");
  const std::optional<double> count = figure_in(std::string_view(cell).substr(0, cell.size() - 1));
  if (!count || !has("BM", cell.substr(cell.size() - 1))) return std::nullopt;
  return std::round(*count * (cell.back() == 'B' ? 1e9 : 1e6));
}

// New keys come with each build. One that differs between rows is what the run was about.
std::set<std::string> swept_keys(const std::vector<LlamaRows>& runs) {
  std::map<std::string_view, std::string_view> first;
  std::set<std::string> keys;
  for (const LlamaRows& run : runs) {
    for (const Record& row : run.rows) {
      for (const auto& [key, value] : row.fields) {
        if (first.try_emplace(key, value).first->second != value) keys.insert(key);
      }
    }
  }
  return keys;
}

void add_settings(Reading& reading, const Record& row, const std::set<std::string>& swept) {
  for (const auto& [key, value] : row.fields) {
    const auto* known = std::ranges::find_if(kSettings, [name = std::string_view(key)](const Setting& one) {
      return one.key == name || one.column == name;
    });
    if (known != std::end(kSettings)) {
      if (value != known->usual && !(figure_in(value) && figure_in(value) == figure_in(known->usual)))
        reading.set(known->column, value);
    } else if (key == "model_filename") {
      if (swept.contains(key) && !swept.contains("model_type")) reading.set("file", file_name(value));
    } else if (is_setting(key) && (swept.contains(key) || row.has("is_table"))) {
      reading.set(key == "n_threads" ? "threads" : key, value);
    }
  }
}

Reading reading_of(const Record& row, const std::set<std::string>& swept, const CardLog& log) {
  Reading reading{.parameters = parameters_of(row)};
  const std::string test = test_of(row);
  if (test.empty()) return not_understood(fmt::format("a row of llama-bench has the test '{:.40}'", row.text("test")));
  reading.settings.set("test", test);
  std::string model = row.text("model_type");  // "llama ?B Q4_0", "qwen3moe 30B.A3B Q4_K - Medium"
  std::erase_if(model, [](char letter) { return letter == '?' || letter == ','; });
  reading.set("model", file_name(model));
  find_device(reading, row, log);
  add_settings(reading, row, swept);
  reading.set("version", row.text("build_commit"));
  reading.note("build_number", row.text("build_number"));
  reading.note("model_bytes", row.text("model_size"));
  reading.note("model_size", row.text("size"));
  reading.note("threads", row.text("n_threads"));
  reading.add_headline(metric::tokens_per_s, row.number("avg_ts"));
  if (!row.number("avg_ts")) reading.stop("its row has no rate");
  add_figure_columns(reading, row);
  // Its own stddev_ns overflows on long runs, so the spread is left to the samples.
  while (const auto nanoseconds = row.number(fmt::format("samples_ns/{}", reading.samples_s.size())))
    reading.samples_s.push_back(*nanoseconds / 1e9);
  if (!row.has("build_commit") && !row.has("is_sweep"))
    reading.warnings.emplace_back("partial: the table's closing 'build:' line is missing");
  return reading;
}

bool has_crashed(const Output& run) {
  const auto says = [&](const char* words) { return run.has(words); };
  return std::ranges::any_of(std::array{"core dumped", "Segmentation fault", "GGML_ASSERT", " error: out of memory"},
                             says);
}

bool is_plain_generation(const Reading& reading) {
  const std::string test = reading.settings.has("test") ? reading.settings.text("test") : "";
  return test.starts_with("tg") && !has(test, "@");
}

Readings read_llama_run(const Output& run, const LlamaRows& rows, const std::set<std::string>& swept,
                        const CardLog& log) {
  const bool is_fork = std::ranges::any_of(rows.rows, [](const Record& row) {
    return (row.has("test") && !row.has("backends") && !row.has("is_table")) || has(row.text("test"), "@pp");
  });
  Readings readings;
  for (const Record& row : rows.rows) {
    Reading& reading = readings.emplace_back(reading_of(row, swept, log));
    reading.tool = row.has("is_sweep") ? "llama-sweep-bench" : is_fork ? "ik-llama-bench" : "llama-bench";
    if (!is_fork) continue;
    // The fork goes on timing after these.
    if (run.has("failed to decode")) reading.fail("it failed to decode, so its rates are not of real work");
    if (test_of(row).starts_with("pp")) reading.warnings.emplace_back("by default it warms up with only one token");
  }
  constexpr std::string_view kStopped = "it stopped before its last test, or its output is cut off";
  const bool has_died = run.has("error: failed to") || run.has("llama_decode() failed");
  const bool is_table = !rows.rows.empty() && rows.rows.back().has("is_table");
  const bool is_closed = is_table && rows.rows.back().has("build_commit") && !rows.cut_off;
  if (has_died && is_closed) {
    readings.emplace_back().stop(kStopped);  // The error is a later run's.
  } else if (rows.cut_off || has_died || (is_table && !is_closed && has_crashed(run))) {
    mark_stopped_early(readings, kStopped);
    if (rows.rows.empty() && log.cards.size() == 1) readings.front().device = log.cards[0].name;
  }
  if (!rows.unread.empty()) {
    readings.push_back(not_understood(
        fmt::format("a table with the columns {:.200} is not llama-bench's or llama-sweep-bench's", rows.unread)));
  }
  return readings;
}

Readings read_llama_bench(const std::vector<Output>& runs) {
  const std::vector<LlamaRows> rows = llama_rows(runs);
  const std::set<std::string> swept = swept_keys(rows);
  std::vector<CardLog> logs(runs.size());
  std::ranges::transform(runs, logs.begin(), card_log);
  // Where standard error was saved after standard output, each log follows its table.
  if (runs.size() > 1 && logs.front().is_empty() && rows.back().rows.empty() && !rows.back().cut_off &&
      error_in(runs.back()).empty())
    std::ranges::rotate(logs, logs.begin() + 1);

  Readings all;
  std::size_t logged = 0;  // The last run with a log.
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (!logs[i].is_empty()) logged = i;
    const bool is_assumed =
        logged != i && !rows[logged].rows.empty() && !rows[i].rows.empty() && !rows[i].rows.front().has("gpu_info");
    for (Reading& reading : read_llama_run(runs[i], rows[i], swept, logs[logged])) {
      if (is_assumed && !reading.device.empty())
        reading.warnings.emplace_back("its card is taken from an earlier run's log");
      all.emplace_back(std::move(reading)).run = i;
    }
  }
  if (const auto first = std::ranges::find_if(all, is_plain_generation); first != all.end())
    std::rotate(all.begin(), first, first + 1);
  std::ranges::stable_partition(all, [](const Reading& reading) { return !reading.settings.has("test"); });
  return all;
}

Markers llama_markers() {
  return {.signs = {"build_commit", "|*t/s", "t/s*|", "|*T/S", "\tt/s", "\"speed_tg\":"},
          .hints = {"llama_bench:", "llama-bench", "main: error: failed to"},
          .openings = {"test*|*t/s", "Test*|*t/s", "test\tt/s", "S_TG t/s", "main: n_kv_max",
                       "build_commit*avg_ts*stddev_ts\n", "Device 0: *, compute capability", "Device 0: *, gfx",
                       "ggml_vulkan: 0 = ", "Vulkan0: *| uma", "ggml_metal*GPU name:", "SYCL devices",
                       "ggml_cuda_init: failed to", "ggml_vulkan: No devices"},
          .results = {"|*pp*|*.", "|*tg*|*.", "|*.*|*.*|*.*|*.", "\tpp*.", "\ttg*.", "\"avg_ts\":", "\"speed_tg\":"}};
}

Words arguments_for(const Words& args, bool on_gpu, const std::string& format) {
  const auto given = [&](const char* option) { return has_option(args, option); };
  if (std::ranges::none_of(std::array{"-m", "--model", "-hf", "-hfr", "--hf-repo"}, given))
    throw Unsupported("llama-bench needs a model: give args: [-m, FILE.gguf], or set LLAMA_ARG_MODEL to the file");
  std::vector<Words> options = {{"-o", format}};
  if (!on_gpu && !given("--n-gpu-layers")) options.push_back({"-ngl", "0"});
  return with_defaults({}, options, args);
}

}  // namespace

Tool llama_bench() {
  return {.name = "llama-bench",
          .markers = llama_markers(),
          .read_together = read_llama_bench,
          .arguments = [](const Words& args, bool on_gpu) { return arguments_for(args, on_gpu, "jsonl"); },
          .programs = {"llama-bench"},
          .source = "https://github.com/ggml-org/llama.cpp, or conda-forge's llama.cpp"};
}

Tool llama_sweep_bench() {
  return {.name = "llama-sweep-bench",
          .markers = llama_markers(),
          .read_together = read_llama_bench,
          .arguments =
              [](const Words& args, bool on_gpu) {
                if (!has_option(args, "-m") && !has_option(args, "--model"))
                  throw Unsupported("llama-sweep-bench needs a model: give args: [-m, FILE.gguf]");
                return with_defaults({}, {{"-c", "4096"}, {"-ngl", on_gpu ? "99" : "0"}}, args);
              },
          .programs = {"llama-sweep-bench"},
          .source = "https://github.com/ikawrakow/ik_llama.cpp"};
}

Tool ik_llama_bench() {
  return {.name = "ik-llama-bench",
          .markers = llama_markers(),
          .read_together = read_llama_bench,
          .arguments = [](const Words& args, bool on_gpu) { return arguments_for(args, on_gpu, "json"); },
          .programs = {"ik-llama-bench"},
          .source = "https://github.com/ikawrakow/ik_llama.cpp, and link its llama-bench as ik-llama-bench"};
}

}  // namespace gpubench::tools
