// The ops that make and move data.
#include <fmt/format.h>

#include <cmath>

#include "backend/vulkan/host_fill.hpp"
#include "backend/vulkan/lowering.hpp"

namespace gpubench::vulkan {
namespace {

constexpr std::int64_t kPackBytes = 16;

void stream_words(const Bindings& at, int mode, std::int64_t packs_per_thread, const shaders::Words::Arguments& what,
                  DType type = DType::f32) {
  at.dispatch(shaders::Words{.mode = mode, .packs_per_thread = packs_per_thread, .type = type}, what,
              divide_up(what.bytes.value, kPackBytes * kThreads * packs_per_thread));
}

// Some cards need more than one load in flight for each thread to fill their bus.
Plans streaming_plans(const char* name, int mode, TensorId from, TensorId to, std::int64_t bytes, std::uint32_t key) {
  Plans plans;
  for (const int packs : {1, 4}) {
    plans.push_back({fmt::format("{}, {} bytes a thread", name, packs * kPackBytes), [=](const Bindings& at) {
                       stream_words(at, mode, packs, {.from = at(from), .to = at(to), .bytes = bytes, .key = key});
                     }});
  }
  return plans;
}

}  // namespace

Plans lower(const Lowering& context, const Fill& op) {
  const graph::TensorPart part = graph::part_of(context.graph, op);
  const DType type = part.tensor.dtype;
  const bool channels_last = part.tensor.layout == Layout::channels_last;
  if (type == DType::f8) throw Unsupported("Vulkan has no fp8 here");
  if (is_quantized(type) || size_of(type) == 8) {
    const HostWork fill = [&graph = context.graph, op](Program& program) { fill_from_host(program, graph, op); };
    return {{"fill on the host", [fill](const Bindings& at) { at.commands->push_back({fill}); }}};
  }

  // 38 bits of scale times 24 of u leave room for the shift.
  constexpr int kScaleBits = 38, kUnitBits = 23, kPerThread = 8;
  int exponent = 0;
  std::frexp(std::max(std::abs(op.values.scale), std::abs(op.values.shift)), &exponent);
  const int bits = kScaleBits - exponent;
  const Shape& shape = part.tensor.shape;
  shaders::SeededFill::Arguments fill{.key = op.values.key,
                                      .scale = std::llround(std::ldexp(op.values.scale, bits)),
                                      .shift = std::llround(std::ldexp(op.values.shift, bits + kUnitBits)),
                                      .fraction_bits = static_cast<std::uint32_t>(bits + kUnitBits),
                                      .bound = op.values.bound,
                                      .binary = op.values.binary,
                                      .count = part.tensor.elements(),
                                      .columns = part.tensor.columns(),
                                      .row_pitch = op.row_pitch,
                                      .channels = channels_last ? shape[1] : 1,
                                      .pixels = channels_last ? shape[2] * shape[3] : 1};
  return {{"fill", [=, offset = part.offset](const Bindings& at) mutable {
             fill.to = at(op.out) + offset;
             at.dispatch(shaders::SeededFill{.type = type, .per_thread = kPerThread}, fill,
                         divide_up(fill.count.value, kThreads * kPerThread));
           }}};
}

Plans lower(const Lowering& context, const Copy& op) {
  if (context[op.from].storage == Storage::host || context[op.to].storage == Storage::host)
    return {{"vkCmdCopyBuffer", [op](const Bindings& at) { at.commands->emplace_back().work = op; }}};
  return streaming_plans("copy", shaders::kCopy, op.from, op.to, context[op.from].bytes(), 0);
}

// There is one queue, on which whatever needs an overlapped copy waits for it as for any other op.
Plans lower(const Lowering& /*context*/, const Join& /*op*/) {
  return {{"join", [](const Bindings&) {}}};
}

Plans lower(const Lowering& /*context*/, const EmptyLaunch& /*op*/) {
  return {
      {"empty", [](const Bindings& at) { at.dispatch(shaders::Words{.threads = 1, .mode = shaders::kEmpty}, {}, 1); }}};
}

Plans lower(const Lowering& context, const Checksum& op) {
  return {{"checksum", [op, bytes = context[op.x].bytes()](const Bindings& at) {
             stream_words(at, shaders::kChecksum, Checksum::kChunkWords * 4 / kPackBytes / kThreads,
                          {.from = at(op.x), .to = at(op.sums), .bytes = bytes});
           }}};
}

Plans lower(const Lowering& context, const WriteRamp& op) {
  return streaming_plans("write_ramp", shaders::kWriteRamp, {}, op.out, context[op.out].bytes(), op.key);
}

Plans lower(const Lowering& context, const Add& op) {
  const std::int64_t count = context[op.out].elements(), width = width_for({count});
  const shaders::Elementwise kernel{.mode = shaders::kAdd,
                                    .width = width,
                                    .a_type = context.type_of(op.a),
                                    .b_type = context.type_of(op.b),
                                    .out_type = context.type_of(op.out)};
  return {
      {"add", [=](const Bindings& at) {
         at.dispatch(
             kernel,
             {.a = at(op.a), .b = at(op.b), .to = at(op.out), .count = count, .columns = count, .factor = op.factor},
             groups_for(count, width));
       }}};
}

void find_non_finite(const Bindings& at, Address values, const Tensor& tensor, Address flag) {
  stream_words(at, shaders::kFindNonFinite, 4, {.from = values, .to = flag, .bytes = tensor.bytes()}, tensor.dtype);
}

void sum_parts(const Bindings& at, const PartSums& what) {
  const std::int64_t count = what.rows * what.columns, width = width_for({what.columns});
  at.dispatch(shaders::Elementwise{.mode = shaders::kSumParts,
                                   .width = width,
                                   .a_type = DType::f32,
                                   .b_type = what.out_type,
                                   .out_type = what.out_type},
              {.a = what.sums,
               .b = what.add,
               .weights = what.weights,
               .to = what.out,
               .count = count,
               .columns = what.columns,
               .parts = what.parts},
              groups_for(count, width));
}

}  // namespace gpubench::vulkan
