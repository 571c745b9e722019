// Every command. Each is defined in the file of its name.
#include "cli/command.hpp"

namespace gpubench {

Command check_command();
Command devices_command();
Command list_command();
Command run_command();
Command worker_command();

std::vector<Command> commands() {
  return {
      run_command(), list_command(), devices_command(), check_command(), worker_command(),
  };
}

}  // namespace gpubench
