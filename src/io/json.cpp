#include "io/json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <vector>

#include "gpubench/errors.hpp"

namespace gpubench::io {
namespace {

// The library's own builder lets a duplicate key replace the first, and has no limits.
class StrictBuilder final : public Json::json_sax_t {
 public:
  explicit StrictBuilder(Json& root) : root_(root) {}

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

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view message = error.what();  // "[json.exception.parse_error.101] parse error at line 1, ..."
    throw BadInput(fmt::format("not valid JSON: {:.300}", message.substr(message.find(' ') + 1)));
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
  StrictBuilder builder(root);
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
