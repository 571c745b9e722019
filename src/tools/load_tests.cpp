// Tools that load a card's arithmetic or its links: gpu-burn, mamf-finder, mmapeak and nccl-tests.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "gpubench/errors.hpp"
#include "io/text.hpp"
#include "tools/records.hpp"
#include "tools/tool.hpp"

namespace gpubench::tools {
namespace {

using Views = std::vector<std::string_view>;

// "50.0%  proc'd: 900 (9120 Gflop/s) - 880 (9050 Gflop/s)   errors: 0 - 12  (WARNING!)  temps: 61 C - --"
void add_burn_rates(Reading& reading, std::string_view progress, std::size_t gpus) {
  const Views words = words_in(before(after(progress, "proc'd:"), "errors:"));
  std::vector<double> rates;
  for (std::size_t i = 0; i + 2 < words.size(); i += 4) {
    if (!(figure_in(words[i]) > 0)) reading.fail(fmt::format("GPU {} did no work", rates.size()));
    rates.push_back(figure_in(words[i + 1].substr(1)).value_or(0));
    if (gpus > 1) reading.add(fmt::format("gpu{}_gflops", rates.size() - 1), rates.back());
  }
  if (rates.empty() || rates.size() != gpus) return;
  reading.add_headline({"gflops", "GFLOP/s"}, std::ranges::min(rates));
  reading.add("tflops", std::ranges::min(rates) / 1e3);
}

// A card's count moves once for each batch of products, which its rate says the time of. A card that hung keeps its
// last rate, and is still called OK.
void check_for_stalls(Reading& reading, const Output& run, const Views& progress) {
  constexpr double kGflopOfProduct = 1100, kMostInBatch = 750;
  const auto counts = [](std::string_view line) { return words_in(before(after(line, "proc'd:"), "errors:")); };
  const Views last = counts(progress.back());
  const double end = figure_before(progress.back(), "%").value_or(0);
  const std::optional<double> seconds = run.figure_after("Burning for");
  for (std::size_t i = 0; i + 2 < last.size(); i += 4) {
    const auto has_last_count = [&](std::string_view line) {
      const Views words = counts(line);
      return i < words.size() && words[i] == last[i];
    };
    const double since =
        figure_before(*std::ranges::partition_point(progress, std::not_fn(has_last_count)), "%").value_or(end);
    const double batch =
        run.figure_after("thus performing").value_or(std::min(figure_in(last[i]).value_or(0), kMostInBatch));
    const double batch_s = batch * kGflopOfProduct / figure_in(last[i + 1].substr(1)).value_or(0);
    if (seconds ? (end - since) / 100 * *seconds > 2 * batch_s + 10 : end - since >= 50)
      reading.fail(
          fmt::format("GPU {} stalled: its count of products stood still from {:.0f}% of the run", i / 4, since));
  }
}

// The names are nvidia-smi's, which lists every card in an order of its own.
void name_burnt_cards(Reading& reading, const Output& output, std::size_t gpus) {
  std::map<std::string_view, std::string> listed;
  for (const std::string_view line : output.lines("(UUID: GPU-"))
    listed[before(line, ":")] = before(after(line, ":"), "(UUID");
  Words names;
  for (const auto& entry : listed) names.push_back(entry.second);
  reading.name_devices(names);
  reading.count_cards(gpus);
  if (names.size() != gpus && has(reading.device, " + ")) reading.device.clear();
}

// It exits with 0 after FAULTY, says OK of a card that did nothing, and resets its count of errors as it goes.
Readings read_gpu_burn(const Output& output) {
  Reading reading;
  const std::string_view tested = output.last_line(" GPUs:");
  const auto gpus = static_cast<std::size_t>(std::clamp(figure_before(tested, " GPUs:").value_or(0), 0.0, 1e3));
  const Output verdicts(tested.empty() ? "" : std::string_view(tested.begin(), output.text().end()));
  const std::string_view types = output.last_line("Initialized device");
  if (!types.empty()) reading.set("dtype", has(types, "DOUBLES") ? "fp64" : "fp32");
  if (has(types, "Tensor Cores")) reading.set("tensor_cores", "1");
  reading.set("seconds", output.word_after("Burning for"));
  name_burnt_cards(reading, output, gpus);

  const Views progress = output.lines("proc'd:");
  const auto counts_errors = [](std::string_view line) {
    return before(after(line, "errors:"), "temps:").find_first_of("123456789") != std::string_view::npos;
  };
  if (output.has(": FAULTY")) reading.fail("its verdict is FAULTY: a card gave wrong results");
  if (output.has("DIED!")) reading.fail("the process of a card DIED");
  if (output.has("WARNING!") || std::ranges::any_of(progress, counts_errors)) reading.fail("it counted wrong results");
  if (gpus == 0 || verdicts.lines(": OK").size() != gpus || verdicts.has("proc'd:"))
    reading.stop("it has no verdict for each card: the run stopped early, or its output is cut off");
  if (!progress.empty()) {
    add_burn_rates(reading, progress.back(), gpus);
    check_for_stalls(reading, output, progress);
  }
  reading.warnings.emplace_back("its verdict is OK, but its comparison cannot see NaN");
  return {reading};
}

Words gpu_burn_arguments(const Words& args, bool /*on_gpu*/) {
  const bool is_value = args.size() > 1 && has_option({"-i", "-m", "-stts"}, args[args.size() - 2]);
  Words words = args;
  if (args.empty() || is_value || !io::parse_number(args.back())) words.emplace_back("60");
  return words;
}

Readings mamf_run(const Output& run) {
  const Output summary(after(run.text(), "the best outcomes were:"));
  // The means that follow the summary are over all shapes, and name none.
  const auto outcome = [&](std::string_view label) {
    const Views lines = summary.lines("TFLOPS @");
    const auto found = std::ranges::find_if(lines, [&](std::string_view line) { return has(line, label); });
    return found == lines.end() ? std::string_view() : *found;
  };
  const bool is_newer = summary.has("MAMF (");
  const std::string_view oldest = run.last_line("The best outcome was");
  const std::string_view best = !oldest.empty() ? oldest : outcome(is_newer ? "MAMF (" : "median:");
  Reading reading{.device = std::string(before(after(run.last_line("DeviceProperties("), "name='"), "'"))};
  reading.set("test", is_newer ? "MAMF" : oldest.empty() ? "median" : "max");
  const std::string_view dtype = run.word_after("** Dtype:");
  reading.set("dtype", dtype.substr(dtype.rfind('.') + 1));
  reading.set("shapes", before(after(run.last_line("the best outcomes were:"), "Tried"), "shapes"));
  reading.set("shapes", before(after(oldest, "(tried"), "shapes"));
  reading.set("range", before(run.after("shapes in range:"), "in this run"));
  reading.note("best_shape", before(after(best, "@"), " "));
  reading.note("torch", run.word_after("torch="));
  reading.add_headline(metric::tflops, figure_before(best, "TFLOPS"));
  reading.add("sustained_tflops", figure_before(outcome("MSMF ("), "TFLOPS"));
  reading.add("mean_tflops", figure_before(outcome("mean:"), "TFLOPS"));
  reading.add("max_tflops", figure_before(outcome("max:"), "TFLOPS"));
  reading.warnings.emplace_back("a best case over shapes, whose results it does not check");
  Readings readings = {reading};
  if (run.has("^C") || run.has("KeyboardInterrupt")) mark_stopped_early(readings, "it was interrupted");
  return readings;
}

Words mamf_arguments(const Words& args, bool /*on_gpu*/) {
  std::vector<Words> options = {{"--output_file", fmt::format("{}/log.txt", kScratch)}};
  for (const std::string side : {"--m", "--n", "--k"}) {
    if (!has_option(args, side + "_range")) options.push_back({side, "4096"});
  }
  return with_defaults({}, options, args);
}

Readings mmapeak_run(const Output& run) {
  constexpr std::string_view kHeadline = "mma_f16f16f32_16_16_16";
  Reading card;
  Readings readings;
  bool has_headline = false, unfinished = false;
  for (const std::string_view line : run.lines()) {
    if (line.starts_with("Device ") && has(line, ":")) {
      card.device = after(line, ":");
      card.device_index = static_cast<int>(std::clamp(figure_before(line, ":").value_or(0), 0.0, 1e3));
    } else if (line.starts_with("mma_")) {
      if (unfinished || readings.size() > kMaxRecords) break;
      readings.push_back(card);
      readings.back().set("test", line);
      unfinished = true;
    } else if (unfinished && (has(line, "T(fl)ops") || has(line, "not supported"))) {
      Reading& reading = readings.back();
      const std::string test = to_text(*reading.settings.find("test"));
      reading.add_headline(test.starts_with("mma_s") ? Metric{"tops", "TOP/s"} : metric::tflops,
                           figure_before(line, "T(fl)ops"));
      reading.warnings.emplace_back("instructions alone, with no memory traffic: no matrix product reaches this");
      if (has(line, "not supported")) {
        reading.status = Status::skipped;
        reading.reason = "not supported by the card, or by this build of mmapeak";
      }
      has_headline |= test == kHeadline;
      if (test == kHeadline) std::rotate(readings.begin(), readings.end() - 1, readings.end());
      unfinished = false;
    }
  }
  if (unfinished) readings.pop_back();
  if (unfinished || !has_headline || run.has(" at line "))
    mark_stopped_early(readings, "it stopped before its last test, or its output is cut off");
  return readings;
}

struct NcclTable {
  Views columns;
  std::vector<Views> rows;

  std::string_view cell(const Views& row, std::string_view column) const {
    const auto place = static_cast<std::size_t>(std::ranges::find(columns, column) - columns.begin());
    return place < std::min(columns.size(), row.size()) ? row[place] : "";
  }
};

NcclTable nccl_table(const Output& run) {
  NcclTable table;
  Views row;
  for (const std::string_view line : run.lines()) {
    if (line.starts_with('#')) {
      if (has(line, " busbw") && has(line, "size")) table.columns = words_in(line.substr(1));
      continue;
    }
    // A row is printed in parts, and NCCL_DEBUG's "host:pid:tid [0] NCCL INFO ..." can come between them.
    const Views words = words_in(line);
    const bool is_logged = has(line, "NCCL INFO") || has(line, "NCCL WARN");
    const auto log = std::ranges::find_if(words, [&](std::string_view word) { return is_logged && has(word, ":"); });
    row.insert(row.end(), words.begin(), log);
    if (log != words.begin() && log != words.end() && log->starts_with('-')) row.push_back(log->substr(0, 2));  // Root.
    if (is_logged) continue;
    if (!table.columns.empty() && row.size() > 2 && io::parse_number(row[0]) && io::parse_number(row[1]))
      table.rows.push_back(row);
    row.clear();
  }
  return table;
}

// `row` is the largest size of its type and operation. The first of two like columns is the one out of place.
Reading nccl_reading(const Output& run, const NcclTable& table, const Views& row) {
  Reading reading;
  reading.set("test", run.word_after("Collective test starting:"));
  for (const char* column : {"size", "type", "redop"}) reading.set(column, table.cell(row, column));
  Words names;
  std::size_t ranks = 0;  // A post may keep only the last one's line.
  for (const std::string_view line : Output(run.text().substr(0, run.text().find("# Avg bus"))).lines(" Pid ")) {
    names.emplace_back(after(after(line, " device "), "]"));
    const double rank = io::parse_number(before(after(line, "Rank"), " ")).value_or(0);
    ranks = std::max(names.size(), std::max(ranks, static_cast<std::size_t>(std::clamp(rank, 0.0, 1e6)) + 1));
  }
  reading.name_devices(names);
  reading.count_cards(ranks);
  reading.set("version", run.word_after("nccl-tests version"));
  reading.set("nccl", run.word_after("nccl-library="));
  if (run.has("FAILED")) reading.fail("it found wrong values");
  if (!has(run.after("Out of bounds values"), "OK"))
    reading.stop("it stopped before its last size, or its output is cut off");
  if (ranks == 1) reading.fail("one GPU has no bus bandwidth; run it with -g 2 or more");
  if (row.empty() || row.size() < table.columns.size()) return reading;
  // A number that was split in two moves the columns after it.
  const double algbw = figure_in(table.cell(row, "algbw")).value_or(0),
               time_us = figure_in(table.cell(row, "time")).value_or(0);
  const double from_time = figure_in(row[0]).value_or(0) / time_us / 1e3;
  if (time_us > 0 && std::abs(algbw - from_time) > 0.5 * from_time + 0.01) {
    throw BadInput(fmt::format("in the row of size {:.20}, algbw '{:.20}' disagrees with time '{:.20}'", row[0],
                               table.cell(row, "algbw"), table.cell(row, "time")));
  }
  reading.add_headline(metric::busbw_gbps, figure_in(table.cell(row, "busbw")));
  reading.add("algbw_gbps", figure_in(table.cell(row, "algbw")));
  reading.add("average_busbw_gbps", run.figure_after("Avg bus bandwidth    :"));
  if (table.cell(row, "#wrong") == "N/A") reading.warnings.emplace_back("it did not check its own results");
  return reading;
}

bool has_wrong_values(const NcclTable& table, const Views& row) {
  for (std::size_t i = 0; i < std::min(row.size(), table.columns.size()); ++i) {
    if (table.columns[i] == "#wrong" && figure_in(row[i]).value_or(0) != 0) return true;
  }
  return false;
}

Readings nccl_run(const Output& run) {
  const NcclTable table = nccl_table(run);
  std::map<std::pair<std::string_view, std::string_view>, const Views*> largest;
  for (const Views& row : table.rows) {
    const Views*& kept = largest[{table.cell(row, "type"), table.cell(row, "redop")}];
    if (kept == nullptr || io::parse_number(row[0]) >= io::parse_number(kept->front())) kept = &row;
    if (largest.size() > kMaxRecords) break;
  }
  const bool wrong = std::ranges::any_of(table.rows, [&](const Views& row) { return has_wrong_values(table, row); });
  Readings readings;
  for (const auto& entry : largest) readings.push_back(nccl_reading(run, table, *entry.second));
  if (readings.empty()) readings.push_back(nccl_reading(run, table, {}));
  for (Reading& reading : readings) {
    if (wrong) reading.fail("it found wrong values");
  }
  return readings;
}

}  // namespace

Tool gpu_burn() {
  return {.name = "gpu-burn",
          .markers = {.signs = {"proc'd:", "Burning for ", "Using compare file:"},
                      .hints = {"gpu_burn"},
                      .openings = {"Using compare file:", "Burning for ", "GPU 0: *(UUID"},
                      .results = {"proc'd:"},
                      .ending = "Killing processes",
                      .closing = " GPUs:"},
          .read = read_gpu_burn,
          .arguments = gpu_burn_arguments,
          .programs = {"gpu_burn", "gpu-burn"},
          .source = "https://github.com/wilicc/gpu-burn",
          .runs_in_its_folder = true};  // Where its comparing kernel is.
}

Tool mamf_finder() {
  return {.name = "mamf-finder",
          .markers = {.signs = {"the best outcomes were:", "The best outcome was", " Dtype: "},
                      .hints = {"mamf-finder"},
                      .openings = {"Benchmark started on", " Dtype: "},
                      .results = {"the best outcomes were:", "The best outcome was"},
                      .closing = "Elapsed time:"},
          .read = mamf_run,
          .arguments = mamf_arguments,
          .programs = {"mamf-finder.py"},
          .source = "https://github.com/stas00/ml-engineering"};
}

Tool mmapeak() {
  return {.name = "mmapeak",
          .markers = {.signs = {"T(fl)ops", "Running benchmarks with target time", "mmapeak.cu at line"},
                      .hints = {"mmapeak"},
                      .openings = {"Device *\n*Compute capability:", "Running benchmarks with target time"},
                      .results = {"T(fl)ops"}},
          .read = mmapeak_run,
          .arguments = [](const Words& args, bool /*on_gpu*/) { return args; },
          .programs = {"mmapeak"},
          .source = "https://github.com/ReinForce-II/mmapeak"};
}

Tool nccl_tests() {
  return {.name = "nccl-tests",
          .markers = {.signs = {"# nThread ", "# nccl-tests version", "# Avg bus bandwidth", "Test NCCL failure",
                                "Test CUDA failure"},
                      .openings = {"# nccl-tests version", "# Collective test starting", "# nThread ",
                                   "out-of-place*in-place"},
                      .closing = "# Avg bus bandwidth"},
          .read = nccl_run,
          .arguments =
              [](const Words& args, bool /*on_gpu*/) {
                return with_defaults({}, {{"-b", "8"}, {"-e", "1G"}, {"-f", "2"}, {"-g", "2"}}, args);
              },
          .programs = {"all_reduce_perf"},
          .source = "https://github.com/NVIDIA/nccl-tests",
          .needs_other_cards = true,
          .spans_ranks = true};
}

}  // namespace gpubench::tools
