#include "graph/describe.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cmath>

#include "gpubench/errors.hpp"

namespace gpubench::graph {
namespace {

// An op's operands, with the empty ones still in their places, and whatever else sets it apart.
struct Outline {
  std::string_view kind;
  Operands operands;
  std::string attributes;
};

std::string_view name_of(Math math) { return math == Math::tf32 ? "tf32" : math == Math::fp16_sum ? "fp16-sum" : ""; }

std::string_view name_of(Activation activation) {
  constexpr std::array<std::string_view, 4> kNames = {"", "relu", "relu6", "gelu"};
  return kNames.at(static_cast<std::size_t>(activation));
}

std::string_view name_of(Glu glu) {
  constexpr std::array<std::string_view, 4> kNames = {"", "swiglu", "geglu", "clamped-swiglu"};
  return kNames.at(static_cast<std::size_t>(glu));
}

Outline outline(const Fill& op) {
  const std::string kind = fmt::format("{}{}{}", op.values.bound != 0 ? "integers" : "",
                                       op.values.binary ? "binary" : "", op.row_pitch != 0 ? "columns" : "");
  if (op.rows == 0) return {"Fill", {.writes = {op.out}}, kind};
  return {"Fill", {.updates = {op.out}}, fmt::format("{} {} rows from {}", kind, op.rows, op.first_row)};
}

Outline outline(const Convert& op) { return {"Convert", {{op.from}, {op.to}}}; }
Outline outline(const Copy& op) { return {"Copy", {{op.from}, {op.to}}, op.overlapped ? "overlapped" : ""}; }
Outline outline(const Join& /*op*/) { return {"Join"}; }
Outline outline(const EmptyLaunch& /*op*/) { return {"EmptyLaunch"}; }
Outline outline(const Wait& /*op*/) { return {"Wait"}; }
Outline outline(const Checksum& op) { return {"Checksum", {{op.x}, {op.sums}}}; }
Outline outline(const WriteRamp& op) { return {"WriteRamp", {.writes = {op.out}}}; }
Outline outline(const Add& op) { return {"Add", {{op.a, op.b}, {op.out}}}; }
Outline outline(const ColumnSum& op) { return {"ColumnSum", {{op.x}, {op.out}}}; }

Outline outline(const AllReduce& op) {
  Operands used;
  for (const AllReduce::Part& part : op.parts) {
    used.reads.push_back(part.x);
    used.writes.push_back(part.out);
  }
  return {"AllReduce", used, fmt::format("{}{}", op.mean ? "mean" : "sum", op.overlapped ? " overlapped" : "")};
}

Outline outline(const Transfer& op) {
  return {"Transfer",
          {{op.x}, {op.out}},
          fmt::format("from {} to {}", op.from, op.to == Transfer::kAllOthers ? "all" : fmt::to_string(op.to))};
}

Outline outline(const Matmul& op) {
  return {"Matmul",
          {{op.a, op.b, op.bias, op.add}, {op.out}},
          fmt::format("{}{}{}{}{}", op.a_transposed ? "aT " : "", op.b_transposed ? "bT " : "",
                      op.may_widen ? "may-widen " : "", name_of(op.math), name_of(op.activation))};
}

Outline outline(const Conv& op) {
  std::string attributes = fmt::format("stride {} pad {} {}", op.stride, op.pad, name_of(op.math));
  if (op.pass == ConvPass::data) return {"ConvData", {{op.y, op.w}, {op.x}}, attributes};
  if (op.pass == ConvPass::filter) return {"ConvFilter", {{op.x, op.y}, {op.w}}, attributes};
  return {"Conv", {{op.x, op.w, op.bias, op.add}, {op.y}}, attributes + std::string(name_of(op.activation))};
}

Outline outline(const BatchNorm& op) {
  return {"BatchNorm",
          {{op.x, op.gain, op.bias, op.add}, {op.y, op.saved}, {op.running}},
          std::string(name_of(op.activation))};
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

Outline outline(const Unfold& op) {
  return {"Unfold", {{op.x}, {op.out}}, fmt::format("{}x{} stride {} pad {}", op.height, op.width, op.stride, op.pad)};
}

Outline outline(const AddPositions& op) { return {"AddPositions", {{op.x, op.first, op.table}, {op.out}}}; }

Outline outline(const AddPositionsBackward& op) {
  return {"AddPositionsBackward", {{op.dy}, {op.dx, op.d_first, op.d_table}}};
}

Outline outline(const LayerNorm& op) { return {"LayerNorm", {{op.x, op.gain, op.bias}, {op.y, op.saved}}}; }

Outline outline(const LayerNormBackward& op) {
  return {"LayerNormBackward", {{op.x, op.gain, op.saved, op.dy, op.add}, {op.dx, op.d_gain, op.d_bias}}};
}

Outline outline(const Gelu& op) { return {"Gelu", {{op.x}, {op.y}}}; }

Outline outline(const ActivationBackward& op) {
  return {"ActivationBackward", {{op.x, op.dy}, {op.dx}}, std::string(name_of(op.activation))};
}

Outline outline(const SelfAttention& op) {
  return {"SelfAttention",
          {{op.qkv}, {op.out, op.log_sum_exp}},
          fmt::format("{} sequences {} heads {}", op.sequences, op.heads, name_of(op.math))};
}

Outline outline(const SelfAttentionBackward& op) {
  return {
      "SelfAttentionBackward", {{op.qkv, op.out, op.log_sum_exp, op.d_out}, {op.d_qkv}}, std::string(name_of(op.math))};
}

Outline outline(const FirstRows& op) { return {"FirstRows", {{op.x}, {op.out}}}; }
Outline outline(const FirstRowsBackward& op) { return {"FirstRowsBackward", {{op.dy}, {op.dx}}}; }

Outline outline(const Reparameterize& op) { return {"Reparameterize", {{op.mean, op.log_variance, op.noise}, {op.z}}}; }

Outline outline(const ReparameterizeBackward& op) {
  return {"ReparameterizeBackward",
          {{op.log_variance, op.noise, op.dz, op.add_mean, op.add_log_variance}, {op.d_mean, op.d_log_variance}}};
}

Outline outline(const ElboLoss& op) {
  return {"ElboLoss",
          {{op.logits, op.targets, op.mean, op.log_variance, op.loss_scale},
           {op.loss, op.d_logits, op.d_mean, op.d_log_variance}}};
}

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

Outline outline(const Embed& op) {
  return {
      "Embed", {{op.table, op.tokens, op.positions, op.position_table}, {op.out}}, fmt::format("scale {}", op.scale)};
}

Outline outline(const Linear& op) {
  Operands used{{op.x, op.norm_gain, op.norm_bias, op.bias, op.add, op.append.positions, op.append.frequencies},
                {op.out},
                {op.append.k_cache, op.append.v_cache}};
  used.reads.insert(used.reads.end(), op.weights.begin(), op.weights.end());
  return {"Linear", used, fmt::format("{}{}", name_of(op.glu), name_of(op.activation))};
}

Outline outline(const TopK& op) {
  return {"TopK",
          {{op.logits}, {op.ids, op.weights}},
          fmt::format("of {}{}", op.experts, op.renormalize ? " renormalized" : "")};
}

Outline outline(const ExpertLinear& op) {
  Outline linear = outline(op.linear);
  linear.operands.reads.insert(linear.operands.reads.end(), {op.ids, op.weights});
  return {"ExpertLinear", linear.operands, fmt::format("of {} {}", op.experts, linear.attributes)};
}

Outline outline(const Rope& op) {
  return {"Rope",
          {{op.qkv.tensor, op.positions, op.frequencies, op.q_gain, op.k_gain}, {op.out}, {op.k_cache, op.v_cache}},
          fmt::format("from column {} scale {}", op.qkv.first, op.scale)};
}

Outline outline(const Attention& op) {
  return {"Attention",
          {{op.q, op.k_cache, op.v_cache, op.positions, op.sinks}, {op.out}},
          fmt::format("from position {} at most, window {} scale {}", op.max_position, op.window, op.scale)};
}

Outline outline(const RmsNorm& op) {
  return {"RmsNorm", {{op.x, op.gain, op.gate.tensor, op.add}, {op.out}}, fmt::format("column {}", op.gate.first)};
}

Outline outline(const SigmoidGate& op) {
  return {"SigmoidGate",
          {{op.x, op.gate.tensor}, {op.out}},
          fmt::format("column {}{}", op.gate.first, op.per_row ? " alone" : "")};
}

Outline outline(const CausalConv& op) {
  return {"CausalConv",
          {{op.x.tensor, op.weight, op.positions}, {op.out}, {op.state}},
          fmt::format("from column {}", op.x.first)};
}

Outline outline(const GatedDeltaNet& op) {
  return {"GatedDeltaNet",
          {{op.qkv, op.a.tensor, op.b.tensor, op.rate, op.dt_bias, op.positions}, {op.out}, {op.state}},
          fmt::format("columns {} and {}", op.a.first, op.b.first)};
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
                     tensor.storage == Storage::host   ? "host"
                     : tensor.storage == Storage::peer ? "peer"
                                                       : "");
}

AttentionSize attention_size(std::int64_t rows, std::int64_t query_width, const Tensor& cache) {
  return {.sequences = cache.shape[0],
          .queries = rows / cache.shape[0],
          .heads = query_width / cache.shape[3],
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

void refuse(const Op& op) { throw Unsupported(fmt::format("this device does not run {}", kind_of(op))); }

std::string_view kind_of(const Op& op) { return outline_of(op).kind; }

bool is_collective(const Op& op) {
  return std::holds_alternative<AllReduce>(op) || std::holds_alternative<Transfer>(op);
}

bool is_overlapped(const Op& op) {
  if (const auto* copy = std::get_if<Copy>(&op)) return copy->overlapped;
  const auto* reduction = std::get_if<AllReduce>(&op);
  return reduction != nullptr && reduction->overlapped;
}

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
  return attention_size(graph[op.q].rows(), graph[op.q].columns(), graph[op.k_cache]);
}

MatmulSize size_of(const Graph& graph, const Linear& op) {
  MatmulSize size{.m = graph[op.x].rows(), .n = 0, .k = graph[op.x].columns()};
  for (const TensorId weight : op.weights) size.n += graph[weight].rows();
  return size;
}

AttentionSize append_size(const Graph& graph, const Linear& op) {
  return attention_size(graph[op.x].rows(), op.out ? graph[op.out].columns() : 0, graph[op.append.k_cache]);
}

AttentionSize size_of(const Graph& graph, const Rope& op) {
  return attention_size(graph[op.out].rows(), graph[op.out].columns(), graph[op.k_cache]);
}

double score_scale(const Graph& graph, const Attention& op) {
  return op.scale != 0 ? op.scale : 1 / std::sqrt(static_cast<double>(graph[op.k_cache].columns()));
}

ExpertSize size_of(const Graph& graph, const ExpertLinear& op) {
  return {graph[op.ids].rows(), graph[op.ids].columns(), graph[op.linear.out].columns(), graph[op.linear.x].columns()};
}

DeltaNetSize size_of(const Graph& graph, const GatedDeltaNet& op) {
  const Shape& state = graph[op.state].shape;
  return {.sequences = state[0],
          .tokens = graph[op.out].rows() / state[0],
          .heads = state[1],
          .key_heads = (graph[op.qkv].columns() - graph[op.out].columns()) / (2 * state[3]),
          .key_dim = state[3],
          .value_dim = state[2]};
}

TensorPart part_of(const Graph& graph, const Fill& op) {
  TensorPart part{graph[op.out]};
  if (op.rows == 0) return part;
  part.offset = part.tensor.bytes() / part.tensor.shape.front() * op.first_row;
  part.tensor.shape.front() = op.rows;
  return part;
}

SelfAttentionSize size_of(const Graph& graph, const SelfAttention& op) {
  const Tensor& out = graph[op.out];
  return {op.sequences, op.heads, out.rows() / op.sequences, out.columns() / op.heads};
}

SelfAttentionSize size_of(const Graph& graph, const SelfAttentionBackward& op) {
  const Shape& shape = graph[op.log_sum_exp].shape;
  return size_of(graph, SelfAttention{.out = op.out, .sequences = shape[0], .heads = shape[1]});
}

}  // namespace gpubench::graph
