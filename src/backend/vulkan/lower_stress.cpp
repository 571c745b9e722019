// The ops of `peak`, `latency` and a burn-in.
#include <fmt/format.h>

#include "backend/vulkan/tiling.hpp"

namespace gpubench::vulkan {
namespace {

std::optional<Unit> unit_for(const LoopUnit& loop) {
  if (loop.precision == Precision::int8) return loop.tensor_cores ? Unit::matrix_int8 : Unit::int8;
  if (loop.precision == Precision::fp16 && loop.tensor_cores)
    return loop.fp16_sum ? Unit::matrix_fp16_sums : Unit::matrix_fp16;
  if (loop.tensor_cores) return std::nullopt;
  if (loop.precision == Precision::fp16) return Unit::fp16;
  if (loop.precision == Precision::fp64) return Unit::fp64;
  return loop.precision == Precision::fp32 ? std::optional(Unit::fp32) : std::nullopt;
}

// `operands` gives all the arguments but `findings`.
Plan checking_plan(const char* name, shaders::MemoryTest kernel,
                   const std::function<shaders::MemoryTest::Arguments(const Bindings&)>& operands) {
  constexpr std::int64_t kPacksPerThread = 16, kFindingsBytes = 16;
  kernel.packs_per_thread = kPacksPerThread;
  const auto launch = [=](const Bindings& at) {
    shaders::MemoryTest::Arguments what = operands(at);
    what.findings = at.state;
    at.dispatch(kernel, what, divide_up(what.packs.value, kThreads * kPacksPerThread));
    if (what.tally != 0) at.dispatch(shaders::MemoryTest{.threads = 1, .mode = shaders::kAddToTally}, what, 1);
  };
  return {.name = name, .launch = launch, .state_bytes = kFindingsBytes};
}

}  // namespace

Plans lower(const Lowering& /*context*/, const Wait& /*op*/) {
  return {{"vkWaitForFences", [](const Bindings& at) { at.commands->push_back({HostWork([](Program&) {})}); }}};
}

Plans lower(const Lowering& context, const ProductLoop& op) {
  const std::optional<Unit> unit = unit_for(op.unit);
  if (!unit) {
    throw Unsupported(fmt::format("Vulkan has no loop for {} with unit={}", gpubench::name_of(op.unit.precision),
                                  op.unit.tensor_cores ? "tensor" : "vector"));
  }
  if (!has_unit(context, *unit)) throw Unsupported("this card's Vulkan driver has no " + name_of(*unit));
  shaders::PeakLoop kernel{.threads = 64, .depth = op.unit.depth()};
  if (const std::optional<MatrixShape> matrix = matrix_of(context, *unit))
    kernel = {context.physical.properties11.subgroupSize, op.unit.depth(), matrix->m, matrix->n, matrix->k};
  const auto launch = [=, tiles = context[op.out].shape[0]](const Bindings& at) {
    at.dispatch(kernel, {.a = at(op.a), .b = at(op.b), .to = at(op.out), .repeats = op.repeats}, tiles,
                options_for(*unit));
  };
  return {{.name = name_of(*unit),
           .launch = launch,
           .warning = arithmetic_warning(context, *unit, storage_of(op.unit.precision))}};
}

Plans lower(const Lowering& context, const TestMemory& op) {
  const shaders::MemoryTest kernel{.mode = shaders::kTestMemory,
                                   .expected_kind = op.expected.kind,
                                   .expected_inverted = op.expected.inverted,
                                   .next_kind = op.next.kind,
                                   .next_inverted = op.next.inverted};
  return {checking_plan("test_memory", kernel, [op, packs = context[op.words].bytes() / 16](const Bindings& at) {
    return shaders::MemoryTest::Arguments{.words = at(op.words),
                                          .key = at(op.key),
                                          .tally = at(op.tally),
                                          .first_cell = static_cast<std::uint64_t>(op.first_cell),
                                          .packs = packs,
                                          .descending = op.descending};
  })};
}

Plans lower(const Lowering& context, const CompareBits& op) {
  const auto operands = [op, packs = context[op.x].bytes() / 16](const Bindings& at) {
    return shaders::MemoryTest::Arguments{
        .words = at(op.x), .expected = at(op.expected), .tally = at(op.tally), .packs = packs};
  };
  return {checking_plan("compare_bits", {.mode = shaders::kCompareBits}, operands)};
}

}  // namespace gpubench::vulkan
