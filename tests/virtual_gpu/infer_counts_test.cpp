// The launches and bytes of an inference step. Full-size models are lowered for the virtual H100 and its libraries,
// and the first plan of each op is captured, but never run.
#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "backend/cuda/cublaslt.hpp"
#include "backend/cuda/cudnn.hpp"
#include "gpubench/workload.hpp"
#include "suite/suite.hpp"
#include "tests/virtual_gpu/doubles/fixture.hpp"
#include "tests/virtual_gpu/platform.hpp"

namespace gpubench::cuda {
namespace {

const DeviceInfo kHopper{.id = "cuda:0", .cache_bytes = 50 << 20, .compute_capability = 90, .sm_count = 132};

class WithLibraries : public Lowering {
 public:
  WithLibraries(const Graph& graph, cudaStream_t stream) : graph_(&graph), cudnn_(platform_, kHopper, stream) {}
  const Graph& graph() const override { return *graph_; }
  const DeviceInfo& device() const override { return kHopper; }
  CublasLt& cublaslt() override { return cublaslt_; }
  Cudnn& cudnn() override { return cudnn_; }
  Collectives* collectives() override { return nullptr; }

 private:
  const Graph* graph_;
  Platform platform_ = virtual_gpu::virtual_platform();
  CublasLt cublaslt_{platform_, kHopper};
  Cudnn cudnn_;
};

// Every tensor has an address of its own, which nothing reads.
struct NoMemory : Bindings {
  void* address(TensorId tensor) const override { return tensor ? workspace + 256 * (tensor.index + 1) : nullptr; }
};

class InferCounts : public virtual_gpu::OnVirtualGpu {
 protected:
  // Ops; launches, with a library call as one; and each op's operands once, in MB.
  using Row = std::array<std::int64_t, 3>;

  Row row_of(const std::string& model, const std::string& dtype) {
    const Case benchmark = suite::load_suite({"infer", "model=" + model, "dtype=" + dtype, "batch=256"}).cases.at(0);
    const Job job =
        find_workload("infer")->build(benchmark, {kHopper, [](Precision) { return Layout::channels_last; }});
    const std::vector<Op>& ops = job.graph.routines.at(job.steps.front().back()).ops;
    WithLibraries context(job.graph, stream);
    std::vector<Plan> plans;
    for (const Op& op : ops)
      plans.push_back(std::visit([&](const auto& typed) { return lower(context, typed); }, op)[0]);

    NoMemory bindings;
    bindings.queue = {stream, kHopper.sm_count, kHopper.compute_capability};
    bindings.workspace = bindings.state = upload(std::vector<std::byte>(1 << 20));
    EXPECT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), cudaSuccess);
    for (const Plan& plan : plans) plan.launch(bindings);
    const std::int64_t launches = std::ssize(virtual_gpu::machine().current().stream(stream)->capture->nodes);
    cudaGraph_t captured = nullptr;
    EXPECT_EQ(cudaStreamEndCapture(stream, &captured), cudaSuccess);
    EXPECT_EQ(cudaGraphDestroy(captured), cudaSuccess);
    return {std::ssize(ops), launches, std::llround(job.work.bytes.value_or(0) / 1e6)};
  }
};

// 53 convolutions, two pools, and the classifier, whose bias is rounded first.
TEST_F(InferCounts, ResNet50HasOneLaunchForEachConvolutionAndItsBatchNorm) {
  EXPECT_EQ(row_of("resnet50", "fp16"), (Row{56, 57, 14594}));
}

// ReLU6 takes an engine that is compiled at run time, which the virtual card has only in 16 bits. Without one, 18 dense
// convolutions take a second pass. The 17 depthwise ones never do.
TEST_F(InferCounts, MobileNetV2TakesASecondPassOnlyForRelu6) {
  EXPECT_EQ(row_of("mobilenet_v2", "fp16"), (Row{54, 55, 7035}));
  EXPECT_EQ(row_of("mobilenet_v2", "fp32"), (Row{54, 54 + 18, 14070}));
}

}  // namespace
}  // namespace gpubench::cuda
