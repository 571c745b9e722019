// A `model` that is a built-in shape or a path, as `llm` and `whisper` take it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "gpubench/params.hpp"

namespace gpubench::workloads {

// The shapes in this folder of configs/, or a path.
Key<std::string> model_parameter(std::string_view folder, std::string usual, std::string help);
// The config.json of the case's model, if that is among those in this folder of configs/.
std::optional<std::string_view> builtin_model(const Params& params, std::string_view folder);
// Moves any other model to Case::path, and leaves only its name among the parameters, which are published.
void set_path_aside(Case& benchmark, std::string_view folder);
// For a message.
std::string quoted_model(const Params& params);
// Throws BadInput if the file is no longer the one that gave the case its `shape`.
void require_same_shape(const Params& params, const std::string& fingerprint);

}  // namespace gpubench::workloads
