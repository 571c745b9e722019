// The figures of a result, each declared once. Keys and units never change once released (docs/results.md).
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace gpubench {

enum class Better : std::uint8_t { higher, lower };

// It stands for its key, so it can index Metrics, and two are equal if their keys are.
struct Metric {
  std::string key, unit;
  Better better = Better::higher;

  operator const std::string&() const { return key; }
  bool operator==(const Metric& other) const { return key == other.key; }
  std::strong_ordering operator<=>(std::string_view other) const { return std::string_view(key) <=> other; }
};

// Values by key.
using Metrics = std::map<std::string, double, std::less<>>;

// gpubench's own. Those of `burn` and of other programs are declared beside their code.
namespace metric {

inline const Metric tflops{"tflops", "TFLOP/s"};
inline const Metric gbps{"gbps", "GB/s"};
inline const Metric examples_per_s{"examples_per_s", "examples/s"};
inline const Metric tokens_per_s{"tokens_per_s", "tokens/s"};
inline const Metric joules_per_tflop{"joules_per_tflop", "J/TFLOP", Better::lower};
inline const Metric joules_per_gb{"joules_per_gb", "J/GB", Better::lower};
inline const Metric joules_per_example{"joules_per_example", "J/example", Better::lower};
inline const Metric joules_per_token{"joules_per_token", "J/token", Better::lower};
inline const Metric percent_of_peak{"percent_of_peak", "%"};
inline const Metric cpu_wait_percent{"cpu_wait_percent", "%", Better::lower};

inline const Metric latency_us{"latency_us", "us", Better::lower};
inline const Metric latency_ns{"latency_ns", "ns", Better::lower};
inline const Metric algbw_gbps{"algbw_gbps", "GB/s"};
inline const Metric busbw_gbps{"busbw_gbps", "GB/s"};
inline const Metric million_keys_per_s{"million_keys_per_s", "million keys/s"};
inline const Metric reads_per_s{"reads_per_s", "reads/s"};
inline const Metric input_wait_ms{"input_wait_ms", "ms", Better::lower};
inline const Metric input_wait_percent{"input_wait_percent", "%", Better::lower};

inline const Metric requests_per_s{"requests_per_s", "requests/s"};
inline const Metric output_tokens_per_s{"output_tokens_per_s", "output tokens/s"};
inline const Metric total_tokens_per_s{"total_tokens_per_s", "total tokens/s"};
inline const Metric ttft_median_ms{"ttft_median_ms", "ms", Better::lower};
inline const Metric ttft_p99_ms{"ttft_p99_ms", "ms", Better::lower};
inline const Metric itl_median_ms{"itl_median_ms", "ms", Better::lower};
inline const Metric itl_p99_ms{"itl_p99_ms", "ms", Better::lower};
inline const Metric audio_s_per_s{"audio_s_per_s", "audio s/s"};
inline const Metric encoder_ms{"encoder_ms", "ms", Better::lower};
inline const Metric decoder_tokens_per_s{"decoder_tokens_per_s", "tokens/s"};
inline const Metric gpubench_ratio{"gpubench_ratio", "x"};  // In llama.cpp's result: gpubench's rate over its own.

// Of several devices.
inline const Metric percent_of_alone{"percent_of_alone", "%"};
inline const Metric scaling_efficiency_percent{"scaling_efficiency_percent", "%"};
inline const Metric exposed_communication_ms{"exposed_communication_ms", "ms", Better::lower};
inline const Metric slowest_rank{"slowest_rank", ""};
inline const Metric memory_bytes{"memory_bytes", "bytes", Better::lower};

// The headline again: with the other devices idle, summed over them, on the first alone, and over a command's repeats.
inline Metric alone(const Metric& of) { return {"alone_" + of.key, of.unit, of.better}; }
inline Metric total(const Metric& of) { return {"total_" + of.key, of.unit, of.better}; }
inline Metric single(const Metric& of) { return {"single_" + of.key, of.unit, of.better}; }
inline Metric repeats_min(const Metric& of) { return {"repeats_min", of.unit, of.better}; }
inline Metric repeats_max(const Metric& of) { return {"repeats_max", of.unit, of.better}; }

inline bool is_energy(std::string_view key) {
  return key == joules_per_tflop.key || key == joules_per_gb.key || key == joules_per_example.key ||
         key == joules_per_token.key;
}
inline bool counts_tokens(const Metric& rate) {
  return rate == tokens_per_s || rate == output_tokens_per_s || rate == total_tokens_per_s;
}

}  // namespace metric
}  // namespace gpubench
