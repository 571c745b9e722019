// The one guard between every command's -o and what the user already has.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/command.hpp"

namespace gpubench::cli {

struct OutputOption {
  // A result replaces only a result. Anything else replaces nothing that gpubench could read. A folder gets
  // new results, and is made if it is not there.
  enum class Kind : std::uint8_t { result, other, folder };
  std::string name;
  Kind kind = Kind::result;
};

// Throws BadInput if a file that one of these options names cannot be written, is named twice, is an input, or holds
// another kind of thing.
void require_outputs(const Arguments& arguments, const std::vector<OutputOption>& options,
                     std::vector<std::string> inputs);

}  // namespace gpubench::cli
