#include "suite/cases.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "gpubench/errors.hpp"
#include "io/text.hpp"
#include "suite/values.hpp"

namespace gpubench::suite {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> keys_of(const Workload& workload) {
  std::vector<std::string> keys;
  keys.reserve(workload.parameters.size() + std::size(kGateKeys));
  for (const Parameter& parameter : workload.parameters) keys.push_back(parameter.name);
  for (const GateKey& key : kGateKeys) keys.emplace_back(key.name);
  return keys;
}

// The key as it is declared, or "".
std::string declared_key(const std::vector<std::string>& keys, const std::string& written) {
  auto found = std::ranges::find(keys, written);
  if (found == keys.end()) found = std::ranges::find(keys, io::loose_name(written), io::loose_name);
  return found == keys.end() ? "" : *found;
}

Value gate_value(std::string_view key, std::string_view text) {
  if (key == "threshold" && text.ends_with('%')) text.remove_suffix(1);
  const double number = io::parse_number(text).value_or(0);
  if (number > 0 && (key != "threshold" || number <= 100)) return number;
  throw BadInput(
      fmt::format("{} must be a number above 0{}, not '{:.60}'", key, key == "threshold" ? ", up to 100" : "", text));
}

// Where a model's file lies is never published.
void hide_path(Case& benchmark, const Parameter& parameter) {
  if (parameter.kind != Parameter::Kind::choice_or_path) return;
  const fs::path path = benchmark.params.text(parameter.name);
  if (!path.is_absolute()) return;
  benchmark.path = path;
  benchmark.params.set(parameter.name, path.filename().string());
}

// Fills in the defaults.
Case settled(const Workload& workload, const Params& given, Case benchmark) {
  for (const Parameter& parameter : workload.parameters) {
    if (const Value* value = given.find(parameter.name)) {
      benchmark.params.set(parameter.name, *value);
    } else if (parameter.fallback) {
      benchmark.params.set(parameter.name, *parameter.fallback);
    }
  }
  if (workload.resolve) workload.resolve(benchmark);
  for (const GateKey& key : kGateKeys) {
    if (const Value* value = given.find(key.name)) benchmark.params.set(key.name, *value);
  }
  renew_id(benchmark);
  return benchmark;
}

}  // namespace

void renew_id(Case& benchmark) {
  Params ordered;
  std::vector<std::string> identity;
  for (const Parameter& parameter : workload_named(benchmark.workload).parameters) {
    if (!benchmark.params.has(parameter.name)) continue;
    hide_path(benchmark, parameter);
    const Value& value = *benchmark.params.find(parameter.name);
    ordered.set(parameter.name, value);
    if (!parameter.defines_work || (parameter.quiet && value == parameter.fallback)) continue;
    identity.push_back(fmt::format("{}={}", parameter.name, spelling_of(parameter, value)));
  }
  for (const auto& [name, value] : benchmark.params.entries()) {
    if (ordered.has(name) || std::ranges::count(kGateKeys, name, &GateKey::name) > 0) continue;
    ordered.set(name, value);  // It was added, as `resolve` adds the shape of a model file.
    if (name != kModelName) identity.push_back(fmt::format("{}={}", name, to_text(value)));
  }
  for (const GateKey& key : kGateKeys) {
    if (const Value* value = benchmark.params.find(key.name)) ordered.set(key.name, *value);
  }
  benchmark.params = std::move(ordered);
  benchmark.id =
      identity.empty() ? benchmark.workload : fmt::format("{}/{}", benchmark.workload, io::joined(identity, ","));
}

std::string fingerprint(const Case& benchmark) {
  std::string text = benchmark.id + benchmark.path;
  for (const auto& [name, value] : benchmark.params.entries()) text += fmt::format("\n{}={}", name, to_text(value));
  for (const std::string& word : benchmark.words) text += '\0' + word;
  return text;
}

const Workload& workload_named(std::string_view name) {
  if (const Workload* exact = find_workload(name)) {
    if (exact->kind != Workload::Kind::loop) return *exact;
    throw BadInput(fmt::format("'{0}' is a command of its own: run `gpubench {0}`", name));
  }
  std::vector<std::string> names;
  for (const Workload& workload : all_workloads()) {
    if (io::loose_name(workload.name) == io::loose_name(name)) return workload;
    names.push_back(workload.name);
  }
  throw BadInput(fmt::format("unknown workload '{:.60}'; {}", name, io::suggestion(name, names)));
}

void require_known_defaults(const Settings& defaults) {
  std::vector<std::string> keys = {"workload"};
  for (const Workload& workload : all_workloads()) {
    for (std::string& key : keys_of(workload)) {
      if (std::ranges::count(keys, key) == 0) keys.push_back(std::move(key));
    }
  }
  for (const Setting& setting : defaults) {
    if (!declared_key(keys, setting.key).empty()) continue;
    throw BadInput(fmt::format("no workload has the key '{:.60}'; {}", setting.key, io::suggestion(setting.key, keys)));
  }
}

Sweep::Sweep(const Workload& workload, const Settings& own, const Settings& defaults) : workload_(&workload) {
  const std::vector<std::string> keys = keys_of(workload);
  for (const Setting& setting : own) {
    std::string name = declared_key(keys, setting.key);
    if (!name.empty()) {
      axes_.push_back({std::move(name), &setting});
    } else if (io::loose_name(setting.key) != "workload") {
      throw BadInput(
          fmt::format("{} has no key '{:.60}'; {}", workload.name, setting.key, io::suggestion(setting.key, keys)));
    }
  }
  for (const Setting& setting : defaults) {
    std::string name = declared_key(keys, setting.key);
    if (!name.empty() && std::ranges::count(axes_, name, &Axis::name) == 0)
      axes_.push_back({std::move(name), &setting, true});
  }
  for (Axis& axis : axes_) {
    const Parameter* parameter = schema_of(workload.name).find(axis.name);
    axis.is_words = parameter != nullptr && parameter->kind == Parameter::Kind::words;
  }
}

std::size_t Sweep::size() const {
  std::size_t count = 1;
  for (const Axis& axis : axes_) {
    if (!axis.is_words) count = std::min(count * axis.setting->values.size(), kMaxCases + 1);
  }
  return count;
}

std::size_t Sweep::text_bytes() const {
  std::size_t bytes = 0;
  for (const Axis& axis : axes_) {
    const std::vector<std::string>& texts = axis.setting->values;
    const Parameter* parameter = schema_of(workload_->name).find(axis.name);
    if (axis.is_words) {
      for (const std::string& word : texts) bytes += sizeof(std::string) + word.size();
    } else if (parameter != nullptr && parameter->kind == Parameter::Kind::text) {
      bytes += std::ranges::max_element(texts, {}, &std::string::size)->size();
    }
  }
  return bytes;
}

std::vector<Value> Sweep::values_of(const Axis& axis, const fs::path& folder) const {
  const Parameter* parameter = schema_of(workload_->name).find(axis.name);
  const std::vector<std::string>& texts = axis.setting->values;
  if (axis.is_words) return {std::string()};  // `resolve` decides what of them is published.
  try {
    // These do not make another case, so "1,5" is more likely a decimal comma than a sweep.
    if (texts.size() > 1 && (parameter == nullptr || !may_sweep(*parameter))) {
      throw BadInput(axis.name + " takes one value, with a decimal point and not a comma");
    }
    std::vector<Value> values;
    values.reserve(texts.size());
    for (const std::string& text : texts) {
      values.push_back(parameter != nullptr ? parse_value(*parameter, text, folder) : gate_value(axis.name, text));
    }
    return values;
  } catch (const BadInput& error) {
    if (!axis.is_default) throw;
    throw BadInput(fmt::format("from defaults, {}", error.what()));
  }
}

std::vector<Case> Sweep::cases(const fs::path& folder) const {
  std::vector<std::vector<Value>> values;
  values.reserve(axes_.size());
  for (const Axis& axis : axes_) values.push_back(values_of(axis, folder));

  Case start{.workload = workload_->name};
  for (const Axis& axis : axes_) {
    if (!axis.is_words) continue;
    start.words = axis.setting->values;
    start.path = fs::absolute(folder / ".").lexically_normal();  // Paths among them are relative to the suite.
  }

  std::vector<Case> cases(size());
  for (std::size_t index = 0; index < cases.size(); ++index) {
    Params given;
    for (std::size_t axis = axes_.size(), rest = index; axis-- > 0; rest /= values[axis].size()) {
      given.set(axes_[axis].name, values[axis][rest % values[axis].size()]);
    }
    cases[index] = settled(*workload_, given, start);
  }
  return cases;
}

}  // namespace gpubench::suite
