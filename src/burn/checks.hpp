// The two loads of a burn-in. Each queues a batch of work and then collects what the device found in it.
// Neither ever tries again: a wrong answer is the finding.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>

#include "gpubench/backend.hpp"

namespace gpubench::burn {

// Square matrix products, each compared bit for bit with a copy that was checked against the fp64 reference. Two
// different products take turns on one output, so one that is not computed shows as well.
class ProductCheck {
 public:
  // Takes about an eighth of `memory_bytes`. Throws Unsupported.
  ProductCheck(Backend& backend, Precision precision, std::int64_t memory_bytes);
  ProductCheck(const ProductCheck&) = delete;
  ProductCheck& operator=(const ProductCheck&) = delete;
  ~ProductCheck() = default;

  // Makes the two copies. Throws CaseFailed if one is wrong.
  void verify();
  void queue(std::int64_t products);
  // The seconds that one product took, without its comparison. Throws CaseFailed if work was left out.
  double collect();

  std::int64_t size() const { return size_; }
  double flops() const { return 2.0 * size_ * size_ * size_; }
  std::int64_t memory_bytes() const;
  std::int64_t products() const { return products_; }
  std::int64_t errors() const { return static_cast<std::int64_t>(tally_.wrong); }
  std::string plan() const { return program_->plan({multiply_[0], 0}); }
  std::string finding() const;  // Empty without errors.

 private:
  std::int64_t size_;
  Graph graph_;
  RoutineId setup_ = 0, copies_ = 0;
  std::array<RoutineId, 2> multiply_{}, compare_{};
  TensorId output_, tally_tensor_;
  std::unique_ptr<Program> program_;
  std::int64_t queued_ = 0, products_ = 0;
  Tally tally_;
};

// Rounds of patterns over a block of memory: each cell's own address, moving inversions of a constant, and random
// bits. Each is written everywhere before any of it is read back, and each is followed by its inverse.
class MemoryCheck {
 public:
  // Takes at most `memory_bytes`. Throws Unsupported.
  MemoryCheck(Backend& backend, std::int64_t memory_bytes);
  MemoryCheck(const MemoryCheck&) = delete;
  MemoryCheck& operator=(const MemoryCheck&) = delete;
  ~MemoryCheck() = default;

  // A step is one pattern over one piece of the block. A batch stops short at the end of a round.
  void queue(std::int64_t steps);
  // Throws CaseFailed if work was left out.
  void collect();

  std::int64_t tested_bytes() const { return bytes_; }
  std::int64_t rounds() const { return rounds_; }
  std::int64_t errors() const { return static_cast<std::int64_t>(tally_.wrong); }
  std::string finding() const;  // Empty without errors.

 private:
  std::int64_t bytes_;
  Graph graph_;
  RoutineId round_ = 0;
  TensorId key_, tally_tensor_;
  std::unique_ptr<Program> program_;
  std::size_t next_step_ = 0;
  std::int64_t rounds_ = 0, words_due_ = 0;
  Tally tally_;
};

}  // namespace gpubench::burn
