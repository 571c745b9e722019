// A Linear op as its kernels take it, once its tensors have addresses, and what else it shares with ExpertLinear.
#pragma once

#include <vector>

#include "backend/cuda/operand.hpp"
#include "kernels/mmq.hpp"

namespace gpubench::cuda {

class LinearOperands {
 public:
  LinearOperands(const Lowering& context, const Linear& op);

  kernels::LinearInput input(const Bindings& at) const;
  std::vector<kernels::WeightMatrix> matrices(const Bindings& at) const;
  kernels::Epilogue epilogue(const Bindings& at) const;
  // Stores the sums as they are, for apply_epilogue.
  kernels::Epilogue into(kernels::Array sums) const { return {.out = sums, .width = n}; }

  int rows = 0, n = 0, k = 0;

 private:
  Linear op_;
  Operand x_, add_, out_, k_cache_, v_cache_;
  std::vector<kernels::WeightMatrix> matrices_;
  kernels::Epilogue epilogue_;
};

inline constexpr int kInt8Block = 32;

std::int64_t quantized_count(const Lowering& context, const Linear& op);

// Where quantize_rows leaves its result.
class QuantizedWorkspace {
 public:
  QuantizedWorkspace(std::int64_t rows, std::int64_t k);
  kernels::QuantizedRows in(std::byte* start) const {
    return {reinterpret_cast<std::int8_t*>(start), reinterpret_cast<float*>(start + scales_at_)};
  }

  std::int64_t bytes = 0;

 private:
  std::int64_t scales_at_;
};

// The kernels that this card has, with the tiles that suit a matrix's usual and largest number of rows.
std::vector<kernels::MmqShape> mmq_shapes(const DeviceInfo& device, std::int64_t usual_rows, std::int64_t most_rows);
std::string mmq_name(kernels::MmqShape shape);

}  // namespace gpubench::cuda
