// llama.cpp's llama-bench and ik_llama.cpp's, in any of their formats.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "gpubench/errors.hpp"
#include "io/text.hpp"
#include "tools/records.hpp"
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
    "build_commit",   "build_number", "cpu_info", "gpu_info",  "backends", "model_type", "model_size",
    "model_n_params", "n_gpu_layers", "n_prompt", "n_gen",     "n_depth",  "test",       "test_time",
    "size",           "params",       "avg_ns",   "stddev_ns", "avg_ts",   "stddev_ts"};

std::vector<std::string> cells_of(std::string_view line, char separator, char quote) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (const char letter : line) {
    if (letter == quote) {
      quoted = !quoted;
    } else if (letter == separator && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += letter;
    }
  }
  if (quoted) return {};
  for (std::string& cell : cells) cell = std::string(io::trimmed(cell));
  return cells;
}

void add_row(Records& records, const Words& names, const Words& cells) {
  if (names.empty() || cells.size() != names.size()) {
    records.cut_off = true;
    return;
  }
  Record row;
  for (std::size_t i = 0; i < names.size(); ++i) row.fields[names[i]] = cells[i];
  records.add(std::move(row));
}

void add_csv_and_sql(Records& records, const Output& output) {
  Words names;
  char separator = ',';
  for (const std::string_view line : output.lines()) {
    if (line.starts_with("INSERT INTO")) {
      const std::string_view values = after(line, "VALUES (");
      add_row(records, cells_of(before(after(line, "("), ")"), ',', '\''),
              values.ends_with(");") ? cells_of(values.substr(0, values.size() - 2), ',', '\'') : Words{});
    } else if (has(line, "build_commit") && has(line, "avg_ts") && !has(line, ":")) {
      separator = has(line, ";") ? ';' : has(line, "\t") ? '\t' : ',';  // A spreadsheet may have saved it.
      names = cells_of(line, separator, '"');
    } else if (!names.empty() &&
               (line.starts_with('"') || std::ranges::count(line, separator) * 2 > std::ssize(names))) {
      const Words cells = cells_of(line, separator, '"');
      if (cells.empty() || !io::joined(cells, "").empty()) add_row(records, names, cells);
    }
  }
}

// From what it logs as it starts: "Device 0: NAME, compute capability 8.6".
std::string logged_devices(const Output& output) {
  std::map<std::string_view, std::string> by_number;
  for (const std::string_view line : output.lines(", compute capability")) {
    const std::string_view entry = before(after(line, "Device "), ",");
    if (!entry.empty()) by_number[before(entry, ":")] = after(entry, ":");
  }
  Words names;
  for (const auto& entry : by_number) names.push_back(entry.second);
  return io::joined(names);
}

std::string key_of_column(const std::string& column) {
  constexpr Setting kNamed[] = {{"model_type", "model"},
                                {"backends", "backend"},
                                {"n_gpu_layers", "ngl"},
                                {"n_threads", "threads"},
                                {"avg_ts", "t/s"}};
  const auto* found = std::ranges::find(kNamed, column, &Setting::column);
  return found == std::end(kNamed) ? column : std::string(found->key);
}

void add_tables(Records& records, const Output& output) {
  const std::string devices = logged_devices(output);
  Words names;
  std::size_t unsigned_from = records.rows.size();  // The first row that no "build:" line has followed yet.
  for (const std::string_view line : output.lines()) {
    for (; line.starts_with("build: ") && has(line, "(") && unsigned_from < records.rows.size(); ++unsigned_from)
      records.rows[unsigned_from].fields["build_commit"] = before(after(line, "build:"), "(");
    if (!line.starts_with('|') || line.find_first_not_of("|-: ") == std::string_view::npos) continue;
    const Words cells = line.ends_with('|') ? io::split(line.substr(1, line.size() - 2), '|') : Words{};
    if (std::ranges::count(cells, "t/s") > 0) {
      names.resize(cells.size());
      std::ranges::transform(cells, names.begin(), key_of_column);
    } else if (!names.empty()) {
      add_row(records, names, cells);
      if (cells.size() != names.size()) continue;
      Record& row = records.rows.back();
      const std::string rate = row.text("avg_ts");  // "61.25 ± 0.31"
      row.fields["avg_ts"] = rate.substr(0, rate.find_first_not_of("0123456789.,"));
      row.fields["gpu_info"] = devices;
      row.fields["is_table"] = "1";
    }
  }
}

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

std::string backend_of(const Record& row) {
  if (row.has("backends")) return io::joined(io::split(row.text("backends"), ','), "+");
  for (const char* name : {"CUDA", "Vulkan", "Metal", "SYCL"}) {
    if (row.text(io::loose_name(name)) == "1") return name;
  }
  return "CPU";
}

// `backends` lists what was loaded, and not what did the work.
void find_device(Reading& reading, const Record& row) {
  const std::string backend = backend_of(row);
  std::string cards = row.text("gpu_info");
  std::ranges::replace(cards, '/', ',');
  const bool has_card = row.has("is_table") ? backend != "CPU" && backend != "BLAS" : !cards.empty();
  const bool left_idle = row.text("devices") == "none" || row.text("dev") == "none";
  reading.on_cpu = !has_card || left_idle || row.number("n_gpu_layers") == 0;
  reading.set("backend", backend);
  if (!reading.on_cpu) {
    const Words names = io::split(cards, ',');
    reading.name_devices(names);
    if (row.text("split_mode") != "none" && row.text("sm") != "none") reading.count_cards(names.size());
    reading.set("ngl", row.text("n_gpu_layers"));
    return;
  }
  reading.device = row.text("cpu_info");
  reading.set("threads", row.text("n_threads"));
  if (has_card && !left_idle) reading.warnings.emplace_back("no layer was on the GPU, though it may help with prompts");
}

bool is_setting(std::string_view key) {
  return std::ranges::count(kOtherKeys, key) == 0 && key != "is_table" && !key.starts_with("samples_");
}

// New keys come with each build. One that differs between rows is what the run was about.
std::set<std::string> swept_keys(const std::vector<Record>& rows) {
  std::set<std::string> keys;
  for (const Record& row : rows) {
    for (const auto& [key, value] : row.fields) {
      if (rows.front().has(key) && rows.front().text(key) != value) keys.insert(key);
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

Reading reading_of(const Record& row, const std::set<std::string>& swept) {
  Reading reading{.parameters = row.number("model_n_params")};
  const std::string test = test_of(row);
  if (test.empty()) reading.fail("a row does not say which test it is");
  if (!test.empty()) reading.settings.set("test", test);
  std::string model = row.text("model_type");  // "llama ?B Q4_0", "qwen3moe 30B.A3B Q4_K - Medium"
  std::erase_if(model, [](char letter) { return letter == '?' || letter == ','; });
  reading.set("model", model);
  find_device(reading, row);
  add_settings(reading, row, swept);
  reading.set("version", row.text("build_commit"));
  reading.note("build_number", row.text("build_number"));
  reading.note("model_bytes", row.text("model_size"));
  reading.note("threads", row.text("n_threads"));
  reading.add_headline(metric::tokens_per_s, row.number("avg_ts"));
  // Its own stddev_ns overflows on long runs, so the spread is left to the samples.
  while (const auto nanoseconds = row.number(fmt::format("samples_ns/{}", reading.samples_s.size())))
    reading.samples_s.push_back(*nanoseconds / 1e9);
  if (!row.has("build_commit")) reading.warnings.emplace_back("partial: the table's closing 'build:' line is missing");
  return reading;
}

bool is_plain_generation(const Reading& reading) {
  const std::string test = reading.settings.has("test") ? reading.settings.text("test") : "";
  return test.starts_with("tg") && !has(test, "@");
}

Readings read_llama_bench(const Output& output) {
  Records records = records_with(output.text(), "build_commit");
  add_csv_and_sql(records, output);
  add_tables(records, output);
  const bool is_fork = std::ranges::any_of(records.rows, [](const Record& row) {
    return (row.has("test") && !row.has("backends")) || has(row.text("test"), "@pp");
  });
  const std::set<std::string> swept = swept_keys(records.rows);
  Readings readings;
  for (const Record& row : records.rows) {
    Reading& reading = readings.emplace_back(reading_of(row, swept));
    if (!is_fork) continue;
    reading.tool = "ik-llama-bench";
    // The fork goes on timing after these.
    if (output.has("failed to decode")) reading.fail("it failed to decode, so its rates are not of real work");
    if (test_of(row).starts_with("pp")) reading.warnings.emplace_back("by default it warms up with only one token");
  }
  if (const auto first = std::ranges::find_if(readings, is_plain_generation); first != readings.end())
    std::rotate(readings.begin(), first, first + 1);
  if (records.cut_off || output.has("error: failed to"))
    mark_stopped_early(readings, "it stopped before its last test, or its output is cut off");
  return readings;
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
          .signs = {"build_commit", " t/s |", "|t/s|"},
          .hints = {"llama_bench:", "llama-bench", "main: error: failed to"},
          .read = read_llama_bench,
          .arguments = [](const Words& args, bool on_gpu) { return arguments_for(args, on_gpu, "jsonl"); },
          .programs = {"llama-bench"},
          .source = "https://github.com/ggml-org/llama.cpp, or conda-forge's llama.cpp"};
}

// Its output has the signs of the original, whose reader tells them apart.
Tool ik_llama_bench() {
  return {.name = "ik-llama-bench",
          .read = read_llama_bench,
          .arguments = [](const Words& args, bool on_gpu) { return arguments_for(args, on_gpu, "json"); },
          .programs = {"ik-llama-bench"},
          .source = "https://github.com/ikawrakow/ik_llama.cpp, and link its llama-bench as ik-llama-bench"};
}

}  // namespace gpubench::tools
