// How cases, rates and devices are put to people, in every output.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "results/result_file.hpp"

namespace gpubench::results {

// "71.3 TFLOP/s"
std::string metric_text(const Metric& metric, double value);

// A case as people name it: "gemm 4096x4096x4096 fp16", "Llama-2-7B Q4_0 tg128".
std::string case_title(std::string_view workload, const Params& params);
std::string case_title(const Case& benchmark);
std::string case_title(const Result& result);
// "ID: Tesla P40, 23.9 GiB"
std::string device_title(const DeviceInfo& device);
// "a software driver", "an integrated GPU", or "".
std::string kind_text(const DeviceInfo& device);
// "30 SMs", "60 compute units", or "" if they are not known.
std::string units_text(const DeviceInfo& device);
// What must be said of every figure from the device.
std::vector<Warning> warnings_about(const DeviceInfo& device);
// Warns if the card has mapped much more of the host's memory than the case put there on purpose.
void warn_of_spilling(Result& result, std::int64_t host_tensor_bytes);

// "power_cap, thermal"
std::string throttling_text(const Telemetry& telemetry);

// Records it, and warns of it.
void add_dropped_plan(Result& result, DroppedPlan dropped);

// The reason, the warnings, and whether sums were in fp16.
std::vector<std::string> notes_of(const Result& result);

}  // namespace gpubench::results
