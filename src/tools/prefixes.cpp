#include "tools/prefixes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <functional>
#include <map>
#include <vector>

#include "gpubench/errors.hpp"
#include "io/regex.hpp"
#include "io/text.hpp"
#include "tools/output.hpp"

namespace gpubench::tools {
namespace {

constexpr std::size_t kLongestPrefix = 200;
constexpr int kMostPrefixes = 8;

// ISO 8601, syslog's and ts's, a time of day, and seconds since 1970.
constexpr std::string_view kTime = R"((?:\d{4}[-/]\d\d[-/]\d\d[T ]|[A-Z][a-z]{2} [ \d]?\d )?\d\d:\d\d:\d\d(?:[.,]\d+)?)"
                                   R"((?:Z|[+-]\d\d:?\d\d| UTC| [AP]M)?|\d{10}\.\d{3,9})";

// As Python's logging and others put it after the time, perhaps with the logger's name.
constexpr std::string_view kLevel =
    R"( (?:- (?:[\w.]+ - )?(?:INFO|DEBUG) -|\[(?:INFO|DEBUG|info)\]|INFO(?! \d\d-\d\d )))";

// A quote mark, the columns of `gh run view`, a step of `docker build`, the number of `cat -n`, or a time with what
// GitLab, Kubernetes, the journal or a logger adds to it.
std::string stamp_pattern() {
  return fmt::format(
      R"(^( {{0,3}}> ?|[^\t]+\t[^\t]+\t(?=\d{{4}}-\d\d-\d\dT)|#\d+ \d+\.\d+ |(?=[ \d]{{6}}\t) *\d+\t|)"
      R"((?:{0}|\[(?:{0})\]|\[ *\d+\.\d{{6}}\])(?: \d\d[OE]| std(?:out|err) [FP]| \S+ [^\s[]+\[\d+\]:|{1}|:)?)"
      R"((?:[ \t]|$)))",
      kTime, kLevel);
}

// Of srun, Open MPI, MPICH, torchrun, kubectl, Ray and Docker Compose.
constexpr std::string_view kLabel =
    R"(^( *\d{1,5}:(?: |$)|\[[\w.@-]+,\d+\]<std(?:out|err)>: ?|\[\d+\] |\[(?:rank|default)\d+\]: ?|\[pod/[^\]]+\] |)"
    R"(\(\w+ pid=\d+[^)]*\) |[\w.-]+[-_]\d+ +\|(?: |$)))";

// The name of a host or a container. A program's own lines may look the same, so nearly all must have it.
constexpr std::string_view kName = R"(^([\w.-]+ +\||\[[\w.:/-]+\]|[\w.-]+:)(?: |$))";

class Prefix {
 public:
  explicit Prefix(std::string_view pattern) : regex_(pattern, io::RegexSyntax::ecmascript, /*seconds=*/60) {}
  std::string_view of(std::string_view line) {
    return regex_.last_capture(line.substr(0, kLongestPrefix)).value_or("");
  }

 private:
  io::Regex regex_;
};

struct LabelledLine {
  std::string_view text;
  std::string_view label;
};

std::vector<LabelledLine> labelled_lines(std::string_view plain) {
  Prefix stamp(stamp_pattern()), label(kLabel);
  std::vector<LabelledLine> lines;
  std::string_view last_label;  // The states of a progress display have none of their own.
  while (!plain.empty()) {
    std::string_view line = plain.substr(0, plain.find('\n'));
    plain.remove_prefix(std::min(line.size() + 1, plain.size()));
    for (int i = 0; i < kMostPrefixes && !line.empty(); ++i) {
      std::string_view found = stamp.of(line);
      if (found.empty()) {
        found = label.of(line);
        if (!found.empty()) last_label = io::trimmed(found);
      }
      if (found.empty()) break;
      line.remove_prefix(found.size());
    }
    if (!io::trimmed(line).empty()) lines.push_back({line, last_label});
    if (lines.size() > kMaxLines) throw BadInput(fmt::format("more lines than the limit of {}", kMaxLines));
  }
  return lines;
}

void remove_if_shared(std::vector<LabelledLine>& lines, std::size_t length,
                      const std::function<bool(const LabelledLine&)>& has_it) {
  if (std::ranges::count_if(lines, has_it) < 0.8 * static_cast<double>(lines.size())) return;
  for (LabelledLine& line : lines) {
    if (has_it(line)) line.text.remove_prefix(std::min(length, line.text.size()));
  }
  std::erase_if(lines, [](const LabelledLine& line) { return io::trimmed(line.text).empty(); });
}

void remove_shared_name(std::vector<LabelledLine>& lines) {
  if (lines.size() < 4) return;
  const std::string_view name = Prefix(kName).of(lines[lines.size() / 2].text);
  if (name.empty()) return;
  remove_if_shared(lines, name.size() + 1, [&](const LabelledLine& line) { return line.text.starts_with(name); });
}

// Whatever stands before the rule of a Markdown table is a prefix, if nearly all lines have the like.
void remove_table_indent(std::vector<LabelledLine>& lines) {
  const auto rule = std::ranges::find_if(lines, [](const LabelledLine& line) { return has(line.text, "| ---"); });
  if (rule == lines.end()) return;
  const std::string_view prefix = rule->text.substr(0, rule->text.find("| ---"));
  if (prefix.find_first_not_of("|-: ") == kNowhere) return;
  const auto blurred = [](char letter) { return std::isdigit(static_cast<unsigned char>(letter)) != 0 ? ' ' : letter; };
  remove_if_shared(lines, prefix.size(), [&](const LabelledLine& line) {
    return std::ranges::equal(line.text.substr(0, prefix.size()), prefix, {}, blurred, blurred);
  });
}

// Open MPI labels each write, also in the middle of a line.
void append_line(std::string& text, LabelledLine line) {
  for (std::size_t at = 0; has(line.label, "<std") && (at = line.text.find(line.label)) != kNowhere;) {
    text += line.text.substr(0, at);
    line.text.remove_prefix(at + line.label.size());
  }
  text.append(line.text) += '\n';
}

}  // namespace

std::string without_prefixes(std::string_view plain, bool sort_by_label) {
  std::vector<LabelledLine> lines = labelled_lines(plain);
  if (lines.empty()) return "";
  const char* const unended = plain.ends_with('\n') ? nullptr : plain.end();
  remove_shared_name(lines);
  remove_table_indent(lines);
  std::map<std::string_view, std::size_t> order;
  std::vector<std::string> parts;
  for (const LabelledLine& line : lines) {
    const std::string_view source = sort_by_label ? line.label.substr(0, line.label.find('<')) : "";
    const std::size_t part = order.try_emplace(source, order.size()).first->second;
    parts.resize(order.size());
    append_line(parts[part], line);
    // A figure at the very end may have been cut short, and readers tell that by the missing newline.
    if (line.text.end() == unended && part + 1 == parts.size()) parts.back().pop_back();
  }
  return io::joined(parts, "");
}

}  // namespace gpubench::tools
