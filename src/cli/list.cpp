// `gpubench list`
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "io/files.hpp"
#include "io/json.hpp"
#include "io/text.hpp"
#include "results/table.hpp"
#include "suite/cases.hpp"
#include "suite/reference.hpp"
#include "suite/suite.hpp"

namespace gpubench::cli {
namespace {

std::vector<std::string> models_of(const Workload& workload) {
  const auto model = std::ranges::find(workload.parameters, "model", &Parameter::name);
  return model == workload.parameters.end() ? std::vector<std::string>{} : model->choices;
}

io::Json workload_json(const Workload& workload) {
  io::Json parameters = io::Json::array();
  for (const suite::KeyDescription& key : suite::describe_keys(workload)) {
    io::Json one = {{"name", key.name}, {"help", key.help}, {"values", key.values}};
    const auto declared = std::ranges::find(workload.parameters, key.name, &Parameter::name);
    if (declared != workload.parameters.end()) {
      if (declared->fallback) std::visit([&](const auto& value) { one["default"] = value; }, *declared->fallback);
      if (!declared->choices.empty()) one["choices"] = declared->choices;
    }
    parameters.push_back(std::move(one));
  }
  return {{"name", workload.name},
          {"summary", workload.summary},
          {"models", models_of(workload)},
          {"parameters", parameters}};
}

std::string overview_json() {
  io::Json suites = io::Json::array();
  for (const std::string& name : suite::builtin_suite_names()) {
    const suite::Suite suite = suite::load_suite({name});
    suites.push_back({{"name", name}, {"description", suite.description}, {"cases", suite.cases.size()}});
  }
  io::Json all = io::Json::array();
  for (const Workload& workload : all_workloads()) all.push_back(workload_json(workload));
  return io::json_text({{"suites", suites}, {"workloads", all}});
}

std::string overview(const std::string& format) {
  results::Table suites{{{"Suite"}, {"Cases", results::Align::right}, {"Description"}}};
  for (const std::string& name : suite::builtin_suite_names()) {
    const suite::Suite suite = suite::load_suite({name});
    suites.rows.push_back({{name, std::to_string(suite.cases.size()), suite.description}});
  }
  results::Table all{{{"Workload"}, {"Description"}}};
  for (const Workload& workload : all_workloads()) {
    std::vector<std::string> keys;
    for (const suite::KeyDescription& key : suite::describe_keys(workload)) {
      if (!key.common) keys.push_back(key.fallback.empty() ? key.name : fmt::format("{}={}", key.name, key.fallback));
    }
    all.rows.push_back({{workload.name, workload.summary}});
    all.rows.push_back({{"", fmt::format("keys: {}", io::joined(keys, " "))}});
    if (const auto models = models_of(workload); !models.empty())
      all.rows.push_back({{"", fmt::format("models: {}", io::joined(models))}});
  }
  return render(suites, format) + '\n' + results::render(all, format) + '\n' +
         results::render_line("'gpubench list WORKLOAD' explains its keys.", format);
}

std::string details(const Workload& workload, const std::string& format) {
  results::Table table{{{"Key"}, {"Default"}, {"Values"}, {"Meaning"}}};
  for (const suite::KeyDescription& key : suite::describe_keys(workload))
    table.rows.push_back({{key.name, key.fallback, key.values, key.help}});
  return results::render_line(fmt::format("{}: {}", workload.name, workload.summary), format) +
         results::render(table, format);
}

int list(const Arguments& arguments, const Platform& /*platform*/) {
  const std::string format = arguments.text("--format");
  if (arguments.has("WORKLOAD")) {
    const Workload& workload = suite::workload_named(arguments.text("WORKLOAD"));
    io::print(format == "json" ? io::json_text(workload_json(workload)) : details(workload, format));
  } else {
    io::print(format == "json" ? overview_json() : overview(format));
  }
  return kExitSuccess;
}

}  // namespace

Command list_command() {
  return {
      .name = "list",
      .summary = "Show the suites, workloads, models and parameters",
      .examples = {"gpubench list", "gpubench list llm"},
      .options = {{"WORKLOAD", "", "Explain this workload's parameters"}, format_option({"table", "json", "markdown"})},
      .action = list};
}

}  // namespace gpubench::cli
