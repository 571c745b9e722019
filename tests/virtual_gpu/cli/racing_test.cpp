// How a program races an op's plans. The plans are made up, and say what they met.
#include <gtest/gtest.h>

#include <set>

#include "backend/cuda/cuda_program.hpp"
#include "gpubench/errors.hpp"
#include "graph/builder.hpp"
#include "tests/virtual_gpu/machine.hpp"

namespace gpubench::cuda {
namespace {

using virtual_gpu::kLaunchSeconds;

const DeviceInfo kCard{.id = "cuda:0", .compute_capability = 90, .sm_count = 2};

class Racing : public ::testing::Test, public Lowering {
 protected:
  Racing() { virtual_gpu::install("hopper"); }

  const Graph& graph() const override { return graph_; }
  const DeviceInfo& device() const override { return kCard; }
  CublasLt& cublaslt() override { throw Unsupported("a library call"); }
  Cudnn& cudnn() override { throw Unsupported("a library call"); }
  Collectives* collectives() override { return nullptr; }

  // With these plans for the graph's first op.
  std::unique_ptr<Program> compile(Plans plans, PlanObserver observer = {}) {
    Schedule schedule = make_schedule(*this);
    common::Step<Plan>& step = schedule[{0, 0}];
    step.plans = std::move(plans);
    step.choice->ranking = {0, 1};
    return make_program(graph_, kCard, streams_.emplace(), std::move(schedule), nullptr, graph::plan_memory(graph_), 0,
                        std::move(observer));
  }

  static void queue(
      const Bindings& at, double seconds, std::function<void()> work = [] {}) {
    virtual_gpu::machine().current().stream(at.queue.stream)->enqueue({std::move(work), seconds});
  }

  Graph graph_;
  std::optional<Streams> streams_;
};

// A virtual graph saves a quarter of kLaunchSeconds on each launch.
TEST_F(Racing, PlansOfAReplayedRoutineAreRankedWithoutLaunchGaps) {
  const auto three = [](const Bindings& at) {
    for (int i = 0; i < 3; ++i) queue(at, kLaunchSeconds);
  };
  const auto one = [](const Bindings& at) { queue(at, 2.8 * kLaunchSeconds); };
  graph::Builder(graph_, "step").emit(EmptyLaunch{});
  for (const bool replay : {false, true}) {
    graph_.routines[0].replay = replay;
    const auto program = compile({{"three launches", three}, {"one launch", one}});
    program->run(OpRef{0, 0});
    EXPECT_EQ(program->plan({0, 0}), replay ? "three launches" : "one launch");
  }
}

TEST_F(Racing, APlanThatUnderstatesTheCardWarnsOnlyIfItIsTheOnlyOne) {
  const Plan slow{
      .name = "slow", .launch = [](const Bindings& at) { queue(at, kLaunchSeconds); }, .warning = "is slow"};
  graph::Builder(graph_, "step").emit(EmptyLaunch{});
  EXPECT_EQ(compile({slow})->warnings(), std::vector<std::string>{"is slow"});
  EXPECT_TRUE(compile({{"tiled", slow.launch}, slow})->warnings().empty());
}

TEST_F(Racing, AttentionRacesAtItsMeanDepthAndRunsAtItsOwn) {
  const graph::Builder step(graph_, "decode", true);
  const Attention op{.q = step.persistent("q", DType::f32, {1, 64}),
                     .k_cache = step.persistent("k", DType::f32, {1, 1, 1024, 64}),
                     .v_cache = step.persistent("v", DType::f32, {1, 1, 1024, 64}),
                     .positions = step.persistent("positions", DType::i32, {1}),
                     .out = step.persistent("out", DType::f32, {1, 64}),
                     .max_position = 1000};
  step.emit(op);
  std::vector<std::int32_t> depths;
  const auto note_depth = [&](const Bindings& at) {
    queue(at, kLaunchSeconds, [&depths, position = at.as<std::int32_t>(op.positions)] {
      virtual_gpu::machine().current().memory.open_all();
      depths.push_back(*position);
    });
  };
  const auto program = compile({{"first", note_depth}, {"second", note_depth}});
  const std::int32_t first = 100;
  program->write(op.positions, 0, std::as_bytes(std::span(&first, 1)));
  program->run(OpRef{0, 0});
  program->finish();
  ASSERT_GE(depths.size(), 5U);
  EXPECT_EQ(std::set(depths.begin(), depths.end() - 1), std::set{550});
  EXPECT_EQ(depths.back(), first);
}

// As a kernel might that goes wrong only at some depth, long after the race.
TEST_F(Racing, WithLaunchBlockingAFaultIsMetWhileItsPlanIsNamed) {
  graph::Builder(graph_, "step").emit(EmptyLaunch{});
  bool broken = false;
  const auto fast = [&](const Bindings& at) {
    queue(at, kLaunchSeconds, [&] {
      if (broken) virtual_gpu::machine().current().sticky_error = cudaErrorIllegalAddress;
    });
  };
  const auto slow = [](const Bindings& at) { queue(at, 2 * kLaunchSeconds); };
  std::optional<PlanId> named;
  const auto program = compile({{"slow", slow}, {"fast", fast}}, [&](const auto& plan) { named = plan; });
  program->set_launch_blocking(true);
  program->run(OpRef{0, 0});
  EXPECT_FALSE(named);
  broken = true;
  EXPECT_THROW(program->run(OpRef{0, 0}), DeviceFault);
  EXPECT_EQ(named.value_or(PlanId{}).name, "fast");
}

}  // namespace
}  // namespace gpubench::cuda
