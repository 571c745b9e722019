// The virtual cuDNN's engines are as inexact, and as particular, as the real ones.
#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "backend/cuda/cudnn.hpp"
#include "gpubench/errors.hpp"
#include "tests/virtual_gpu/arithmetic.hpp"
#include "tests/virtual_gpu/doubles/fixture.hpp"
#include "tests/virtual_gpu/platform.hpp"

namespace gpubench::virtual_gpu {
namespace {

// The root mean square of the difference from the direct algorithm, relative to that of the output.
double error_of(Pass pass, cudaDataType type, std::int64_t kernel, Transform transform, Rounding rounding = {}) {
  std::vector<std::vector<float>> memory;
  const auto view = [&](std::int64_t count, std::int64_t side) {
    View made{nullptr, type, {count, 32, side, side}, {32 * side * side, side * side, side, 1}};
    made.data = memory.emplace_back(made.elements()).data();
    for (std::int64_t i = 0; i < made.elements(); ++i) store(made.data, type, i, Seeded{memory.size()}.real(i));
    return made;
  };
  Convolution convolution{pass, view(2, 18), view(32, kernel), view(2, 18), {kernel / 2, kernel / 2}, {1, 1}, {1, 1}};
  const View& out = convolution.output();
  convolution.run();
  std::vector<double> direct;
  for (std::int64_t i = 0; i < out.elements(); ++i) direct.push_back(load(out.data, type, i));

  convolution.transform = transform;
  convolution.rounding = rounding;
  convolution.run();
  double squares = 0, errors = 0;
  for (std::int64_t i = 0; i < out.elements(); ++i) {
    squares += direct[i] * direct[i];
    errors += std::pow(load(out.data, type, i) - direct[i], 2);
  }
  return std::sqrt(errors / squares);
}

TEST(InexactEngines, ErrAsTheirAlgorithmsDo) {
  struct Case {
    cudaDataType type;
    std::int64_t kernel;
    Transform transform;
    Rounding rounding;
    double about;
  };
  for (const Case& each :
       {Case{CUDA_R_32F, 3, {4}, {}, 4e-7}, Case{CUDA_R_32F, 5, {8, true}, {}, 5e-7},
        Case{CUDA_R_32F, 3, {6}, {}, 2e-6}, Case{CUDA_R_32F, 5, {13}, {}, 8e-3}, Case{CUDA_R_16F, 3, {4}, {}, 6e-4},
        Case{CUDA_R_16F, 3, {6}, {}, 5e-3}, Case{CUDA_R_16F, 3, {}, {.parts = 256}, 8e-4}}) {
    for (const Pass pass : {Pass::forward, Pass::data, Pass::filter}) {
      const double error = error_of(pass, each.type, each.kernel, each.transform, each.rounding);
      EXPECT_TRUE(error > each.about / 4 && error < each.about * 4)
          << "tile " << each.transform.tile << ", pass " << static_cast<int>(pass) << ": " << error;
    }
  }
}

using FusedEngines = OnVirtualGpu;

TEST_F(FusedEngines, TakeOnlyABiasOfTheImagesType) {
  Graph graph;
  const auto tensor = [&](DType type, const Shape& shape) { return graph.add_tensor({"", type, shape}); };
  const Shape shape = {8, 8, 1, 1};
  Conv op{tensor(DType::f16, shape), tensor(DType::f16, shape), tensor(DType::f16, shape)};
  const Platform platform = virtual_platform();
  cuda::Cudnn cudnn(platform, {.compute_capability = 90}, stream);
  op.bias = tensor(DType::f16, {8});
  EXPECT_FALSE(cudnn.plans(graph, op, 1).front().last_resort);
  op.bias = tensor(DType::f32, {8});
  EXPECT_THROW(cudnn.plans(graph, op, 1), Unsupported);
}

}  // namespace
}  // namespace gpubench::virtual_gpu
