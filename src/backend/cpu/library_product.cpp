#include "backend/cpu/library_product.hpp"

#include "graph/memory_plan.hpp"

namespace gpubench::cpu {

LibraryProduct::LibraryProduct(const Matmul& op, graph::MatmulSize size, DType in, DType out, std::int64_t out_stride)
    : size_(size),
      out_stride_(out_stride > 0 ? out_stride : size.n),
      a_transposed_(op.a_transposed),
      b_transposed_(op.b_transposed) {
  using Tag = dnnl::memory::format_tag;
  a_ = {{size.m, size.k}, onednn::data_type(in, kWork), op.a_transposed ? Tag::ba : Tag::ab};
  b_ = {{size.k, size.n}, onednn::data_type(in, kWork), op.b_transposed ? Tag::ab : Tag::ba};
  out_ = {{size.m, size.n}, onednn::data_type(out, kWork), dnnl::memory::dims{out_stride_, 1}};
  plan_ = onednn::planner<dnnl::matmul>()(a_, b_, out_);
  if (in == DType::f32) onednn::require_plan(plan_, kWork);
  // With AVX2, oneDNN 3 picks a kernel that is up to 15% slower than its own older one.
  use_sgemm_ = in == DType::f32 && std::string_view(plan_.impl_info_str()) == "brg_matmul:avx2";
  if (in == DType::f32 || onednn::is_optimized(plan_)) primitive_ = dnnl::matmul(plan_);
}

std::int64_t LibraryProduct::scratch_bytes() const { return graph::aligned_size(plan_.scratchpad_desc().get_size()); }

void LibraryProduct::run(const void* a, const void* b, void* out, std::byte* scratch) const {
  if (use_sgemm_) return sgemm(static_cast<const float*>(a), static_cast<const float*>(b), static_cast<float*>(out));
  onednn::execute(primitive_, {{DNNL_ARG_SRC, onednn::view(a_, a)},
                               {DNNL_ARG_WEIGHTS, onednn::view(b_, b)},
                               {DNNL_ARG_DST, onednn::view(out_, out)},
                               {DNNL_ARG_SCRATCHPAD, onednn::view(plan_.scratchpad_desc(), scratch)}});
}

void LibraryProduct::sgemm(const float* a, const float* b, float* out) const {
  const auto [m, n, k] = size_;
  dnnl::error::wrap_c_api(dnnl_sgemm(a_transposed_ ? 'T' : 'N', b_transposed_ ? 'N' : 'T', m, n, k, 1, a,
                                     a_transposed_ ? m : k, b, b_transposed_ ? n : k, 0, out, out_stride_),
                          "oneDNN's sgemm failed");
}

}  // namespace gpubench::cpu
