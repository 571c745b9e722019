#include "backend/cuda/cuda_program.hpp"

#include <fmt/format.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "backend/cuda/finite_check.hpp"
#include "backend/cuda/plan_timer.hpp"
#include "backend/cuda/tensor_memory.hpp"
#include "backend/cuda/tuning.hpp"
#include "gpubench/errors.hpp"
#include "graph/describe.hpp"

namespace gpubench::cuda {
namespace {

// Names a span of launches in Nsight. Without a profiler it costs a branch.
class ProfilerRange {
 public:
  explicit ProfilerRange(const std::string& name) { nvtxRangePushA(name.c_str()); }
  ~ProfilerRange() { nvtxRangePop(); }
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
};

struct TensorBindings final : Bindings {
  explicit TensorBindings(const TensorMemory& memory) : tensors(memory) {}
  void* address(TensorId tensor) const override { return tensors.address(tensor); }
  const TensorMemory& tensors;
};

void check_launches(const Plan& plan) {
  const cudaError_t status = cudaGetLastError();
  if (status == cudaErrorLaunchOutOfResources || status == cudaErrorInvalidConfiguration ||
      status == cudaErrorInvalidValue) {
    throw PlanRefused(describe(status));
  }
  check(status, plan.name);
}

class CudaProgram final : public Program {
 public:
  CudaProgram(const Graph& graph, const DeviceInfo& card, Streams& streams, Schedule schedule,
              std::unique_ptr<Collectives> collectives, const graph::MemoryPlan& memory, std::int64_t workspace_bytes,
              PlanObserver observer)
      : graph_(graph),
        card_(card),
        streams_(streams),
        schedule_(std::move(schedule)),
        collectives_(std::move(collectives)),
        tensors_(graph, memory, streams),
        state_(allocate_on_device(schedule_.state_bytes())),
        workspace_(allocate_on_device(workspace_bytes)),
        workspace_bytes_(workspace_bytes),
        finite_check_(card, streams),
        observer_(std::move(observer)),
        replays_(graph.routines.size()) {
    for (RoutineId routine = 0; routine < replays_.size(); ++routine) {
      replays_[routine].wanted = graph.routines[routine].replay && !graph.routines[routine].ops.empty();
      replays_[routine].with_team =
          collectives_ && std::ranges::any_of(graph.routines[routine].ops, graph::is_collective);
    }
  }

  ~CudaProgram() override {
    replays_.clear();
    if (collectives_) collectives_->leave();
    cudaDeviceSynchronize();  // Queued work may still use the memory.
  }

  void write(TensorId tensor, std::int64_t offset, std::span<const std::byte> bytes) override {
    tensors_.write(tensor, offset, bytes);
  }
  void read(TensorId tensor, std::int64_t offset, std::span<std::byte> bytes) override {
    tensors_.read(tensor, offset, bytes);
  }
  void poison(TensorId tensor) override { tensors_.poison(tensor); }
  std::optional<bool> all_finite(TensorId id) override {
    const Tensor& tensor = graph_[id];
    if (tensor.storage == Storage::host || tensor.storage == Storage::peer) return std::nullopt;
    return finite_check_.all_finite({tensors_.address(id), tensor.dtype}, tensor.elements());
  }

  void run(OpRef op) override {
    const ProfilerRange range(schedule_[op].label);
    if (needs_team(op)) forget_graphs(true);
    run_step(op);
  }

  void run(RoutineId routine) override {
    const ProfilerRange range(graph_.routines.at(routine).name);
    Replay& replay = replays_[routine];
    if (replay.wanted && !replay.graph) replay.with_team ? capture_with_team(routine) : capture_alone(routine);
    if (replay.graph) {
      streams_.join();
      if (replay.with_team) collectives_->note_replay();
      check(cudaGraphLaunch(replay.graph.get(), streams_.main()), "cudaGraphLaunch");
      return;
    }
    for (OpRef op{routine, 0}; within_routine(op); ++op.index) run_step(op);
  }

  void set_launch_blocking(bool on) override { launch_blocking_ = on && observer_; }

  void mark(std::size_t slot) override {
    while (marks_.size() <= slot) marks_.push_back(make_event());
    streams_.join();  // No work may escape the timing.
    record(marks_[slot]);
  }
  double seconds_between(std::size_t earlier, std::size_t later) override {
    streams_.settle(marks_.at(later));
    return cuda::seconds_between(marks_.at(earlier), marks_.at(later));
  }
  void finish() override {
    streams_.settle();
    check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  }

  std::string plan(OpRef op) const override { return schedule_[op].plans[schedule_[op].chosen()].name; }

  Numerics numerics(OpRef op) override {
    const Step& step = schedule_[op];
    if (!step.choice->tuned) tune(op);
    return step.plans[step.chosen()].numerics;
  }

  bool reject_plan(OpRef op) override {
    std::vector<std::size_t>& ranking = schedule_[op].choice->ranking;
    if (ranking.size() == 1) return false;
    ranking.erase(ranking.begin());
    forget_graphs(false);
    return true;
  }

  std::optional<PlanId> droppable_plan(OpRef op) const override {
    const Step& step = schedule_[op];
    return step.choice->ranking.size() > 1 ? std::optional(step.id_of(step.chosen())) : std::nullopt;
  }

  bool stop_replaying() override {
    const bool replaying = std::ranges::any_of(replays_, [](const Replay& replay) { return replay.graph != nullptr; });
    for (Replay& replay : replays_) replay = {};
    return replaying;
  }

  std::vector<DroppedPlan> refused_plans() const override { return refused_; }
  std::vector<std::string> warnings() const override { return warnings_; }

 private:
  struct Replay {
    bool wanted = false;
    bool with_team = false;
    GraphExec graph;
  };

  bool within_routine(OpRef op) const { return op.index < graph_.routines[op.routine].ops.size(); }
  void record(const Event& event) { check(cudaEventRecord(event.get(), streams_.main()), "cudaEventRecord"); }

  bool needs_team(OpRef op) const { return collectives_ && graph::is_collective(graph_[op]); }

  // One member may reject a plan, but all must drop a shared graph together. They do at the next collective that runs
  // by itself, as verification then begins again.
  void forget_graphs(bool with_team) {
    for (Replay& replay : replays_) {
      if (replay.with_team == with_team) replay.graph.reset();
    }
  }

  void run_step(OpRef op) {
    if (needs_team(op)) collectives_->connect();
    if (std::holds_alternative<Wait>(graph_[op])) streams_.settle();
    Step& step = schedule_[op];
    if (!step.choice->tuned) tune(op);
    while (true) {
      try {
        const auto run_plan = [&] {
          prepare(step, step.chosen());
          launch_in_order(op);
        };
        return launch_blocking_ && droppable_plan(op) ? run_alone(step, step.chosen(), run_plan) : run_plan();
      } catch (const PlanRefused& refusal) {
        note_refusal(step, step.chosen(), refusal);
        if (!reject_plan(op)) give_up(step, refusal);
      }
    }
  }

  // With nothing else on the card, so that a fault or a hang meanwhile is this plan's.
  void run_alone(const Step& step, std::size_t plan, const std::function<void()>& run_plan) {
    const auto report = [this](const std::optional<PlanId>& id) {
      if (observer_) observer_(id);
    };
    streams_.synchronize();
    report(step.id_of(plan));
    try {
      run_plan();
      streams_.synchronize();
    } catch (const DeviceFault&) {
      throw;
    } catch (...) {
      streams_.confirm_device_is_sound();
      report(std::nullopt);
      throw;
    }
    report(std::nullopt);
  }

  // A plan's workspace ends where the allocation does, so that a sanitizer sees an overrun.
  TensorBindings bind(const Step& step, const Plan& plan, cudaStream_t stream) const {
    TensorBindings at(tensors_);
    at.queue = {stream, card_.sm_count, card_.compute_capability};
    if (plan.workspace_bytes > 0)
      at.workspace = workspace_.get() + workspace_bytes_ - graph::aligned_size(plan.workspace_bytes);
    if (step.state_bytes > 0) at.state = state_.get() + step.state_offset;
    return at;
  }

  void prepare(Step& step, std::size_t index) {
    if (step.prepared_for == index) return;
    const Plan& plan = step.plans[index];
    const TensorBindings at = bind(step, plan, streams_.main());
    if (at.state != nullptr) check(cudaMemsetAsync(at.state, 0, step.state_bytes, streams_.main()), "cudaMemsetAsync");
    if (plan.prepare) {
      streams_.settle();
      plan.prepare(at);
    }
    step.prepared_for = index;
  }

  void launch(const Step& step, std::size_t index, cudaStream_t stream) const {
    const Plan& plan = step.plans[index];
    plan.launch(bind(step, plan, stream));
    check_launches(plan);
  }

  void launch_in_order(OpRef op) {
    if (std::holds_alternative<Join>(graph_[op])) streams_.join();
    const Step& step = schedule_[op];
    launch(step, step.chosen(), graph::is_overlapped(graph_[op]) ? streams_.fork() : streams_.main());
  }

  void tune(OpRef op) {
    Step& step = schedule_[op];
    std::vector<std::size_t> ranking, reserves;
    for (const std::size_t plan : step.choice->ranking)
      (step.plans[plan].last_resort ? reserves : ranking).push_back(plan);
    std::optional<PlanRefused> last_refusal;
    if (ranking.size() > 1) {
      const auto evicted = static_cast<std::size_t>(std::min(workspace_bytes_, eviction_bytes(card_)));
      PlanTimer timer(streams_, {workspace_.get(), evicted}, step.choice->replayed);
      const auto time_plan = [&](std::size_t plan) {
        std::optional<double> seconds;
        try {
          run_alone(step, plan, [&] {
            prepare(step, plan);
            seconds = timer.seconds(plan, [&] { launch(step, plan, streams_.main()); });
          });
        } catch (const PlanRefused& refusal) {
          note_refusal(step, plan, last_refusal.emplace(refusal));
        }
        return seconds;
      };
      at_mean_depth(op, [&] { ranking = rank_plans(ranking, time_plan); });
      // Or a winner that writes nothing would be verified on what another plan wrote.
      for (const TensorId output : graph::operands(graph_[op]).writes) poison(output);
    }
    ranking.insert(ranking.end(), reserves.begin(), reserves.end());
    if (ranking.empty()) give_up(step, *last_refusal);
    *step.choice = {.ranking = std::move(ranking), .tuned = true};
  }

  // Attention's time grows with the keys in the cache, of which its first run has the fewest. Its runs go on to
  // max_position, so it races halfway there. What the cache holds does not change the time.
  void at_mean_depth(OpRef op, const std::function<void()>& race) {
    const Attention* attention = std::get_if<Attention>(&graph_[op]);
    if (attention == nullptr || !attention->positions) return race();
    std::vector<std::int32_t> first(graph_[attention->positions].elements());
    read(attention->positions, 0, std::as_writable_bytes(std::span(first)));
    std::vector<std::int32_t> mean = first;
    for (std::int32_t& position : mean)
      position = std::midpoint(position, static_cast<std::int32_t>(attention->max_position));
    write(attention->positions, 0, std::as_bytes(std::span(mean)));
    race();
    write(attention->positions, 0, std::as_bytes(std::span(first)));
  }

  void note_refusal(const Step& step, std::size_t plan, const PlanRefused& refusal) {
    streams_.confirm_device_is_sound();
    refused_.push_back({step.id_of(plan), DroppedPlan::Cause::refused, refusal.what()});
  }

  [[noreturn]] void give_up(const Step& step, const PlanRefused& last) {
    refused_.clear();  // No other plan ran in their place.
    const std::string reason =
        fmt::format("every plan for {} was refused, the last because {}", step.label, last.what());
    if (last.out_of_memory) throw Unsupported("out of memory: " + reason);
    throw CaseFailed(reason);
  }

  // Tuning, preparing and a kernel's first launch all do things that a capture forbids.
  bool every_op_has_run(RoutineId routine) const {
    for (OpRef op{routine, 0}; within_routine(op); ++op.index) {
      if (schedule_[op].prepared_for != schedule_[op].chosen()) return false;
    }
    return true;
  }

  // Gives the reason if it is refused.
  std::string capture(RoutineId routine, bool with_collectives) {
    try {
      replays_[routine].graph = streams_.capture([&] {
        for (OpRef op{routine, 0}; within_routine(op); ++op.index) {
          if (with_collectives || !graph::is_collective(graph_[op])) launch_in_order(op);
        }
      });
      return "";
    } catch (const TeamBroken& failure) {
      throw TeamBroken(fmt::format("while a CUDA graph was captured, which graph=false avoids, {}", failure.what()));
    } catch (const std::runtime_error& refusal) {
      streams_.confirm_device_is_sound();
      return refusal.what();
    }
  }

  void use_plain_launches(RoutineId routine, const std::string& where, const std::string& refusal) {
    replays_[routine].wanted = false;
    replays_[routine].graph.reset();
    warnings_.push_back(fmt::format("the CUDA graph for `{}` was refused{}, so plain launches were timed: {}",
                                    graph_.routines[routine].name, where, refusal));
  }

  void capture_alone(RoutineId routine) {
    if (!every_op_has_run(routine)) return;
    if (const std::string refusal = capture(routine, true); !refusal.empty()) use_plain_launches(routine, "", refusal);
  }

  // NCCL has all members capture a collective, or none. So they first rehearse without the collectives: a capture that
  // broke off on one card would leave the others' calls unmatched.
  void capture_with_team(RoutineId routine) {
    if (std::ranges::count(collectives_->gather(every_op_has_run(routine) ? "ready" : "not yet"), "not yet") > 0)
      return;
    for (const bool with_collectives : {false, true}) {
      const std::vector<std::string> refusals = collectives_->gather(capture(routine, with_collectives));
      for (int rank = 0; rank < std::ssize(refusals); ++rank) {
        if (refusals[rank].empty()) continue;
        return use_plain_launches(routine, " on " + collectives_->team().name_of(rank), refusals[rank]);
      }
    }
  }

  const Graph& graph_;
  const DeviceInfo& card_;
  Streams& streams_;
  Schedule schedule_;
  std::unique_ptr<Collectives> collectives_;
  TensorMemory tensors_;
  DeviceMemory state_, workspace_;
  std::int64_t workspace_bytes_;
  FiniteCheck finite_check_;
  PlanObserver observer_;
  bool launch_blocking_ = false;
  std::vector<Replay> replays_;
  std::vector<Event> marks_;
  std::vector<DroppedPlan> refused_;
  std::vector<std::string> warnings_;
};

}  // namespace

std::unique_ptr<Program> make_program(const Graph& graph, const DeviceInfo& card, Streams& streams, Schedule schedule,
                                      std::unique_ptr<Collectives> collectives, const graph::MemoryPlan& memory,
                                      std::int64_t workspace_bytes, PlanObserver observer) {
  return std::make_unique<CudaProgram>(graph, card, streams, std::move(schedule), std::move(collectives), memory,
                                       workspace_bytes, std::move(observer));
}

}  // namespace gpubench::cuda
