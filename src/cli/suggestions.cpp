#include "cli/suggestions.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "cards/card_table.hpp"
#include "devices/choice.hpp"
#include "gpubench/workload.hpp"
#include "io/text.hpp"
#include "suite/reference.hpp"
#include "suite/suite.hpp"

namespace gpubench::cli {
namespace {

using Words = std::vector<std::string>;

bool is_positional(const Option& option) { return !option.names.starts_with('-'); }

void add(Suggestions& to, const Words& words) {
  for (const std::string& word : words) to.words.push_back({word});
}

// For the value that follows `start` in the same word.
Suggestions after(const std::string& start, Suggestions values) {
  for (Suggestion& value : values.words) value.word.insert(0, start);
  return values;
}

const Option* find_option(const Command& command, const std::string& name) {
  for (const Option& option : command.options) {
    if (!is_positional(option) && cards::lists(io::split(option.names, ','), name)) return &option;
  }
  return nullptr;
}

Suggestions option_names(const Command& command) {
  Suggestions found;
  for (const Option& option : command.options) {
    if (!is_positional(option)) found.words.push_back({io::split(option.names, ',').back(), option.help});
  }
  add(found, {"--help", "--quiet", "--verbose"});
  return found;
}

// The kind of a value is told by what --help calls it.
Suggestions values_of(const Option& option) {
  const std::string& kind = is_positional(option) ? option.names : option.value;
  Suggestions found;
  add(found, option.choices);
  if (kind == "DEVICES") {
    add(found, {"all", "cpu"});
    add(found, devices::first_ids());
  }
  if (kind == "SUITE") add(found, suite::builtin_suite_names());
  if (kind == "SUITE" || kind == "WORKLOAD") {
    for (const Workload& workload : all_workloads()) found.words.push_back({workload.name, workload.summary});
  }
  if (kind == "CARD" || kind == "NAME" || kind == "WHAT" || kind == "RIG") {
    for (const cards::Card& card : cards::builtin_cards().cards) found.words.push_back({card.id, card.name});
  }
  if (kind == "NAME|PATH") {
    for (const cards::ModelSize& model : cards::builtin_models()) add(found, {model.name});
  }
  if (is_positional(option)) {
    found.files = option.choices.empty() && kind != "WORKLOAD" && kind != "NAME";
  } else {
    found.files = kind == "FILE" || kind == "FOLDER" || kind.ends_with("PATH");
  }
  return found;
}

Suggestions keys_of(const Workload& workload, const Words& given) {
  Suggestions found;
  for (const suite::KeyDescription& key : suite::describe_keys(workload)) {
    const std::string start = key.name + '=';
    const auto sets_it = [&](const std::string& word) { return word.starts_with(start); };
    if (std::ranges::none_of(given, sets_it)) found.words.push_back({start, key.help});
  }
  return found;
}

Suggestions settings_of(const Workload& workload, const Words& given, const std::string& typed) {
  const std::size_t equals = typed.find('=');
  if (equals == std::string::npos) return keys_of(workload, given);
  const auto parameter = std::ranges::find(workload.parameters, typed.substr(0, equals), &Parameter::name);
  if (parameter == workload.parameters.end()) return {};
  Suggestions values{.files = parameter->kind == Parameter::Kind::choice_or_path};
  add(values, parameter->kind == Parameter::Kind::flag ? Words{"true", "false"} : parameter->choices);
  return after(typed.substr(0, typed.find_last_of("=,") + 1), std::move(values));
}

Suggestions next_positional(const Command& command, const Words& given, const std::string& typed) {
  std::size_t place = 0;
  for (const Option& option : command.options) {
    if (!is_positional(option)) continue;
    if (option.names == "SUITE" && !given.empty()) {
      const Workload* workload = find_workload(given.front());
      return workload != nullptr ? settings_of(*workload, given, typed) : option_names(command);
    }
    if (option.many || place++ == given.size()) return values_of(option);
  }
  return option_names(command);
}

Suggestions next_argument(const Command& command, const Words& before, const std::string& typed) {
  Words positionals;
  const Option* awaiting = nullptr;
  for (const std::string& word : before) {
    if (std::exchange(awaiting, nullptr) != nullptr) continue;
    const Option* option = find_option(command, word);
    if (option != nullptr && !option->value.empty()) awaiting = option;
    if (word == "-" || !word.starts_with('-')) positionals.push_back(word);
  }
  if (awaiting != nullptr) return values_of(*awaiting);
  if (!typed.starts_with('-')) return next_positional(command, positionals, typed);
  const std::size_t equals = typed.find('=');
  const Option* option = equals == std::string::npos ? nullptr : find_option(command, typed.substr(0, equals));
  return option != nullptr ? after(typed.substr(0, equals + 1), values_of(*option)) : option_names(command);
}

Suggestions next_word(const std::vector<Command>& commands, const Words& before, const std::string& typed) {
  Suggestions found;
  for (const Command& command : commands) {
    if (command.summary.empty()) continue;
    if (before.empty()) {
      found.words.push_back({command.name, command.summary});
    } else if (before.front() == command.name) {
      return next_argument(command, {std::next(before.begin()), before.end()}, typed);
    }
  }
  if (before.empty() && typed.starts_with('-')) add(found, {"--help", "--version"});
  return found;
}

// Split at the spaces that no backslash or quote protects. The last word is empty if the line ends between words.
Words words_of(std::string_view line) {
  Words words(1);
  char quote = 0;
  bool escaped = false;
  for (const char letter : line) {
    if (letter == ' ' && quote == 0 && !escaped) {
      if (!words.back().empty()) words.emplace_back();
      continue;
    }
    words.back() += letter;
    if (!escaped && (letter == '"' || letter == '\'') && (quote == 0 || quote == letter)) {
      quote = quote == 0 ? letter : '\0';
    }
    escaped = !escaped && letter == '\\';
  }
  return words;
}

}  // namespace

Suggestions suggest(std::string_view line, const std::vector<Command>& commands) {
  const Words words = words_of(line);
  if (words.size() < 2) return {};
  Suggestions found = next_word(commands, {std::next(words.begin()), std::prev(words.end())}, words.back());
  std::erase_if(found.words, [&](const Suggestion& one) { return !one.word.starts_with(words.back()); });
  return found;
}

}  // namespace gpubench::cli
