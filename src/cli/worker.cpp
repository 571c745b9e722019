// `gpubench worker TASK`: what a Worker starts. It is not for users.
#include "runner/worker.hpp"

#include "burn/burner.hpp"
#include "cli/command.hpp"
#include "doctor/card_watch.hpp"
#include "runner/case_worker.hpp"
#include "runner/external.hpp"
#include "runner/machine.hpp"

namespace gpubench::cli {
namespace {

int serve(const Arguments& arguments, const Platform& platform) {
  const std::map<std::string, void (*)(runner::Channel&, const Platform&)> tasks = {
      {"survey", runner::serve_survey}, {"cases", runner::serve_cases}, {"external", runner::serve_external},
      {"burn", burn::serve_burn},       {"watch", doctor::serve_watch},
  };
  runner::Channel parent = runner::channel_to_parent();
  tasks.at(arguments.text("TASK"))(parent, platform);
  return kExitSuccess;
}

}  // namespace

Command worker_command() {
  return {.name = "worker", .options = {{.names = "TASK", .required = true}}, .action = serve};
}

}  // namespace gpubench::cli
