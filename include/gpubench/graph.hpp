// A graph is data: tensors, and routines of ops over them. Routines share the persistent tensors.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gpubench/ops.hpp"
#include "gpubench/tensor.hpp"

namespace gpubench {

using RoutineId = std::size_t;

struct Routine {
  std::string name;
  bool replay = false;  // Record its launches once, and replay them as one.
  std::vector<Op> ops;
};

struct OpRef {
  RoutineId routine = 0;
  std::size_t index = 0;
};

// A second card in the same host.
struct PeerCard {
  int index = 0;        // Of a device of the same driver.
  bool direct = false;  // Else copies pass through the host's memory.
};

struct Graph {
  std::vector<Tensor> tensors;
  std::vector<Routine> routines;
  std::optional<PeerCard> peer;

  // Adding a tensor invalidates the references that these return.
  const Tensor& operator[](TensorId id) const { return tensors.at(static_cast<std::size_t>(id.index)); }
  const Op& operator[](OpRef op) const { return routines.at(op.routine).ops.at(op.index); }

  TensorId add_tensor(Tensor tensor);
  RoutineId add_routine(std::string name, bool replay = false);
  void append(RoutineId routine, Op op);
};

}  // namespace gpubench
