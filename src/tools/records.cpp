#include "tools/records.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "gpubench/errors.hpp"
#include "io/json.hpp"
#include "io/text.hpp"
#include "tools/output.hpp"

namespace gpubench::tools {
namespace {

constexpr std::size_t kMaxFields = 4000;
constexpr std::size_t kMaxKeyLength = 200;

// From an opening bracket to its partner, or else to where the text stops being JSON.
struct Stretch {
  std::string json;
  std::size_t end = 0;
  bool closed = false;
};

// Of the string or bare word that the text starts with, or 0 if JSON has none such.
std::size_t token_length(std::string_view text) {
  if (text.front() == '"') {
    for (std::size_t at = 1; at < text.size() && text[at] != '\n'; at += text[at] == '\\' ? 2 : 1) {
      if (text[at] == '"') return at + 1;
    }
    return 0;
  }
  for (const std::string_view word : {"true", "false", "null", "NaN", "nan", "-nan", "Infinity", "-Infinity", "inf"}) {
    if (text.starts_with(word)) return word.size();
  }
  return has("{}[],: \t\n0123456789+-.eE", text.substr(0, 1)) ? 1 : 0;
}

// A line of a log may end with a brace, which must not swallow the JSON after it.
bool can_be_inside_object(std::string_view text) {
  const std::size_t first = text.find_first_not_of(kSpace);
  return first == kNowhere || text[first] == '"' || text[first] == '}';
}

Stretch stretch_from(std::string_view text, std::size_t start) {
  Stretch stretch{.end = start};
  for (int depth = 0; stretch.end < text.size() && !stretch.closed;) {
    const std::string_view token = text.substr(stretch.end, token_length(text.substr(stretch.end)));
    if (token.empty()) break;
    if (token == "{" && !can_be_inside_object(text.substr(stretch.end + 1))) {
      ++stretch.end;
      break;
    }
    // Python and printf write numbers that JSON lacks.
    const bool not_finite = token.front() != '"' && token.find_first_of("Nn") != kNowhere;
    stretch.json += not_finite ? "null" : token;
    stretch.end += token.size();
    if (token == "{" || token == "[") ++depth;
    if (token == "}" || token == "]") stretch.closed = --depth == 0;
  }
  return stretch;
}

std::optional<io::Json> parsed(const Stretch& stretch) {
  try {
    return stretch.closed ? std::optional(io::parse_json(stretch.json)) : std::nullopt;
  } catch (const BadInput&) {
    return std::nullopt;
  }
}

std::string text_of(const io::Json& value) {
  return value.is_string() ? value.get<std::string>() : io::json_line(value);
}

void flatten(const io::Json& value, const std::string& key, Record& record) {
  if (key.size() > kMaxKeyLength || value.is_null()) return;
  if (value.is_primitive()) {
    record.fields[key] = value.is_boolean() ? (value == true ? "1" : "0") : text_of(value);
    return;
  }
  for (const bool is_list : {false, true}) {  // A list of every request's times must not use up the fields.
    for (const auto& item : value.items()) {
      if (item.value().is_array() == is_list && record.fields.size() < kMaxFields)
        flatten(item.value(), (key.empty() ? "" : key + "/") + item.key(), record);
    }
  }
}

void add_objects(Records& records, const io::Json& value, std::string_view key, std::size_t parent) {
  if (value.contains(key)) {
    Record record{.parent = parent};
    flatten(value, "", record);
    records.add(std::move(record));
  } else if (value.contains("data")) {
    add_objects(records, value.at("data"), key, records.rows.size() + 1);
  } else if (value.is_array()) {
    for (const io::Json& item : value) add_objects(records, item, key, parent);
  }
}

bool opens_a_list(std::string_view text, std::size_t object) {
  const std::size_t previous = object == 0 ? kNowhere : text.find_last_not_of(kSpace, object - 1);
  return previous != kNowhere && text[previous] == '[';
}

}  // namespace

std::string Record::text(std::string_view key) const {
  const auto found = fields.find(key);
  return found == fields.end() ? "" : found->second;
}

std::optional<double> Record::number(std::string_view key) const { return figure_in(text(key)); }

void require_few_results(std::size_t count) {
  if (count > kMaxRecords) throw BadInput(fmt::format("more results than the limit of {}", kMaxRecords));
}

void Records::add(Record row) {
  require_few_results(rows.size() + 1);
  rows.push_back(std::move(row));
}

Records records_with(std::string_view text, std::string_view key) {
  const std::string quoted = fmt::format("\"{}\"", key);
  Records records;
  bool in_list = false;
  std::size_t last_end = 0;
  for (std::size_t at = 0; (at = text.find('{', at)) != kNowhere;) {
    const Stretch stretch = stretch_from(text, at);
    const std::string_view rest = io::trimmed(text.substr(stretch.end));
    const bool has_key = has(stretch.json, quoted);
    if (has_key && stretch.closed) {
      add_objects(records, io::parse_json(stretch.json), key, 0);
      last_end = stretch.end;
      const bool opens = opens_a_list(text, at);
      records.cut_off |= opens && in_list;
      in_list = (in_list || opens || rest.starts_with(',')) && !rest.starts_with(']');
    } else {
      records.cut_off |= has_key || (!stretch.closed && (rest.empty() || rest.starts_with('"')));
    }
    at = stretch.end;
  }
  // A line of the log may have come between the last object and the end of its list.
  records.cut_off |= in_list && !has(text.substr(last_end), "\n]");
  return records;
}

void require_pointer(const std::string& pointer) {
  try {
    if (!io::Json::json_pointer(pointer).empty()) return;
  } catch (const io::Json::exception&) {
    throw BadInput(fmt::format("pointer '{:.60}' is no JSON pointer, such as /results/0/score", pointer));
  }
  throw BadInput("pointer is empty; it names the figure, as /results/0/score does");
}

std::optional<std::string> pointed_at(std::string_view text, const std::string& pointer) {
  const io::Json::json_pointer place(pointer);
  std::optional<std::string> found;
  for (std::size_t at = 0; (at = text.find_first_of("{[", at)) != kNowhere;) {
    const Stretch stretch = stretch_from(text, at);
    // A log has "[3]" among the words of its lines.
    const bool fills_lines =
        (at == 0 || text[at - 1] == '\n') && (stretch.end == text.size() || text[stretch.end] == '\n');
    const std::optional<io::Json> json = fills_lines || has(stretch.json, "{") ? parsed(stretch) : std::nullopt;
    if (json && json->contains(place)) found = text_of(json->at(place));
    at = stretch.end;
  }
  return found;
}

}  // namespace gpubench::tools
