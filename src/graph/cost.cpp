#include "graph/cost.hpp"

#include <algorithm>
#include <cmath>
#include <concepts>

#include "graph/describe.hpp"

namespace gpubench::graph {
namespace {

template <class T, class... Listed>
concept OneOf = (std::same_as<T, Listed> || ...);

// These count no FLOPs, and move each operand once. An op that is neither here nor below does not compile.
template <class T>
concept MemoryBound = OneOf<T, Fill, Convert, Copy, Join, EmptyLaunch, Checksum, WriteRamp, Add, ColumnSum, BatchNorm,
                            BatchNormBackward, MaxPool, MaxPoolBackward, AveragePool, AveragePoolBackward, CrossEntropy,
                            Sgd, SortRows, Chase, ReadFile, Wait, TestMemory, CompareBits, AllReduce, Transfer, Unfold,
                            AddPositions, AddPositionsBackward, LayerNorm, LayerNormBackward, Gelu, ActivationBackward,
                            FirstRowsBackward, Reparameterize, ReparameterizeBackward, ElboLoss, TopK>;

class CostOf {
 public:
  CostOf(const Graph& graph, const Op& op) : graph_(graph), op_(op) {}

  template <MemoryBound AnyOp>
  Cost operator()(const AnyOp& /*op*/) const {
    return {.bytes = operand_bytes()};
  }

  Cost operator()(const Matmul& op) const {
    return {2 * elements(op.out) * static_cast<double>(size_of(graph_, op).k), operand_bytes()};
  }

  Cost operator()(const Conv& op) const {
    return {2 * elements(op.y) * elements(op.w) / static_cast<double>(graph_[op.w].shape[0]), operand_bytes()};
  }

  Cost operator()(const SelfAttention& op) const {
    return {4 * elements(op.out) * static_cast<double>(size_of(graph_, op).tokens), operand_bytes()};
  }

  Cost operator()(const SelfAttentionBackward& op) const {
    return {8 * elements(op.d_out) * static_cast<double>(size_of(graph_, op).tokens), operand_bytes()};
  }

  Cost operator()(const FirstRows& op) const { return {.bytes = 2 * bytes(op.out)}; }

  Cost operator()(const ProductLoop& op) const {
    return {2 * elements(op.out) * op.unit.depth() * op.repeats, operand_bytes()};
  }

  Cost operator()(const Linear& op) const {
    const auto [m, n, k] = size_of(graph_, op);
    Cost cost{2.0 * static_cast<double>(m * n) * static_cast<double>(k), operand_bytes()};
    if (const TensorId cache = op.append.k_cache) {  // Only the new rows of the caches are touched.
      const AttentionSize size = append_size(graph_, op);
      cost.bytes -= 2 * bytes(cache) * (2 - static_cast<double>(size.queries) / static_cast<double>(size.capacity));
    }
    return cost;
  }

  Cost operator()(const ExpertLinear& op) const {
    const ExpertSize size = size_of(graph_, op);
    const auto experts = static_cast<double>(op.experts);
    double all_experts = bytes(op.linear.bias), weights = 0;
    for (const TensorId matrix : op.linear.weights) {
      all_experts += bytes(matrix);
      weights += elements(matrix);
    }
    const double idle = 1 - active_experts(op.experts, size.chosen, size.tokens) / experts;
    return {2 * elements(op.ids) * weights / experts, operand_bytes() - idle * all_experts};
  }

  Cost operator()(const Rope& op) const {
    const AttentionSize size = size_of(graph_, op);
    const double heads = static_cast<double>(size.heads + 2 * size.kv_heads) / static_cast<double>(size.heads);
    const double new_rows = static_cast<double>(size.queries) / static_cast<double>(size.capacity);
    return {.bytes = (heads + 1) * bytes(op.out) + 2 * new_rows * bytes(op.k_cache) + bytes(op.frequencies) +
                     2 * bytes(op.q_gain)};
  }

  Cost operator()(const RmsNorm& op) const {
    return {.bytes = (op.gate.tensor ? 3 : 2) * bytes(op.x) + bytes(op.gain) + bytes(op.add)};
  }

  Cost operator()(const SigmoidGate& op) const { return {.bytes = (op.per_row ? 2 : 3) * bytes(op.x)}; }

  Cost operator()(const CausalConv& op) const {
    return {2 * elements(op.out) * static_cast<double>(graph_[op.weight].columns()),
            2 * bytes(op.out) + bytes(op.weight) + 2 * bytes(op.state)};
  }

  // Its products are S k, the update, and S q.
  Cost operator()(const GatedDeltaNet& op) const {
    return {6 * elements(op.out) * static_cast<double>(graph_[op.state].columns()),
            bytes(op.qkv) + bytes(op.out) + 2 * bytes(op.state)};
  }

  Cost operator()(const Embed& op) const {
    const auto row_of = [&](TensorId id) { return id ? bytes(id) / static_cast<double>(graph_[id].rows()) : 0; };
    const double row = row_of(op.table) + row_of(op.position_table);
    return {.bytes = row * static_cast<double>(graph_[op.out].rows()) + bytes(op.out)};
  }

  Cost operator()(const Attention& op) const {
    const AttentionSize size = size_of(graph_, op);
    if (!op.positions) return {4 * elements(op.q) * static_cast<double>(size.capacity), operand_bytes()};
    const std::int64_t earlier = op.window != 0 ? std::min(op.max_position, op.window - 1) : op.max_position;
    const double cache_share = static_cast<double>(earlier + size.queries) / static_cast<double>(size.capacity);
    return {4 * elements(op.q) * mean_keys(op.max_position, size.queries, op.window),
            2 * bytes(op.q) + 2 * bytes(op.k_cache) * cache_share};
  }

  Cost operator()(const LastRows& op) const { return {.bytes = 2 * bytes(op.out)}; }
  Cost operator()(const PickToken& op) const { return {.bytes = bytes(op.logits)}; }

 private:
  double elements(TensorId id) const { return static_cast<double>(graph_[id].elements()); }
  double bytes(TensorId id) const { return id ? static_cast<double>(graph_[id].bytes()) : 0; }

  double operand_bytes() const {
    const Operands used = operands(op_);
    double total = 0;
    for (const TensorId id : used.all()) total += graph_[id].storage == Storage::host ? 0 : bytes(id);
    for (const TensorId id : used.updates) total += bytes(id);
    return total;
  }

  const Graph& graph_;
  const Op& op_;
};

}  // namespace

double active_experts(std::int64_t experts, std::int64_t chosen, std::int64_t tokens) {
  const auto all = static_cast<double>(experts);
  return all * (1 - std::pow(1 - static_cast<double>(chosen) / all, static_cast<double>(tokens)));
}

double mean_keys(std::int64_t position, std::int64_t queries, std::int64_t window) {
  const std::int64_t growing = window != 0 ? std::clamp<std::int64_t>(window - position, 0, queries) : queries;
  const std::int64_t keys = growing * position + growing * (growing + 1) / 2 + (queries - growing) * window;
  return static_cast<double>(keys) / static_cast<double>(queries);
}

Cost cost_of(const Graph& graph, const Op& op) { return std::visit(CostOf(graph, op), op); }

Cost cost_of(const Graph& graph, RoutineId routine) {
  Cost total;
  for (const Op& op : graph.routines.at(routine).ops) {
    const Cost cost = cost_of(graph, op);
    total.flops += cost.flops;
    total.bytes += cost.bytes;
  }
  return total;
}

}  // namespace gpubench::graph
