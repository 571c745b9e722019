// The seam between what is computed and where: a backend compiles a graph into a program.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gpubench/device.hpp"
#include "gpubench/graph.hpp"
#include "gpubench/plans.hpp"

namespace gpubench {

class Team;

// A graph with its memory and plans. Everything is queued in order on one stream; calls that return data
// wait for the work before them. Any call may throw DeviceFault.
class Program {
 public:
  virtual ~Program() = default;

  // Offsets are in bytes, into the tensor as it is stored.
  virtual void write(TensorId tensor, std::int64_t offset, std::span<const std::byte> bytes) = 0;
  virtual void read(TensorId tensor, std::int64_t offset, std::span<std::byte> bytes) = 0;
  // The tensor's own memory where the host can read it in place, which saves verification a copy. Else null.
  virtual const std::byte* host_address(TensorId /*tensor*/) const { return nullptr; }
  // Sets every bit, which is NaN in each floating-point type.
  virtual void poison(TensorId tensor) = 0;
  // Whether a floating-point tensor is free of NaN and infinity. Nothing where the caller has to look for itself.
  virtual std::optional<bool> all_finite(TensorId /*tensor*/) { return std::nullopt; }

  // The first run of an op picks the fastest of its plans, on the real inputs, and poisons what the others wrote.
  // Ops with the same signature share that choice.
  virtual void run(OpRef op) = 0;
  virtual void run(RoutineId routine) = 0;
  // While this is on, each op that has another plan left runs alone and is waited for, and the observer is told of it.
  virtual void set_launch_blocking(bool /*on*/) {}

  // Queues a timestamp. Slots are small numbers chosen by the caller, and may be used again.
  virtual void mark(std::size_t slot) = 0;
  // Waits for the later mark, and for nothing else.
  virtual double seconds_between(std::size_t earlier, std::size_t later) = 0;
  // Waits for all work on the device, on whichever stream.
  virtual void finish() = 0;

  // The library algorithm or kernel that the op runs with.
  virtual std::string plan(OpRef op) const = 0;
  // Of that plan. An op that has not run picks its plan first.
  virtual Numerics numerics(OpRef /*op*/) { return {}; }
  // That plan, unless it is the op's last.
  virtual std::optional<PlanId> droppable_plan(OpRef /*op*/) const { return std::nullopt; }
  // Drops that plan for the next best. False if it was the last.
  virtual bool reject_plan(OpRef op) = 0;
  // Uses plain launches from now on. False if nothing was being replayed.
  virtual bool stop_replaying() = 0;
  // Those that a library or the device declined to run.
  virtual std::vector<DroppedPlan> refused_plans() const { return {}; }
  // Other fast paths that the device refused, in plain words.
  virtual std::vector<std::string> warnings() const = 0;
};

struct CompileOptions {
  // Gives each tensor an exact allocation of its own, so that sanitizers see a stray access.
  bool separate_tensors = false;
  // For a graph with collectives; it must outlive the program. Compiling never waits for the other ranks: the first
  // collective that runs connects them.
  Team* team = nullptr;
  // No op uses a plan of this name, unless it has no other.
  std::string excluded_plan;
  PlanObserver observer;  // Optional. It is told of each run in a race, too.
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual const DeviceInfo& device() const = 0;
  // The layout in which this device convolves fastest.
  virtual Layout image_layout(Precision precision) const = 0;
  // What a graph may occupy now, after a safety margin.
  virtual std::int64_t available_bytes() const = 0;
  // Throws Unsupported, with the reason or the numbers, for what the device lacks or cannot hold.
  // The graph and the backend must outlive the program. Tensors are 256-byte aligned and start undefined.
  virtual std::unique_ptr<Program> compile(const Graph& graph, const CompileOptions& options) = 0;
};

}  // namespace gpubench
