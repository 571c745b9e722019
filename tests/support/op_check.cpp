#include "tests/support/op_check.hpp"

#include <iostream>
#include <set>

#include "gpubench/errors.hpp"
#include "graph/describe.hpp"
#include "reference/device_tensor.hpp"
#include "reference/reference.hpp"
#include "tests/support/test_device.hpp"

namespace gpubench::testing {
namespace {

// GTEST_SKIP would label the whole test as skipped, though its other cases ran.
void show_skip(const std::string& reason) {
  static std::set<std::string> shown;
  const ::testing::TestInfo& test = *::testing::UnitTest::GetInstance()->current_test_info();
  const std::string line = std::string(test.test_suite_name()) + "." + test.name() + ", in part: " + reason;
  if (!shown.insert(line).second) return;
  std::cout << "[  SKIPPED ] " << line << '\n';
  ::testing::Test::RecordProperty("skipped_" + std::to_string(shown.size()), reason);
}

}  // namespace

TensorId OpCheck::input(DType dtype, Shape shape, Seeded values, Layout layout) {
  const std::string name = "input" + std::to_string(graph_.tensors.size());
  values.key ^= stream_key(1, name);
  return inputs_.filled(name, dtype, std::move(shape), values, layout);
}

TensorId OpCheck::input_bytes(DType dtype, Shape shape, std::span<const std::byte> bytes) {
  const TensorId tensor = inputs_.persistent("input" + std::to_string(graph_.tensors.size()), dtype, std::move(shape));
  uploads_.emplace_back(tensor, std::vector(bytes.begin(), bytes.end()));
  return tensor;
}

TensorId OpCheck::input_integers(Shape shape, const std::vector<std::int32_t>& values) {
  return input_bytes(DType::i32, std::move(shape), std::as_bytes(std::span(values)));
}

TensorId OpCheck::input_floats(Shape shape, const std::vector<float>& values) {
  return input_bytes(DType::f32, std::move(shape), std::as_bytes(std::span(values)));
}

TensorId OpCheck::output(DType dtype, Shape shape, Layout layout) {
  return ops_.persistent("output" + std::to_string(graph_.tensors.size()), dtype, std::move(shape), layout);
}

::testing::AssertionResult OpCheck::run() { return run(expected_support(test_backend().device(), graph_)); }

::testing::AssertionResult OpCheck::run(Support support) {
  const std::string& device = test_backend().device().name;
  try {
    program_ = test_backend().compile(graph_, {.separate_tensors = true});
  } catch (const Unsupported& reason) {
    skipped_ = reason.what();
    if (support == Support::required) return ::testing::AssertionFailure() << device << " must run this: " << skipped_;
    show_skip(skipped_);
    return ::testing::AssertionSuccess();
  }
  if (support == Support::refused) return ::testing::AssertionFailure() << device << " should have refused this";
  for (const auto& [tensor, bytes] : uploads_) program_->write(tensor, 0, bytes);

  const reference::Effort thorough{.elements = 4096, .terms = 1 << 22};
  for (const RoutineId routine : {inputs_.routine(), ops_.routine()}) {
    for (std::size_t index = 0; index < graph_.routines[routine].ops.size(); ++index) {
      const OpRef op{routine, index};
      const bool under_test = routine == ops_.routine();
      do {
        const reference::Verdict verdict =
            reference::run_and_check(graph_, *program_, op, under_test ? thorough : reference::Effort{});
        if (!verdict.passed()) {
          return ::testing::AssertionFailure() << graph::signature(graph_, graph_[op]) << " with plan '"
                                               << program_->plan(op) << "': " << verdict.mismatch;
        }
      } while (under_test && program_->reject_plan(op));
    }
  }
  // A library may decline what it has listed, but a launch of ours that the card refuses is our fault.
  for (const DroppedPlan& refused : program_->refused_plans()) {
    if (!refused.plan.library) return ::testing::AssertionFailure() << refused.plan.name << ": " << refused.detail;
  }
  return ::testing::AssertionSuccess();
}

std::vector<double> OpCheck::values(TensorId tensor) {
  reference::DeviceTensor stored(graph_, *program_, tensor);
  std::vector<double> all;
  for (std::int64_t index = 0; index < graph_[tensor].elements(); ++index) all.push_back(stored[index]);
  return all;
}

std::vector<DType> real_types() {
  std::vector<DType> types;
  for (const DType type : {DType::f32, DType::f16, DType::bf16}) {
    OpCheck check;
    check.add(
        Matmul{.a = check.input(type, {8, 8}), .b = check.input(type, {8, 8}), .out = check.output(type, {8, 8})});
    EXPECT_TRUE(check.run());
    if (check.skipped().empty()) types.push_back(type);
  }
  return types;
}

}  // namespace gpubench::testing
