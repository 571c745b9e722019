// What matrix products and convolutions share, and the differences between oneDNN 2 and 3 that they meet.
#pragma once

#include <fmt/core.h>

#include <oneapi/dnnl/dnnl.hpp>
#include <string>
#include <string_view>

#include "gpubench/dtype.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::cpu::onednn {

using Desc = dnnl::memory::desc;

inline const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

inline dnnl::memory view(const Desc& desc, const void* data) { return {desc, engine(), const_cast<void*>(data)}; }

inline void execute(const dnnl::primitive& primitive, const std::unordered_map<int, dnnl::memory>& arguments) {
  dnnl::stream stream(engine());
  primitive.execute(stream, arguments);
  stream.wait();
}

// The program's one scratch area serves every primitive, and so is counted before anything runs.
inline dnnl::primitive_attr attributes(const dnnl::post_ops& post_ops) {
  dnnl::primitive_attr result;
  result.set_post_ops(post_ops);
  result.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  result.set_fpmath_mode(dnnl::fpmath_mode::strict);  // Or ONEDNN_DEFAULT_FPMATH_MODE could turn fp32 into bf16.
  return result;
}

inline bool has_any_layout(const Desc& desc) {
#if DNNL_VERSION_MAJOR >= 3
  return desc.get_format_kind() == dnnl::memory::format_kind::any;
#else
  return desc.data.format_kind == dnnl_format_kind_any;
#endif
}

inline void append_eltwise(dnnl::post_ops& post_ops, dnnl::algorithm algorithm, float alpha, float beta) {
#if DNNL_VERSION_MAJOR >= 3
  post_ops.append_eltwise(algorithm, alpha, beta);
#else
  post_ops.append_eltwise(1, algorithm, alpha, beta);
#endif
}

// Empty if oneDNN has no implementation. `hint` is the forward plan, for a gradient.
template <class Primitive, class... Hint>
auto planner(const dnnl::post_ops& post_ops = {}, const Hint&... hint) {
  return [=](const auto&... arguments) {
#if DNNL_VERSION_MAJOR >= 3
    return typename Primitive::primitive_desc(engine(), arguments..., hint..., attributes(post_ops), true);
#else
    return typename Primitive::primitive_desc(typename Primitive::desc(arguments...), attributes(post_ops), engine(),
                                              hint..., true);
#endif
  };
}

// Reference implementations are hundreds of times slower than the processor could be.
inline bool is_optimized(const dnnl::primitive_desc& plan) {
  return plan && std::string_view(plan.impl_info_str()).find("ref") == std::string_view::npos;
}

inline std::string name_of(const dnnl::primitive_desc& plan) { return fmt::format("oneDNN {}", plan.impl_info_str()); }

[[noreturn]] inline void refuse(std::string_view type, std::string_view work) {
  throw Unsupported(fmt::format("oneDNN has no {} {} for this processor; try dtype=fp32", type, work));
}

inline void require_plan(const dnnl::primitive_desc& plan, std::string_view work) {
  if (!plan) throw Unsupported(fmt::format("oneDNN has no {} of this shape; try a smaller one", work));
}

inline void require_full_math(Math math, std::string_view work) {
  if (math == Math::tf32) refuse("tf32", work);
  if (math == Math::fp16_sum) refuse("fp16-accumulating", work);
}

inline dnnl::memory::data_type data_type(DType type, std::string_view work) {
  switch (type) {
    case DType::f32: return dnnl::memory::data_type::f32;
    case DType::f16: return dnnl::memory::data_type::f16;
    case DType::bf16: return dnnl::memory::data_type::bf16;
    case DType::i8: return dnnl::memory::data_type::s8;
    case DType::i32: return dnnl::memory::data_type::s32;
    default: refuse(gpubench::name_of(type), work);
  }
}

}  // namespace gpubench::cpu::onednn
