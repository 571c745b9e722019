#include "tools/runs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <set>

#include "gpubench/errors.hpp"
#include "tools/records.hpp"

namespace gpubench::tools {
namespace {

struct MarkedLine {
  enum class Kind : std::uint8_t { opening, sign, result, ending, closing };
  std::size_t start = 0;
  Kind kind = Kind::opening;
  const Tool* tool = nullptr;
  std::string_view marker;
};

std::vector<MarkedLine> marked_lines(const Output& output, const std::vector<const Tool*>& tools) {
  using enum MarkedLine::Kind;
  std::vector<MarkedLine> lines;
  for (const Tool* tool : tools) {
    const auto add = [&](MarkedLine::Kind kind, const std::string& marker) {
      if (marker.empty()) return;
      for (const std::size_t start : output.line_starts(marker)) lines.push_back({start, kind, tool, marker});
    };
    for (const std::string& marker : tool->markers.openings) add(opening, marker);
    for (const std::string& marker : tool->markers.signs) add(sign, marker);
    for (const std::string& marker : tool->markers.results) add(result, marker);
    add(ending, tool->markers.ending);
    add(closing, tool->markers.closing);
  }
  std::ranges::stable_sort(lines, {}, [](const MarkedLine& line) { return std::pair(line.start, line.kind); });
  return lines;
}

// How far the run that is being read has come.
struct RunProgress {
  const Tool* tool = nullptr;
  std::size_t start = 0;
  std::set<std::string_view> openings;
  bool has_result = false, is_ending = false, is_closed = false;

  bool is_over_at(const MarkedLine& line, std::string_view text) const {
    using enum MarkedLine::Kind;
    if (line.kind > sign) return false;
    if (line.tool != tool) return true;
    if (line.kind == sign) return is_closed && !tool->markers.from_each_rank;
    if (is_ending && !is_closed) return false;
    if (has_result || is_closed) return true;
    // Each rank of one job prints the opening, but only a run that died has an error before the next.
    return openings.contains(line.marker) &&
           (!tool->markers.from_each_rank || !error_in(Output(text.substr(start, line.start - start))).empty());
  }

  void pass(const MarkedLine& line) {
    using enum MarkedLine::Kind;
    if (line.tool != tool) return;
    if (line.kind == opening) openings.insert(line.marker);
    has_result |= line.kind == result;
    is_ending |= line.kind == ending;
    is_closed |= line.kind == closing;
  }
};

// A key of indented JSON marks a run that began with the bracket at the margin above it.
std::size_t start_of_run(std::string_view text, const MarkedLine& line, std::size_t earliest) {
  if (!line.marker.starts_with('"') && !has(text.substr(line.start, 40), "  \"")) return line.start;
  const std::string_view above = text.substr(earliest, line.start - earliest);
  const std::size_t bracket = std::max(above.rfind("\n{") + 1, above.rfind("\n[\n") + 1);
  return bracket == 0 || text[line.start] == '{' || text[line.start] == '[' ? line.start : earliest + bracket;
}

}  // namespace

std::vector<ToolRun> cut_into_runs(const Output& output, const std::vector<const Tool*>& tools) {
  const std::string_view text = output.text();
  std::vector<ToolRun> runs;
  RunProgress run;
  std::size_t last_marked = kNowhere;
  for (const MarkedLine& line : marked_lines(output, tools)) {
    if (run.tool == nullptr && line.kind <= MarkedLine::Kind::sign) {
      run.tool = line.tool;
    } else if (line.start != last_marked && run.is_over_at(line, text)) {
      if (runs.size() == kMaxRecords) throw BadInput(fmt::format("more runs than the limit of {}", kMaxRecords));
      const std::size_t start = start_of_run(text, line, last_marked);
      runs.push_back({run.tool, Output(text.substr(run.start, start - run.start))});
      run = {.tool = line.tool, .start = start};
    }
    run.pass(line);
    if (line.tool == run.tool) last_marked = line.start;
  }
  runs.push_back({run.tool != nullptr ? run.tool : tools.front(), Output(text.substr(run.start))});
  return runs;
}

}  // namespace gpubench::tools
