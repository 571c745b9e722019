// One matrix product by oneDNN.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "backend/cpu/onednn.hpp"
#include "graph/describe.hpp"

namespace gpubench::cpu {

class LibraryProduct {
 public:
  static constexpr std::string_view kWork = "matrix product";

  // `op` says only which operands are transposed. They are dense, and so is the output if it has no stride.
  LibraryProduct(const Matmul& op, graph::MatmulSize size, DType in, DType out, std::int64_t out_stride = 0);

  bool usable() const { return static_cast<bool>(primitive_); }
  std::string name() const { return use_sgemm_ ? "oneDNN sgemm" : onednn::name_of(plan_); }
  std::int64_t scratch_bytes() const;

  void run(const void* a, const void* b, void* out, std::byte* scratch) const;

 private:
  void sgemm(const float* a, const float* b, float* out) const;

  graph::MatmulSize size_;
  std::int64_t out_stride_;
  bool a_transposed_, b_transposed_;
  bool use_sgemm_ = false;
  onednn::Desc a_, b_, out_;
  dnnl::matmul::primitive_desc plan_;
  dnnl::matmul primitive_;
};

}  // namespace gpubench::cpu
