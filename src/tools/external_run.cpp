#include "tools/external_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <system_error>

#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/text.hpp"
#include "results/other_tools.hpp"
#include "results/statistics.hpp"
#include "results/user_metric.hpp"
#include "tools/external_case.hpp"
#include "tools/pattern.hpp"
#include "tools/records.hpp"

namespace gpubench::tools {
namespace {

namespace fs = std::filesystem;

// A new one for each run, so that no earlier result can be read in place of a missing one.
class Scratch {
 public:
  Scratch() : path_(fs::temp_directory_path() / "gpubench-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr)
      throw std::system_error(errno, std::generic_category(), "cannot make a temporary folder");
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  fs::path path() const { return path_; }

  Words filled_in(Words words) const {
    for (std::string& word : words) {
      for (std::size_t at = 0; (at = word.find(kScratch, at)) != kNowhere; at += path_.size())
        word.replace(at, kScratch.size(), path_);
    }
    return words;
  }

  std::string text_of(std::string_view ending) const {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path_)) {
      if (entry.path().native().ends_with(ending)) return io::read_text_file(entry.path(), kMaxOutputBytes);
    }
    return "";
  }

 private:
  std::string path_;
};

Reading reading_of_figure(const Params& params, const std::string& out, const std::string& err) {
  const bool by_pattern = params.has("pattern");
  const auto search = [&](const std::string& text) {
    return by_pattern ? last_capture(text, params.text("pattern"), params.number("timeout"))
                      : pointed_at(text, params.text("pointer"));
  };
  std::optional<std::string> found = search(out);
  if (!found) found = search(err);
  const std::optional<double> figure = figure_in(found.value_or(""));
  Reading reading{.tool = params.text("command")};
  reading.add_headline(results::user_metric(params), figure);
  if (std::string warning = results::direction_warning(params); !warning.empty())
    reading.warnings.push_back(std::move(warning));
  if (!found)
    reading.fail(by_pattern ? "the pattern matches nothing in its output" : "no JSON in its output has the pointer");
  if (!figure && has(found.value_or(""), ",") && found->find_first_not_of("0123456789,") == std::string::npos)
    reading.fail(
        fmt::format("the comma in its figure, {:.20}, may be a decimal mark or may separate thousands", *found));
  if (!figure) reading.fail(fmt::format("what the {} found is no finite number", by_pattern ? "pattern" : "pointer"));
  if (!(figure > 0)) reading.fail("its figure is not above zero");
  return reading;
}

// A case has one result: the tool's headline, with its other tests as further metrics.
Reading folded(const Readings& readings) {
  const auto failed = std::ranges::find(readings, Status::failed, &Reading::status);
  if (failed != readings.end()) return *failed;
  Reading first = readings.front();
  for (std::size_t i = 1; i < readings.size(); ++i) {
    const Reading& other = readings[i];
    if (other.status != Status::ok || !other.settings.has("test")) continue;
    std::string key = fmt::format("{}_{}", to_text(*other.settings.find("test")), other.headline.key);
    std::erase(key, ' ');
    std::ranges::replace(key, '@', '_');
    if (!first.metrics.contains(key)) first.add(key, other.metrics.at(other.headline));
  }
  return first;
}

// A figure is filed under the chosen device, so it must not be from another.
void check_device(Reading& reading, const Tool& tool, const DeviceInfo& device) {
  if (reading.status != Status::ok || tool.on_host) return;
  if (reading.on_cpu && device.is_gpu()) {
    reading.status = Status::skipped;
    reading.reason = fmt::format("{} ran on the processor and not on {}; it needs a build for {}", tool.name, device.id,
                                 device.api());
    return;
  }
  const std::string theirs = io::loose_name(reading.device), ours = io::loose_name(device.name);
  if (reading.on_cpu || theirs.empty() || has(theirs, ours) || has(ours, theirs)) return;
  reading.warnings.push_back(fmt::format("it names its device as {}, which is not {}", reading.device, device.id));
}

struct Attempt {
  Reading reading;
  double seconds = 0;
  std::string last_words;
};

Attempt attempt(const Case& benchmark, const DeviceInfo& device, const std::function<std::string()>& supervise) {
  const Tool* tool = tool_of(benchmark);
  Words words = command_of(benchmark, device.is_gpu());
  std::ranges::replace(words, kApi, device.api());
  const Scratch scratch;
  if (tool != nullptr && !tool->script.empty()) io::write_file(scratch.path() / "script.py", tool->script);
  const bool moves = tool != nullptr && tool->runs_in_its_folder && !benchmark.params.has("command");
  const fs::path folder = moves ? fs::canonical(words.front()).parent_path() : fs::path(benchmark.path);
  const double timeout = benchmark.params.number("timeout");
  const ChildOutput child = run_child(scratch.filled_in(words), folder, [&](const ChildOutput& so_far) {
    return so_far.seconds > timeout ? fmt::format("did not end within {:g} s (timeout), and was stopped", timeout)
                                    : supervise();
  });

  const std::string out = plain_text(child.out), err = plain_text(child.err);
  Attempt made{.seconds = child.seconds, .last_words = last_words_of(out, err)};
  if (!child.problem.empty()) {
    made.reading.fail("it " + problem_of(child, made.last_words));
  } else if (tool == nullptr) {
    made.reading = reading_of_figure(benchmark.params, out, err);
  } else {
    const std::string report = tool->report.empty() ? "" : scratch.text_of(tool->report);
    const std::string text = report.empty() ? fmt::format("{}\n{}\n", out, err) : plain_text(report);
    made.reading = folded(read_as(*tool, Output(text)));
    check_device(made.reading, *tool, device);
  }
  return made;
}

// Each metric is the median of the repeats.
Reading summary_of(const std::vector<Attempt>& attempts) {
  Reading summary = attempts.front().reading;
  if (attempts.size() > 1 || summary.samples_s.empty()) {
    summary.samples_s.resize(attempts.size());
    std::ranges::transform(attempts, summary.samples_s.begin(), &Attempt::seconds);
  }
  for (const auto& entry : attempts.front().reading.metrics) {
    std::vector<double> values;
    for (const Attempt& one : attempts) {
      if (one.reading.metrics.contains(entry.first)) values.push_back(one.reading.metrics.at(entry.first));
    }
    summary.metrics[entry.first] = results::median(values);
    if (entry.first != summary.headline.key || attempts.size() == 1) continue;
    summary.metrics[metric::repeats_min(summary.headline)] = std::ranges::min(values);
    summary.metrics[metric::repeats_max(summary.headline)] = std::ranges::max(values);
  }
  return summary;
}

}  // namespace

std::string last_words_of(const std::string& out, const std::string& err) {
  constexpr std::size_t kMostBytes = 400;
  Words ends;
  for (const std::string_view text : {io::trimmed(out), io::trimmed(err)}) {
    if (!text.empty()) ends.emplace_back(text.substr(text.size() - std::min(text.size(), kMostBytes)));
  }
  return io::joined(ends, "\n");
}

std::string problem_of(const ChildOutput& child, std::string_view printed) {
  const std::string error = child.stopped ? "" : error_in(Output(printed));
  return error.empty() ? child.problem : fmt::format("{} ({})", child.problem, error);
}

ExternalOutcome measure_external(const Case& benchmark, const DeviceInfo& device, const Supervisor& supervise) {
  ExternalOutcome outcome{
      {.id = benchmark.id, .workload = benchmark.workload, .device = device.id, .params = benchmark.params}};
  Reading reading;
  try {
    std::vector<Attempt> attempts;
    while (reading.status == Status::ok && std::ssize(attempts) < benchmark.params.integer("repeats")) {
      const std::string stage = fmt::format("run {} of {}", attempts.size() + 1, benchmark.params.integer("repeats"));
      attempts.push_back(attempt(benchmark, device, [&] { return supervise(stage); }));
      reading = attempts.back().reading;
    }
    if (reading.status == Status::ok) reading = summary_of(attempts);
    if (reading.status == Status::failed) outcome.last_words = attempts.back().last_words;
  } catch (const Unsupported& missing) {
    reading = {.status = Status::skipped, .reason = missing.what()};
  } catch (const std::exception& error) {
    reading.fail(error.what());
  }
  if (reading.tool.empty()) reading.tool = benchmark.params.text(benchmark.params.has("tool") ? "tool" : "command");
  fill_result(outcome.result, reading);
  if (outcome.result.time && results::repeat_range(outcome.result)) outcome.result.time->ci95_s.reset();
  return outcome;
}

}  // namespace gpubench::tools
