#include "process/parent.hpp"

namespace gpubench::process {
namespace {

class RelayedTeam final : public BasicTeam {
 public:
  RelayedTeam(TeamSpec spec, Parent& parent) : BasicTeam(std::move(spec)), parent_(parent) {}

  std::vector<std::string> gather(const std::string& mine) override {
    return size() == 1 ? std::vector{mine} : parent_.gather(mine);
  }
  HostLink* host_link() override { return nullptr; }

 private:
  Parent& parent_;
};

}  // namespace

std::optional<Request> Parent::receive() {
  while (!channel_.closed()) {
    if (std::optional<std::string> bytes = channel_.receive(60)) return deserialize<Request>(std::move(*bytes));
  }
  return std::nullopt;
}

void Parent::send(Reply reply) {
  if (std::holds_alternative<Finished>(reply)) stage_.clear();
  channel_.send(serialize(std::move(reply)));
}

void Parent::heartbeat(std::string_view stage, double period_s, std::string_view advice) {
  const auto now = std::chrono::steady_clock::now();
  if (stage == stage_ && now - last_heartbeat_ < std::chrono::duration<double>(period_s)) return;
  stage_ = stage;
  last_heartbeat_ = now;
  send(Heartbeat{stage_, std::string(advice)});
}

bool Parent::stop_requested() {
  stop_requested_ = stop_requested_ || channel_.receive(0) || channel_.closed();
  return stop_requested_;
}

std::unique_ptr<Team> Parent::join(TeamSpec spec) {
  if (make_team_) return make_team_(std::move(spec));
  return std::make_unique<RelayedTeam>(std::move(spec), *this);
}

}  // namespace gpubench::process
