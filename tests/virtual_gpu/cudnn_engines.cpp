// Which engines the heuristics list.
#include "tests/virtual_gpu/cudnn_descriptor.hpp"

namespace gpubench::virtual_gpu {
namespace {

const Engine kGeneric{.index = 0, .rank = 40};

// Real ones take any number of channels, for which these would be too slow.
bool suits_transforms(const Convolution& of) {
  constexpr std::int64_t kMostChannels = 64;
  const std::array<std::int64_t, 2> ones = {1, 1};
  const auto [filters, channels, height, width] = of.w.extent;
  return of.stride == ones && of.dilation == ones && !of.flip_filter && of.alpha == 1 && of.beta == 0 &&
         channels == of.x.extent[1] && height == width && (width == 3 || width == 5) && channels <= kMostChannels &&
         filters <= kMostChannels;
}

// The real library lists all but the first only when there is a driver. They are the fastest before Volta, the more
// so the less exact they are, and only the first has an epilogue.
void add_transform_engines(std::vector<Engine>& engines, const Resolved& graph) {
  const Convolution& of = graph.convolution;
  const int capability = graph.device->card.compute_capability;
  const auto add = [&](std::int64_t index, int rank, Transform transform, Notes notes) -> Engine& {
    return engines.emplace_back(Engine{.index = index,
                                       .rank = capability < 70 ? rank : 2,
                                       .notes = std::move(notes),
                                       .workspace_bytes = 1031,
                                       .transform = transform});
  };
  const bool small = of.w.extent[2] == 3;
  if (small) add(15, 1, {4}, {CUDNN_NUMERICAL_NOTE_WINOGRAD, CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_4x4});
  if (graph.fused) return;
  const auto tile = small ? CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_6x6 : CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13;
  add(5, 0, {small ? 6 : 13}, {CUDNN_NUMERICAL_NOTE_WINOGRAD, tile});
  if (of.x.type == CUDA_R_32F && capability >= 80) {
    add(6, 0, {small ? 6 : 13}, {CUDNN_NUMERICAL_NOTE_TENSOR_CORE, CUDNN_NUMERICAL_NOTE_WINOGRAD, tile}).rounding.tf32 =
        true;
  }
  add(4, 1, {8, true}, {CUDNN_NUMERICAL_NOTE_FFT});
}

// As on a real card, the engines that give up precision come first, and tf32 ones have no note but TENSOR_CORE.
std::vector<Engine> preferred_engines(const Resolved& graph) {
  const Convolution& of = graph.convolution;
  const int capability = graph.device->card.compute_capability;
  const cudaDataType type = of.x.type;
  std::vector<Engine> engines;
  if (graph.alignment < 16) return engines;
  if (graph.clipped) {
    const bool compiles = capability >= 80 && type != CUDA_R_32F && of.x.stride[1] == 1;
    if (compiles) engines.push_back({.index = 0, .notes = {CUDNN_NUMERICAL_NOTE_TENSOR_CORE}, .compiles = true});
    return engines;
  }
  if (type == CUDA_R_32F && capability >= 80) {
    engines.push_back({38, 0, {CUDNN_NUMERICAL_NOTE_TENSOR_CORE}, {.tf32 = true}, 131});
  }
  if (suits_transforms(of)) add_transform_engines(engines, graph);
  if (type != CUDA_R_32F) {
    engines.push_back({57,
                       capability < 70 ? 0 : 1,
                       {CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION},
                       {.parts = 256, .part_type = type}});
  }
  engines.push_back({.index = 12, .plans = false});
  if (type != CUDA_R_32F && capability >= 70) {
    engines.push_back({46, 0, {CUDNN_NUMERICAL_NOTE_TENSOR_CORE}, {}, 131});
  } else if (of.w.extent[1] == of.x.extent[1]) {  // Groups leave true fp32 with no favourite.
    const int rank = capability < 70 && suits_transforms(of) ? 2 : type == CUDA_R_32F && capability < 80 ? 0 : 1;
    engines.push_back({.index = 28, .rank = rank, .workspace_bytes = 4099});
  }
  engines.push_back(kGeneric);
  return engines;
}

}  // namespace

std::vector<Engine> engines_for(const Resolved& graph, cudnnBackendHeurMode_t mode) {
  const Convolution& of = graph.convolution;
  const cudaDataType type = of.x.type;
  if (!graph.known_pattern || graph.compute_type != CUDNN_DATA_FLOAT || of.w.type != type || of.y.type != type ||
      (type == CUDA_R_16BF && graph.device->card.compute_capability < 80)) {
    return {};
  }
  if (mode != CUDNN_HEUR_MODE_FALLBACK) return preferred_engines(graph);
  if (graph.clipped) return {kGeneric};
  return {{.index = 1, .rank = 4}, {.index = 2, .rank = 3}, kGeneric};
}

}  // namespace gpubench::virtual_gpu
