#include "graph/describe.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace gpubench {
namespace {

// An op's operands, with the empty ones still in their places, and whatever else sets it apart.
struct Outline {
  std::string_view kind;
  Operands operands;
  std::string attributes;
};

std::string_view name_of(Math math) { return math == Math::tf32 ? "tf32" : math == Math::fp16_sum ? "fp16-sum" : ""; }

std::string_view name_of(Activation activation) {
  return activation == Activation::relu ? "relu" : activation == Activation::relu6 ? "relu6" : "";
}

Outline outline(const Fill& op) { return {"Fill", {.writes = {op.out}}, op.values.bound != 0 ? "integers" : ""}; }
Outline outline(const Convert& op) { return {"Convert", {{op.from}, {op.to}}}; }
Outline outline(const Copy& op) { return {"Copy", {{op.from}, {op.to}}, op.overlapped ? "overlapped" : ""}; }
Outline outline(const Join& /*op*/) { return {"Join"}; }
Outline outline(const EmptyLaunch& /*op*/) { return {"EmptyLaunch"}; }
Outline outline(const Wait& /*op*/) { return {"Wait"}; }
Outline outline(const Checksum& op) { return {"Checksum", {{op.x}, {op.sums}}}; }
Outline outline(const WriteRamp& op) { return {"WriteRamp", {.writes = {op.out}}}; }
Outline outline(const Add& op) { return {"Add", {{op.a, op.b}, {op.out}}}; }
Outline outline(const ColumnSum& op) { return {"ColumnSum", {{op.x}, {op.out}}}; }

Outline outline(const Matmul& op) {
  return {"Matmul",
          {{op.a, op.b, op.bias, op.add}, {op.out}},
          fmt::format("{}{}{}{}", op.a_transposed ? "aT " : "", op.b_transposed ? "bT " : "",
                      op.may_widen ? "may-widen " : "", name_of(op.math))};
}

Outline outline(const Conv& op) {
  std::string attributes = fmt::format("stride {} pad {} {}", op.stride, op.pad, name_of(op.math));
  if (op.pass == ConvPass::data) return {"ConvData", {{op.y, op.w}, {op.x}}, attributes};
  if (op.pass == ConvPass::filter) return {"ConvFilter", {{op.x, op.y}, {op.w}}, attributes};
  return {"Conv", {{op.x, op.w}, {op.y}}, attributes};
}

Outline outline(const BatchNorm& op) {
  Operands used{{op.x, op.gain, op.bias, op.add}, {op.y, op.saved}};
  (op.saved ? used.updates : used.reads).push_back(op.running);
  return {"BatchNorm", used, std::string(name_of(op.activation))};
}

Outline outline(const BatchNormBackward& op) {
  return {"BatchNormBackward",
          {{op.x, op.y, op.gain, op.bias, op.saved, op.dy, op.dy_other}, {op.dx, op.d_add, op.d_gain, op.d_bias}},
          std::string(name_of(op.activation))};
}

Outline outline(const MaxPool& op) { return {"MaxPool", {{op.x}, {op.y, op.choice}}}; }
Outline outline(const MaxPoolBackward& op) { return {"MaxPoolBackward", {{op.dy, op.choice}, {op.dx}}}; }
Outline outline(const AveragePool& op) { return {"AveragePool", {{op.x}, {op.y}}}; }
Outline outline(const AveragePoolBackward& op) { return {"AveragePoolBackward", {{op.dy}, {op.dx}}}; }

Outline outline(const CrossEntropy& op) {
  return {"CrossEntropy", {{op.logits, op.labels, op.loss_scale}, {op.loss, op.d_logits}}};
}

Outline outline(const Sgd& op) {
  Operands used{.reads = {op.loss_scale}};
  for (const Sgd::Parameter& parameter : op.parameters) {
    used.reads.push_back(parameter.gradient);
    used.writes.push_back(parameter.copy);
    used.updates.insert(used.updates.end(), {parameter.weight, parameter.velocity});
  }
  used.updates.push_back(op.overflow);
  return {"Sgd", used};
}

Outline outline(const Embed& op) { return {"Embed", {{op.table, op.tokens, op.positions}, {op.out}}}; }
Outline outline(const RmsNorm& op) { return {"RmsNorm", {{op.x, op.gain}, {op.y}}}; }

Outline outline(const MatVec& op) {
  Operands used{.reads = {op.x, op.norm_gain, op.add}};
  for (const MatVec::Product& product : op.products) {
    used.reads.insert(used.reads.end(), {product.weight, product.bias});
    used.writes.push_back(product.out);
  }
  return {"MatVec", used, op.gated ? "gated" : ""};
}

Outline outline(const SwiGlu& op) { return {"SwiGlu", {{op.gate, op.up}, {op.out}}}; }

Outline outline(const RopeAppend& op) {
  return {"RopeAppend", {{op.q, op.k, op.v, op.frequencies, op.positions}, {op.q_out}, {op.k_cache, op.v_cache}}};
}

Outline outline(const Attention& op) {
  return {"Attention",
          {{op.q, op.k_cache, op.v_cache, op.positions}, {op.out}},
          fmt::format("from position {} at most", op.max_position)};
}

Outline outline(const LastRows& op) { return {"LastRows", {{op.x}, {op.out}}}; }
Outline outline(const PickToken& op) { return {"PickToken", {{op.logits}, {}, {op.tokens, op.positions}}}; }
Outline outline(const SortRows& op) { return {"SortRows", {{op.x}, {op.out}}}; }
Outline outline(const Chase& op) { return {"Chase", {{op.next, op.start}, {op.end}}}; }
Outline outline(const ReadFile& op) { return {"ReadFile", {{op.blocks}, {op.sums}}}; }

Outline outline(const ProductLoop& op) {
  return {"ProductLoop",
          {{op.a, op.b}, {op.out}},
          fmt::format("{} {}{} x{}", gpubench::name_of(op.unit.precision), op.unit.tensor_cores ? "tensor" : "vector",
                      op.unit.fp16_sum ? " fp16-sum" : "", op.repeats)};
}

Outline outline(const TestMemory& op) { return {"TestMemory", {{op.key}, {}, {op.words, op.tally}}}; }
Outline outline(const CompareBits& op) { return {"CompareBits", {{op.x, op.expected}, {}, {op.tally}}}; }

Outline outline_of(const Op& op) {
  return std::visit([](const auto& held) { return outline(held); }, op);
}

std::string type_and_shape(const Tensor& tensor) {
  return fmt::format("{}[{}]{}{}", name_of(tensor.dtype), fmt::join(tensor.shape, ","),
                     tensor.layout == Layout::channels_last ? "nhwc" : "",
                     tensor.storage == Storage::host ? "host" : "");
}

AttentionSize attention_size(const Tensor& q, const Tensor& cache) {
  return {.sequences = cache.shape[0],
          .queries = q.rows() / cache.shape[0],
          .heads = q.columns() / cache.shape[3],
          .kv_heads = cache.shape[1],
          .head_dim = cache.shape[3],
          .capacity = cache.shape[2]};
}

}  // namespace

std::vector<TensorId> Operands::all() const {
  std::vector<TensorId> all = reads;
  all.insert(all.end(), writes.begin(), writes.end());
  all.insert(all.end(), updates.begin(), updates.end());
  return all;
}

Operands operands(const Op& op) {
  Operands used = outline_of(op).operands;
  for (auto* list : {&used.reads, &used.writes, &used.updates}) std::erase(*list, TensorId{});
  return used;
}

std::string_view kind_of(const Op& op) { return outline_of(op).kind; }

std::string signature(const Graph& graph, const Op& op) {
  const Outline outlined = outline_of(op);
  std::string text(outlined.kind);
  for (const TensorId id : outlined.operands.all()) text += id ? " " + type_and_shape(graph[id]) : " -";
  return text + " " + outlined.attributes;
}

std::string describe(const Graph& graph, const Op& op) {
  const Operands used = operands(op);
  const std::vector<TensorId>& outputs = used.writes.empty() ? used.updates : used.writes;
  if (outputs.empty()) return std::string(kind_of(op));
  const Tensor& first = graph[outputs.front()];
  return fmt::format("{} {} {}", kind_of(op), first.name, type_and_shape(first));
}

MatmulSize size_of(const Graph& graph, const Matmul& op) {
  const Tensor& a = graph[op.a];
  return {.m = graph[op.out].rows(), .n = graph[op.out].columns(), .k = op.a_transposed ? a.rows() : a.columns()};
}

ConvSize size_of(const Graph& graph, const Conv& op) {
  const Shape& x = graph[op.x].shape;
  const Shape& w = graph[op.w].shape;
  const Shape& y = graph[op.y].shape;
  return {x[0], x[1], x[2], x[3], w[0], w[2], w[3], x[1] / w[1], y[2], y[3]};
}

AttentionSize size_of(const Graph& graph, const Attention& op) {
  return attention_size(graph[op.q], graph[op.k_cache]);
}

AttentionSize size_of(const Graph& graph, const RopeAppend& op) {
  return attention_size(graph[op.q], graph[op.k_cache]);
}

}  // namespace gpubench
