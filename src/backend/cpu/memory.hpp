// The memory of one program: its tensors, and one scratch area that its ops take turns to use.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <vector>

#include "gpubench/backend.hpp"

namespace gpubench::cpu {

class Memory {
 public:
  // Throws Unsupported if the tensors need more than `available` bytes.
  Memory(const Graph& graph, const CompileOptions& options, std::int64_t available);

  // Null for an empty id.
  std::byte* address(TensorId tensor) const { return tensor ? addresses_.at(tensor.index) : nullptr; }

  // Throws Unsupported if tensors and scratch together do not fit.
  void allocate_scratch(std::int64_t bytes);
  std::byte* scratch() const { return scratch_; }

 private:
  struct Free {
    void operator()(std::byte* block) const { std::free(block); }
  };
  std::byte* allocate(std::int64_t bytes);

  std::int64_t available_;
  std::int64_t tensor_bytes_ = 0;
  std::vector<std::unique_ptr<std::byte, Free>> blocks_;
  std::vector<std::byte*> addresses_;
  std::byte* scratch_ = nullptr;
};

}  // namespace gpubench::cpu
