#include "backend/cuda/conv_numerics.hpp"

#include <cudnn_graph.h>

namespace gpubench::cuda {
namespace {

// Verification allows for this many partial sums, and an engine may give each image one of its own.
constexpr std::int64_t kMostImagesInReduction = 256;

}  // namespace

std::optional<Numerics> accepted_numerics(std::uint64_t notes, const Graph& graph, const Conv& op) {
  const auto has = [notes](cudnnBackendNumericalNote_t note) { return has_note(notes, note); };
  const Tensor& x = graph[op.x];
  const bool tensor_cores = has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  if (has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS)) return std::nullopt;
  // tf32 engines carry no other note than this, and lead the list for fp32 data.
  if (tensor_cores && x.dtype == DType::f32 && op.math != Math::tf32) return std::nullopt;
  // A last bit that changes from run to run can flip a ReLU, and with it a whole gradient.
  if (has(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) && op.pass == ConvPass::forward) return std::nullopt;

  Numerics numerics;
  if (has(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION)) {
    if (!is_16_bit(x.dtype) || (op.pass == ConvPass::filter && x.shape[0] > kMostImagesInReduction))
      return std::nullopt;
    numerics.reduced_precision_reduction = true;
  }

  // A transform magnifies each rounding: hardly with FFT or 4x4 tiles, 32 times with 6x6, and far more with 13x13.
  numerics.fft = has(CUDNN_NUMERICAL_NOTE_FFT);
  if (has(CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13)) return std::nullopt;
  if (has(CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_6x6)) {
    if (x.dtype != DType::f32 || tensor_cores) return std::nullopt;
    numerics.winograd_tile = 6;
  } else if (has(CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_4x4)) {
    numerics.winograd_tile = 4;
  } else if (has(CUDNN_NUMERICAL_NOTE_WINOGRAD)) {
    return std::nullopt;  // With a tile that we do not know.
  }
  if (x.dtype == DType::bf16 && (numerics.fft || numerics.winograd_tile > 0)) return std::nullopt;
  return numerics;
}

}  // namespace gpubench::cuda
