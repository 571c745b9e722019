// PCRE2's own converter and JavaScript options leave too much with Perl's meaning: a++ is possessive, \v and \h are
// classes, \< is a character, and {,n} depends on the version. So each construct is written out in an unambiguous form.
#include "io/regex_syntax.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <optional>
#include <stdexcept>
#include <vector>

namespace gpubench::io {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
constexpr std::size_t kLongestOutput = 1 << 18;  // More than PCRE2 compiles. It bounds the cost of insertions.

void require(bool holds, const char* cause) {
  if (!holds) throw std::invalid_argument(cause);
}

bool is_one_of(char c, std::string_view set) { return set.find(c) != kNone; }
std::string literal(char c) { return fmt::format("\\x{:02x}", static_cast<unsigned char>(c)); }
char upper(char c) { return static_cast<char>(std::toupper(static_cast<unsigned char>(c))); }
char lower(char c) { return static_cast<char>(std::tolower(static_cast<unsigned char>(c))); }

class Translator {
 public:
  Translator(std::string_view pattern, RegexSyntax syntax) : rest_(pattern), posix_(syntax == RegexSyntax::posix) {}

  std::string run() {
    out_ = posix_ ? "(?is)(?C)" : "(?ms)(?C)";
    while (!rest_.empty()) {
      term(next());
      require(out_.size() <= kLongestOutput, "it is too large");
    }
    require(open_.empty(), "a ( is not closed");
    return out_;
  }

 private:
  struct Group {
    std::size_t start;  // In the output. kNone for a lookahead, which cannot be repeated.
    int number;         // 0 if it captures nothing.
  };
  // Between brackets: one character, or a class, which cannot be the end of a range.
  struct Element {
    std::string text;
    std::optional<char> character;
  };

  char next() {
    require(!rest_.empty(), "it ends within an escape or brackets");
    const char c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  bool skip(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::string_view digits() { return take(rest_.find_first_not_of("0123456789")); }

  void atom(std::string_view text) {
    atom_start_ = out_.size();
    repeated_ = false;
    out_ += text;
  }

  void unrepeatable(std::string_view text) {
    atom_start_ = kNone;
    out_ += text;
  }

  void term(char c) {
    if (c == '\\') return posix_ ? posix_escape(next()) : ecmascript_escape(next());
    if (c == '[') return atom(brackets());
    if (c == '(') return open_group();
    if (c == ')' && !(posix_ && open_.empty())) return close_group();
    if (c == '|') return unrepeatable("|(?C)");
    if (c == '^') return unrepeatable("^");
    if (c == '$') return unrepeatable(posix_ ? "\\z" : "$");
    if (c == '{') return repeat(interval());
    if (is_one_of(c, "*+?")) return repeat({c});
    if (c == '.') return atom(posix_ ? "." : "\\N");
    atom(literal(c));
  }

  std::string interval() {
    const std::string_view least = digits();
    const bool has_comma = skip(",");
    const std::string_view most = digits();
    require(skip("}") && (!least.empty() || (posix_ && has_comma)), "a { starts no count such as {2} or {2,5}");
    return fmt::format("{{{}{}{}}}", least.empty() ? "0" : least, has_comma ? "," : "", most);
  }

  // A second quantifier repeats the first, as in a{2}{3} or a++.
  void repeat(const std::string& quantifier) {
    require(atom_start_ != kNone, "a *, +, ? or { has nothing to repeat");
    if (repeated_) out_.insert(atom_start_, "(?:") += ')';
    out_ += quantifier + (!posix_ && skip("?") ? "?" : "") + "(?C)";
    repeated_ = true;
  }

  void open_group() {
    for (const std::string_view kind : {"?:", "?=", "?!"}) {
      if (posix_ || !skip(kind)) continue;
      open_.push_back({kind == "?:" ? out_.size() : kNone, 0});
      return unrepeatable(fmt::format("({}", kind));
    }
    require(posix_ || !rest_.starts_with('?'), "(? must be followed by :, = or !");
    open_.push_back({out_.size(), ++groups_});
    unrepeatable("(");
  }

  void close_group() {
    require(!open_.empty(), "a ) closes nothing");
    atom(")");
    atom_start_ = open_.back().start;
    open_.pop_back();
  }

  void back_reference(const std::string& digits) {
    const int number = digits.size() > 4 ? groups_ + 1 : std::stoi(digits);
    require(number <= groups_ && std::ranges::count(open_, number, &Group::number) == 0,
            "a back-reference names no group before it");
    atom(fmt::format("\\g{{{}}}", number));
  }

  void posix_escape(char c) {
    if (is_one_of(c, "123456789")) return back_reference({c});
    if (is_one_of(c, "bB")) return unrepeatable(std::string{'\\', c});
    if (is_one_of(c, "<>")) return unrepeatable(c == '<' ? R"(\b(?=\w))" : R"(\b(?!\w))");
    if (is_one_of(c, "`'")) return unrepeatable(c == '`' ? "\\A" : "\\z");
    atom(is_one_of(c, "sSwW") ? std::string{'\\', c} : literal(c));
  }

  void ecmascript_escape(char c) {
    if (is_one_of(c, "123456789")) return back_reference(c + std::string(digits()));
    if (is_one_of(c, "bB")) return unrepeatable(std::string{'\\', c});
    atom(escaped_element(c).text);
  }

  // As in libstdc++, \cX is X itself, and \uXXXX is its low byte.
  Element escaped_element(char c) {
    if (is_one_of(c, "dDsSwW")) return {{'\\', c}, std::nullopt};
    if (const std::size_t at = std::string_view("0bfnrtv").find(c); at != kNone) {
      c = "\0\b\f\n\r\t\v"[at];
    } else if (c == 'c') {
      c = next();
    } else if (c == 'x' || c == 'u') {
      const std::size_t length = c == 'x' ? 2 : 4;
      const std::string hex(take(length));
      require(hex.size() == length && hex.find_first_not_of("0123456789abcdefABCDEF") == kNone,
              R"(\x needs two hexadecimal digits, and \u four)");
      c = static_cast<char>(std::stoi(hex, nullptr, 16));
    }
    return {literal(c), c};
  }

  // After the [ of [:alpha:], [.a.] or [=a=].
  Element named_element(char kind) {
    std::string name(take(rest_.find(std::string{kind, ']'})));
    require(skip(std::string{kind, ']'}), "a [ is not closed");
    if (kind != ':') {
      require(name.size() == 1, "[. .] and [= =] must hold one character");
      if (kind == '=') return {literal(lower(name[0])) + literal(upper(name[0])), std::nullopt};
      return plain_element(name[0]);
    }
    if (!posix_) std::ranges::transform(name, name.begin(), lower);
    if (!posix_ && name.size() == 1 && is_one_of(name[0], "dsw")) return {"\\" + name, std::nullopt};
    require(!name.empty() && name.find_first_not_of("abcdefghijklmnopqrstuvwxyz") == kNone, "unknown class name");
    return {fmt::format("[:{}:]", name), std::nullopt};
  }

  // glibc ignores case by reading the pattern in capitals, which decides what a range such as A-z holds.
  Element plain_element(char c) const { return {literal(c), posix_ ? upper(c) : c}; }

  Element element() {
    const char c = next();
    if (c == '[' && !rest_.empty() && is_one_of(rest_.front(), ":.=")) return named_element(next());
    if (c != '\\' || posix_) return plain_element(c);
    require(rest_.empty() || !is_one_of(rest_.front(), "B123456789"), R"(\B or a back-reference is within brackets)");
    return escaped_element(next());
  }

  std::string range(const Element& first, const Element& last) const {
    require(first.character && last.character, "a class is the end of a range");
    const unsigned char from = *first.character, to = *last.character;
    require(from <= to, "a range ends before it starts");
    if (!posix_ || from > 'z' || to < 'a') return literal(from) + "-" + literal(to);
    return fmt::format("{}-`{{-{}", literal(from), literal(to));  // The capitals alone stand for letters.
  }

  std::string brackets() {
    const bool negated = skip("^");
    std::string set;
    while ((posix_ && set.empty()) || !skip("]")) {
      const Element first = element();
      set += !rest_.starts_with("-]") && skip("-") ? range(first, element()) : first.text;
    }
    if (set.empty()) return negated ? "." : R"([^\s\S])";
    // PCRE2 knows that a leading .* need not be tried again one character later, but not that [\s\S]* is the same.
    if (!negated && (set == R"(\s\S)" || set == R"(\S\s)" || set == R"(\d\D)" || set == R"(\w\W)")) return ".";
    return fmt::format("[{}{}]", negated ? "^" : "", set);
  }

  std::string_view rest_;
  bool posix_;
  std::string out_;
  std::size_t atom_start_ = kNone;  // In the output, of what a quantifier would repeat.
  bool repeated_ = false;
  std::vector<Group> open_;
  int groups_ = 0;
};

}  // namespace

std::string to_pcre2(std::string_view pattern, RegexSyntax syntax) { return Translator(pattern, syntax).run(); }

}  // namespace gpubench::io
