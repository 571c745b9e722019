// Ops whose tensors all have one shape, and whose elements do not depend on each other.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "backend/cpu/lowering.hpp"

namespace gpubench::cpu {

// The same stretch of each tensor, as floats.
struct Stretch {
  std::vector<const float*> in;
  std::vector<float*> out;
  std::int64_t size = 0;
  std::int64_t number = 0;  // Counted from the tensors' start, so it is the same with any number of threads.
};

class Elementwise {
 public:
  Elementwise(const Context& context, const std::vector<TensorId>& inputs, const std::vector<TensorId>& outputs);

  std::int64_t stretches() const { return divide_up(count_, kTile); }
  // On several threads at once.
  void run(const std::function<void(const Stretch&)>& body) const;
  Step step(void (*body)(const Stretch&)) const;

 private:
  std::vector<Reals> inputs_, outputs_;
  std::int64_t count_;
};

}  // namespace gpubench::cpu
