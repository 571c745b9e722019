#include "io/json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <vector>

#include "gpubench/errors.hpp"
#include "io/text.hpp"

namespace gpubench::io {
namespace {

// What is wrong where the parser stopped, which is at the last character of the token that it did not expect.
std::string syntax_error(std::string_view text, std::size_t at) {
  constexpr std::string_view kSpace = " \t\r\n";
  if (trimmed(text).empty()) return "it is empty";
  const auto line_of = [&](std::size_t place) { return std::ranges::count(text.substr(0, place), '\n') + 1; };
  if (at >= text.size()) return fmt::format("it is cut off at line {}, or lacks a closing bracket", line_of(at));
  const std::size_t start = at == 0 ? 0 : text.rfind('\n', at - 1) + 1;
  const std::string_view line = text.substr(start, text.find('\n', at) - start), above = trimmed(text.substr(0, start));
  if (trimmed(line).starts_with("```")) return fmt::format("line {} is a Markdown code fence; remove it", line_of(at));
  if (const std::size_t json = text.find("\n{", start);
      json != std::string_view::npos && above.empty() && !trimmed(line).starts_with('{'))
    return fmt::format("it begins at line {}, after other text such as a log's; remove what comes before",
                       line_of(json + 1));
  const std::size_t previous = at == 0 ? at : text.find_last_not_of(kSpace, at - 1);
  if ((text[at] == '}' || text[at] == ']') && previous < at && text[previous] == ',')
    return fmt::format("line {} has a trailing comma, before the closing {}", line_of(previous), text[at]);
  if (!above.empty() && Json::accept(above, /*ignore_comments=*/true))
    return fmt::format("more text follows it, from line {}; a file holds one document", line_of(at));
  const bool has_odd_quote = text[at] == '\'' || text.substr(at).starts_with("\u201C");
  const std::size_t from = std::max(start, at - std::min<std::size_t>(at, 30)) - start;
  return fmt::format(
      "line {}, column {}: {} near '{}'", line_of(at), at - start + 1,
      has_odd_quote ? "text needs straight double quotes" : "a comma, colon, quote or value is missing or wrong",
      printable(trimmed(line.substr(from, 40))));
}

// The library's own builder lets a duplicate key replace the first, and has no limits.
class StrictBuilder final : public Json::json_sax_t {
 public:
  StrictBuilder(Json& root, std::string_view text) : root_(root), text_(text) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool string(string_t& value) override { return add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_array(std::size_t /*size*/) override { return open(Json::array()); }
  bool end_array() override { return close(); }
  bool end_object() override { return close(); }

  bool start_object(std::size_t /*size*/) override { return open(Json::object()); }

  bool key(string_t& name) override {
    auto& members = open_.back()->get_ref<Json::object_t&>();
    if (members.count(name) != 0) throw BadInput(fmt::format("{}duplicate key '{}'", place(), name));
    if (members.size() == kMaxKeys) throw BadInput(fmt::format("{}more than {} keys", place(), kMaxKeys));
    if (members.size() == members.capacity()) grow(members);
    members.emplace_back(std::move(name), nullptr);
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& /*error*/) override {
    throw BadInput("not valid JSON: " + syntax_error(text_, std::max<std::size_t>(position, 1) - 1));
  }

 private:
  // Left to itself, the vector would copy every value, since its keys are const.
  static void grow(Json::object_t& members) {
    Json::object_t larger;
    larger.reserve(std::max<std::size_t>(4, 2 * members.size()));
    for (auto& [name, value] : members) larger.emplace_back(name, std::move(value));
    members.swap(larger);
  }

  Json& next_slot() {
    if (open_.empty()) return root_;
    return open_.back()->is_array() ? open_.back()->emplace_back() : open_.back()->back();
  }

  bool add(Json value) {
    next_slot() = std::move(value);
    return true;
  }

  bool open(Json empty) {
    if (open_.size() == kMaxNesting) throw BadInput(fmt::format("nested deeper than the limit of {}", kMaxNesting));
    open_.push_back(&(next_slot() = std::move(empty)));
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  // Of the innermost open object: "benchmarks[2]: ".
  std::string place() const {
    std::string path;
    for (std::size_t depth = 0; depth + 1 < open_.size(); ++depth) {
      const Json& parent = *open_[depth];
      path += parent.is_array() ? fmt::format("[{}]", parent.size() - 1)
                                : (path.empty() ? "" : ".") + std::prev(parent.end()).key();
    }
    return path.empty() ? path : path + ": ";
  }

  Json& root_;
  std::string_view text_;
  std::vector<Json*> open_;
};

void append_indented(std::string& text, const Json& value, std::size_t indent) {
  if (!value.is_structured() || value.empty() || (value.is_array() && value.front().is_primitive())) {
    text += json_line(value);
    return;
  }
  text += value.is_array() ? '[' : '{';
  for (auto item = value.begin(); item != value.end(); ++item) {
    text.append(item == value.begin() ? "\n" : ",\n").append(indent + 2, ' ');
    if (value.is_object()) text.append(json_line(item.key())).append(": ");
    append_indented(text, *item, indent + 2);
  }
  text.append("\n").append(indent, ' ').append(value.is_array() ? "]" : "}");
}

}  // namespace

Json parse_json(std::string_view text) {
  Json root;
  StrictBuilder builder(root, text);
  Json::sax_parse(text, &builder, Json::input_format_t::json, /*strict=*/true, /*ignore_comments=*/true);
  return root;
}

std::string json_text(const Json& value) {
  std::string text;
  append_indented(text, value, 0);
  return text += '\n';
}

std::string json_line(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json json_number(double value) {
  if (value == std::trunc(value) && std::abs(value) < 0x1p63) return static_cast<std::int64_t>(value);
  return value;
}

}  // namespace gpubench::io
