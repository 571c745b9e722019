// Convolutions through oneDNN. An operand that it wants in another layout is reordered through scratch memory.
#include <algorithm>
#include <vector>

#include "backend/cpu/lowering.hpp"
#include "backend/cpu/onednn.hpp"
#include "graph/describe.hpp"
#include "graph/memory_plan.hpp"

namespace gpubench::cpu {
namespace {

using onednn::Desc;
using FormatTag = dnnl::memory::format_tag;

constexpr std::string_view kConvolution = "convolution";

struct Descs {
  Desc x, w, y, bias;
};

Descs describe_operands(const graph::ConvSize& size, DType type, FormatTag images, FormatTag filters) {
  const auto data_type = onednn::data_type(type, kConvolution);
  dnnl::memory::dims w = {size.filters / size.groups, size.channels / size.groups, size.kernel_height,
                          size.kernel_width};
  if (size.groups > 1) w.insert(w.begin(), size.groups);
  return {{{size.batch, size.channels, size.height, size.width}, data_type, images},
          {w, data_type, filters},
          {{size.batch, size.filters, size.out_height, size.out_width}, data_type, images},
          {{size.filters}, data_type, FormatTag::x}};
}

// A binary post-op reads `add` where it lies, and needs y's layout to be known. Otherwise a sum adds what y held
// before.
dnnl::post_ops epilogue_of(const Conv& op, const Desc& y) {
  dnnl::post_ops post_ops;
  if (op.add)
    onednn::has_any_layout(y) ? post_ops.append_sum() : post_ops.append_binary(dnnl::algorithm::binary_add, y);
  if (op.activation == Activation::relu) onednn::append_eltwise(post_ops, dnnl::algorithm::eltwise_relu, 0, 0);
  if (op.activation == Activation::relu6) onednn::append_eltwise(post_ops, dnnl::algorithm::eltwise_clip, 0, 6);
  return post_ops;
}

dnnl::primitive_desc plan_pass(const Conv& op, const Descs& descs) {
  const dnnl::memory::dims stride = {op.stride, op.stride}, pad = {op.pad, op.pad};
  const auto direct = dnnl::algorithm::convolution_direct;
  auto forward = onednn::planner<dnnl::convolution_forward>(epilogue_of(op, descs.y))(
      op.bias ? dnnl::prop_kind::forward_inference : dnnl::prop_kind::forward_training, direct, descs.x, descs.w,
      op.bias ? descs.bias : Desc(), descs.y, stride, pad, pad);
  if (op.pass == ConvPass::forward || !forward) return forward;
  if (op.pass == ConvPass::data) {
    return onednn::planner<dnnl::convolution_backward_data>({}, forward)(direct, descs.x, descs.w, descs.y, stride, pad,
                                                                         pad);
  }
  return onednn::planner<dnnl::convolution_backward_weights>({}, forward)(direct, descs.x, descs.w, descs.y, stride,
                                                                          pad, pad);
}

// oneDNN's AVX2 kernel for the gradient of a wide filter gains more from blocked images than reordering them costs.
bool prefers_blocked_images(const Conv& op, const dnnl::primitive_desc& plan) {
  return op.pass == ConvPass::filter && std::string_view(plan.impl_info_str()) == "jit:avx2";
}

// In oneDNN 2, the convolution by GEMM reads a binary post-op's operand at the wrong places.
bool misreads_addend(const Conv& op, const dnnl::primitive_desc& plan) {
  return op.add && std::string_view(plan.impl_info_str()).find("gemm:") != std::string_view::npos;
}

// Images stay where they are if that has a fast implementation.
dnnl::primitive_desc choose_plan(const Conv& op, const graph::ConvSize& size, const Tensor& x) {
  if (x.layout == Layout::channels_last) {
    auto in_place = plan_pass(op, describe_operands(size, x.dtype, FormatTag::nhwc, FormatTag::any));
    if (onednn::is_optimized(in_place) && !prefers_blocked_images(op, in_place) && !misreads_addend(op, in_place))
      return in_place;
  }
  auto reordered = plan_pass(op, describe_operands(size, x.dtype, FormatTag::any, FormatTag::any));
  if (x.dtype != DType::f32 && !onednn::is_optimized(reordered)) onednn::refuse(name_of(x.dtype), kConvolution);
  onednn::require_plan(reordered, kConvolution);
  return reordered;
}

// oneDNN's 16-bit filter gradients transpose x into scratch memory, a phase of the stride at a time, and write no
// padding for a phase that misses the image. Taps that see only padding then sum whatever lay there.
bool needs_zeroed_memory(const Conv& op, const graph::ConvSize& size, DType type) {
  return op.pass == ConvPass::filter && is_16_bit(type) &&
         std::min(size.height, size.width) < std::max<std::int64_t>({op.stride, size.kernel_height, size.kernel_width});
}

dnnl::reorder reorder_between(const Desc& from, const Desc& to) {
  return {dnnl::reorder::primitive_desc(onednn::engine(), from, onednn::engine(), to)};
}

class Convolution {
 public:
  Convolution(const dnnl::primitive_desc& plan, bool zeroes_memory)
      : plan_(plan),
        primitive_(plan),
        zeroes_memory_(zeroes_memory),
        scratch_bytes_(graph::aligned_size(plan.scratchpad_desc().get_size())) {}

  void bind(int argument, const Desc& stored, void* data, bool is_output) {
    Operand operand{argument, onednn::view(stored, data), plan_.query_md(dnnl::query::exec_arg_md, argument),
                    is_output};
    if (operand.wanted != stored) {
      operand.reorder = is_output ? reorder_between(operand.wanted, stored) : reorder_between(stored, operand.wanted);
      operand.scratch_offset = scratch_bytes_;
      scratch_bytes_ += graph::aligned_size(operand.wanted.get_size());
    }
    operands_.push_back(operand);
  }

  void bind_addend(const Desc& stored, const void* data) {
    addend_ = onednn::view(stored, data);
    if (plan_.get_primitive_attr().get_post_ops().kind(0) != dnnl::primitive::kind::sum) return;
    copy_addend_ = reorder_between(stored, plan_.query_md(dnnl::query::exec_arg_md, DNNL_ARG_DST));
  }

  std::int64_t scratch_bytes() const { return scratch_bytes_; }

  void operator()(std::byte* scratch) const {
    if (zeroes_memory_) zero_memory(scratch);
    std::unordered_map<int, dnnl::memory> arguments = {
        {DNNL_ARG_SCRATCHPAD, onednn::view(plan_.scratchpad_desc(), scratch)}};
    for (const Operand& each : operands_) {
      arguments[each.argument] = each.reorder ? onednn::view(each.wanted, scratch + each.scratch_offset) : each.stored;
      if (!each.reorder || each.is_output) continue;
      onednn::execute(each.reorder, {{DNNL_ARG_FROM, each.stored}, {DNNL_ARG_TO, arguments[each.argument]}});
    }
    if (copy_addend_) {
      onednn::execute(copy_addend_, {{DNNL_ARG_FROM, addend_}, {DNNL_ARG_TO, arguments[DNNL_ARG_DST]}});
    } else if (addend_) {
      arguments[DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1] = addend_;
    }
    onednn::execute(primitive_, arguments);
    for (const Operand& each : operands_) {
      if (!each.reorder || !each.is_output) continue;
      onednn::execute(each.reorder, {{DNNL_ARG_FROM, arguments[each.argument]}, {DNNL_ARG_TO, each.stored}});
    }
  }

 private:
  struct Operand {
    int argument = 0;
    dnnl::memory stored;
    Desc wanted;
    bool is_output = false;
    dnnl::reorder reorder;  // Empty if the stored layout will do.
    std::int64_t scratch_offset = 0;
  };

  void zero_memory(std::byte* scratch) const {
    std::fill_n(scratch, scratch_bytes_, std::byte{});
    for (const Operand& each : operands_) {
      if (each.is_output)
        std::fill_n(static_cast<std::byte*>(each.stored.get_data_handle()), each.stored.get_desc().get_size(),
                    std::byte{});
    }
  }

  dnnl::primitive_desc plan_;
  dnnl::primitive primitive_;
  bool zeroes_memory_;
  std::int64_t scratch_bytes_;
  std::vector<Operand> operands_;
  dnnl::memory addend_;
  dnnl::reorder copy_addend_;
};

}  // namespace

Step lower(const Context& context, const Conv& op) {
  onednn::require_full_math(op.math, kConvolution);
  const graph::ConvSize size = graph::size_of(context.graph, op);
  const Tensor& x = context[op.x];
  const bool grouped = size.groups > 1;
  const Descs stored =
      x.layout == Layout::channels_last
          ? describe_operands(size, x.dtype, FormatTag::nhwc, grouped ? FormatTag::gohwi : FormatTag::ohwi)
          : describe_operands(size, x.dtype, FormatTag::nchw, grouped ? FormatTag::goihw : FormatTag::oihw);
  const dnnl::primitive_desc plan = choose_plan(op, size, x);
  const bool to_x = op.pass == ConvPass::data, to_w = op.pass == ConvPass::filter, to_y = op.pass == ConvPass::forward;
  Convolution convolution(plan, needs_zeroed_memory(op, size, x.dtype));
  convolution.bind(to_x ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC, stored.x, context.data<void>(op.x), to_x);
  convolution.bind(to_w ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS, stored.w, context.data<void>(op.w), to_w);
  convolution.bind(to_y ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST, stored.y, context.data<void>(op.y), to_y);
  if (op.bias) convolution.bind(DNNL_ARG_BIAS, stored.bias, context.data<void>(op.bias), false);
  if (op.add) convolution.bind_addend(stored.y, context.data<void>(op.add));
  return {convolution, onednn::name_of(plan), convolution.scratch_bytes()};
}

}  // namespace gpubench::cpu
