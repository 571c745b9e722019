#include "tests/measure/faulty_backend.hpp"

#include <map>
#include <utility>

#include "backend/cpu/cpu_backend.hpp"
#include "graph/describe.hpp"
#include "system/native_platform.hpp"

namespace gpubench::testing {
namespace {

class FaultyProgram : public Program {
 public:
  FaultyProgram(const Graph& graph, std::unique_ptr<Program> real, Script& script)
      : graph_(graph), real_(std::move(real)), script_(script) {}

  void write(TensorId id, std::int64_t at, std::span<const std::byte> bytes) override { real_->write(id, at, bytes); }
  void read(TensorId id, std::int64_t at, std::span<std::byte> bytes) override { real_->read(id, at, bytes); }
  void poison(TensorId id) override { real_->poison(id); }

  void run(OpRef op) override { run_op(op, !script_.only_when_replayed); }
  void run(RoutineId routine) override {
    for (std::size_t index = 0; index < graph_.routines[routine].ops.size(); ++index)
      run_op({routine, index}, replaying_);
    const double seconds = script_.routine_s();
    script_.now += seconds;
    device_s_ += script_.share_between_marks * seconds;
    ++script_.routines_run;
    if (script_.after_routine) script_.after_routine(graph_, *real_, routine);
  }

  void mark(std::size_t slot) override {
    if (slot == 0) script_.now += script_.wait_for_turn_s;
    marks_[slot] = device_s_;
  }
  double seconds_between(std::size_t earlier, std::size_t later) override { return marks_[later] - marks_[earlier]; }
  void finish() override {}

  std::string plan(OpRef /*op*/) const override { return "plan " + std::to_string(plan_); }
  Numerics numerics(OpRef op) override { return script_.numerics ? script_.numerics(op, plan_) : Numerics{}; }
  std::optional<PlanId> droppable_plan(OpRef op) const override {
    if (plan_ + 1 == script_.plans) return std::nullopt;
    return PlanId{graph::describe(graph_, graph_[op]), plan(op)};
  }
  bool reject_plan(OpRef /*op*/) override {
    if (plan_ + 1 == script_.plans) return false;
    ++plan_;
    return true;
  }
  bool stop_replaying() override { return script_.can_stop_replaying && std::exchange(replaying_, false); }
  std::vector<std::string> warnings() const override { return {}; }

 private:
  void run_op(OpRef op, bool damaged) {
    real_->run(op);
    if (!damaged || plan_ >= script_.damaged_plans) return;
    for (const TensorId id : graph::operands(graph_[op]).writes) {
      if (graph_[id].name != script_.victim) continue;
      float value = 0;
      const std::int64_t offset = graph_[id].bytes() - 4;
      real_->read(id, offset, std::as_writable_bytes(std::span(&value, 1)));
      value = script_.damage(value);
      real_->write(id, offset, std::as_bytes(std::span(&value, 1)));
    }
  }

  const Graph& graph_;
  std::unique_ptr<Program> real_;
  Script& script_;
  std::map<std::size_t, double> marks_;
  double device_s_ = 0;
  int plan_ = 0;
  bool replaying_ = true;
};

class FaultyBackend : public Backend {
 public:
  explicit FaultyBackend(Script& script) : script_(script) {}
  const DeviceInfo& device() const override { return device_; }
  Layout image_layout(Precision precision) const override { return real_->image_layout(precision); }
  std::int64_t available_bytes() const override { return real_->available_bytes(); }
  std::unique_ptr<Program> compile(const Graph& graph, const CompileOptions& options) override {
    return std::make_unique<FaultyProgram>(graph, real_->compile(graph, options), script_);
  }

 private:
  Script& script_;
  DeviceInfo device_{.id = "cuda:0", .compute_capability = 90};
  Platform platform_ = system::native_platform();
  std::unique_ptr<Backend> real_ = cpu::open_backend(platform_);
};

}  // namespace

std::unique_ptr<Backend> faulty_backend(Script& script) { return std::make_unique<FaultyBackend>(script); }

}  // namespace gpubench::testing
