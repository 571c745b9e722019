// Mesa's compiler for AMD's cards builds every plan of real workloads, with no card, and none may spill registers.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <iostream>

#include "backend/vulkan/device.hpp"
#include "backend/vulkan/lowering.hpp"
#include "gpubench/workload.hpp"
#include "graph/builder.hpp"
#include "suite/suite.hpp"
#include "tests/support/quantized_inputs.hpp"
#include "tests/vulkan/test_loader.hpp"

namespace gpubench::testing {
namespace {

class KernelList {
 public:
  explicit KernelList(const vulkan::PhysicalDevice& physical) : physical_(physical) {}

  void add(const Graph& graph) {
    std::vector<vulkan::Command> commands;
    const vulkan::Bindings at{.address_of = [](TensorId id) { return id ? 256 : 0; }, .commands = &commands};
    const vulkan::Lowering context{graph, card_, physical_};
    std::set<std::string> seen;
    for (const Routine& routine : graph.routines) {
      for (const Op& op : routine.ops) {
        if (!seen.insert(graph::signature(graph, op)).second) continue;
        for (const vulkan::Plan& plan : std::visit([&](const auto& held) { return lower(context, held); }, op))
          plan.launch(at);
      }
    }
    for (const vulkan::Command& command : commands) {
      if (const auto* dispatch = std::get_if<vulkan::Dispatch>(&command.work)) kernels.insert(dispatch->kernel);
    }
  }

  void add(const std::vector<std::string>& words) {
    const Target target{.device = card_, .image_layout = [](Precision) { return Layout::channels_last; }};
    for (const Case& benchmark : suite::load_suite(words).cases)
      add(find_workload(benchmark.workload)->build(benchmark, target).graph);
  }

  std::set<vulkan::Kernel> kernels;

 private:
  const vulkan::PhysicalDevice& physical_;
  DeviceInfo card_{.id = "vulkan:0", .sm_count = 60, .capabilities = {.tensor_cores = true}};
};

std::set<vulkan::Kernel> kernels_of_real_workloads(const vulkan::PhysicalDevice& physical) {
  KernelList list(physical);
  list.add({"gemm", "dtype=fp64,fp32,fp16,int8"});
  list.add({"gemm", "dtype=fp16", "accumulate=fp16"});
  list.add({"peak", "dtype=fp64,fp32,fp16,int8", "unit=vector"});
  if (!physical.features.matrices.empty()) list.add({"peak", "dtype=fp16,int8", "unit=tensor"});
  list.add({"bandwidth", "kind=copy,read,write,triad"});
  list.add({"train", "model=resnet50,mobilenet_v2", "dtype=fp16,fp32"});
  list.add({"llm", "model=llama3-8b,gemma3-27b,gpt-oss-20b,qwen3.6-35b-a3b", "weights=q4_0", "phase=prefill,decode",
            "generate=2"});

  Graph graph;
  const graph::Builder ops(graph, "ops");
  for (const DType type : kQuantizedTypes) {
    for (const std::int64_t rows : {1, 8, 512}) {
      ops.emit(Linear{.x = ops.persistent("x", DType::f16, {rows, 4096}),
                      .weights = {ops.persistent("w", type, {4096, 4096})},
                      .out = ops.persistent("out", DType::f16, {rows, 4096})});
    }
  }
  const TensorId words = ops.persistent("words", DType::i32, {4});
  ops.emit(TestMemory{words, words, words, {MemoryPattern::Kind::random}, {MemoryPattern::Kind::random, true}});
  ops.emit(CompareBits{words, words, words});
  list.add(graph);
  return list.kernels;
}

// RADV's name for the chip is in RADV_FORCE_FAMILY.
TEST(VulkanSpillTest, NoPipelineSpills) {
  test_loader().validation = TestLoader::Validation::off;
  test_loader().keeps_statistics = true;
  const vulkan::Instance instance(vulkan_test_platform());
  const std::vector<vulkan::PhysicalDevice> found = instance.devices();
  if (found.empty()) GTEST_SKIP() << "this RADV cannot compile without a card; Mesa 26 took that out";
  ASSERT_EQ(found.front().lacks, std::vector<std::string>());
  vulkan::Device device(instance, found.front());
  const std::set<vulkan::Kernel> kernels = kernels_of_real_workloads(found.front());
  std::uint64_t most_registers = 0;
  for (const vulkan::Kernel& kernel : kernels) {
    device.pipeline(kernel);
    const auto& statistics = test_loader().statistics;
    most_registers = std::max(most_registers, statistics.at("VGPRs"));
    for (const char* figure : {"Spilled VGPRs", "Spilled SGPRs", "Scratch size"})
      EXPECT_EQ(statistics.at(figure), 0U) << fmt::format("{} of {} {}", figure, kernel.module, kernel.constants);
    EXPECT_LE(statistics.at("LDS size"), 32U << 10) << fmt::format("{} {}", kernel.module, kernel.constants);
  }
  EXPECT_GT(kernels.size(), 300U);
  std::cout << fmt::format("{}: {} pipelines, with at most {} vector registers\n", found.front().properties.deviceName,
                           kernels.size(), most_registers);
  if (found.front().features.matrices.empty())
    std::cout
        << "Not built, as this driver has no cooperative matrices here: product_matrix_*, product_loop_matrix_*\n";
}

}  // namespace
}  // namespace gpubench::testing
