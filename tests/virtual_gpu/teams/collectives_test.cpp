// The CUDA backend's collectives, where ranks differ in ways that no workload brings about at will.
#include <gtest/gtest.h>

#include "backend/cuda/cuda_backend.hpp"
#include "gpubench/errors.hpp"
#include "graph/builder.hpp"
#include "io/text.hpp"
#include "tests/support/process.hpp"
#include "tests/virtual_gpu/machine.hpp"
#include "tests/virtual_gpu/platform.hpp"
#include "tests/virtual_gpu/teams/forked_team.hpp"

namespace gpubench::virtual_gpu {
namespace {

constexpr const char* kMixed = "pascal,pascal60,volta";
constexpr std::int64_t kSide = 8;

std::unique_ptr<Backend> open_card(const Team& team) { return cuda::open_backend(virtual_platform(), team.rank()); }

// x goes through a product with the identity. Then `sum` is the sum of that, `mean` the mean of twice that, and `sent`
// the last rank's x on the first.
struct Exchange {
  Graph graph;
  graph::Builder step{graph, "step", true};
  TensorId x = square("x"), identity = square("identity"), sum = square("sum"), mean = square("mean");
  TensorId sent = square("sent"), told = square("told");
  std::unique_ptr<Program> program;
  const Team& team;

  Exchange(Backend& backend, Team& ranks) : team(ranks) {
    const TensorId product = step.temporary_like(x, "product"), twice = step.temporary_like(x, "twice");
    const int rank = team.rank(), last = team.size() - 1;
    step.emit(Matmul{.a = x, .b = identity, .out = product});
    step.emit(AllReduce{.parts = {{product, sum}}, .overlapped = true});
    step.emit(Add{product, product, twice});
    step.emit(AllReduce{.parts = {{twice, mean}}, .mean = true, .overlapped = true});
    step.emit(Join{});
    step.emit(Transfer{rank == 0 ? x : TensorId{}, rank != 0 ? told : TensorId{}, 0});
    if (last > 0) step.emit(Transfer{rank == last ? x : TensorId{}, rank == 0 ? sent : TensorId{}, last, 0});
    program = backend.compile(graph, {.team = &ranks});

    std::vector<float> ones(kSide * kSide);
    for (std::int64_t i = 0; i < kSide; ++i) ones[i * kSide + i] = 1;
    program->write(identity, 0, std::as_bytes(std::span(ones)));
  }

  TensorId square(const char* name) const { return step.persistent(name, DType::f32, {kSide, kSide}); }
  float last_of(TensorId tensor) const {
    float value = 0;
    program->read(tensor, graph[tensor].bytes() - 4, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  // Each rank's x is `scale` times one more than its rank.
  void queue(float scale, bool op_by_op = false) const {
    const std::vector<float> values(kSide * kSide, scale * static_cast<float>(team.rank() + 1));
    program->write(x, 0, std::as_bytes(std::span(values)));
    if (!op_by_op) return program->run(step.routine());
    for (std::size_t op = 0; op < graph.routines[0].ops.size(); ++op) program->run(OpRef{0, op});
  }

  void run_and_check(float scale, bool op_by_op = false) const {
    queue(scale, op_by_op);
    const auto size = static_cast<float>(team.size());
    EXPECT_FLOAT_EQ(last_of(sum), scale * size * (size + 1) / 2);
    EXPECT_FLOAT_EQ(last_of(mean), scale * (size + 1));
    if (size > 1) {
      EXPECT_EQ(last_of(team.rank() == 0 ? sent : told), team.rank() == 0 ? scale * size : scale);
    }
  }
};

void on_exchanges(const std::string& profile_text, const std::function<void(Exchange&)>& body) {
  on_each_card(profile_text, [&](Team& team) {
    {
      const std::unique_ptr<Backend> backend = open_card(team);
      Exchange exchange(*backend, team);
      body(exchange);
    }
    EXPECT_EQ(machine().current().memory.used_bytes(), 0) << "the communicator was not freed";
  });
}

TEST(Collectives, GiveTheSameAnswersOpByOpPlainAndReplayed) {
  on_exchanges(kMixed, [](Exchange& exchange) {
    for (const float scale : {1.0F, 2.0F, 3.0F}) exchange.run_and_check(scale);
    exchange.run_and_check(4, true);
    exchange.run_and_check(5);
    EXPECT_TRUE(exchange.program->stop_replaying());
    exchange.run_and_check(6);
    EXPECT_EQ(io::joined(exchange.program->warnings()), "");
  });
}

TEST(Collectives, ACardThatRefusesCaptureTakesAllToPlainLaunches) {
  on_exchanges("pascal,pascal60+refuse-capture,volta", [](Exchange& exchange) {
    for (const float scale : {1.0F, 2.0F, 3.0F}) exchange.run_and_check(scale);
    EXPECT_FALSE(exchange.program->stop_replaying());
    EXPECT_CONTAINS(io::joined(exchange.program->warnings()), "was refused on cuda:1");
  });
}

TEST(Collectives, StayMatchedWhenOneRankRejectsAPlan) {
  on_exchanges(kMixed, [](Exchange& exchange) {
    for (const float scale : {1.0F, 2.0F}) exchange.run_and_check(scale);
    if (exchange.team.rank() == 2) {
      EXPECT_TRUE(exchange.program->reject_plan({0, 0}));
    }
    exchange.run_and_check(3);
    exchange.run_and_check(4, true);
    exchange.run_and_check(5);
    EXPECT_TRUE(exchange.program->stop_replaying());
  });
}

TEST(Collectives, KeepTheirCommunicatorUnlessARankHasLostIt) {
  on_each_card("volta,volta", [](Team& team) {
    std::unique_ptr<Backend> backend = open_card(team);
    const Memory& memory = machine().current().memory;
    Exchange(*backend, team).run_and_check(1);
    const std::int64_t connected_bytes = memory.used_bytes();
    EXPECT_GT(connected_bytes, 0);
    Exchange(*backend, team).run_and_check(2);
    if (team.rank() == 1) backend = open_card(team);
    Exchange(*backend, team).run_and_check(3);
    EXPECT_EQ(memory.used_bytes(), connected_bytes);
  });
}

TEST(Collectives, AnAsynchronousErrorEndsEveryKindOfWait) {
  const std::vector<std::function<void(Exchange&)>> waits = {
      [](Exchange& exchange) { exchange.program->finish(); },
      [](Exchange& exchange) { exchange.last_of(exchange.sum); },
      [](Exchange& exchange) { exchange.program->seconds_between(0, 1); }};
  for (const auto& wait : waits) {
    on_exchanges("volta+link-error=1+good-transfers=6,volta+link-error=0+good-transfers=6", [&](Exchange& exchange) {
      for (const float scale : {1.0F, 2.0F}) exchange.run_and_check(scale);
      exchange.program->mark(0);
      exchange.queue(3);
      exchange.program->mark(1);
      try {
        wait(exchange);
        ADD_FAILURE() << "the wait ended";
      } catch (const TeamBroken& broken) {
        for (const char* part :
             {"between cuda:0 and cuda:1", "was reset", "NCCL_P2P_DISABLE=1", "IOMMU", "--shm-size"}) {
          EXPECT_CONTAINS(broken.what(), part);
        }
      }
    });
  }
}

TEST(Collectives, AProgramCanEndWhileItWaitsForARankThatIsGone) {
  on_exchanges("volta,volta", [](Exchange& exchange) {
    for (const float scale : {1.0F, 2.0F}) exchange.run_and_check(scale);
    if (exchange.team.rank() == 0) exchange.queue(3);
  });
}

TEST(Collectives, ATeamOfOneNeedsNoNccl) {
  on_exchanges("volta+no-nccl", [](Exchange& exchange) {
    for (const float scale : {1.0F, 2.0F}) exchange.run_and_check(scale);
  });
}

TEST(Collectives, LeaveRoomForNcclAndCompileWithoutTheOthers) {
  on_each_card("volta+memory=16,volta", [](Team& team) {
    if (team.rank() != 0) return;
    const std::unique_ptr<Backend> backend = open_card(team);
    const auto compile = [&](std::int64_t bytes, Team* ranks) {
      Graph graph;
      const graph::Builder step(graph, "step");
      step.emit(Transfer{step.persistent("x", DType::f32, {bytes / 4}), {}, 0});
      backend->compile(graph, {.team = ranks});
    };
    const std::int64_t all = backend->available_bytes();
    EXPECT_NO_THROW(compile(all, nullptr));
    EXPECT_THROW(compile(all, &team), Unsupported);
    EXPECT_NO_THROW(compile(all / 8 * 7, &team));
  });
}

}  // namespace
}  // namespace gpubench::virtual_gpu
