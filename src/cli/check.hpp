// The options of the gate, which `check` and `run --baseline` share.
#pragma once

#include <vector>

#include "cli/command.hpp"
#include "gate/gate.hpp"

namespace gpubench::cli {

// `options`, and then --baseline, --threshold, --strict and --allow-different-card.
std::vector<Option> with_gate_options(std::vector<Option> options);
// Throws BadInput for any of those without a --baseline.
gate::GateOptions gate_options(const Arguments& arguments);

// Adds --commit and --tag, which the command puts in its result with `read_origin`.
Command with_origin_options(Command command);
void read_origin(const Arguments& arguments, results::ResultFile& file);

}  // namespace gpubench::cli
