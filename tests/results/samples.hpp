// Result files that were never measured, for tests of what reads them.
#pragma once

#include <string>
#include <vector>

#include "results/result_file.hpp"

namespace gpubench::testing {

// A GEMM of that size and 1 TFLOP, whose samples lie within `spread` of `seconds`.
inline Result gemm_result(std::int64_t size, double seconds, double spread = 0.002) {
  Result result{.id = "gemm/size=",
                .workload = "gemm",
                .device = "cuda:0",
                .status = Status::ok,
                .work = {.flops = 1e12},
                .headline = metric::tflops,
                .metrics = {{"tflops", 1 / seconds}}};
  result.id += std::to_string(size);
  result.params.set("m", size);
  const double low = seconds * (1 - spread);
  const double high = seconds * (1 + spread);
  result.time = Timing{seconds, {{low, high}}, seconds, {low, seconds, high, seconds, low, high}};
  return result;
}

inline Result without_rate(Result result, Status status, const std::string& reason = "a reason") {
  return {result.id, result.workload, result.device, std::move(result.params), status, Cause::none, reason};
}

inline results::ResultFile file_of(std::vector<Result> results) {
  return {.started = "2026-01-02T03:04:05Z",
          .complete = true,
          .build = {.version = "0.1.0"},
          .host = {.driver = "550.54"},
          .devices = {{.id = "cuda:0", .name = "Tesla P40", .card = "p40", .memory_bytes = std::int64_t{24} << 30}},
          .results = std::move(results)};
}

}  // namespace gpubench::testing
