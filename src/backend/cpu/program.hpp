// A graph compiled for the processor. Every op but an overlapped AllReduce has finished by the time that run()
// returns.
#pragma once

#include <functional>
#include <vector>

#include "backend/cpu/lowering.hpp"
#include "backend/cpu/memory.hpp"
#include "gpubench/backend.hpp"

namespace gpubench::cpu {

class CpuProgram final : public Program {
 public:
  CpuProgram(const Graph& graph, const CompileOptions& options, const Backend& backend, std::function<double()> now);

  void write(TensorId tensor, std::int64_t offset, std::span<const std::byte> bytes) override;
  void read(TensorId tensor, std::int64_t offset, std::span<std::byte> bytes) override;
  const std::byte* host_address(TensorId tensor) const override { return memory_.address(tensor); }
  void poison(TensorId tensor) override;

  void run(OpRef op) override;
  void run(RoutineId routine) override;

  void mark(std::size_t slot) override;
  double seconds_between(std::size_t earlier, std::size_t later) override;
  void finish() override;

  std::string plan(OpRef op) const override;
  Numerics numerics(OpRef op) override { return routines_.at(op.routine).at(op.index).numerics; }
  bool reject_plan(OpRef /*op*/) override { return false; }
  bool stop_replaying() override { return false; }
  std::vector<std::string> warnings() const override { return {}; }

 private:
  std::byte* checked_address(TensorId tensor, std::int64_t offset, std::size_t bytes) const;

  const Graph& graph_;
  std::function<double()> now_;
  Team* team_;
  Memory memory_;
  std::vector<std::vector<Step>> routines_;
  std::vector<double> marks_;
};

}  // namespace gpubench::cpu
