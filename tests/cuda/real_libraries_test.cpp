// The real cuBLASLt and cuDNN, as far as they go with no GPU.
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <set>
#include <string>
#include <vector>

#include "backend/cuda/arithmetic.hpp"
#include "backend/cuda/conv_planner.hpp"
#include "backend/cuda/gemm_call.hpp"
#include "backend/cuda/survey.hpp"
#include "gpubench/errors.hpp"
#include "system/native_platform.hpp"
#include "tests/support/paths.hpp"

namespace gpubench::cuda {
namespace {

TEST(RealLibraries, EverySymbolResolves) {
  for (const Survey::Library& library : driver().optional_libraries(system::native_platform())) {
    if (library.name == "nccl") continue;  // It need not be installed.
    EXPECT_EQ(library.problem, "") << library.name;
    EXPECT_NE(library.version, "") << library.name;
  }
  EXPECT_NO_THROW(CublasApi{system::native_platform()});
}

template <class T, class Get, class Handle, class Name>
T read_back(Get get, const Handle& descriptor, Name name) {
  T value{};
  std::size_t written = 0;
  EXPECT_EQ(get(descriptor.get(), name, &value, sizeof value, &written), CUBLAS_STATUS_SUCCESS);
  return value;
}

struct CublasLtReaders {
  SharedLibrary library;
  GPUBENCH_SYMBOL(cublasLtMatmulDescGetAttribute);
  GPUBENCH_SYMBOL(cublasLtMatrixLayoutGetAttribute);
  GPUBENCH_SYMBOL(cublasLtMatmulPreferenceGetAttribute);
};

TEST(RealLibraries, CublasLtKeepsOurDescriptorsInEveryType) {
  struct Mode {
    DType in, out;
    Math math;
    cublasComputeType_t compute;
    cudaDataType scale;
  };
  const CublasLtApi api(system::native_platform());
  const CublasLtReaders read{api.library};
  for (const Mode& mode : {Mode{DType::f64, DType::f64, Math::full, CUBLAS_COMPUTE_64F, CUDA_R_64F},
                           Mode{DType::f32, DType::f32, Math::full, CUBLAS_COMPUTE_32F, CUDA_R_32F},
                           Mode{DType::f32, DType::f32, Math::tf32, CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F},
                           Mode{DType::f16, DType::f16, Math::full, CUBLAS_COMPUTE_32F, CUDA_R_32F},
                           Mode{DType::f16, DType::f16, Math::fp16_sum, CUBLAS_COMPUTE_16F, CUDA_R_16F},
                           Mode{DType::bf16, DType::f32, Math::full, CUBLAS_COMPUTE_32F, CUDA_R_32F},
                           Mode{DType::f8, DType::bf16, Math::full, CUBLAS_COMPUTE_32F, CUDA_R_32F},
                           Mode{DType::i8, DType::i32, Math::full, CUBLAS_COMPUTE_32I, CUDA_R_32I}}) {
    SCOPED_TRACE(name_of(mode.in));
    const GemmProblem problem{.m = 16,
                              .n = 32,
                              .k = 48,
                              .batch = 3,
                              .a = {.row_stride = 64, .batch_stride = 1024},
                              .b = {.row_stride = 80, .batch_stride = 4096, .alignment = 16},
                              .out = {.row_stride = 32, .batch_stride = 512},
                              .in_type = mode.in,
                              .out_type = mode.out,
                              .math = mode.math};
    const GemmDescriptors made(api, GemmCall(problem), 1 << 20);
    const auto operation = [&](auto name) {
      return read_back<int>(read.cublasLtMatmulDescGetAttribute, made.operation, name);
    };
    EXPECT_EQ(operation(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE), mode.compute);
    EXPECT_EQ(operation(CUBLASLT_MATMUL_DESC_SCALE_TYPE), mode.scale);
    EXPECT_EQ(operation(CUBLASLT_MATMUL_DESC_TRANSA), CUBLAS_OP_T);
    EXPECT_EQ(operation(CUBLASLT_MATMUL_DESC_TRANSB), CUBLAS_OP_N);
    const auto first = [&](auto name) {
      return read_back<std::int64_t>(read.cublasLtMatrixLayoutGetAttribute, made.first, name);
    };
    EXPECT_EQ(first(CUBLASLT_MATRIX_LAYOUT_ROWS), 48);
    EXPECT_EQ(first(CUBLASLT_MATRIX_LAYOUT_COLS), 32);
    EXPECT_EQ(first(CUBLASLT_MATRIX_LAYOUT_LD), 80);
    EXPECT_EQ(first(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET), 4096);
    EXPECT_EQ(read_back<std::uint32_t>(read.cublasLtMatmulPreferenceGetAttribute, made.preference,
                                       CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES),
              16);
  }
}

TEST(RealLibraries, CublasLtKeepsTheEpilogueAndItsBias) {
  const CublasLtApi api(system::native_platform());
  const CublasLtReaders read{api.library};
  const GemmProblem problem{.m = 8, .n = 8, .k = 8, .a = {8}, .b = {8}, .out = {8}, .epilogue = Epilogue::bias_relu};
  const GemmDescriptors made(api, GemmCall(problem), 0);
  const auto bias = [&] {
    return read_back<std::uintptr_t>(read.cublasLtMatmulDescGetAttribute, made.operation,
                                     CUBLASLT_MATMUL_DESC_BIAS_POINTER);
  };
  EXPECT_EQ(
      read_back<std::uint32_t>(read.cublasLtMatmulDescGetAttribute, made.operation, CUBLASLT_MATMUL_DESC_EPILOGUE),
      CUBLASLT_EPILOGUE_RELU_BIAS);
  EXPECT_NE(bias(), 0);
  EXPECT_EQ(bias() % 256, 0);
  made.set_bias(api, &problem);
  EXPECT_EQ(bias(), reinterpret_cast<std::uintptr_t>(&problem));
}

struct Layer {
  std::int64_t channels, size, filters, kernel;
  int stride = 1;
  std::int64_t groups = 1;
  auto operator<=>(const Layer&) const = default;
};

std::set<Layer> resnet50_layers() {
  std::set<Layer> layers = {{3, 224, 64, 7, 2}};
  std::int64_t channels = 64, size = 56;
  for (const std::int64_t width : {64, 128, 256, 512}) {
    const int stride = width == 64 ? 1 : 2;
    layers.insert(
        {{channels, size, width, 1}, {width, size, width, 3, stride}, {channels, size, 4 * width, 1, stride}});
    channels = 4 * width;
    size /= stride;
    layers.insert({{width, size, channels, 1}, {channels, size, width, 1}, {width, size, width, 3}});
  }
  return layers;
}

struct Fusion {
  bool bias = false, add = false;
  Activation activation = Activation::none;
};

struct Profile {
  const char* name;
  int compute_capability;
};

class PlanningWithoutGpu : public ::testing::TestWithParam<Profile> {
 protected:
  void SetUp() override {
    const std::size_t version = api_.cudnnGetVersion();
    if (version < 90800) GTEST_SKIP() << "planning with no GPU needs cuDNN 9.8";
    if (version >= 91100 && card_.compute_capability < 75) GTEST_SKIP() << "this cuDNN no longer supports the card";
    std::ifstream file(testing::data_path("cudnn_profiles/" + std::string(GetParam().name) + ".json"));
    const std::string json(std::istreambuf_iterator<char>(file), {});
    target_ = Descriptor(api_, CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
                  .set_array(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, std::ssize(json), json.data())
                  .finalize();
  }

  std::vector<Precision> precisions() const {
    if (card_.compute_capability < 80) return {Precision::fp32, Precision::fp16};
    return {Precision::fp32, Precision::fp16, Precision::tf32, Precision::bf16};
  }
  bool suits_tensor_cores(Precision precision) const {
    return uses_tensor_cores(card_, storage_of(precision), math_of(precision));
  }

  // In the layout that the backend picks.
  std::vector<ConvPlan> plan(const Layer& layer, Precision precision, ConvPass pass, int most,
                             const Fusion& fusion = {}) const {
    return plan_in(suits_tensor_cores(precision) ? Layout::channels_last : Layout::row_major, layer, precision, pass,
                   most, fusion);
  }

  // At batch 64.
  std::vector<ConvPlan> plan_in(Layout layout, const Layer& layer, Precision precision, ConvPass pass, int most,
                                const Fusion& fusion = {}) const {
    Graph graph;
    const auto tensor = [&](const Shape& shape) {
      return graph.add_tensor({"", storage_of(precision), shape, layout});
    };
    const std::int64_t out = layer.size / layer.stride;
    const Conv op{.x = tensor({64, layer.channels, layer.size, layer.size}),
                  .w = tensor({layer.filters, layer.channels / layer.groups, layer.kernel, layer.kernel}),
                  .y = tensor({64, layer.filters, out, out}),
                  .pass = pass,
                  .stride = layer.stride,
                  .pad = static_cast<int>(layer.kernel / 2),
                  .math = math_of(precision),
                  .bias = fusion.bias ? tensor({layer.filters}) : TensorId{},
                  .add = fusion.add ? tensor({64, layer.filters, out, out}) : TensorId{},
                  .activation = fusion.activation};
    return plan_convolution(api_, target_, graph, op, most);
  }

  template <class Check>
  void for_each_pass_and_type(const Layer& layer, const Check& check) const {
    for (const Precision precision : precisions()) {
      for (const ConvPass pass : {ConvPass::forward, ConvPass::data, ConvPass::filter}) {
        SCOPED_TRACE(::testing::Message() << name_of(precision) << " pass " << static_cast<int>(pass) << ": "
                                          << layer.channels << " to " << layer.filters << " at " << layer.size
                                          << ", kernel " << layer.kernel << ", stride " << layer.stride);
        check(precision, pass);
      }
    }
  }

 private:
  const CudnnApi api_{system::native_platform()};
  const DeviceInfo card_{.compute_capability = GetParam().compute_capability};
  ConvTarget target_;
};

TEST_P(PlanningWithoutGpu, EveryConvolutionOfResNet50UsesTheArithmeticItNames) {
  const std::set<Layer> layers = resnet50_layers();
  ASSERT_EQ(layers.size(), 23);
  for (const Layer& layer : layers) {
    for_each_pass_and_type(layer, [&](Precision precision, ConvPass pass) {
      // On GeForce cards tf32 is no faster than fp32, so the heuristic's favourite may be either.
      const std::vector<ConvPlan> plans = plan(layer, precision, pass, precision == Precision::tf32 ? 10 : 1);
      if (layer.channels == 3 && suits_tensor_cores(precision)) return;  // Too narrow for them to pay on every card.
      // With no driver, cuDNN 9.10 lists no tf32 engine at all for some of Blackwell's data gradients.
      if (GetParam().compute_capability == 120 && precision == Precision::tf32 && pass == ConvPass::data) return;
      EXPECT_EQ(std::ranges::any_of(plans, &ConvPlan::tensor_cores), suits_tensor_cores(precision));
    });
  }
}

// With no driver there are no engines that compile at run time, so these are all precompiled.
TEST_P(PlanningWithoutGpu, EveryConvolutionOfResNet50HasAnEngineWithItsEpilogue) {
  for (const Layer& layer : resnet50_layers()) {
    // A block's last convolution takes the residual, and the one on its shortcut has no activation.
    const bool widens = layer.kernel == 1 && layer.filters > layer.channels;
    std::vector<Fusion> fusions = {{true, widens, Activation::relu}};
    if (widens) fusions.push_back({true});
    for_each_pass_and_type(layer, [&](Precision precision, ConvPass pass) {
      if (pass != ConvPass::forward) return;
      for (const Fusion& fusion : fusions) {
        const std::vector<ConvPlan> plans = plan(layer, precision, pass, precision == Precision::tf32 ? 10 : 1, fusion);
        EXPECT_FALSE(plans.front().last_resort) << plans.front().name;
        if (layer.channels == 3 && suits_tensor_cores(precision)) continue;
        EXPECT_EQ(std::ranges::any_of(plans, &ConvPlan::tensor_cores), suits_tensor_cores(precision));
      }
    });
  }
}

TEST_P(PlanningWithoutGpu, OnlyTheGenericEngineIsPrecompiledWithRelu6) {
  const std::vector<ConvPlan> plans =
      plan({24, 56, 144, 1}, Precision::fp16, ConvPass::forward, 10, {true, false, Activation::relu6});
  const auto precompiled = std::ranges::find(plans, true, &ConvPlan::last_resort);
  ASSERT_NE(precompiled, plans.end());
  EXPECT_LE(plans.size(), 2);  // A driver adds one that is compiled at run time.
}

TEST_P(PlanningWithoutGpu, TheFirstChoiceInFp16IsKeptAndTheGenericEngineIsNotRaced) {
  for (const Layer& layer : resnet50_layers()) {
    for_each_pass_and_type(layer, [&](Precision precision, ConvPass pass) {
      // Only 1x1 filters have the same list with a driver, which adds engines that we pass over.
      if (precision != Precision::fp16 || layer.kernel > 1) return;
      const std::vector<ConvPlan> plans = plan(layer, precision, pass, 10);
      EXPECT_TRUE(plans.front().name.starts_with("cuDNN choice 1 ")) << plans.front().name;
      for (const ConvPlan& each : plans) EXPECT_TRUE(each.last_resort || !each.name.ends_with("(engine 0)"));
    });
  }
}

// A team of unlike cards keeps its channels innermost, whatever each would pick.
TEST_P(PlanningWithoutGpu, ResNet50HasPlansWithChannelsLastAndNoTensorCores) {
  for (const Layer& layer : resnet50_layers()) {
    for_each_pass_and_type(layer, [&](Precision precision, ConvPass pass) {
      if (suits_tensor_cores(precision)) return;
      EXPECT_FALSE(plan_in(Layout::channels_last, layer, precision, pass, 1).front().tensor_cores);
    });
  }
}

TEST_P(PlanningWithoutGpu, GroupedConvolutionsHaveAPlan) {
  for (const Layer& layer : {Layer{128, 56, 128, 3, 1, 32}, Layer{96, 28, 96, 5, 2, 96}}) {
    for_each_pass_and_type(layer, [&](Precision precision, ConvPass pass) {
      const bool tensor_cores = plan(layer, precision, pass, 1).front().tensor_cores;
      EXPECT_FALSE(tensor_cores && precision == Precision::fp32);
    });
  }
}

TEST_P(PlanningWithoutGpu, OffersSeveralEnginesAndOneThatNeedsLittleMemory) {
  const Layer layer{128, 28, 128, 3};
  for_each_pass_and_type(layer, [&](Precision precision, ConvPass pass) {
    const std::vector<ConvPlan> plans = plan(layer, precision, pass, 4);
    std::set<std::string> names;
    bool frugal = false;
    for (const ConvPlan& each : plans) {
      names.insert(each.name);
      frugal = frugal || each.workspace_bytes <= 64 << 20;
      EXPECT_FALSE(each.tensor_cores && precision == Precision::fp32) << each.name;
    }
    EXPECT_GE(plans.size(), 2);
    EXPECT_EQ(names.size(), plans.size());
    EXPECT_TRUE(frugal);
  });
}

TEST_P(PlanningWithoutGpu, AWrongShapeIsRefused) {
  // An even kernel with this padding gives one row more than plan() declares.
  EXPECT_THROW(plan({64, 56, 64, 2}, Precision::fp32, ConvPass::forward, 1), Unsupported);
}

INSTANTIATE_TEST_SUITE_P(Cards, PlanningWithoutGpu,
                         ::testing::Values(Profile{"m40", 52}, Profile{"p100", 60}, Profile{"p40", 61},
                                           Profile{"v100", 70}, Profile{"t4", 75}, Profile{"a100", 80},
                                           Profile{"rtx4090", 89}, Profile{"h100", 90}, Profile{"rtx5090", 120}),
                         [](const auto& profile) { return profile.param.name; });

}  // namespace
}  // namespace gpubench::cuda
