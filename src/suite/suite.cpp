#include "suite/suite.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "gpubench/configs.hpp"
#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/text.hpp"
#include "suite/cases.hpp"
#include "suite/model_words.hpp"
#include "suite/yaml.hpp"

namespace gpubench::suite {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxSuiteBytes = std::size_t{1} << 20;
constexpr std::size_t kMaxTextMiB = 16;

struct Entry {
  std::string place;  // "benchmarks[2]", or "" on the command line.
  Settings settings;
};

template <class Action>
auto at(const std::string& place, const Action& action) {
  try {
    return action();
  } catch (const BadInput& error) {
    if (place.empty()) throw;
    throw BadInput(fmt::format("{}: {}", place, error.what()));
  }
}

const Setting* find_setting(const Settings& settings, std::string_view key) {
  const auto found =
      std::ranges::find(settings, io::loose_name(key), [](const Setting& one) { return io::loose_name(one.key); });
  return found == settings.end() ? nullptr : &*found;
}

void require_distinct_keys(const Settings& settings) {
  std::set<std::string> seen;
  for (const Setting& setting : settings) {
    if (!seen.insert(io::loose_name(setting.key)).second)
      throw BadInput(fmt::format("duplicate key '{}'", setting.key));
  }
}

std::string text_of(const std::string& key, const io::Json& value) {
  if (value.is_null()) throw BadInput(fmt::format("'{:.60}' has no value", key));
  if (value.is_structured())
    throw BadInput(fmt::format("'{:.60}' takes plain values, not {:.60}", key, io::json_line(value)));
  return value.is_string() ? value.get<std::string>() : io::json_line(value);
}

// A key means the same in every workload that takes text or words under it.
bool is_of_kind(const std::string& key, Parameter::Kind kind, const std::vector<std::string>& among = {}) {
  const auto fits = [&, name = io::loose_name(key)](const Parameter& one) {
    return one.kind == kind && io::loose_name(one.name) == name;
  };
  return std::ranges::any_of(all_workloads(), [&](const Workload& one) {
    return (among.empty() || std::ranges::count(among, io::loose_name(one.name), io::loose_name) > 0) &&
           std::ranges::any_of(one.parameters, fits);
  });
}

void refuse_shell_line(const std::string& key, const std::string& text) {
  if (text.find_first_of(" \t\n") == std::string::npos || !is_of_kind(key, Parameter::Kind::words)) return;
  throw BadInput(fmt::format(
      "{0} is a list of words and never a shell line, so '{1:.100}' is not split at its spaces; write {0}: [first, "
      "\"second word\"] in a suite, or {0}=first,second on the command line",
      key, text));
}

Settings settings_of(const io::Json& map) {
  if (!map.is_object()) throw BadInput(fmt::format("expected keys with values, not {:.60}", io::json_line(map)));
  Settings settings;
  for (const auto& [key, value] : map.get_ref<const io::Json::object_t&>()) {
    Setting& setting = settings.emplace_back(Setting{key});
    if (value.is_array()) {
      for (const io::Json& item : value) setting.values.push_back(text_of(key, item));
    } else {
      refuse_shell_line(key, setting.values.emplace_back(text_of(key, value)));
    }
    if (setting.values.empty()) throw BadInput(fmt::format("'{:.60}' is an empty list", key));
  }
  require_distinct_keys(settings);
  return settings;
}

std::vector<Sweep> sweeps_of(const Entry& entry, const Settings& defaults) {
  const Setting* names = find_setting(entry.settings, "workload");
  if (names == nullptr) names = find_setting(defaults, "workload");
  if (names == nullptr) throw BadInput("the key 'workload' is missing");
  std::vector<Sweep> sweeps;
  for (const std::string& name : names->values) {
    if (sweeps.size() > kMaxCases) break;
    sweeps.emplace_back(workload_named(name), entry.settings, defaults);
  }
  return sweeps;
}

void add_cases(Suite& suite, const std::vector<Entry>& entries, const Settings& defaults, const fs::path& folder) {
  std::vector<std::pair<const Entry*, Sweep>> sweeps;
  std::size_t count = 0;
  std::size_t text_bytes = 0;
  for (const Entry& entry : entries) {
    at(entry.place, [&] {
      for (Sweep& sweep : sweeps_of(entry, defaults)) {
        count += sweep.size();
        if (count > kMaxCases) throw BadInput(fmt::format("more cases than the limit of {}", kMaxCases));
        text_bytes += sweep.size() * sweep.text_bytes();
        if (text_bytes > kMaxTextMiB << 20)
          throw BadInput(fmt::format("the cases' commands and texts pass the limit of {} MiB in all", kMaxTextMiB));
        sweeps.emplace_back(&entry, std::move(sweep));
      }
    });
  }
  std::set<std::string> seen;
  for (const auto& one : sweeps) {
    for (Case& benchmark : at(one.first->place, [&] { return one.second.cases(folder); })) {
      if (seen.insert(fingerprint(benchmark)).second) suite.cases.push_back(std::move(benchmark));
    }
  }
  suite.duplicates = count - suite.cases.size();
}

std::vector<Entry> entries_of(const io::Json& list) {
  if (list.empty()) return {};
  if (!list.is_array()) throw BadInput("'benchmarks' must be a list of entries");
  if (list.size() > kMaxCases) throw BadInput(fmt::format("more cases than the limit of {}", kMaxCases));
  std::vector<Entry> entries(list.size());
  for (std::size_t i = 0; i < entries.size(); ++i) {
    entries[i].place = fmt::format("benchmarks[{}]", i);
    entries[i].settings = at(entries[i].place, [&] { return settings_of(list[i]); });
  }
  return entries;
}

Suite suite_of(const io::Json& root, const fs::path& file) {
  if (root.is_null()) throw BadInput("the suite is empty");
  if (!root.is_object()) throw BadInput("a suite must be a map with a list under 'benchmarks'");
  if (root.contains("results") && root.contains("format")) throw BadInput("this is a result file, not a suite");
  Suite suite{.name = file.stem()};
  Settings defaults;
  std::vector<Entry> entries;
  std::set<std::string> seen;
  for (const auto& member : root.get_ref<const io::Json::object_t&>()) {
    const std::string& key = member.first;
    const io::Json& value = member.second;
    if (key.starts_with("x-") || key.starts_with('.') || key == "$schema") continue;  // A home for YAML anchors.
    const std::string name = io::loose_name(key);
    if (!seen.insert(name).second) throw BadInput(fmt::format("duplicate key '{}'", key));
    if (name == "name" || name == "description") {
      if (!value.is_null()) (name == "name" ? suite.name : suite.description) = text_of(key, value);
    } else if (name == "defaults") {
      if (!value.is_null()) defaults = at(name, [&] { return settings_of(value); });
      at(name, [&] { require_known_defaults(defaults); });
    } else if (name == "benchmarks") {
      entries = entries_of(value);
    } else {
      throw BadInput(fmt::format("unknown key '{:.60}'; {}", key,
                                 io::suggestion(key, {"name", "description", "defaults", "benchmarks"})));
    }
  }
  if (entries.empty()) throw BadInput("'benchmarks' is missing or empty");
  add_cases(suite, entries, defaults, file.parent_path());
  return suite;
}

// Without an extension to go by, JSON is what opens with a quoted key or a comment of its kind.
bool is_json(const std::string& text, const fs::path& file) {
  const std::string extension = io::loose_name(file.extension().string());
  if (extension == "yaml" || extension == "yml") return false;
  const std::size_t first = text.find_first_not_of("{[ \t\r\n");
  if (extension.starts_with("json")) return !io::trimmed(text).empty();
  return first != std::string::npos && (text[first] == '/' || (text[first] == '"' && text.find('{') < first));
}

// "a,b c", or as in YAML, where a word may have commas: "[a, 'b,c']".
Setting words_of(const std::string& key, const std::string& text) {
  if (text.starts_with('[') && text.ends_with(']'))
    return at(key, [&] { return settings_of(io::Json::object({{key, parse_yaml(text)}})).front(); });
  Setting setting{key, {""}};
  for (const char letter : text) {
    if (letter == ',') {
      setting.values.emplace_back();
    } else {
      setting.values.back() += letter;
    }
  }
  refuse_shell_line(key, setting.values.front());
  return setting;
}

// A key may be text in one workload and a choice in another, as `unit` is.
Setting setting_of_word(const std::string& word, const std::vector<std::string>& workload_names) {
  const std::size_t equals = word.find('=');
  if (equals == std::string::npos) throw BadInput(fmt::format("expected key=value, not '{}'", word));
  Setting setting{word.substr(0, equals), {word.substr(equals + 1)}};
  if (is_of_kind(setting.key, Parameter::Kind::words)) return words_of(setting.key, setting.values[0]);
  if (is_of_kind(setting.key, Parameter::Kind::text, workload_names)) return setting;
  std::error_code error;
  if (fs::exists(setting.values[0], error)) return setting;  // A path may hold a comma.
  std::string_view list = io::trimmed(std::string_view(word).substr(equals + 1));
  if (list.starts_with('[') && list.ends_with(']')) list = list.substr(1, list.size() - 2);
  setting.values = io::split(list, ',');
  for (std::size_t i = 1; i < setting.values.size(); ++i) {
    if (setting.values[i].size() != 3 || !setting.values[i].starts_with('0') || setting.values[i][1] == '.') continue;
    throw BadInput(fmt::format("{}: a comma makes a sweep; write a number without separators", word));
  }
  return setting;
}

Suite suite_of_words(const std::vector<std::string>& words) {
  const std::vector<std::string> names = io::split(words.front(), ',');
  Entry entry{.settings = {{"workload", names}}};
  for (std::size_t i = 1; i < words.size(); ++i) entry.settings.push_back(setting_of_word(words[i], names));
  require_distinct_keys(entry.settings);
  Suite suite;
  add_cases(suite, {entry}, {}, ".");
  return suite;
}

const ConfigFile* find_builtin(const std::string& name) {
  for (const ConfigFile& file : config_files()) {
    if (file.folder == "suites" && io::loose_name(file.name) == io::loose_name(name)) return &file;
  }
  return nullptr;
}

}  // namespace

Suite parse_suite(const std::string& text, const fs::path& file) {
  return at(file.string(),
            [&] { return suite_of(is_json(text, file) ? io::parse_json(text) : parse_yaml(text), file); });
}

Suite load_suite(const std::vector<std::string>& words) {
  const std::string& first = words.at(0);
  const ConfigFile* builtin = find_builtin(first);
  std::vector<std::string> names;
  for (const Workload& workload : all_workloads()) names.push_back(workload.name);
  const bool is_workload = std::ranges::count(names, io::loose_name(io::split(first, ',').front()), io::loose_name) > 0;
  if (is_workload && (words.size() > 1 || builtin == nullptr)) return suite_of_words(words);
  if (const std::vector<std::string> model = model_words(words); builtin == nullptr && !model.empty()) {
    return suite_of_words(model);
  }

  std::error_code error;
  const bool is_file = first == "-" || fs::exists(first, error) || first.find_first_of("/.") != std::string::npos;
  if (builtin == nullptr && !is_file) {
    for (std::string& name : builtin_suite_names()) {
      if (words.size() == 1 && std::ranges::count(names, name) == 0) names.push_back(std::move(name));
    }
    throw BadInput(fmt::format("'{}' is no workload, built-in suite or file; {}", first, io::suggestion(first, names)));
  }
  if (words.size() > 1) {
    throw BadInput(
        fmt::format("'{}' cannot follow the suite '{}': run one suite, or a workload with key=value", words[1], first));
  }
  if (builtin != nullptr) {
    // In no real folder, so that no file stands in for one of its models.
    Suite suite = parse_suite(std::string(builtin->text), fs::path("(built in)") / builtin->name);
    suite.built_in = true;
    return suite;
  }
  Suite suite = parse_suite(io::read_text_file(first, kMaxSuiteBytes), first == "-" ? "standard input" : first);
  if (first != "-") suite.file = first;
  return suite;
}

std::vector<std::string> builtin_suite_names() {
  std::vector<std::string> names;
  for (const ConfigFile& file : config_files()) {
    if (file.folder == "suites") names.emplace_back(file.name);
  }
  return names;
}

}  // namespace gpubench::suite
