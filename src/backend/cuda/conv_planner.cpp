#include "backend/cuda/conv_planner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "backend/cuda/conv_graph.hpp"
#include "backend/cuda/conv_numerics.hpp"
#include "gpubench/errors.hpp"
#include "graph/describe.hpp"

namespace gpubench::cuda {
namespace {

constexpr std::int64_t kSmallWorkspaceBytes = std::int64_t{64} << 20;
constexpr std::int64_t kLargeWorkspaceBytes = std::int64_t{512} << 20;

std::string algorithm_of(const Numerics& numerics) {
  if (numerics.winograd_tile > 0) return fmt::format(", Winograd {0}x{0}", numerics.winograd_tile);
  if (numerics.fft) return ", FFT";
  return numerics.reduced_precision_reduction ? ", reduced-precision reduction" : "";
}

class Planner {
 public:
  Planner(const CudnnApi& api, const ConvTarget& target, const Graph& graph, const Conv& op, int most)
      : api_(api),
        handle_(std::get_if<cudnnHandle_t>(&target)),
        properties_(std::get_if<Descriptor>(&target)),
        operations_(api, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR),
        graph_(graph),
        op_(op),
        // An engine may keep a transposed copy of each tensor.
        budget_(std::max(kLargeWorkspaceBytes, 2 * (graph[op.x].bytes() + graph[op.w].bytes() + graph[op.y].bytes()))),
        most_(most) {
    operations_.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, describe_operations(api, graph, op));
    if (handle_ != nullptr) operations_.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, *handle_);
    operations_.finalize();
  }

  std::vector<ConvPlan> plan() && {
    search(CUDNN_HEUR_MODE_A, "choice");
    // Fallbacks are general and can be slow. They race if there is no favourite, and one stands behind a lone one.
    const std::size_t favourites = plans_.size();
    if (favourites > 0) most_ = std::min(most_, favourites == 1 ? 2 : 1);
    if (!done()) search(CUDNN_HEUR_MODE_FALLBACK, "fallback");
    for (std::size_t i = favourites; favourites > 0 && i < plans_.size(); ++i) plans_[i].last_resort = true;
    if (generic_ && (!generic_->last_resort || plans_.size() < 2 || !has_frugal_plan())) plans_.push_back(*generic_);
    if (plans_.empty()) throw PlanRefused(last_refusal_);
    return std::move(plans_);
  }

 private:
  bool full() const { return std::ssize(plans_) >= most_; }
  bool has_frugal_plan() const {
    return std::ranges::any_of(plans_, [](auto& plan) { return plan.workspace_bytes <= kSmallWorkspaceBytes; });
  }
  bool done() const { return full() && has_frugal_plan(); }

  std::vector<Descriptor> configurations(cudnnBackendHeurMode_t mode) {
    try {
      Descriptor heuristic(api_, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
      heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, operations_)
          .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
      if (properties_ != nullptr) heuristic.set(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, *properties_);
      heuristic.finalize();
      return heuristic.children(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                                heuristic.count(CUDNN_ATTR_ENGINEHEUR_RESULTS));
    } catch (const PlanRefused& refusal) {
      last_refusal_ = refusal.what();
      return {};
    }
  }

  void search(cudnnBackendHeurMode_t mode, std::string_view list_name) {
    const std::vector<Descriptor> list = configurations(mode);
    for (std::size_t rank = 0; rank < list.size() && !done(); ++rank) {
      try {
        consider(list[rank], fmt::format("cuDNN {} {}", list_name, rank + 1), mode == CUDNN_HEUR_MODE_A && rank == 0);
      } catch (const PlanRefused& refusal) {  // A listed engine may still decline the problem.
        last_refusal_ = refusal.what();
      }
    }
  }

  void consider(const Descriptor& configuration, const std::string& name, bool first_choice) {
    const Descriptor engine =
        configuration.children(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
    const std::uint64_t notes = engine.flags(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE);
    const std::optional<Numerics> numerics = accepted_numerics(notes, graph_, op_);
    if (!numerics) return;
    // Compiling one takes up to seconds, which only the favourite is worth: a model has dozens of convolutions.
    const bool compiles = has_note(engine.flags(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE),
                                   CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION);
    if (compiles && !plans_.empty()) return;
    const std::int64_t index = engine.integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX);
    const bool generic = index == 0 && !compiles;
    if (generic && generic_) return;

    Descriptor plan(api_, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
    if (handle_ != nullptr) plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, *handle_);
    if (properties_ != nullptr) plan.set(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, *properties_);
    const std::int64_t workspace = plan.finalize().integer(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
    if (workspace > (full() ? kSmallWorkspaceBytes : budget_)) return;
    ConvPlan found{.name = fmt::format("{} (engine {}{})", name, index, algorithm_of(*numerics)),
                   .plan = plan,
                   .workspace_bytes = workspace,
                   .tensor_cores = has_note(notes, CUDNN_NUMERICAL_NOTE_TENSOR_CORE),
                   .last_resort = generic && (!first_choice || op_.bias),
                   .numerics = *numerics};
    if (generic) {
      generic_ = std::move(found);
    } else {
      plans_.push_back(std::move(found));
    }
  }

  const CudnnApi& api_;
  const cudnnHandle_t* handle_;
  const Descriptor* properties_;
  Descriptor operations_;
  const Graph& graph_;
  const Conv& op_;
  std::int64_t budget_;
  int most_;
  std::vector<ConvPlan> plans_;
  // Engine 0 takes any problem, but may need seconds for one run. It races only as cuDNN's first choice
  // for a plain convolution: with an epilogue it comes first just because no other engine has that epilogue.
  std::optional<ConvPlan> generic_;
  std::string last_refusal_ = "none keeps the precision that was asked for within a reasonable workspace";
};

}  // namespace

std::vector<ConvPlan> plan_convolution(const CudnnApi& api, const ConvTarget& target, const Graph& graph,
                                       const Conv& op, int most) {
  try {
    return Planner(api, target, graph, op, most).plan();
  } catch (const PlanRefused& refusal) {
    throw Unsupported(fmt::format("cuDNN {} has no engine for {} on this card: {}", api.version_name(),
                                  graph::describe(graph, op), refusal.what()));
  }
}

}  // namespace gpubench::cuda
