// `gpubench schema`
#include "suite/schema.hpp"

#include "cli/command.hpp"
#include "io/files.hpp"

namespace gpubench::cli {

Command schema_command() {
  return {.name = "schema",
          .summary = "Print the JSON Schema of suite files, for editors",
          .examples = {"gpubench schema > suite.schema.json"},
          .action = [](const Arguments& /*arguments*/, const Platform& /*platform*/) {
            io::print(suite::suite_schema());
            return kExitSuccess;
          }};
}

}  // namespace gpubench::cli
