#include "workloads/models/fold_batch_norm.hpp"

#include <cmath>

#include "workloads/files/upload.hpp"

namespace gpubench::workloads {

void write_folded(Program& program, const Conv& op, const Tensor& filters, const ConvNormWeights& weights,
                  const RunningStatistics& running, const Heartbeat& heartbeat) {
  const std::int64_t count = filters.shape[0], size = filters.elements() / count;
  std::vector<std::int64_t> positions(size);  // Within a filter.
  for (std::int64_t i = 0; i < size; ++i) positions[i] = filters.position(i);

  std::vector<float> scaled(filters.elements()), bias(count);
  for (std::int64_t k = 0; k < count; ++k) {
    const double scale = weights.gain.real(k) / std::sqrt(double{running.variances.at(k)} + BatchNorm::kEpsilon);
    bias[k] = static_cast<float>(weights.bias.real(k) - scale * running.means.at(k));
    for (std::int64_t i = 0; i < size; ++i) {
      scaled[k * size + positions[i]] = static_cast<float>(scale * weights.filters.real(k * size + i));
    }
  }

  const auto upload = [&](const std::vector<float>& values, TensorId tensor) {
    const std::string_view bytes(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
    upload_tensor({DType::f32, {count, std::ssize(values) / count}, bytes}, {&program, tensor, filters.dtype},
                  heartbeat);
  };
  upload(scaled, op.w);
  upload(bias, op.bias);
}

}  // namespace gpubench::workloads
