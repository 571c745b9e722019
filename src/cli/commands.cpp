// Every command. Each is defined in the file of its name.
#include "cli/command.hpp"

namespace gpubench {

std::vector<Command> commands() {
  std::vector<Command> all;
  return all;
}

}  // namespace gpubench
