#include "workloads/gemm.hpp"

#include <fmt/format.h>

#include "gpubench/errors.hpp"

#include "workloads/parameters.hpp"
#include "workloads/rotation.hpp"

namespace gpubench::workloads {
namespace {

constexpr std::int64_t kDefaultSize = 4096;

DType product_type(DType inputs) {
  if (inputs == DType::f8) return DType::bf16;
  return inputs == DType::i8 ? DType::i32 : inputs;
}

std::vector<Parameter> gemm_parameters() {
  std::vector<Parameter> all = {
      {.name = "size", .help = fmt::format("Short for m, n and k (default {})", kDefaultSize)},
      {.name = "m", .help = "Rows of the product (default: size)"},
      {.name = "n", .help = "Columns of the product (default: size)"},
      {.name = "k", .help = "Length of each sum (default: size)"}};
  for (Parameter& parameter : gemm_type_parameters()) all.push_back(std::move(parameter));
  return all;
}

void resolve_gemm(Case& benchmark) {
  Params& params = benchmark.params;
  const std::int64_t size = params.has("size") ? params.integer("size") : kDefaultSize;
  params.erase("size");
  for (const char* name : {"m", "n", "k"}) {
    if (!params.has(name)) params.set(name, size);
  }
  resolve_accumulator(benchmark);
}

Job build_gemm(const Case& benchmark, const Target& target) {
  const Params& params = benchmark.params;
  return gemm_job(benchmark, {params.integer("m"), params.integer("n"), params.integer("k")}, target.device);
}

const Registration gemm{
    {"gemm", "Matrix product, C[m, n] = A[m, k] B[n, k]^T", gemm_parameters(), resolve_gemm, build_gemm}};

}  // namespace

std::vector<Parameter> gemm_type_parameters() {
  Parameter accumulate = choice_parameter("accumulate", {"fp32", "fp16", "fp64", "int32"},
                                          "Type of the sums. fp16 needs dtype fp16; fp64 and int8 have their own");
  accumulate.quiet = true;
  return {choice_parameter("dtype", {"fp32", "fp64", "tf32", "fp16", "bf16", "fp8", "int8"}, "Type of A and B"),
          accumulate};
}

void resolve_accumulator(Case& benchmark) {
  const std::string dtype = benchmark.params.text("dtype");
  const std::string asked = benchmark.params.text("accumulate");
  const std::string usual = dtype == "fp64" ? "fp64" : dtype == "int8" ? "int32" : "fp32";
  if (asked == "fp16" && dtype == "fp16") return;
  if (asked != "fp32" && asked != usual) {
    throw BadInput(fmt::format("dtype {} cannot accumulate in {}; it accumulates in {}", dtype, asked, usual));
  }
  benchmark.params.set("accumulate", usual);
}

Job gemm_job(const Case& benchmark, const graph::MatmulSize& size, const DeviceInfo& device) {
  const Precision precision = benchmark.params.precision();
  const DType type = storage_of(precision);
  const bool fp16_sum = benchmark.params.text("accumulate") == "fp16";
  const auto values = [&](std::string_view name) {
    return Seeded{.key = stream_key(seed_of(benchmark), name), .scale = type == DType::i8 ? 127.0 : 1.0};
  };

  Job job{.headline = "tflops", .compute_unit = fp16_sum ? "fp16_acc16" : std::string(name_of(precision))};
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
