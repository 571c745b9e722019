// The ops of a decoder's layer that are one kernel each.
#include <fmt/format.h>

#include "backend/cuda/operand.hpp"
#include "gpubench/errors.hpp"
#include "kernels/decoder.hpp"
#include "kernels/delta_net.hpp"

namespace gpubench::cuda {

Plans lower(Lowering& context, const Rope& op) {
  const graph::AttentionSize size = graph::size_of(context.graph(), op);
  if (size.head_dim > kernels::kMostRopeHeadDim) {
    throw Unsupported(fmt::format("RoPE on a GPU needs a head size of at most {}, and this model's is {}",
                                  kernels::kMostRopeHeadDim, size.head_dim));
  }
  const ColumnsOperand qkv{context, op.qkv};
  const Operand out{context, op.out}, k_cache{context, op.k_cache}, v_cache{context, op.v_cache};
  return only_plan("rope", [=, pairs = context[op.frequencies].elements()](const Bindings& at) {
    kernels::rope(at.queue, {.qkv = qkv.in(at),
                             .out = out.in(at),
                             .k_cache = k_cache.in(at),
                             .v_cache = v_cache.in(at),
                             .positions = at.as<std::int32_t>(op.positions),
                             .frequencies = at.as<float>(op.frequencies),
                             .q_gain = at.as<float>(op.q_gain),
                             .k_gain = at.as<float>(op.k_gain),
                             .epsilon = op.epsilon,
                             .scale = op.scale,
                             .rows = static_cast<int>(size.sequences * size.queries),
                             .queries = static_cast<int>(size.queries),
                             .heads = static_cast<int>(size.heads),
                             .kv_heads = static_cast<int>(size.kv_heads),
                             .head_dim = static_cast<int>(size.head_dim),
                             .capacity = static_cast<int>(size.capacity),
                             .pairs = static_cast<int>(pairs)});
  });
}

Plans lower(Lowering& context, const RmsNorm& op) {
  const auto size = static_cast<int>(context[op.gain].elements());
  const int groups = static_cast<int>(context[op.x].columns()) / size;
  const Operand x{context, op.x}, gain{context, op.gain}, add{context, op.add}, out{context, op.out};
  const ColumnsOperand gate{context, op.gate};
  return only_plan("rms norm", [=, rows = context[op.x].rows()](const Bindings& at) {
    kernels::rms_norm(at.queue,
                      {x.in(at), gain.in(at), add.in(at), out.in(at), gate.in(at), rows, groups, size, op.epsilon});
  });
}

Plans lower(Lowering& context, const SigmoidGate& op) {
  const std::int64_t rows = context[op.x].rows(), width = context[op.x].columns();
  const Operand x{context, op.x}, out{context, op.out};
  const ColumnsOperand gate{context, op.gate};
  return only_plan("sigmoid gate", [=](const Bindings& at) {
    kernels::sigmoid_gate(at.queue, {x.in(at), out.in(at), gate.in(at), rows, width, op.per_row});
  });
}

Plans lower(Lowering& context, const CausalConv& op) {
  static_assert(CausalConv::kMostTaps == kernels::kMostConvTaps);
  const auto sequences = static_cast<int>(context[op.positions].elements());
  const int tokens = static_cast<int>(context[op.out].rows()) / sequences;
  const auto channels = static_cast<int>(context[op.out].columns()),
             taps = static_cast<int>(context[op.weight].columns());
  if (taps > CausalConv::kMostTaps) {
    throw Unsupported(
        fmt::format("a short convolution has at most {} taps, and this model's has {}", CausalConv::kMostTaps, taps));
  }
  const ColumnsOperand x{context, op.x};
  const Operand out{context, op.out};
  return only_plan("causal conv", [=](const Bindings& at) {
    kernels::causal_conv(at.queue, {x.in(at), out.in(at), at.as<float>(op.weight), at.as<float>(op.state),
                                    at.as<std::int32_t>(op.positions), sequences, tokens, channels, taps});
  });
}

Plans lower(Lowering& context, const GatedDeltaNet& op) {
  const graph::DeltaNetSize size = graph::size_of(context.graph(), op);
  if (size.key_dim > kernels::kMostKeyDim || size.key_dim % 4 != 0) {
    throw Unsupported(
        fmt::format("DeltaNet on a GPU needs a key size of at most {} that 4 divides, and this model's is {}",
                    kernels::kMostKeyDim, size.key_dim));
  }
  const ColumnsOperand qkv{context, {op.qkv}}, a{context, op.a}, b{context, op.b};
  const Operand out{context, op.out};
  return only_plan("gated delta net", [=](const Bindings& at) {
    kernels::gated_delta_net(at.queue, {.qkv = qkv.in(at),
                                        .a = a.in(at),
                                        .b = b.in(at),
                                        .out = out.in(at),
                                        .rate = at.as<float>(op.rate),
                                        .dt_bias = at.as<float>(op.dt_bias),
                                        .state = at.as<float>(op.state),
                                        .positions = at.as<std::int32_t>(op.positions),
                                        .sequences = static_cast<int>(size.sequences),
                                        .tokens = static_cast<int>(size.tokens),
                                        .heads = static_cast<int>(size.heads),
                                        .key_heads = static_cast<int>(size.key_heads),
                                        .key_dim = static_cast<int>(size.key_dim),
                                        .value_dim = static_cast<int>(size.value_dim),
                                        .epsilon = GatedDeltaNet::kEpsilon});
  });
}

}  // namespace gpubench::cuda
