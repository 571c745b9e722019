// The ops of a decoder's layer besides its products and its attention.
#include "backend/vulkan/lowering.hpp"
#include "gpubench/quantized.hpp"

namespace gpubench::vulkan {
namespace {

constexpr std::int64_t kThreadsForAHead = 64;

// Where some columns of a matrix lie. All zeros if there is no such operand.
struct ColumnsAt {
  ColumnsAt(const Lowering& context, const Columns& columns)
      : tensor(columns.tensor),
        type(context.type_of(tensor)),
        first(columns.first),
        pitch(tensor ? context[tensor].columns() : 0) {}
  Address address(const Bindings& at) const { return at(tensor) + first * size_of(type); }

  TensorId tensor;
  DType type;
  std::int64_t first, pitch;
};

}  // namespace

void rope_and_append(const Bindings& at, const Graph& graph, const Rope& op, Address qkv, DType type, std::int64_t rows,
                     std::int64_t pitch) {
  const Tensor& cache = graph[op.k_cache];
  const std::int64_t head_dim = cache.shape[3], kv_heads = cache.shape[1];
  const std::int64_t heads = op.out ? graph[op.out].columns() / head_dim : 0;
  at.dispatch(shaders::RopeAppend{.threads = kThreadsForAHead,
                                  .head_dim = head_dim,
                                  .x_type = type,
                                  .out_type = op.out ? graph[op.out].dtype : type,
                                  .cache_type = cache.dtype},
              {.qkv = qkv,
               .to = at(op.out),
               .k_cache = at(op.k_cache),
               .v_cache = at(op.v_cache),
               .positions = at(op.positions),
               .frequencies = at(op.frequencies),
               .q_gain = at(op.q_gain),
               .k_gain = at(op.k_gain),
               .pitch = pitch,
               .queries = rows / cache.shape[0],
               .heads = heads,
               .kv_heads = kv_heads,
               .capacity = cache.shape[2],
               .cache_row_bytes = row_bytes(cache.dtype, head_dim),
               .pairs = op.frequencies ? graph[op.frequencies].elements() : 0,
               .epsilon = op.epsilon,
               .scale = op.scale},
              rows * (heads + 2 * kv_heads));
}

Plans lower(const Lowering& context, const Rope& op) {
  return {{"rope_append", [op, qkv = ColumnsAt(context, op.qkv), &graph = context.graph](const Bindings& at) {
             rope_and_append(at, graph, op, qkv.address(at), qkv.type, graph[op.out].rows(), qkv.pitch);
           }}};
}

Plans lower(const Lowering& context, const RmsNorm& op) {
  const ColumnsAt gate(context, op.gate);
  const std::int64_t count = context[op.x].elements(), size = context[op.gain].elements();
  const shaders::Norm kernel{.threads = size > kThreads ? kThreads : kThreadsForAHead,
                             .width = width_for({size, gate.first, gate.pitch}),
                             .x_type = context.type_of(op.x),
                             .gate_type = gate.type,
                             .out_type = context.type_of(op.out)};
  return {{"rms_norm", [=, columns = context[op.x].columns()](const Bindings& at) {
             at.dispatch(kernel,
                         {.x = at(op.x),
                          .gain = at(op.gain),
                          .gate = gate.address(at),
                          .add = at(op.add),
                          .to = at(op.out),
                          .count = count,
                          .size = size,
                          .columns = columns,
                          .gate_pitch = gate.pitch,
                          .epsilon = op.epsilon},
                         count / size);
           }}};
}

Plans lower(const Lowering& context, const SigmoidGate& op) {
  const ColumnsAt gate(context, op.gate);
  const std::int64_t count = context[op.x].elements(), columns = context[op.x].columns();
  const std::int64_t width = op.per_row ? width_for({columns}) : width_for({columns, gate.first, gate.pitch});
  const shaders::Elementwise kernel{.mode = shaders::kSigmoidGate,
                                    .width = width,
                                    .a_type = context.type_of(op.x),
                                    .b_type = gate.type,
                                    .out_type = context.type_of(op.out),
                                    .per_row = op.per_row};
  return {{"sigmoid_gate", [=](const Bindings& at) {
             at.dispatch(kernel,
                         {.a = at(op.x),
                          .b = gate.address(at),
                          .to = at(op.out),
                          .count = count,
                          .columns = columns,
                          .b_pitch = gate.pitch},
                         groups_for(count, width));
           }}};
}

Plans lower(const Lowering& context, const CausalConv& op) {
  const ColumnsAt x(context, op.x);
  const std::int64_t sequences = context[op.positions].elements(), channels = context[op.out].columns();
  const shaders::SequenceConv kernel{.threads = kThreadsForAHead,
                                     .taps = context[op.weight].columns(),
                                     .x_type = x.type,
                                     .out_type = context.type_of(op.out)};
  return {{"causal_conv", [=, tokens = context[op.out].rows() / sequences](const Bindings& at) {
             at.dispatch(kernel,
                         {.x = x.address(at),
                          .weight = at(op.weight),
                          .state = at(op.state),
                          .positions = at(op.positions),
                          .to = at(op.out),
                          .sequences = sequences,
                          .tokens = tokens,
                          .channels = channels,
                          .pitch = x.pitch},
                         divide_up(sequences * channels, kThreadsForAHead));
           }}};
}

Plans lower(const Lowering& context, const GatedDeltaNet& op) {
  const graph::DeltaNetSize size = graph::size_of(context.graph, op);
  const ColumnsAt a(context, op.a), b(context, op.b);
  constexpr std::int64_t kThreadsForARow = 4;
  const shaders::DeltaNet kernel{.threads = kThreadsForAHead,
                                 .key_dim = size.key_dim,
                                 .type = context.type_of(op.qkv),
                                 .a_type = a.type,
                                 .b_type = b.type,
                                 .out_type = context.type_of(op.out),
                                 .parts = kThreadsForARow};
  return {{"gated_delta_net", [=](const Bindings& at) {
             at.dispatch(kernel,
                         {.qkv = at(op.qkv),
                          .a = a.address(at),
                          .b = b.address(at),
                          .rate = at(op.rate),
                          .dt_bias = at(op.dt_bias),
                          .state = at(op.state),
                          .positions = at(op.positions),
                          .to = at(op.out),
                          .tokens = size.tokens,
                          .heads = size.heads,
                          .key_heads = size.key_heads,
                          .value_dim = size.value_dim,
                          .a_pitch = a.pitch,
                          .b_pitch = b.pitch},
                         size.sequences * size.heads * divide_up(size.value_dim * kThreadsForARow, kThreadsForAHead));
           }}};
}

}  // namespace gpubench::vulkan
