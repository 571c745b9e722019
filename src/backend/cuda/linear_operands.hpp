// A Linear op as its kernels take it, once its tensors have addresses.
#pragma once

#include <vector>

#include "backend/cuda/operand.hpp"
#include "kernels/linear.hpp"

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

}  // namespace gpubench::cuda
