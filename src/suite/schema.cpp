#include "suite/schema.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <nlohmann/json.hpp>

#include "io/json.hpp"
#include "io/text.hpp"
#include "suite/cases.hpp"
#include "suite/values.hpp"

namespace gpubench::suite {
namespace {

using Kind = Parameter::Kind;
using Names = std::vector<std::string>;

constexpr std::string_view kNumber = R"(\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?)";

// Schemas have no flag for letter case. A separator may stand where the name has one, and beside a number.
std::string loose_pattern(std::string_view name) {
  std::string pattern;
  unsigned char last = 0;
  for (const unsigned char letter : name) {
    if (std::isalnum(letter) != 0) {
      const bool in_one_word = (std::isalpha(last) != 0 && std::isalpha(letter) != 0) ||
                               (std::isdigit(last) != 0 && std::isdigit(letter) != 0);
      if (last != 0 && !in_one_word) pattern += "[-_. ]?";
      pattern += std::isdigit(letter) != 0 ? fmt::format("{:c}", letter)
                                           : fmt::format("[{:c}{:c}]", std::toupper(letter), std::tolower(letter));
    }
    if (letter == '/') pattern += '/';
    last = letter;
  }
  return pattern;
}

std::string any_of(Names names) {
  for (std::string& name : names) name = loose_pattern(name);
  return names.size() == 1 ? names.front() : fmt::format("({})", io::joined(names, "|"));
}

std::string whole(std::string_view pattern) { return fmt::format("^{}$", pattern); }
std::string quantity(const Names& units) { return fmt::format("^{} *({})?$", kNumber, any_of(units)); }
io::Json reference(std::string_view path) { return {{"$ref", fmt::format("#/{}", path)}}; }

io::Json one_of(const Names& choices) {
  Names spellings = choices;
  for (const std::string& choice : choices) {
    for (std::string& alias : aliases_of(choice)) spellings.push_back(std::move(alias));
  }
  return {{"type", "string"}, {"examples", choices}, {"pattern", whole(any_of(spellings))}};
}

// A number may be quoted, and then only its form is checked.
io::Json number(const char* type, const std::string& pattern, io::Json range) {
  range["type"] = io::Json::array({type, "string"});
  range["pattern"] = pattern;
  return range;
}

io::Json any_text() { return {{"type", io::Json::array({"string", "number", "boolean"})}}; }

io::Json value_of(const Parameter& parameter) {
  const io::Json range = {{"minimum", parameter.min}, {"maximum", parameter.max}};
  switch (parameter.kind) {
    case Kind::integer: return number("integer", whole(kNumber), range);
    case Kind::bytes: return number("integer", quantity(byte_units()), range);
    case Kind::seconds:
      return number("number", quantity(time_units()), {{"exclusiveMinimum", 0}, {"maximum", parameter.max}});
    case Kind::flag:
      return {{"type", io::Json::array({"boolean", "integer", "string"})},
              {"minimum", 0},
              {"maximum", 1},
              {"pattern", whole(any_of({"true", "false", "yes", "no", "on", "off", "1", "0"}))}};
    case Kind::choice: return one_of(parameter.choices);
    case Kind::choice_or_path: return {{"type", "string"}, {"examples", parameter.choices}, {"minLength", 1}};
    case Kind::text:
    case Kind::words: break;
  }
  return any_text();
}

// The keywords of a value pass over a list, and those of a list pass over a value.
io::Json or_list(const io::Json& value) {
  io::Json either = value;
  if (!either["type"].is_array()) either["type"] = io::Json::array({value["type"]});
  either["type"].push_back("array");
  either["minItems"] = 1;
  either["items"] = value;
  return either;
}

io::Json key_schema(const Parameter& parameter) {
  io::Json schema = {{"description", parameter.help}};
  if (parameter.fallback) std::visit([&](const auto& value) { schema["default"] = value; }, *parameter.fallback);
  schema.update(or_list(value_of(parameter)));
  if (!may_sweep(parameter)) schema["maxItems"] = 1;
  return schema;
}

io::Json key_schema(const GateKey& key) {
  io::Json range = {{"description", key.help}, {"exclusiveMinimum", 0}};
  if (key.name != "threshold") return number("number", whole(kNumber), range);
  range["maximum"] = 100;
  return number("number", fmt::format("^{} *%?$", kNumber), range);
}

io::Json properties_of(const Workload& workload) {
  io::Json keys = {{"workload", true}};
  for (const Parameter& parameter : workload.parameters) keys[parameter.name] = key_schema(parameter);
  for (const GateKey& key : kGateKeys) keys[std::string(key.name)] = key_schema(key);
  return keys;
}

// Each key takes what any workload that has it takes.
io::Json keys_of_all() {
  Names names;
  std::map<std::string, io::Json> variants;
  for (const Workload& workload : all_workloads()) {
    names.push_back(workload.name);
    io::Json keys = properties_of(workload);
    keys.erase("workload");
    for (auto& [name, schema] : keys.get_ref<io::Json::object_t&>()) {
      schema.erase("description");
      schema.erase("default");
      if (std::count(variants[name].begin(), variants[name].end(), schema) == 0) variants[name].push_back(schema);
    }
  }
  io::Json keys = {{"workload", or_list(one_of(names))}};
  for (const auto& [name, schemas] : variants) keys[name] = {{"anyOf", schemas}};
  return keys;
}

// A map with no other keys. Editors offer the `properties`; the patterns admit their other spellings.
io::Json closed_map(const std::string& path, const io::Json& keys) {
  io::Json spellings = io::Json::object();
  for (const auto& [name, schema] : keys.get_ref<const io::Json::object_t&>()) {
    spellings[whole(loose_pattern(name))] = reference(fmt::format("{}properties/{}", path, name));
  }
  return {{"type", "object"}, {"properties", keys}, {"patternProperties", spellings}, {"additionalProperties", false}};
}

// In any spelling, which `required` cannot say.
io::Json has_key(std::string_view name) {
  return {{"type", "object"}, {"not", {{"propertyNames", {{"not", {{"pattern", whole(loose_pattern(name))}}}}}}}};
}

io::Json where_key(std::string_view name, const io::Json& schema) {
  return {{"patternProperties", {{whole(loose_pattern(name)), schema}}}};
}

io::Json with_key(std::string_view name, const io::Json& schema) {
  io::Json both = has_key(name);
  both.update(where_key(name, schema));
  return both;
}

io::Json definitions() {
  io::Json all = {{"settings", closed_map("definitions/settings/", keys_of_all())}};
  io::Json rules = io::Json::array({reference("definitions/settings")});
  for (const Workload& workload : all_workloads()) {
    const std::string name = "workload-" + workload.name;
    all[name] = closed_map(fmt::format("definitions/{}/", name), properties_of(workload));
    const io::Json named = {{"type", "string"}, {"pattern", whole(loose_pattern(workload.name))}};
    const io::Json listed = {{"type", "array"}, {"contains", named}};
    rules.push_back({{"if", with_key("workload", {{"anyOf", io::Json::array({named, listed})}})},
                     {"then", reference("definitions/" + name)}});
  }
  all["entry"] = {{"allOf", rules}};
  return all;
}

// A line for each key of each workload, so that the file is short and its changes are easy to read.
std::string lines_of(const io::Json& value, std::size_t depth) {
  constexpr std::size_t kDepthOfAKey = 4;
  if (!value.is_structured() || depth == kDepthOfAKey) return io::json_line(value);
  Names lines;
  for (auto member = value.begin(); member != value.end(); ++member) {
    const std::string key = value.is_object() ? io::json_line(member.key()) + ": " : "";
    lines.push_back(std::string(2 * depth + 2, ' ') + key + lines_of(*member, depth + 1));
  }
  return fmt::format("{}\n{}\n{}{}", value.is_object() ? '{' : '[', io::joined(lines, ",\n"),
                     std::string(2 * depth, ' '), value.is_object() ? '}' : ']');
}

}  // namespace

std::string suite_schema() {
  io::Json text = any_text();
  text["type"].push_back("null");
  const io::Json nothing = {{"type", "null"}};
  const io::Json keys = {
      {"name", text},
      {"description", text},
      {"defaults", {{"anyOf", io::Json::array({reference("definitions/settings"), nothing})}}},
      {"benchmarks", {{"type", "array"}, {"minItems", 1}, {"items", reference("definitions/entry")}}}};

  io::Json schema = {{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "A gpubench suite"}};
  schema.update(has_key("benchmarks"));
  schema.update(closed_map("", keys));
  schema["patternProperties"][R"(^(x-|\.|\$schema$))"] = true;
  schema["if"] = with_key("defaults", has_key("workload"));
  schema["else"] = where_key("benchmarks", {{"items", has_key("workload")}});
  schema["definitions"] = definitions();
  return lines_of(schema, 0) + '\n';
}

}  // namespace gpubench::suite
