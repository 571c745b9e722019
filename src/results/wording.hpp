// How cases, rates and devices are put to people, in every output.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "results/result_file.hpp"

namespace gpubench::results {

// "71.3 TFLOP/s", for a key of Result::metrics.
std::string metric_text(std::string_view metric, double value);

// An id made short enough for a table: "gemm 4096x4096x4096 fp16".
std::string case_title(std::string_view id);
// "cuda:0: Tesla P40, 23.9 GiB"
std::string device_title(const DeviceInfo& device);

// Records it, and warns of it.
void add_dropped_plan(Result& result, DroppedPlan dropped);

// The reason, the warnings, and whether sums were in fp16.
std::vector<std::string> notes_of(const Result& result);

}  // namespace gpubench::results
