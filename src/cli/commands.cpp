// Every command. Each is defined in the file of its name.
#include "cli/check.hpp"
#include "cli/command.hpp"

namespace gpubench::cli {

Command accept_command();
Command burn_command();
Command cards_command();
Command check_command();
Command compare_command();
Command complete_command();
Command completion_command();
Command devices_command();
Command doctor_command();
Command history_command();
Command import_command();
Command inspect_command();
Command list_command();
Command plan_command();
Command report_command();
Command run_command();
Command schema_command();
Command worker_command();

std::vector<Command> commands() {
  return {
      with_origin_options(run_command()),
      list_command(),
      devices_command(),
      plan_command(),
      compare_command(),
      check_command(),
      history_command(),
      accept_command(),
      report_command(),
      cards_command(),
      inspect_command(),
      doctor_command(),
      burn_command(),
      with_origin_options(import_command()),
      schema_command(),
      completion_command(),
      complete_command(),
      worker_command(),
  };
}

}  // namespace gpubench::cli
