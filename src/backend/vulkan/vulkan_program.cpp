#include "backend/vulkan/vulkan_program.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "backend/common/tuned_program.hpp"
#include "backend/vulkan/timestamps.hpp"
#include "graph/cost.hpp"

namespace gpubench::vulkan {
namespace {

using Step = common::Step<Plan>;

// Until a plan has been timed it is taken to be as slow as on the slowest card, so that no watchdog sees its first run.
double longest_seconds(const graph::Cost& cost) { return cost.flops / 20e9 + cost.bytes / 1e9; }

class VulkanProgram final : public common::TunedProgram<Plan> {
 public:
  VulkanProgram(const Graph& graph, Context& context, Schedule schedule, Placement placement,
                std::int64_t workspace_bytes, PlanObserver observer)
      : TunedProgram(graph, std::move(schedule), std::move(observer)),
        card_(context.card),
        device_(context.device),
        queue_(context.queue),
        tensors_(graph, device_, context.allocator, queue_, context.staging, std::move(placement)),
        state_(context.allocator.allocate(schedule_.state_bytes(), Place::device)),
        workspace_(context.allocator.allocate(workspace_bytes, Place::device)),
        flag_(context.allocator.allocate(sizeof(std::uint32_t), Place::device)),
        workspace_bytes_(workspace_bytes),
        marks_(device_, queue_),
        stopwatch_(device_, queue_) {
    for (RoutineId routine = 0; routine < graph.routines.size(); ++routine) {
      std::vector<bool> uses_workspace;
      for (OpRef op{routine, 0}; within_routine(op); ++op.index) {
        const Step& step = schedule_[op];
        prepared_[&step].op = op;
        uses_workspace.push_back(std::ranges::max(step.plans, {}, &Plan::workspace_bytes).workspace_bytes > 0);
      }
      routines_.push_back(
          {barriers_of(graph.routines[routine], tensors_.extents(), uses_workspace), graph.routines[routine].replay});
    }
  }

  ~VulkanProgram() override {
    queue_.drain();  // Queued work may still use the memory.
    for (RoutineState& routine : routines_) queue_.discard(routine.recording);
  }

  void write(TensorId tensor, std::int64_t offset, std::span<const std::byte> bytes) override {
    tensors_.write(tensor, offset, bytes);
  }
  void read(TensorId tensor, std::int64_t offset, std::span<std::byte> bytes) override {
    tensors_.read(tensor, offset, bytes);
  }
  void poison(TensorId tensor) override {
    queue_.barrier();
    tensors_.set_every_bit(tensor);
    queue_.barrier();  // A race ends with this, between an op's barrier and its dispatches.
    queue_.account(longest_seconds({.bytes = static_cast<double>(graph_[tensor].bytes())}));
  }

  std::optional<bool> all_finite(TensorId tensor) override {
    if (graph_[tensor].storage == Storage::host) return std::nullopt;
    std::vector<Command> commands;
    find_non_finite({.commands = &commands}, tensors_.address(tensor), graph_[tensor], flag_.address);
    zero(flag_, 0, VK_WHOLE_SIZE);
    queue_.barrier();
    record(commands, longest_seconds({.bytes = static_cast<double>(graph_[tensor].bytes())}));
    std::uint32_t found = 0;
    tensors_.read(flag_, 0, std::as_writable_bytes(std::span(&found, 1)));
    return found == 0;
  }

  void run(OpRef op) override {
    queue_.barrier();
    run_step(op);
  }

  void run(RoutineId id) override {
    RoutineState& routine = routines_.at(id);
    const auto each_op = [&](const auto& body) {
      for (OpRef op{id, 0}; within_routine(op); ++op.index) {
        if (routine.barriers[op.index]) queue_.barrier();
        body(op);
      }
    };
    if (routine.replays && routine.recording.pieces.empty() && can_record(id))
      routine.recording = queue_.record([&] { each_op([this](OpRef op) { launch(op); }); });
    if (!routine.recording.pieces.empty()) return queue_.replay(routine.recording);
    each_op([this](OpRef op) { run_step(op); });
  }

  void mark(std::size_t slot) override { marks_.mark(slot); }
  double seconds_between(std::size_t earlier, std::size_t later) override {
    return marks_.seconds_between(earlier, later);
  }
  void finish() override { queue_.wait(); }

  bool stop_replaying() override {
    const bool replaying =
        std::ranges::any_of(routines_, [](const RoutineState& routine) { return !routine.recording.pieces.empty(); });
    discard_recordings();
    for (RoutineState& routine : routines_) routine.replays = false;
    return replaying;
  }

 private:
  struct RoutineState {
    std::vector<bool> barriers;  // Before each op.
    bool replays = false;
    Recording recording;
  };
  // Of the plan that a step was last prepared for.
  struct Prepared {
    OpRef op;
    std::vector<Command> commands;
    bool on_host = false;
  };

  bool within_routine(OpRef op) const { return op.index < graph_.routines[op.routine].ops.size(); }

  bool can_record(RoutineId routine) const {
    for (OpRef op{routine, 0}; within_routine(op); ++op.index) {
      if (prepared_.at(&schedule_[op]).on_host) return false;
    }
    return every_op_has_run(routine);
  }

  void synchronize() override { queue_.wait(); }
  void check_device() override { queue_.wait(); }
  void discard_recordings() override {
    queue_.wait();
    for (RoutineState& routine : routines_) queue_.discard(routine.recording);
  }

  void zero(const Buffer& buffer, VkDeviceSize offset, VkDeviceSize bytes) {
    queue_.barrier();
    device_.api().vkCmdFillBuffer(queue_.commands(), buffer.handle, offset, bytes, 0);
  }

  void prepare(const Step& step, const Plan& plan) override {
    std::vector<Command> commands;
    // A plan's workspace ends where the buffer does, so that validation sees an overrun.
    plan.launch({.address_of = [this](TensorId tensor) { return tensors_.address(tensor); },
                 .workspace = workspace_.address + workspace_bytes_ - graph::aligned_size(plan.workspace_bytes),
                 .state = state_.address + step.state_offset,
                 .commands = &commands});
    Prepared& prepared = prepared_.at(&step);
    prepared.on_host = false;
    for (const Command& command : commands) {
      if (const auto* dispatch = std::get_if<Dispatch>(&command.work)) device_.pipeline(dispatch->kernel);
      if (std::holds_alternative<HostWork>(command.work)) prepared.on_host = true;
    }
    prepared.commands = std::move(commands);
    if (step.state_bytes == 0) return;
    zero(state_, step.state_offset, graph::aligned_size(step.state_bytes));
    queue_.barrier();
  }

  void launch(OpRef op) override {
    const Step& step = schedule_[op];
    const Prepared& prepared = prepared_.at(&step);
    const auto known = seconds_.find({step.choice.get(), step.chosen()});
    if (known != seconds_.end() || prepared.on_host)
      return record(prepared.commands, prepared.on_host ? 0 : known->second);
    run_timed(step, step.chosen());
  }

  std::function<double(std::size_t)> plan_timer(const Step& step) override {
    return [this, &step](std::size_t plan) {
      if (const std::int64_t bytes = std::min(eviction_bytes(card_), workspace_bytes_); bytes > 0)
        zero(workspace_, 0, bytes);
      return run_timed(step, plan);
    };
  }

  // The time tells how finely the plan's work must be cut into submissions from now on.
  double run_timed(const Step& step, std::size_t plan) {
    const Prepared& prepared = prepared_.at(&step);
    const auto [known, is_new] =
        seconds_.try_emplace({step.choice.get(), plan}, longest_seconds(graph::cost_of(graph_, graph_[prepared.op])));
    // Some drivers finish compiling at a pipeline's first dispatch, even if that is empty.
    for (const Command& command : prepared.commands) {
      if (const auto* dispatch = std::get_if<Dispatch>(&command.work); dispatch != nullptr && is_new)
        record_slice(*dispatch, 0, 0);
    }
    stopwatch_.mark(0);
    queue_.barrier();
    record(prepared.commands, known->second);
    stopwatch_.mark(1);
    return known->second = stopwatch_.seconds_between(0, 1);
  }

  // The commands of one plan, which take about this long together.
  void record(const std::vector<Command>& commands, double seconds) {
    constexpr double kShortestCommandSeconds = 2e-6;
    const auto slices = static_cast<std::int64_t>(std::max(std::ceil(seconds / kSubmissionSeconds), 1.0));
    // Any one command may take nearly all the time.
    const double slice_seconds =
        std::max(seconds / static_cast<double>(slices > 1 ? slices : std::max<std::int64_t>(std::ssize(commands), 1)),
                 kShortestCommandSeconds);
    const auto in_slices = [&](std::int64_t count, std::int64_t fewest, std::int64_t most, const auto& body) {
      const std::int64_t size = std::min(round_up(divide_up(count, slices), fewest), most);
      for (std::int64_t first = 0; first < count; first += size) {
        const std::int64_t own = std::min(size, count - first);
        body(first, own);
        queue_.account(slice_seconds * static_cast<double>(own * slices) / static_cast<double>(count));
      }
    };
    for (const Command& command : commands) {
      if (&command != commands.data() && !command.alongside) queue_.barrier();
      if (const auto* dispatch = std::get_if<Dispatch>(&command.work)) {
        in_slices(dispatch->groups, 4 * std::max(card_.sm_count, 1),
                  device_.physical().properties.limits.maxComputeWorkGroupCount[0],
                  [&](std::int64_t first, std::int64_t groups) { record_slice(*dispatch, first, groups); });
      } else if (const auto* copy = std::get_if<Copy>(&command.work)) {
        in_slices(graph_[copy->from].bytes(), 1 << 20, INT64_MAX,
                  [&](std::int64_t first, std::int64_t bytes) { tensors_.copy(copy->from, copy->to, first, bytes); });
      } else {
        queue_.wait();
        std::get<HostWork>(command.work)(*this);
        queue_.barrier();
      }
    }
  }

  void record_slice(const Dispatch& dispatch, std::int64_t first_group, std::int64_t groups) {
    std::array<std::uint32_t, kMostArgumentBytes / sizeof(std::uint32_t)> arguments{};
    std::ranges::copy(dispatch.arguments, arguments.begin());
    arguments[0] = Word(first_group).value;
    const DeviceApi& api = device_.api();
    VkCommandBuffer commands = queue_.commands();
    api.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, device_.pipeline(dispatch.kernel));
    api.vkCmdPushConstants(commands, device_.layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof arguments,
                           arguments.data());
    api.vkCmdDispatch(commands, groups, 1, 1);
  }

  const DeviceInfo& card_;
  Device& device_;
  Queue& queue_;
  TensorMemory tensors_;
  Buffer state_, workspace_, flag_;
  std::int64_t workspace_bytes_;
  Timestamps marks_, stopwatch_;
  std::vector<RoutineState> routines_;
  std::map<const Step*, Prepared> prepared_;
  std::map<std::pair<const common::Choice*, std::size_t>, double> seconds_;  // Of each plan that has run.
};

}  // namespace

std::unique_ptr<Program> make_program(const Graph& graph, Context& context, Schedule schedule, Placement placement,
                                      std::int64_t workspace_bytes, PlanObserver observer) {
  return std::make_unique<VulkanProgram>(graph, context, std::move(schedule), std::move(placement), workspace_bytes,
                                         std::move(observer));
}

}  // namespace gpubench::vulkan
