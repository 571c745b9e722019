#include "workloads/gemm.hpp"

#include <fmt/format.h>

#include "gpubench/errors.hpp"

#include "workloads/rotation.hpp"

namespace gpubench::workloads {
namespace {

constexpr std::int64_t kDefaultSize = 4096;

DType product_type(DType inputs) {
  if (inputs == DType::f8) return DType::bf16;
  return inputs == DType::i8 ? DType::i32 : inputs;
}

const auto kGemmSize = integer_parameter("size", {}, fmt::format("Short for m, n and k (default {})", kDefaultSize));
const auto kGemmM = integer_parameter("m", {}, "Rows of the product (default: size)");
const auto kGemmN = integer_parameter("n", {}, "Columns of the product (default: size)");
const auto kGemmK = integer_parameter("k", {}, "Length of each sum (default: size)");

std::string gemm_title(Params& params) {
  return fmt::format("gemm {}x{}x{}", take(params, kGemmM), take(params, kGemmN), take(params, kGemmK));
}

void resolve_gemm(Case& benchmark) {
  Params& params = benchmark.params;
  const std::int64_t size = params.has(kGemmSize) ? params[kGemmSize] : kDefaultSize;
  params.erase(kGemmSize);
  for (const Parameter* side : {&kGemmM, &kGemmN, &kGemmK}) {
    if (!params.has(*side)) params.set(*side, size);
  }
  resolve_accumulator(benchmark);
}

Job build_gemm(const Case& benchmark, const Target& target) {
  const Params& params = benchmark.params;
  return gemm_job(benchmark, {params[kGemmM], params[kGemmN], params[kGemmK]}, target.device);
}

const Registration gemm{{.name = "gemm",
                         .summary = "Matrix product, C[m, n] = A[m, k] B[n, k]^T",
                         .parameters = {kGemmSize, kGemmM, kGemmN, kGemmK, kGemmDtype, kAccumulate},
                         .resolve = resolve_gemm,
                         .build = build_gemm,
                         .title = gemm_title}};

}  // namespace

void resolve_accumulator(Case& benchmark) {
  const std::string dtype = benchmark.params.text(kGemmDtype);
  const std::string asked = benchmark.params[kAccumulate];
  const std::string usual = dtype == "fp64" ? "fp64" : dtype == "int8" ? "int32" : "fp32";
  if (asked == "fp16" && dtype == "fp16") return;
  if (asked != "fp32" && asked != usual) {
    throw BadInput(fmt::format("dtype {} cannot accumulate in {}; it accumulates in {}", dtype, asked, usual));
  }
  benchmark.params.set(kAccumulate, usual);
}

Job gemm_job(const Case& benchmark, const graph::MatmulSize& size, const DeviceInfo& device) {
  const Precision precision = benchmark.params[kGemmDtype];
  const DType type = storage_of(precision);
  const bool fp16_sum = benchmark.params[kAccumulate] == "fp16";
  const auto values = [&](std::string_view name) {
    return Seeded{.key = stream_key(seed_of(benchmark), name), .scale = type == DType::i8 ? 127.0 : 1.0};
  };

  Job job{.headline = metric::tflops, .compute_unit = fp16_sum ? "fp16_acc16" : std::string(name_of(precision))};
  const graph::Builder setup(job.graph, "setup");
  job.setup = {setup.routine()};
  const graph::Cost cost = add_steps_in_turn(job, device, [&](const graph::Builder& step) {
    const TensorId product = step.persistent("C", product_type(type), {size.m, size.n});
    step.emit(Matmul{.a = setup.filled("A", type, {size.m, size.k}, values("A")),
                     .b = setup.filled("B", type, {size.n, size.k}, values("B")),
                     .out = product,
                     .math = fp16_sum ? Math::fp16_sum : math_of(precision)});
    return product;
  });
  job.work = {.flops = cost.flops, .bytes = cost.bytes};
  return job;
}

}  // namespace gpubench::workloads
