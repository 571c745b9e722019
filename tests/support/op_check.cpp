#include "tests/support/op_check.hpp"

#include <algorithm>

#include "gpubench/errors.hpp"
#include "graph/describe.hpp"
#include "reference/device_tensor.hpp"
#include "reference/reference.hpp"
#include "tests/support/test_device.hpp"

namespace gpubench::testing {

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

::testing::AssertionResult OpCheck::run() {
  try {
    program_ = test_backend().compile(graph_, {.separate_tensors = true});
  } catch (const Unsupported& reason) {
    skipped_ = reason.what();
    // Every device has fp32 in the layout that it asks for, so that no test can pass by skipping everything.
    const bool plain = std::ranges::all_of(graph_.tensors, [](const Tensor& tensor) {
      return (tensor.dtype == DType::f32 || tensor.dtype == DType::i32) &&
             (tensor.shape.size() != 4 || tensor.layout == test_backend().image_layout(Precision::fp32));
    });
    const bool names_tf32 = skipped_.find("tf32") != std::string::npos;
    return plain && !names_tf32 ? ::testing::AssertionFailure() << skipped_ : ::testing::AssertionSuccess();
  }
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
          return ::testing::AssertionFailure()
                 << signature(graph_, graph_[op]) << " with plan '" << program_->plan(op) << "': " << verdict.mismatch;
        }
      } while (under_test && program_->reject_plan(op));
    }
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
    if (!check.run() || check.skipped().empty()) types.push_back(type);
  }
  return types;
}

}  // namespace gpubench::testing
