// Convolutions through oneDNN. An operand that it wants in another layout is reordered through scratch memory.
#include <vector>

#include "backend/cpu/lowering.hpp"
#include "backend/cpu/onednn.hpp"
#include "graph/describe.hpp"
#include "graph/memory_plan.hpp"

namespace gpubench::cpu {
namespace {

using onednn::Desc;
using Tag = dnnl::memory::format_tag;

constexpr std::string_view kWork = "convolution";

struct Descs {
  Desc x, w, y;
};

Descs describe_operands(const ConvSize& size, DType type, Tag images, Tag filters) {
  const auto data_type = onednn::data_type(type, kWork);
  dnnl::memory::dims w = {size.filters / size.groups, size.channels / size.groups, size.kernel_height,
                          size.kernel_width};
  if (size.groups > 1) w.insert(w.begin(), size.groups);
  return {{{size.batch, size.channels, size.height, size.width}, data_type, images},
          {w, data_type, filters},
          {{size.batch, size.filters, size.out_height, size.out_width}, data_type, images}};
}

dnnl::primitive_desc plan_pass(const Conv& op, const Descs& descs) {
  const dnnl::memory::dims stride = {op.stride, op.stride}, pad = {op.pad, op.pad};
  const auto direct = dnnl::algorithm::convolution_direct;
  auto forward = onednn::planner<dnnl::convolution_forward>()(dnnl::prop_kind::forward_training, direct, descs.x,
                                                              descs.w, descs.y, stride, pad, pad);
  if (op.pass == ConvPass::forward || !forward) return forward;
  if (op.pass == ConvPass::data) {
    return onednn::planner<dnnl::convolution_backward_data>(forward)(direct, descs.x, descs.w, descs.y, stride, pad,
                                                                     pad);
  }
  return onednn::planner<dnnl::convolution_backward_weights>(forward)(direct, descs.x, descs.w, descs.y, stride, pad,
                                                                      pad);
}

// oneDNN's AVX2 kernel for the gradient of a wide filter gains more from blocked images than reordering them costs.
bool prefers_blocked_images(const Conv& op, const dnnl::primitive_desc& plan) {
  return op.pass == ConvPass::filter && std::string_view(plan.impl_info_str()) == "jit:avx2";
}

// Images stay where they are if that has a fast implementation.
dnnl::primitive_desc choose_plan(const Conv& op, const ConvSize& size, const Tensor& x) {
  if (x.layout == Layout::channels_last) {
    auto in_place = plan_pass(op, describe_operands(size, x.dtype, Tag::nhwc, Tag::any));
    if (onednn::is_optimized(in_place) && !prefers_blocked_images(op, in_place)) return in_place;
  }
  auto reordered = plan_pass(op, describe_operands(size, x.dtype, Tag::any, Tag::any));
  if (x.dtype != DType::f32 && !onednn::is_optimized(reordered)) onednn::refuse(name_of(x.dtype), kWork);
  onednn::require_plan(reordered, kWork);
  return reordered;
}

class Convolution {
 public:
  explicit Convolution(const dnnl::primitive_desc& plan)
      : plan_(plan), primitive_(plan), scratch_bytes_(aligned_size(plan.scratchpad_desc().get_size())) {}

  void bind(int argument, const Desc& stored, void* data, bool is_output) {
    Operand operand{argument, onednn::view(stored, data), plan_.query_md(dnnl::query::exec_arg_md, argument),
                    is_output};
    if (operand.wanted != stored) {
      const Desc &from = is_output ? operand.wanted : stored, &to = is_output ? stored : operand.wanted;
      operand.reorder = dnnl::reorder(dnnl::reorder::primitive_desc(onednn::engine(), from, onednn::engine(), to));
      operand.scratch_offset = scratch_bytes_;
      scratch_bytes_ += aligned_size(operand.wanted.get_size());
    }
    operands_.push_back(operand);
  }

  std::int64_t scratch_bytes() const { return scratch_bytes_; }

  void operator()(std::byte* scratch) const {
    std::unordered_map<int, dnnl::memory> arguments = {
        {DNNL_ARG_SCRATCHPAD, onednn::view(plan_.scratchpad_desc(), scratch)}};
    for (const Operand& each : operands_) {
      arguments[each.argument] = each.reorder ? onednn::view(each.wanted, scratch + each.scratch_offset) : each.stored;
      if (!each.reorder || each.is_output) continue;
      onednn::execute(each.reorder, {{DNNL_ARG_FROM, each.stored}, {DNNL_ARG_TO, arguments[each.argument]}});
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

  dnnl::primitive_desc plan_;
  dnnl::primitive primitive_;
  std::int64_t scratch_bytes_;
  std::vector<Operand> operands_;
};

}  // namespace

Step lower(const Context& context, const Conv& op) {
  onednn::require_full_math(op.math, kWork);
  const ConvSize size = size_of(context.graph, op);
  const Tensor& x = context[op.x];
  const bool grouped = size.groups > 1;
  const Descs stored = x.layout == Layout::channels_last
                           ? describe_operands(size, x.dtype, Tag::nhwc, grouped ? Tag::gohwi : Tag::ohwi)
                           : describe_operands(size, x.dtype, Tag::nchw, grouped ? Tag::goihw : Tag::oihw);
  const dnnl::primitive_desc plan = choose_plan(op, size, x);
  const bool to_x = op.pass == ConvPass::data, to_w = op.pass == ConvPass::filter, to_y = op.pass == ConvPass::forward;
  Convolution convolution(plan);
  convolution.bind(to_x ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC, stored.x, context.data<void>(op.x), to_x);
  convolution.bind(to_w ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS, stored.w, context.data<void>(op.w), to_w);
  convolution.bind(to_y ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST, stored.y, context.data<void>(op.y), to_y);
  return {convolution, onednn::name_of(plan), convolution.scratch_bytes()};
}

}  // namespace gpubench::cpu
