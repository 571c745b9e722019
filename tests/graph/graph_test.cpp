#include <gtest/gtest.h>

#include <map>
#include <random>

#include "gpubench/errors.hpp"
#include "graph/backward.hpp"
#include "graph/buckets.hpp"
#include "graph/cost.hpp"
#include "graph/describe.hpp"
#include "graph/memory_plan.hpp"
#include "io/units.hpp"

namespace gpubench {
namespace {

// Each op reads earlier tensors and writes a new one. Some run beside those that follow, up to the next Join.
Graph random_graph(unsigned seed) {
  std::mt19937 random(seed);
  Graph graph;
  for (int routine = 0; routine < 2; ++routine) {
    const graph::Builder builder(graph, "routine");
    const auto size = [&] { return Shape{1 + static_cast<std::int64_t>(random() % 3000)}; };
    std::vector<TensorId> made = {builder.persistent("input", DType::f32, size())};
    for (int op = 0; op < 30; ++op) {
      const TensorId earlier = made[random() % made.size()];
      const TensorId out = builder.temporary("out", DType::f16, size());
      switch (random() % 8) {
        case 0: builder.emit(Copy{earlier, out, true}); break;
        case 1: builder.emit(AllReduce{.parts = {{earlier, out}}, .overlapped = true}); break;
        case 2: builder.emit(Join{}); [[fallthrough]];
        default: builder.emit(Add{earlier, made.back(), out});
      }
      made.push_back(out);
    }
    builder.emit(Join{});
  }
  return graph;
}

bool is_live(const Graph& graph, const Routine& routine, std::size_t at, TensorId tensor) {
  bool before = false;
  bool after = false;
  bool in_flight = false;
  for (std::size_t index = 0; index < routine.ops.size(); ++index) {
    const Op& op = routine.ops[index];
    const auto* add = std::get_if<Add>(&op);
    const auto* copy = std::get_if<Copy>(&op);
    const auto* sum = std::get_if<AllReduce>(&op);
    if (std::holds_alternative<Join>(op)) in_flight = false;
    if (copy != nullptr && (copy->from == tensor || copy->to == tensor)) in_flight = true;
    if (sum != nullptr && (sum->parts[0].x == tensor || sum->parts[0].out == tensor)) in_flight = true;
    if (!in_flight && (add == nullptr || (add->a != tensor && add->b != tensor && add->out != tensor))) continue;
    before = before || index <= at;
    after = after || index >= at;
  }
  return graph[tensor].storage == Storage::persistent || (before && after);
}

TEST(MemoryPlan, LiveTensorsNeverOverlap) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    const Graph graph = random_graph(seed);
    const graph::MemoryPlan plan = graph::plan_memory(graph);
    for (const Routine& routine : graph.routines) {
      for (std::size_t at = 0; at < routine.ops.size(); ++at) {
        std::multimap<std::int64_t, std::int64_t> ends;
        for (std::int32_t index = 0; index < std::ssize(graph.tensors); ++index) {
          const std::int64_t offset = plan.offsets[static_cast<std::size_t>(index)];
          if (is_live(graph, routine, at, {index})) ends.emplace(offset, offset + graph[TensorId{index}].bytes());
        }
        std::int64_t reached = 0;
        for (const auto& [offset, end] : ends) {
          ASSERT_GE(offset, reached) << "seed " << seed;
          ASSERT_EQ(offset % graph::kTensorAlignment, 0);
          reached = end;
        }
        ASSERT_LE(reached, plan.device_bytes);
      }
    }
  }
}

TEST(MemoryPlan, AChainNeedsTwoBuffers) {
  Graph graph;
  const graph::Builder builder(graph, "chain");
  TensorId x = builder.temporary("x", DType::f32, {1024});
  for (int link = 0; link < 10; ++link) {
    const TensorId next = builder.temporary_like(x, "next");
    builder.emit(Copy{x, next});
    x = next;
  }
  EXPECT_EQ(graph::plan_memory(graph).device_bytes, 2 * 4096);
}

TEST(MemoryPlan, AnOverlappedCopyKeepsItsBuffersUntilTheJoin) {
  Graph graph;
  const graph::Builder builder(graph, "step");
  const TensorId on_host = graph.add_tensor({.shape = {1024}, .storage = Storage::host});
  builder.emit(Copy{builder.temporary("sent", DType::f32, {1024}), on_host, true});
  builder.emit(Fill{builder.temporary("meanwhile", DType::f32, {1024})});
  builder.emit(Join{});
  EXPECT_EQ(graph::plan_memory(graph).device_bytes, 2 * 4096);
  EXPECT_EQ(graph::plan_memory(graph).host_bytes, 4096);
}

TEST(MemoryPlan, WhatDoesNotFitIsUnsupported) {
  EXPECT_NO_THROW(graph::require_memory(100, 100));
  EXPECT_THROW(graph::require_memory(101, 100), Unsupported);
}

TEST(Backward, SumsTheGradientsOfATensorThatIsReadTwice) {
  Graph graph;
  const graph::Builder builder(graph, "step");
  const auto matrix = [&](const char* name) { return builder.temporary(name, DType::f32, {4, 4}); };
  const TensorId input = matrix("input");
  const TensorId weight = matrix("weight");
  const TensorId hidden = matrix("hidden");
  const TensorId output = matrix("output");
  builder.emit(Matmul{input, weight, hidden});
  builder.emit(Matmul{hidden, weight, output});
  const TensorId gradient = graph::append_backward(builder, {{output, matrix("d_output")}}, {weight}).at(0);

  const std::vector<Op>& ops = graph.routines[0].ops;
  ASSERT_EQ(ops.size(), 6);  // Two forward, two for the weight, one for `hidden`, none for `input`, and the sum.
  EXPECT_EQ(std::get<Add>(ops.back()).out, gradient);
}

TEST(Signature, SeesShapesAndOptionalOperandsButNotNames) {
  Graph graph;
  const graph::Builder builder(graph, "step");
  const auto matrix = [&](const char* name, std::int64_t rows) {
    return builder.temporary(name, DType::f16, {rows, 4});
  };
  const Matmul plain{matrix("a", 4), matrix("b", 4), matrix("c", 4)};
  EXPECT_EQ(graph::signature(graph, plain), graph::signature(graph, Matmul{plain.b, plain.a, matrix("d", 4)}));
  EXPECT_NE(graph::signature(graph, plain), graph::signature(graph, Matmul{matrix("e", 8), plain.b, matrix("f", 8)}));
  EXPECT_NE(graph::signature(graph, plain), graph::signature(graph, Matmul{plain.a, plain.b, plain.out, {}, plain.a}));
  EXPECT_NE(graph::signature(graph, plain),
            graph::signature(graph, Matmul{.a = plain.a, .b = plain.b, .out = plain.out, .math = Math::fp16_sum}));
}

TEST(Cost, CountsOnlyTheKeysInAWindow) {
  EXPECT_EQ(graph::mean_keys(10, 4, 0), 12.5);
  EXPECT_EQ(graph::mean_keys(10, 4, 12), (11 + 12 + 12 + 12) / 4.0);
  EXPECT_EQ(graph::mean_keys(100, 4, 12), 12);
}

TEST(Cost, CountsAnExpertOnceHoweverManyTokensChooseIt) {
  EXPECT_EQ(graph::active_experts(128, 8, 1), 8);
  EXPECT_EQ(graph::active_experts(4, 2, 2), 3);
  EXPECT_NEAR(graph::active_experts(128, 8, 512), 128, 1e-9);
}

TEST(Tensor, PlacesElementsAndQuantizedRows) {
  const Tensor image{.shape = {2, 3, 4, 5}, .layout = Layout::channels_last};
  EXPECT_EQ(image.position(((1 * 3 + 2) * 4 + 3) * 5 + 1), ((1 * 4 + 3) * 5 + 1) * 3 + 2);
  EXPECT_EQ((Tensor{.dtype = DType::q4_0, .shape = {3, 576}}.bytes()), 3 * 336);
}

TEST(Units, KeepThreeDigits) {
  EXPECT_EQ(io::human_bytes(1536.0 * 1024 * 1024), "1.50 GiB");
  EXPECT_EQ(io::human_bytes(12), "12 B");
  EXPECT_EQ(io::human_seconds(0.0009997), "1.00 ms");
  EXPECT_EQ(io::human_count(25557032), "25.6M");
}

TEST(Buckets, StartAsSoonAsTheyAreFullAndKeepTheirMemoryUntilTheJoin) {
  Graph graph;
  const graph::Builder step(graph, "step");
  std::vector<AllReduce::Part> parts;
  for (int i = 0; i < 5; ++i) {
    const TensorId gradient = step.temporary("gradient", DType::f32, {256});
    step.emit(Fill{gradient});
    parts.insert(parts.begin(), {gradient, step.temporary_like(gradient, "mean")});
  }
  graph::average_in_buckets(step, parts, 2048);
  std::string kinds;
  for (const Op& op : graph.routines[0].ops) kinds += graph::kind_of(op).front();
  EXPECT_EQ(kinds, "FFAFFAFAJ");
  EXPECT_EQ(graph::plan_memory(graph).device_bytes, 10 * 1024);
}

}  // namespace
}  // namespace gpubench
