#include "backend/cuda/cuda_program.hpp"

#include <fmt/format.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <utility>

#include "backend/common/tuned_program.hpp"
#include "backend/cuda/finite_check.hpp"
#include "backend/cuda/plan_timer.hpp"
#include "backend/cuda/tensor_memory.hpp"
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

using Step = common::Step<Plan>;

class CudaProgram final : public common::TunedProgram<Plan> {
 public:
  CudaProgram(const Graph& graph, const DeviceInfo& card, Streams& streams, Schedule schedule,
              std::unique_ptr<Collectives> collectives, const graph::MemoryPlan& memory, std::int64_t workspace_bytes,
              PlanObserver observer)
      : TunedProgram(graph, std::move(schedule), std::move(observer)),
        card_(card),
        streams_(streams),
        collectives_(std::move(collectives)),
        tensors_(graph, memory, streams),
        state_(allocate_on_device(schedule_.state_bytes())),
        workspace_(allocate_on_device(workspace_bytes)),
        workspace_bytes_(workspace_bytes),
        finite_check_(card, streams),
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
    run_op(op);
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
    for (OpRef op{routine, 0}; within_routine(op); ++op.index) run_op(op);
  }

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

  bool stop_replaying() override {
    const bool replaying = std::ranges::any_of(replays_, [](const Replay& replay) { return replay.graph != nullptr; });
    for (Replay& replay : replays_) replay = {};
    return replaying;
  }

  std::vector<std::string> warnings() const override {
    std::vector<std::string> all = TunedProgram::warnings();
    all.insert(all.begin(), warnings_.begin(), warnings_.end());
    return all;
  }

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

  void run_op(OpRef op) {
    if (needs_team(op)) collectives_->connect();
    if (std::holds_alternative<Wait>(graph_[op])) streams_.settle();
    run_step(op);
  }

  void synchronize() override { streams_.synchronize(); }
  void check_device() override { streams_.confirm_device_is_sound(); }
  void discard_recordings() override { forget_graphs(false); }

  // A plan's workspace ends where the allocation does, so that a sanitizer sees an overrun.
  TensorBindings bind(const Step& step, const Plan& plan, cudaStream_t stream) const {
    TensorBindings at(tensors_);
    at.queue = {stream, card_.sm_count, card_.compute_capability};
    if (plan.workspace_bytes > 0)
      at.workspace = workspace_.get() + workspace_bytes_ - graph::aligned_size(plan.workspace_bytes);
    if (step.state_bytes > 0) at.state = state_.get() + step.state_offset;
    return at;
  }

  void prepare(const Step& step, const Plan& plan) override {
    const TensorBindings at = bind(step, plan, streams_.main());
    if (at.state != nullptr) check(cudaMemsetAsync(at.state, 0, step.state_bytes, streams_.main()), "cudaMemsetAsync");
    if (plan.prepare) {
      streams_.settle();
      plan.prepare(at);
    }
  }

  void queue(const Step& step, std::size_t index, cudaStream_t stream) const {
    const Plan& plan = step.plans[index];
    plan.launch(bind(step, plan, stream));
    check_launches(plan);
  }

  void launch(OpRef op) override {
    if (std::holds_alternative<Join>(graph_[op])) streams_.join();
    const Step& step = schedule_[op];
    queue(step, step.chosen(), graph::is_overlapped(graph_[op]) ? streams_.fork() : streams_.main());
  }

  std::function<double(std::size_t)> plan_timer(const Step& step) override {
    const std::span scratch(workspace_.get(), std::min(workspace_bytes_, eviction_bytes(card_)));
    const auto timer = std::make_shared<PlanTimer>(streams_, scratch, step.choice->replayed);
    return [this, &step, timer](std::size_t plan) {
      return timer->seconds(plan, [&] { queue(step, plan, streams_.main()); });
    };
  }

  // Gives the reason if it is refused.
  std::string capture(RoutineId routine, bool with_collectives) {
    try {
      replays_[routine].graph = streams_.capture([&] {
        for (OpRef op{routine, 0}; within_routine(op); ++op.index) {
          if (with_collectives || !graph::is_collective(graph_[op])) launch(op);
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

  const DeviceInfo& card_;
  Streams& streams_;
  std::unique_ptr<Collectives> collectives_;
  TensorMemory tensors_;
  DeviceMemory state_, workspace_;
  std::int64_t workspace_bytes_;
  FiniteCheck finite_check_;
  std::vector<Replay> replays_;
  std::vector<Event> marks_;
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
