// A worker's side of the messages.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gpubench/team.hpp"
#include "io/interrupt.hpp"
#include "process/channel.hpp"
#include "process/messages.hpp"

namespace gpubench::process {

// Who runs a case together, and which of them this is.
struct TeamSpec {
  std::vector<int> global_ranks;
  std::vector<std::string> names;
  int rank = 0;
};

class BasicTeam : public Team {
 public:
  explicit BasicTeam(TeamSpec spec) : spec_(std::move(spec)) {}

  int rank() const override { return spec_.rank; }
  const std::vector<int>& global_ranks() const override { return spec_.global_ranks; }
  std::string name_of(int rank) const override { return spec_.names.at(static_cast<std::size_t>(rank)); }

 private:
  TeamSpec spec_;
};

using TeamFactory = std::function<std::unique_ptr<Team>(TeamSpec)>;

class Parent {
 public:
  // Without `make_team`, the parent relays what a team gathers.
  explicit Parent(Channel channel, TeamFactory make_team = nullptr)
      : channel_(std::move(channel)), make_team_(std::move(make_team)) {}

  // Nothing once the parent has gone.
  std::optional<Request> receive();
  void send(Reply reply);
  // Sent if the stage is new, or `period_s` have passed. Cheap enough for every iteration.
  void heartbeat(std::string_view stage, double period_s, std::string_view advice = "");
  // While a request is served. It does not wait, and once true it stays so.
  bool stop_requested();

  std::unique_ptr<Team> join(TeamSpec spec);
  // These wait for the answer, and throw io::Interrupted if the worker is to stop instead.
  std::vector<std::string> gather(std::string mine) { return ask<Gathered>(Gather{std::move(mine)}).by_rank; }
  void await_start() { ask<Start>(Ready{}); }
  bool others_sampling() { return ask<OthersSampling>(Sampled{}).any; }

 private:
  template <class Answer>
  Answer ask(Reply question) {
    send(std::move(question));
    std::optional<Request> answer = receive();
    if (!answer || !std::holds_alternative<Answer>(*answer)) throw io::Interrupted();
    return std::get<Answer>(std::move(*answer));
  }

  Channel channel_;
  TeamFactory make_team_;
  std::string stage_;
  std::chrono::steady_clock::time_point last_heartbeat_;  // Deadlines are in real time, whatever the platform's clock.
  bool stop_requested_ = false;
};

}  // namespace gpubench::process
