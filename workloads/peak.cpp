#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "gpubench/errors.hpp"
#include "gpubench/workload.hpp"
#include "graph/builder.hpp"
#include "graph/cost.hpp"
#include "workloads/gemm.hpp"
#include "workloads/parameters.hpp"

namespace gpubench::workloads::peak {
namespace {

constexpr std::int64_t kTile = LoopUnit::kTile;
constexpr std::int64_t kTilesPerSm = 64;  // About a millisecond of work, which dwarfs its launch.
// fp16 holds whole numbers exactly up to 2048. Sums grow by 1 with each repeat, and stray by up to 144 within one.
constexpr std::int64_t kMaxRepeats = 1792;

const auto kUnit =
    choice_parameter("unit", {"vector", "tensor"},
                     "vector is FMA or dp4a on the ordinary cores (default: vector for fp32 and fp64, else tensor)")
        .without_default()
        .as_bare();
const auto kRepeats =
    integer_parameter("repeats", kMaxRepeats, "Length of each loop; a short one cannot reach the peak", kMaxRepeats)
        .as_quiet();

struct Inputs {
  std::vector<std::int8_t> a, b;
};

// Whole numbers from -3 to 3, none of them zero. The second half of each sum takes back all of the first but 1
// or -1, so sums stay exact in every type, and yet one wrong or missing product changes the result.
Inputs cancelling_inputs(std::uint64_t seed, std::int64_t depth) {
  const std::int64_t half = depth / 2;
  Inputs inputs;
  for (std::int64_t i = 0; i < kTile * depth; ++i) {
    const std::int64_t k = i % depth;
    const auto draw = [&](std::string_view name, int first_size) {
      const std::uint64_t bits = seeded_bits(stream_key(seed, name), k < half ? i : i - half);
      return (bits % 2 == 0 ? 1 : -1) * (k % half == 0 ? first_size : 1 + static_cast<int>(bits / 2 % 3));
    };
    inputs.a.push_back(static_cast<std::int8_t>(draw("A", 1)));
    inputs.b.push_back(static_cast<std::int8_t>(k < half ? draw("B", 2) : -draw("B", 1)));
  }
  return inputs;
}

void resolve(Case& benchmark) {
  Params& params = benchmark.params;
  const Precision precision = params[kGemmDtype];
  if (!params.has(kUnit)) {
    params.set(kUnit, std::string(precision == Precision::fp32 || precision == Precision::fp64 ? "vector" : "tensor"));
  }
  resolve_accumulator(benchmark);
  if (precision == Precision::fp16 && params[kUnit] == "vector") params.set(kAccumulate, std::string("fp16"));
}

// Empty where the card's rated figure for the type is that of its tensor cores, and the loop does not use them.
std::string compute_unit(const LoopUnit& unit, const DeviceInfo& device) {
  std::string name = unit.fp16_sum ? "fp16_acc16" : std::string(name_of(unit.precision));
  if (unit.tensor_cores || unit.precision == Precision::fp32) return name;
  if (unit.precision == Precision::fp64) return "fp64_fma";
  const Capabilities& has = device.capabilities;
  return (unit.precision == Precision::int8 ? has.int8_tensor_cores : has.tensor_cores) ? "" : name;
}

Job build(const Case& benchmark, const Target& target) {
  const Params& params = benchmark.params;
  const DeviceInfo& device = target.device;
  const LoopUnit unit{params[kGemmDtype], params[kUnit] == "tensor", params[kAccumulate] == "fp16"};
  if (device.is_gpu() && unit.tensor_cores && !device.capabilities.tensor_cores) {
    throw Unsupported(fmt::format("{}; unit=vector takes fp32, fp64, fp16 and int8",
                                  device.capabilities.own_shaders ? "its driver offers no cooperative matrices"
                                                                  : "this card has no tensor cores"));
  }

  Job job{.headline = metric::tflops, .compute_unit = compute_unit(unit, device)};
  const graph::Builder step(job.graph, "step");
  const ProductLoop loop{
      .a = step.persistent("A", DType::i8, {kTile, unit.depth()}),
      .b = step.persistent("B", DType::i8, {kTile, unit.depth()}),
      .out = step.persistent("C", DType::i32,
                             {std::max({device.sm_count, device.threads, 1}) * kTilesPerSm, kTile, kTile}),
      .unit = unit,
      .repeats = static_cast<int>(params[kRepeats])};
  step.emit(loop);
  Inputs inputs = cancelling_inputs(seed_of(benchmark), unit.depth());
  // RDNA3's matrices are exact only for terms of one sign, whose sums fp32 still holds.
  if (device.capabilities.own_shaders && unit.tensor_cores && !unit.fp16_sum && unit.precision == Precision::fp16) {
    for (std::vector<std::int8_t>* values : {&inputs.a, &inputs.b})
      std::ranges::transform(*values, values->begin(), [](std::int8_t value) { return std::abs(value); });
  }
  job.load = [loop, inputs](Program& program, const Heartbeat&) {
    program.write(loop.a, 0, std::as_bytes(std::span(inputs.a)));
    program.write(loop.b, 0, std::as_bytes(std::span(inputs.b)));
  };
  job.steps = {{step.routine()}};
  job.answers = {loop.out};
  job.work.flops = graph::cost_of(job.graph, step.routine()).flops;

  if (unit.tensor_cores && !device.capabilities.peak_instruction.empty()) {
    job.notes.emplace_back(
        fmt::format("this loop cannot reach this card's peak, which takes {}; gemm-search comes closer",
                    device.capabilities.peak_instruction));
  }
  if (!device.is_gpu()) job.notes.emplace_back("these are 256-bit instructions; with AVX-512 the peak may be higher");
  return job;
}

const Registration registration{{"peak",
                                 "The arithmetic units alone: FMA, dp4a or tensor-core loops in registers",
                                 {kGemmDtype, kAccumulate, kUnit, kRepeats},
                                 resolve,
                                 build}};

}  // namespace
}  // namespace gpubench::workloads::peak
