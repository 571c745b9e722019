// Reads a record's fields straight from JSON text, several times faster than through a parsed document: a year of
// nightly results is hundreds of megabytes. It explains nothing. On anything unusual it throws, and the caller parses
// the text the ordinary way.
#pragma once

#include <bitset>
#include <charconv>
#include <nlohmann/json.hpp>
#include <optional>
#include <string_view>
#include <utility>

#include "gpubench/errors.hpp"
#include "io/json.hpp"
#include "results/result_fields.hpp"

namespace gpubench::results {

// `Reader{json}.read(member)` takes every value but lists, records, maps, and plain numbers and text.
template <class Reader>
class ResultStream {
 public:
  ResultStream(const std::string& text, Detail detail) : at_(text.c_str()), end_(at_ + text.size()), detail_(detail) {}

  // `visit(field)` names the members of the object that fills the text, as `fields` does.
  void read_whole(const auto& visit) {
    read_object(visit);
    require(next() == '\0');
  }

 private:
  // One walk over a record's fields, which takes each key that comes up in its turn. A file as gpubench wrote it needs
  // one.
  struct Walk {
    ResultStream& stream;
    std::optional<std::string_view> key;
    std::bitset<64> seen, needs;
    std::size_t place = 0;

    bool operator()(std::string_view name, auto&& member) {
      const std::size_t number = place++;
      if (key != name) return seen.test(number);
      require(!seen.test(number) && stream.next() != 'n');
      seen.set(number);
      stream.read(member);
      key = stream.next_key(false);
      return true;
    }
    void always(std::string_view name, auto&& member) { (*this)(name, member); }
    void needed(std::string_view name, auto&& member) {
      needs.set(place);
      (*this)(name, member);
    }
  };

  static void require(bool holds) {
    if (!holds) throw BadInput("not a plain result file");
  }

  static bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

  char next() {
    while (*at_ == ' ' || *at_ == '\n' || *at_ == '\r' || *at_ == '\t') ++at_;
    return *at_;
  }
  bool take(char wanted) {
    if (next() != wanted) return false;
    ++at_;
    return true;
  }

  // Text in quotes, if it is ASCII with no escape.
  std::optional<std::string_view> plain_text() {
    if (next() != '"') return std::nullopt;
    const char* last = at_ + 1;
    while (static_cast<signed char>(*last) >= ' ' && *last != '"' && *last != '\\') ++last;
    if (*last != '"') return std::nullopt;
    return std::string_view(std::exchange(at_, last + 1) + 1, last);
  }

  template <class Number>
  bool plain_number(Number& value) {
    const char* digits = next() == '-' ? at_ + 1 : at_;
    if (!is_digit(digits[0]) || (digits[0] == '0' && is_digit(digits[1]))) return false;
    const auto [last, error] = std::from_chars(at_, end_, value);
    if (error != std::errc() || last[-1] == '.' || *last == '.' || *last == 'e' || *last == 'E') return false;
    at_ = last;
    return true;
  }

  std::optional<std::string_view> next_key(bool is_first) {
    if (take('}')) return std::nullopt;
    require(is_first || take(','));
    const std::optional<std::string_view> key = plain_text();
    require(key && take(':'));
    return key;
  }

  io::Json any_value() {
    if (const auto text = plain_text()) return *text;
    if (std::int64_t whole = 0; plain_number(whole)) return whole;
    if (double number = 0; plain_number(number)) return number;
    const char* first = at_;
    for (int depth = 0, in_text = 0; in_text != 0 || depth > 0 || (*at_ != ',' && *at_ != '}' && *at_ != ']'); ++at_) {
      if (*at_ == '\\') {
        ++at_;
      } else if (*at_ == '"') {
        in_text ^= 1;
      } else if (in_text == 0) {
        depth += static_cast<int>(*at_ == '{' || *at_ == '[') - static_cast<int>(*at_ == '}' || *at_ == ']');
      }
      require(*at_ != '\0');
    }
    std::string_view text(first, at_);
    text = text.substr(0, text.find_last_not_of(" \n\r\t") + 1);
    if (text == "true" || text == "false") return text == "true";
    return text == "[]" ? io::Json::array() : io::parse_json(text);
  }

  void read_object(const auto& visit) {
    require(take('{'));
    Walk walk{*this, next_key(true)};
    do {
      const char* before = at_;
      walk.place = 0;
      visit(walk);
      if (at_ != before || !walk.key) continue;
      any_value();  // Of a key that a later version added.
      walk.key = next_key(false);
    } while (walk.key);
    require((walk.needs & ~walk.seen).none());
  }

  void read_list(const auto& read_item) {
    require(take('['));
    if (take(']')) return;
    do {
      read_item();
    } while (take(','));
    require(take(']'));
  }

  template <class T>
  void read(T& value) {
    if constexpr (requires(Walk & walk) { fields(walk, value); }) {
      read_object([&](Walk& walk) { fields(walk, value); });
    } else {
      const io::Json json = any_value();
      Reader{json}.read(value);
    }
  }
  void read(double& value) { require(plain_number(value)); }
  void read(std::string& value) {
    if (const auto text = plain_text()) {
      value = *text;
    } else {
      read<std::string>(value);
    }
  }
  void read(std::array<double, 2>& pair) {
    std::size_t count = 0;
    read_list([&] { read(pair.at(std::min<std::size_t>(count++, 1))); });
    require(count == 2 && pair[0] <= pair[1]);
  }
  void read(Metrics& metrics) {
    require(take('{'));
    for (auto key = next_key(true); key; key = next_key(false)) {
      const auto [entry, is_new] = metrics.emplace(*key, 0);
      require(is_new && metrics.size() <= io::kMaxKeys);
      read(entry->second);
    }
  }
  void read(Params& params) {
    require(take('{'));
    for (auto key = next_key(true); key; key = next_key(false)) {
      require(!params.has(*key) && params.entries().size() < io::kMaxKeys);
      Value value;
      if (const auto text = plain_text()) {
        value = std::string(*text);
      } else {
        read(value);
      }
      params.set(*key, std::move(value));
    }
  }
  template <class T>
  void read(std::optional<T>& value) {
    read(value.emplace());
  }
  template <class T>
  void read(std::vector<T>& items) {
    if (std::is_same_v<T, SensorReading> && detail_ == Detail::figures) {
      require(take('['));
      const std::size_t length = std::string_view(at_, end_).find(']');  // Readings hold only numbers.
      require(length != std::string_view::npos);
      at_ += length + 1;
    } else {
      read_list([&] { read(items.emplace_back()); });
    }
  }

  const char *at_, *end_;
  Detail detail_;
};

}  // namespace gpubench::results
