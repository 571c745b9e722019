#include "suite/yaml.hpp"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <sstream>
#include <vector>

#include "gpubench/errors.hpp"

namespace gpubench::suite {
namespace {

// What anchors and aliases may copy: each value counts kValueCost, plus its text. 10,000 entries that each merge
// twenty keys stay within it.
constexpr std::size_t kCopyBudget = std::size_t{8} << 20;
constexpr std::size_t kValueCost = 16;

// Builds the tree from events, so that a limit ends the parse at once.
class TreeBuilder final : public YAML::EventHandler {
 public:
  explicit TreeBuilder(io::Json& root) : root_(root) {}

  void OnDocumentStart(const YAML::Mark& /*mark*/) override { anchors_.clear(); }
  void OnDocumentEnd() override {}
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    line_ = mark.line;
    add(nullptr, anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    line_ = mark.line;
    const bool is_number = !value.empty() && value.find_first_not_of("0123456789") == std::string::npos;
    if (is_number && value.size() == 3 && value[0] == '0' && mark.pos == number_end_ + 1)
      refuse(
          fmt::format("the comma before {} starts a new item of the list; write a number without separators", value));
    if (is_number && !open_.empty() && open_.back().value.is_array()) number_end_ = mark.pos + std::ssize(value);
    add(value, anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    line_ = mark.line;
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) refuse("an alias lies inside its own anchor");
    charge(found->second, open_.size());
    add(found->second, YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(mark, io::Json::array(), anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(mark, io::Json::object(), anchor);
  }

 private:
  struct Open {
    io::Json value;
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::optional<std::string> key;  // Read, and waiting for its value.
  };

  [[noreturn]] void refuse(std::string_view cause) const {
    throw BadInput(fmt::format("line {}: {}", line_ + 1, cause));
  }

  void require_depth(std::size_t parents) const {
    if (parents >= io::kMaxNesting) refuse(fmt::format("nested deeper than the limit of {}", io::kMaxNesting));
  }

  void charge(const io::Json& copy, std::size_t parents) {
    copied_ += kValueCost + (copy.is_string() ? copy.get_ref<const std::string&>().size() : 0);
    if (copied_ > kCopyBudget) refuse("aliases expand to more than the limit of 10000 cases could need");
    if (!copy.is_structured()) return;
    require_depth(parents);
    for (auto item = copy.begin(); item != copy.end(); ++item) {
      if (copy.is_object()) copied_ += item.key().size();
      charge(*item, parents + 1);
    }
  }

  void open(const YAML::Mark& mark, io::Json empty, YAML::anchor_t anchor) {
    line_ = mark.line;
    require_depth(open_.size());
    open_.push_back({std::move(empty), anchor});
  }

  void close() {
    Open done = std::move(open_.back());
    open_.pop_back();
    if (done.value.contains("<<")) merge(done.value);
    add(std::move(done.value), done.anchor);
  }

  // The map's own keys win, and then those of the earlier source.
  void merge(io::Json& map) const {
    io::Json sources = std::move(map["<<"]);
    map.erase("<<");
    if (!sources.is_array()) sources = io::Json::array({std::move(sources)});
    for (io::Json& source : sources) {
      if (!source.is_object()) refuse("'<<' merges only maps");
      for (auto item = source.begin(); item != source.end(); ++item) {
        if (!map.contains(item.key())) insert(map, item.key(), std::move(*item));
      }
    }
  }

  void insert(io::Json& map, const std::string& key, io::Json value) const {
    if (map.size() == io::kMaxKeys) refuse(fmt::format("more than {} keys", io::kMaxKeys));
    map[key] = std::move(value);
  }

  void add(io::Json value, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      charge(value, 0);
      anchors_[anchor] = value;
    }
    if (open_.empty()) {
      if (value.is_null()) return;
      if (!root_.is_null()) refuse("a second document; a file holds one suite");
      root_ = std::move(value);
      return;
    }
    Open& parent = open_.back();
    if (parent.value.is_array()) {
      parent.value.push_back(std::move(value));
    } else if (parent.key) {
      insert(parent.value, *parent.key, std::move(value));
      parent.key.reset();
    } else {
      if (!value.is_string()) refuse("a key must be a name");
      parent.key = value.get<std::string>();
      if (parent.value.contains(*parent.key)) refuse(fmt::format("duplicate key '{}'", *parent.key));
    }
  }

  io::Json& root_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, io::Json> anchors_;
  std::size_t copied_ = 0;
  int line_ = 0;
  std::ptrdiff_t number_end_ = -2;  // Of the last whole number in a list.
};

// An editor shows none of these, and the library's message does not name them.
std::string_view unseen_cause(const std::string& text) {
  if (text.find("\n\t") != std::string::npos) return "; indent with spaces, not tabs";
  if (text.find("\xC2\xA0") != std::string::npos) return "; the file has no-break spaces, which YAML takes for text";
  if (text.find('\r') != std::string::npos && text.find('\n') == std::string::npos)
    return "; end lines with LF or CRLF, not CR";
  return "";
}

}  // namespace

io::Json parse_yaml(const std::string& text) {
  io::Json root;
  try {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    TreeBuilder builder(root);
    // The library finds empty documents without end after a stray comma, so there is a last one to look at.
    for (int documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents == 8) throw BadInput("not valid YAML: it has a stray ',' or several documents");
    }
  } catch (const YAML::Exception& error) {
    throw BadInput(fmt::format("not valid YAML: line {}, column {}: {}{}", error.mark.line + 1, error.mark.column + 1,
                               error.msg, unseen_cause(text)));
  }
  return root;
}

}  // namespace gpubench::suite
