// Made-up results, for tests of the commands that read them.
#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "results/result_file.hpp"
#include "results/user_metric.hpp"

namespace gpubench::testing {

inline Result sample_result(const std::string& workload, std::initializer_list<Params::Entry> params,
                            const std::string& headline, double rate) {
  Result result{.id = workload,
                .workload = workload,
                .device = "cuda:0",
                .status = Status::ok,
                .headline = results::metric_from_key(headline)};
  for (const auto& [name, value] : params) {
    result.params.set(name, value);
    result.id += " " + name + "=" + to_text(value);
  }
  result.metrics[headline] = rate;
  result.time = Timing{.median_s = 0.01, .ci95_s = {{0.008, 0.0125}}, .samples_s = {0.008, 0.01, 0.0125}};
  return result;
}

inline Result sample_gemm(std::int64_t size, const std::string& dtype, double tflops) {
  Result result = sample_result(
      "gemm", {{"m", size}, {"n", size}, {"k", size}, {"dtype", dtype}, {"accumulate", "fp32"}}, "tflops", tflops);
  result.work = {.flops = tflops * 1e10, .bytes = 12.0 * static_cast<double>(size * size)};
  return result;
}

inline Result sample_copy(double gbps, std::int64_t bytes = std::int64_t{1} << 30) {
  return sample_result("bandwidth", {{"kind", "copy"}, {"size", bytes}}, "gbps", gbps);
}

inline results::ResultFile sample_file(const DeviceInfo& device, std::vector<Result> results) {
  return {.started = "2026-01-02T03:04:05Z", .complete = true, .devices = {device}, .results = std::move(results)};
}

}  // namespace gpubench::testing
