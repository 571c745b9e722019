#include "workloads/model_case.hpp"

#include <fmt/format.h>

#include "gpubench/configs.hpp"
#include "gpubench/errors.hpp"
#include "workloads/files/model_path.hpp"
#include "workloads/files/settings.hpp"

namespace gpubench::workloads {

Key<std::string> model_parameter(std::string_view folder, std::string usual, std::string help) {
  Key<std::string> model{{.name = "model",
                          .kind = Parameter::Kind::choice_or_path,
                          .fallback = std::move(usual),
                          .help = std::move(help)}};
  for (const ConfigFile& file : config_files()) {
    if (file.folder == folder) model.choices.emplace_back(file.name);
  }
  return model;
}

std::optional<std::string_view> builtin_model(const Params& params, std::string_view folder) {
  for (const ConfigFile& file : config_files()) {
    if (file.folder == folder && file.name == params.text("model")) return file.text;
  }
  return std::nullopt;
}

void set_path_aside(Case& benchmark, std::string_view folder) {
  if (builtin_model(benchmark.params, folder)) return;
  const std::filesystem::path named = benchmark.params.text("model");
  benchmark.path = model_path(named);
  const std::string name = checkpoint_name(benchmark.path), last_part = named.filename();
  // A tag can move to other weights, and saved results have the hash, so that stays in the id.
  benchmark.params.set("model", is_hash(last_part) ? last_part : name);
  if (is_hash(last_part) && name != last_part) benchmark.params.set(kModelName, name);
}

std::string quoted_model(const Params& params) {
  return in_quotes(params.text(params.has(kModelName) ? kModelName : "model"));
}

void require_same_shape(const Params& params, const std::string& fingerprint) {
  if (!params.has("shape") || params.text("shape") == fingerprint) return;
  throw BadInput(fmt::format("{} has changed since the run began", quoted_model(params)));
}

}  // namespace gpubench::workloads
