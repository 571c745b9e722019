// A case of the `llm` workload, run on the test device.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "gpubench/quantized.hpp"
#include "tests/support/model_files.hpp"
#include "tests/support/test_device.hpp"

namespace gpubench::testing {

// A job after its set-up and one iteration.
class Generated {
 public:
  explicit Generated(const std::vector<std::string>& words) : job(llm_job(llm_case(words), test_backend().device())) {
    program_ = test_backend().compile(job.graph, {.separate_tensors = true});
    job.load(*program_, [] {});
    for (const RoutineId routine : job.setup) program_->run(routine);
    reset();
    iterate();
  }

  void reset() const {
    for (const RoutineId routine : job.reset) program_->run(routine);
  }

  void iterate() {
    logits.clear();
    for (const RoutineId routine : job.steps.at(0)) {
      program_->run(routine);
      const auto* pick = std::get_if<PickToken>(&job.graph.routines[routine].ops.back());
      if (pick != nullptr) logits.push_back(row<float>(pick->logits, 0));
    }
  }

  template <class T>
  std::vector<T> row(TensorId tensor, std::int64_t index) const {
    const std::int64_t bytes = row_bytes(job.graph[tensor].dtype, job.graph[tensor].columns());
    std::vector<T> values(bytes / sizeof(T));
    program_->read(tensor, index * bytes, std::as_writable_bytes(std::span(values)));
    return values;
  }

  std::vector<std::int32_t> continuation() const {
    const std::vector<std::int32_t> all = row<std::int32_t>(job.generation->tokens, 0);
    return {all.begin() + job.generation->first, all.begin() + job.generation->first + job.generation->count};
  }

  Program& program() const { return *program_; }

  TensorId named(const std::string& name) const {
    const auto& tensors = job.graph.tensors;
    return {static_cast<std::int32_t>(std::ranges::find(tensors, name, &Tensor::name) - tensors.begin())};
  }

  Job job;
  std::vector<std::vector<float>> logits;  // Of the first sequence, for each token picked.

 private:
  std::unique_ptr<Program> program_;
};

inline double largest_difference(const std::vector<float>& a, const std::vector<float>& b) {
  double largest = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double difference = std::abs(a[i] - b.at(i));
    if (std::isnan(difference)) return difference;
    largest = std::max(largest, difference);
  }
  return largest;
}

}  // namespace gpubench::testing
