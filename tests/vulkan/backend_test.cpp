// What the shared op tests do not reach: barriers, submissions, faults, and each tile shape on each unit.
#include <gtest/gtest.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "backend/vulkan/spirv.hpp"
#include "backend/vulkan/tensor_memory.hpp"
#include "devices/registry.hpp"
#include "graph/describe.hpp"
#include "reference/reference.hpp"
#include "tests/support/jobs.hpp"
#include "tests/support/op_check.hpp"
#include "tests/support/process.hpp"
#include "tests/support/quantized_inputs.hpp"
#include "tests/support/test_device.hpp"
#include "tests/vulkan/test_loader.hpp"

namespace gpubench::testing {
namespace {

// Each test opens a device of its own, once it has set the loader up.
class VulkanTest : public ::testing::Test {
 protected:
  VulkanTest() { loader.error_ids.clear(); }
  ~VulkanTest() override {
    program_.reset();
    backend_.reset();
    loader = before_;
  }

  Backend& backend() {
    if (!backend_) backend_ = devices::open_device(test_platform(), {.id = "vulkan:0"}).backend;
    return *backend_;
  }
  Program& compile(const CompileOptions& options = {}) { return *(program_ = backend().compile(graph, options)); }

  // What is recorded for a routine whose ops have all run.
  std::string commands_of(Program& program, RoutineId routine) {
    program.run(routine);
    loader.commands.clear();
    program.run(routine);
    return loader.commands;
  }

  TestLoader& loader = test_loader();
  Graph graph;
  graph::Builder setup{graph, "setup"}, step{graph, "step"};

 private:
  TestLoader before_ = test_loader();
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Program> program_;
};

// The pairs of ops that share a byte, which one of them writes, with no barrier between them.
int count_races(const Routine& routine, const std::vector<vulkan::Extent>& extents, const std::vector<bool>& barriers) {
  const auto writes_into = [&](const Op& writer, const Op& other) {
    const graph::Operands own = graph::operands(writer);
    for (const std::vector<TensorId>& written : {own.writes, own.updates}) {
      for (const TensorId a : written) {
        for (const TensorId b : graph::operands(other).all()) {
          const vulkan::Extent &x = extents[a.index], &y = extents[b.index];
          if (x.block == y.block && std::max(x.offset, y.offset) < std::min(x.offset + x.bytes, y.offset + y.bytes))
            return true;
        }
      }
    }
    return false;
  };
  int races = 0;
  for (std::size_t first = 0; first < routine.ops.size(); ++first) {
    for (std::size_t second = first + 1; second < routine.ops.size() && !barriers[second]; ++second)
      races +=
          writes_into(routine.ops[first], routine.ops[second]) || writes_into(routine.ops[second], routine.ops[first]);
  }
  return races;
}

TEST_F(VulkanTest, ModelsGetEveryBarrierThatTheyNeedAndLeavingOutAnyOneIsCaught) {
  for (const char* words : {"train model=resnet50 batch=2 image=64", "infer model=mobilenet_v2 batch=1 image=64",
                            "llm model=qwen3-30b-a3b weights=q4_0 phase=decode generate=2"}) {
    const Job job = job_of(words, &backend());
    const std::vector<vulkan::Extent> extents = vulkan::place_tensors(job.graph, INT64_MAX, false).extents;
    const Routine& routine = job.graph.routines.at(job.steps.front().back());
    std::vector<bool> barriers = vulkan::barriers_of(routine, extents, std::vector<bool>(routine.ops.size()));
    ASSERT_GT(routine.ops.size(), 50U);
    EXPECT_TRUE(barriers.front());
    EXPECT_EQ(count_races(routine, extents, barriers), 0) << words;
    for (std::size_t index = 1; index < barriers.size(); index += 7) {
      if (!barriers[index]) continue;
      barriers[index] = false;
      EXPECT_GT(count_races(routine, extents, barriers), 0) << words << ", op " << index;
      barriers[index] = true;
    }
  }
}

TEST_F(VulkanTest, TheBarriersReachTheCommandBuffer) {
  const auto vector = [&](const char* name) { return setup.filled(name, DType::f32, {8}, {}); };
  const TensorId a = vector("a"), b = vector("b"), c = vector("c"), d = vector("d");
  step.emit(Add{a, a, b});
  step.emit(Add{a, a, c});  // Only shares what it reads.
  step.emit(Add{b, b, d});  // Reads what was written.
  step.emit(Add{a, a, b});  // Writes what was read.
  step.emit(Add{a, a, b});  // Writes what was written.
  const graph::Builder sums(graph, "sums");
  for (const TensorId out : {c, d}) sums.emit(ColumnSum{setup.filled("x", DType::f32, {2, 8}, {}), out});
  Program& program = compile();
  EXPECT_EQ(commands_of(program, step.routine()), "|DD|D|D|D");
  EXPECT_EQ(commands_of(program, sums.routine()), "|D|D|D|D") << "these share only the workspace";
}

TEST_F(VulkanTest, ValidationCatchesAMissingBarrier) {
  loader.clock_factor = 1e-6F;  // Both copies are then in one submission.
  const TensorId on_host = graph.add_tensor({.name = "host", .shape = {64}, .storage = Storage::host});
  step.emit(Copy{setup.filled("source", DType::f32, {64}, {}), on_host});
  step.emit(Copy{on_host, step.persistent("back", DType::f32, {64})});
  Program& program = compile();
  commands_of(program, step.routine());
  program.finish();
  loader.drops_barriers = loader.expects_errors = true;
  program.run(step.routine());
  program.finish();
  EXPECT_EQ(loader.error_ids, std::vector<std::string>{"SYNC-HAZARD-READ-AFTER-WRITE"});
}

TEST_F(VulkanTest, ValidationCatchesAnOverrun) {
  loader.validation = TestLoader::Validation::shaders;
  const TensorId whole = setup.filled("whole", DType::f32, {9}, {}), out = step.persistent("out", DType::f32, {9});
  step.emit(Add{whole, whole, out});
  step.emit(Add{whole, setup.filled("short by one", DType::f32, {8}, {}), out});
  Program& program = compile({.separate_tensors = true});
  program.run(OpRef{step.routine(), 0});
  program.finish();
  loader.expects_errors = true;
  program.run(OpRef{step.routine(), 1});
  program.finish();
  EXPECT_EQ(loader.error_ids, std::vector<std::string>{"VUID-RuntimeSpirv-PhysicalStorageBuffer64-11819"});
}

TEST_F(VulkanTest, AStepIsOneCommandBufferThatIsRecordedOnce) {
  loader.clock_factor = 1e-3F;
  const graph::Builder token(graph, "token", true);
  const TensorId one = setup.filled("one", DType::f32, {1}, Seeded::constant(1));
  const TensorId even = setup.filled("even", DType::f32, {1}, Seeded::constant(0));
  const TensorId odd = token.persistent("odd", DType::f32, {1});
  token.emit(Add{even, one, odd});
  token.emit(Add{odd, one, even});
  Program& program = compile();
  program.run(setup.routine());
  program.run(token.routine());
  program.finish();
  loader.buffers_begun = 0;
  for (int i = 0; i < 20; ++i) program.run(token.routine());
  EXPECT_EQ(loader.buffers_begun, 1);
  float count = 0;
  program.read(even, 0, std::as_writable_bytes(std::span(&count, 1)));
  EXPECT_EQ(count, 42);
  EXPECT_TRUE(program.stop_replaying());
}

TEST_F(VulkanTest, ALongOpIsCutIntoSubmissionsAndStaysRight) {
  loader.clock_factor = 1e6F;
  const auto matrix = [&](const char* name) {
    return setup.filled(name, DType::f32, {1024, 8}, {stream_key(0, name)});
  };
  step.emit(Matmul{matrix("a"), matrix("b"), step.persistent("out", DType::f32, {1024, 1024})});
  Program& program = compile();
  program.run(setup.routine());
  EXPECT_EQ(reference::run_and_check(graph, program, {step.routine(), 0}, {}).mismatch, "");
  loader.submissions = 0;
  program.run(step.routine());
  EXPECT_GE(loader.submissions, 4);
}

TEST_F(VulkanTest, ALostDeviceIsAFaultThatANewWorkerGetsPast) {
  step.emit(EmptyLaunch{});
  Program& program = compile();
  loader.device_lost = true;
  try {
    program.run(step.routine());
    FAIL() << "it ran";
  } catch (const DeviceFault& fault) {
    EXPECT_EQ(fault.cause, Cause::fault);
    EXPECT_CONTAINS(fault.what(), "VK_ERROR_DEVICE_LOST");
  }
}

TEST_F(VulkanTest, ACardWithNoOptionalFeatureGetsPlainPlansOrAReason) {
  loader.hidden = {"matrices", "dot_product", "fp16", "fp64"};
  step.emit(Linear{.x = setup.filled("x", DType::f16, {32, 64}, {1}),
                   .weights = {setup.filled("w", DType::q4_0, {32, 64}, {2})},
                   .out = step.persistent("out", DType::f16, {32, 32})});
  Program& program = compile();
  program.run(setup.routine());
  do {
    EXPECT_EQ(reference::run_and_check(graph, program, {step.routine(), 0}, {}).mismatch, "");
    EXPECT_TRUE(program.plan({step.routine(), 0}).starts_with("fp32 FMA"));
  } while (program.reject_plan({step.routine(), 0}));
  for (const char* words :
       {"gemm size=8 dtype=fp64", "gemm size=8 dtype=int8", "gemm size=8 dtype=fp16 accumulate=fp16"})
    EXPECT_THROW(backend().compile(job_of(words, &backend()).graph, {}), Unsupported) << words;
}

TEST(VulkanPlacementTest, NoBlockIsTooLargeAndTensorsThatLiveTogetherLieApart) {
  constexpr std::int64_t kLargest = 4 << 20;
  const Job job = job_of("train model=mobilenet_v2 batch=4 image=96 classes=10", &test_backend());
  const vulkan::Placement placement = vulkan::place_tensors(job.graph, kLargest, false);
  EXPECT_GT(placement.blocks.size(), 8U);
  for (const vulkan::Placement::Block& block : placement.blocks) EXPECT_LE(block.bytes, kLargest);
  for (const Op& op : job.graph.routines.at(job.steps.front().front()).ops) {
    const std::vector<TensorId> used = graph::operands(op).all();
    for (const TensorId a : used) {
      const vulkan::Extent& x = placement.extents[a.index];
      ASSERT_TRUE(std::ranges::all_of(used, [&](TensorId b) {
        const vulkan::Extent& y = placement.extents[b.index];
        return a == b || x.block != y.block || x.offset + x.bytes <= y.offset || y.offset + y.bytes <= x.offset;
      })) << job.graph[a].name;
    }
  }
  EXPECT_THROW(vulkan::place_tensors(job.graph, 1 << 20, false), Unsupported);
}

TEST(VulkanCommandTest, RunRatesWhatItCanAndSkipsTheRestWithAReason) {
  const TemporaryFolder folder;
  const std::string suite = folder.write("suite.yaml", R"(
defaults: {max_time: 1}
benchmarks:
  - {workload: gemm, size: 48, dtype: [fp32, tf32]}
  - {workload: bandwidth, kind: [copy, h2d], size: 1MiB}
  - {workload: infer, model: vae, batch: 2}
)");
  const Outcome outcome = run_program({"gpubench", "run", suite, "-d", "vulkan:0", "-o", folder.path("out.json")});
  ASSERT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  const nlohmann::json file = nlohmann::json::parse(folder.read("out.json"));
  std::string statuses;
  for (const nlohmann::json& result : file.at("results")) {
    statuses += result.at("status").get<std::string>() + ' ';
    EXPECT_EQ(result.at("api"), "Vulkan");
    EXPECT_NE(result.contains("reason"), result.at("status") == "ok");
  }
  EXPECT_EQ(statuses, "ok skipped ok ok skipped ");
}

TEST(VulkanCommandTest, ALostDeviceCostsOneCase) {
  const TemporaryFolder folder;
  const Outcome outcome = run_program({"gpubench-test-loader", "run", "bandwidth", "kind=copy", "size=1MiB,2MiB",
                                       "max_time=1", "-d", "vulkan:0", "--format", "json"},
                                      {{"GPUBENCH_TEST_VULKAN_LOSS=" + folder.write("loss", "")}});
  EXPECT_EQ(outcome.status, 1) << outcome.err;
  const nlohmann::json results = nlohmann::json::parse(outcome.out).at("results");
  EXPECT_EQ(results.at(0).at("status"), "failed");
  EXPECT_CONTAINS(results.at(0).value("reason", ""), "VK_ERROR_DEVICE_LOST");
  EXPECT_EQ(results.at(1).at("status"), "ok") << outcome.err;
}

TEST(VulkanRoundingTest, Fp16IsRoundedToTheNearestEvenWhateverTheDriverDoes) {
  OpCheck check;
  const TensorId out = check.output(DType::f16, {8});
  check.add(Convert{check.input_floats({8}, {2049, 2051, -2049.5F, 65519, 0x1p-25F, 0x3p-25F, 0x1.ffep-15F, 0}), out});
  ASSERT_TRUE(check.run());
  EXPECT_EQ(check.values(out), (std::vector<double>{2048, 2052, -2050, 65504, 0, 0x1p-23, 0x1p-14, 0}));
}

// Or a driver could add up the products outside the loop, and `peak` would verify and be too high.
TEST(VulkanPeakTest, EveryFmaOfTheLoopIsExact) {
  constexpr std::uint32_t kExtInst = 12, kFma = 50, kDecorate = 71, kNoContraction = 42, kHeaderWords = 5;
  for (const char* module : {"product_loop_fp64", "product_loop_fp32", "product_loop_fp16"}) {
    std::set<std::uint32_t> fmas, exact;
    for (auto words = vulkan::spirv_of(module).subspan(kHeaderWords); !words.empty();
         words = words.subspan(words[0] >> 16)) {
      if ((words[0] & 0xFFFF) == kExtInst && words[4] == kFma) fmas.insert(words[2]);
      if ((words[0] & 0xFFFF) == kDecorate && words[2] == kNoContraction) exact.insert(words[1]);
    }
    EXPECT_FALSE(fmas.empty());
    EXPECT_EQ(fmas, exact) << module;
  }
}

// Small products race only small tiles. These sizes keep the large ones, in several bands, with ragged edges.
TEST(VulkanTilesTest, LargeTilesOnEveryUnit) {
  struct Types {
    DType in, out;
    Math math = Math::full;
  };
  for (const auto& [in, out, math] :
       {Types{DType::f64, DType::f64}, Types{DType::f32, DType::f32}, Types{DType::f16, DType::f16},
        Types{DType::f16, DType::f16, Math::fp16_sum}, Types{DType::i8, DType::i32}}) {
    OpCheck check;
    const Seeded values{.scale = in == DType::i8 ? 127.0 : 1.0};
    check.add(Matmul{.a = check.input(in, {1147, 80}, values),
                     .b = check.input(in, {251, 80}, values),
                     .out = check.output(out, {1147, 251}),
                     .math = math});
    EXPECT_TRUE(check.run(Support::required)) << name_of(in);
  }
}

TEST(VulkanTilesTest, LargeTilesOfConvolutionsAndQuantizedWeights) {
  OpCheck check;
  const auto images = [&](Shape shape) {
    return check.input(DType::f16, std::move(shape), {.scale = 0.1}, Layout::channels_last);
  };
  const TensorId x = images({4, 120, 11, 12}), w = images({120, 120, 3, 3}), y = images({4, 120, 6, 6});
  for (const ConvPass pass : {ConvPass::forward, ConvPass::data, ConvPass::filter})
    check.add(Conv{x, w, y, pass, 2, 1});
  check.add(Linear{.x = check.input(DType::f16, {250, 96}),
                   .weights = {random_blocks(check, DType::q5_1, 253, 96)},
                   .out = check.output(DType::f16, {250, 253})});
  EXPECT_TRUE(check.run());
}

}  // namespace
}  // namespace gpubench::testing
