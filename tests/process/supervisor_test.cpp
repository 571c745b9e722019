// The supervisor, over a transport whose workers follow a script.
#include "process/supervisor.hpp"

#include <gtest/gtest.h>

#include <deque>

#include "tests/support/process.hpp"

namespace gpubench::testing {
namespace {

using namespace process;

class ScriptedTransport final : public Transport {
 public:
  using Script = std::deque<std::pair<int, Reply>>;
  explicit ScriptedTransport(Script script) : script_(std::move(script)) {}

  void start(int /*rank*/, double /*timeout_s*/) override {}
  bool started(int /*rank*/) const override { return true; }
  void send(int rank, Request request) override {
    const std::string name = std::to_string(rank);
    if (std::holds_alternative<Start>(request)) log += "start" + name + " ";
    if (const auto* others = std::get_if<OthersSampling>(&request)) log += (others->any ? "go-on" : "end") + name + " ";
    if (const auto* all = std::get_if<Gathered>(&request)) log += all->by_rank.at(0) + all->by_rank.at(1) + name + " ";
  }
  std::vector<std::pair<int, Reply>> poll() override {
    if (script_.empty()) return {};
    std::vector<std::pair<int, Reply>> next = {script_.front()};
    script_.pop_front();
    return next;
  }
  void kill(int rank) override { log += "kill" + std::to_string(rank) + " "; }
  void release() override {}

  std::string log;

 private:
  Script script_;
};

Call call_of(int ranks, bool team, double timeout_s = 1000) {
  Call call{.timeout_s = timeout_s, .team = team};
  for (int rank = 0; rank < ranks; ++rank) call.ranks.push_back({rank, std::string(1, 'a' + rank), RunCase{}});
  return call;
}

TEST(Supervisor, RanksStartTogetherAndWorkUntilTheLastHasItsSamples) {
  ScriptedTransport transport({{0, Ready{}},
                               {1, Finished{}},  // It was skipped.
                               {2, Ready{}},
                               {0, Sampled{}},
                               {2, Sampled{}},
                               {2, Ready{}},
                               {0, Finished{}},
                               {2, Finished{}}});
  const process::Outcome outcome = supervise(transport, call_of(3, false));
  EXPECT_EQ(transport.log, "start0 start2 go-on0 end2 start2 ");
  EXPECT_TRUE(outcome.ranks[2].started_late && !outcome.ranks[0].started_late);
}

TEST(Supervisor, ATeamEndsAtItsFirstFailureAndOtherRanksGoOn) {
  const ScriptedTransport::Script script = {{0, Gather{"x"}},
                                            {1, Gather{"y"}},
                                            {1, Heartbeat{"sampling"}},
                                            {1, Finished{{.cause = Cause::overheated, .reason = "too hot"}}},
                                            {0, Finished{}}};
  ScriptedTransport team(script), each(script);
  const process::Outcome together = supervise(team, call_of(2, true));
  EXPECT_EQ(team.log, "xy0 xy1 kill0 kill1 ");
  EXPECT_EQ(together.failure.value().why, "b, while sampling: too hot");
  EXPECT_EQ(together.failure.value().cause, Cause::overheated);

  const process::Outcome apart = supervise(each, call_of(2, false));
  EXPECT_EQ(each.log, "xy0 xy1 kill1 ");
  EXPECT_FALSE(apart.failure);
  EXPECT_NE(apart.ranks[0].ended_with<Finished>(), nullptr);
}

TEST(Supervisor, ASilentRankIsKilledAndKeepsItsLastReport) {
  ScriptedTransport transport({{0, PartialResult{{.reason = "1 wrong word"}}}});
  const RankState rank = supervise(transport, call_of(1, false, 0.01)).ranks.at(0);
  EXPECT_EQ(transport.log, "kill0 ");
  EXPECT_EQ(rank.ended_with<Failure>()->cause, Cause::timeout);
  EXPECT_EQ(rank.partial.value().reason, "1 wrong word");
}

TEST(Watchdog, BlamesThoseThatOthersWaitFor) {
  const Heartbeat link{"checking a link", "; try this"};
  std::vector<RankState> ranks = {{0, "a", link}, {1, "b", link}, {2, "c", link}};
  const auto blamed = [&] { return stall_text(timed_out(ranks, true, 4, 3), 3); };
  EXPECT_EQ(blamed(), "a, b and c, while checking a link: no progress for 3 s (timeout); try this");
  ranks[0].waiting = ranks[2].waiting = true;
  EXPECT_TRUE(blamed().starts_with("b, while"));
  ranks[1].waiting = true;
  EXPECT_TRUE(blamed().starts_with("a, b and c, while"));
  EXPECT_TRUE(timed_out(ranks, false, 4, 3).empty());
}

TEST(Watchdog, OneRankAtWorkKeepsATeamAlive) {
  std::vector<RankState> ranks = {{.heard_s = 0}, {.heard_s = 9}};
  EXPECT_TRUE(timed_out(ranks, true, 10, 3).empty());
  EXPECT_EQ(timed_out(ranks, false, 10, 3), std::vector{ranks.data()});
  EXPECT_EQ(timed_out(ranks, true, 13, 3).size(), 2U);
}

TEST(Messages, ArriveWholeWithAnyBytes) {
  RunCase sent{.benchmark = {.workload = "gemm", .path = "caf\xE9\n", .words = {"", std::string("a\0b", 3)}},
               .rank = 2,
               .excluded_plan = "",
               .devices = {{.id = "cpu", .threads = 4}}};
  sent.benchmark.params.set("timeout", 3.0);
  const Ping ping = deserialize<Ping>(serialize(Ping{.number = 7, .requests = {Start{}, sent}}));
  EXPECT_TRUE(std::holds_alternative<Start>(ping.requests.at(0)));
  const auto& got = std::get<RunCase>(ping.requests.at(1));
  EXPECT_EQ(got.benchmark.path, sent.benchmark.path);
  EXPECT_EQ(got.benchmark.words, sent.benchmark.words);
  EXPECT_EQ(got.benchmark.params.entries(), sent.benchmark.params.entries());
  EXPECT_EQ(got.excluded_plan, "");
  EXPECT_FALSE(got.max_temperature_c);
  EXPECT_EQ(got.devices.at(0).threads, 4);
  EXPECT_THROW(deserialize<Request>(serialize<Request>(sent).substr(0, 30)), std::runtime_error);
}

TEST(Channel, KeepsMessagesApartAndTellsSilenceFromTheEnd) {
  auto [reader, writer] = Channel::pair();
  EXPECT_FALSE(reader.receive(0));
  EXPECT_FALSE(reader.closed());
  writer.send("first");
  writer.send(std::string(40'000, 'x'));
  writer = Channel();
  EXPECT_EQ(reader.receive(1), "first");
  EXPECT_EQ(reader.receive(1), std::string(40'000, 'x'));
  EXPECT_FALSE(reader.receive(1));
  EXPECT_TRUE(reader.closed());
}

}  // namespace
}  // namespace gpubench::testing
