// `gpubench worker`: what a process::Worker starts. It is not for users.
#include "process/worker.hpp"

#include "cli/command.hpp"
#include "cli/launch.hpp"
#include "doctor/card_watch.hpp"
#include "doctor/ranks.hpp"
#include "runner/case_server.hpp"
#include "runner/machine.hpp"

namespace gpubench::cli {

void serve_requests(process::Parent& parent, const Platform& platform) {
  runner::CaseServer cases(parent, platform);
  std::optional<doctor::CardWatch> watch;
  while (const std::optional<process::Request> next = parent.receive()) {
    const process::Request* const any = &*next;
    if (const auto* request = std::get_if<process::SurveyDriver>(any)) parent.send(runner::survey(platform, *request));
    if (const auto* request = std::get_if<process::ReadFacts>(any))
      parent.send(watch ? watch->facts_after() : watch.emplace(platform, request->devices).facts_before());
    if (const auto* request = std::get_if<process::Examine>(any)) parent.send(doctor::examine_rank(platform, *request));
    if (const auto* request = std::get_if<process::Open>(any)) parent.send(cases.open(*request));
    if (const auto* request = std::get_if<process::RunCase>(any)) parent.send(cases.run(*request));
  }
}

Command worker_command() {
  return {.name = "worker", .action = [](const Arguments& /*arguments*/, const Platform& platform) {
            process::Parent parent(process::channel_to_parent());
            serve_requests(parent, platform);
            return kExitSuccess;
          }};
}

}  // namespace gpubench::cli
