// What `plan`, `compare` and `cards` share of their command lines.
#pragma once

#include <string>
#include <vector>

#include "cards/comparison.hpp"
#include "cli/command.hpp"

namespace gpubench::cli {

Option cards_option();

// --model, --weights, --context and --depth, and what they ask for. Throws BadInput.
std::vector<Option> model_options(bool required);
cards::ModelRequest requested_models(const Arguments& arguments);

// As against a card or a rig.
bool names_a_file(const std::string& word);

}  // namespace gpubench::cli
