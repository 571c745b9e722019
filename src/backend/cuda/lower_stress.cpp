// The ops of `peak`, `latency` and a burn-in.
#include <fmt/format.h>

#include "backend/cuda/lowering.hpp"
#include "backend/cuda/runtime.hpp"
#include "backend/cuda/setup_problems.hpp"
#include "gpubench/errors.hpp"
#include "kernels/bit_checks.hpp"
#include "kernels/product_loop.hpp"

namespace gpubench::cuda {
namespace {

kernels::LoopInstruction instruction_for(const LoopUnit& unit, int capability) {
  const int compiled = kernels::compiled_capability(capability);
  const kernels::LoopInstruction instruction = kernels::loop_instruction(unit, capability);
  const std::string what =
      fmt::format("{} on {} cores", name_of(unit.precision), unit.tensor_cores ? "tensor" : "ordinary");
  if (instruction.name == nullptr) {
    throw Unsupported(
        fmt::format("there is no loop for {}; try unit={}", what, unit.tensor_cores ? "vector" : "tensor"));
  }
  if (capability < instruction.first_capability) {
    throw Unsupported(fmt::format("{} needs compute capability {} or newer, and this card has {}", what,
                                  capability_name(instruction.first_capability), capability_name(capability)));
  }
  // There the compiler emulates it with fp16 products, and then leaves out those that repeat.
  if (unit.precision == Precision::fp8 && capability >= 90 && capability < 120) {
    throw Unsupported("mma.sync does not reach this card's fp8 units; gemm dtype=fp8 measures them");
  }
  if (compiled < instruction.first_capability) {
    throw Unsupported(
        fmt::format("this build has no code for {}; build for compute capability {} with CUDA 12.4 or newer", what,
                    capability_name(capability)));
  }
  return instruction;
}

}  // namespace

Plans lower(Lowering& /*context*/, const Wait& /*op*/) {
  return {{"cudaStreamSynchronize",
           [](const Bindings& at) { check(cudaStreamSynchronize(at.queue.stream), "cudaStreamSynchronize"); }}};
}

Plans lower(Lowering& context, const ProductLoop& op) {
  const kernels::LoopInstruction instruction = instruction_for(op.unit, context.device().compute_capability);
  return {{instruction.name, [op, instruction, tiles = static_cast<int>(context[op.out].shape[0])](const Bindings& at) {
             instruction.launch(at.queue, {at.as<std::int8_t>(op.a), at.as<std::int8_t>(op.b),
                                           at.as<std::int32_t>(op.out), tiles, op.repeats});
           }}};
}

Plans lower(Lowering& context, const TestMemory& op) {
  return {{"memory test kernel", [op, bytes = context[op.words].bytes()](const Bindings& at) {
             kernels::test_memory(at.queue, {.cells = at.address(op.words),
                                             .bytes = bytes,
                                             .first_cell = op.first_cell,
                                             .key = at.as<std::uint64_t>(op.key),
                                             .tally = at.as<Tally>(op.tally),
                                             .expected = op.expected,
                                             .next = op.next,
                                             .descending = op.descending});
           }}};
}

Plans lower(Lowering& context, const CompareBits& op) {
  return {{"compare kernel", [op, bytes = context[op.x].bytes()](const Bindings& at) {
             kernels::compare_bits(at.queue, at.address(op.x), at.address(op.expected), bytes, at.as<Tally>(op.tally));
           }}};
}

}  // namespace gpubench::cuda
