// One row of a weight, between the layouts and types of files and of devices.
#pragma once

#include <cstdint>

#include "gpubench/dtype.hpp"

namespace gpubench::workloads {

float load_real(DType type, const char* row, std::int64_t column);
// From a file's layout to that of quantized.hpp. Only real values can change their type.
void convert_row(DType from_type, const char* from, DType to_type, std::uint8_t* to, std::int64_t columns);
// From the layout of quantized.hpp to GGUF's blocks, one after another.
void row_to_gguf(DType type, const std::uint8_t* from, char* to, std::int64_t columns);

// Linear pairs rows j and j + head_dim / 2 of a head, which a Llama GGUF file keeps at 2j and 2j + 1.
// These give a row's place in such a file, and the reverse.
std::int64_t interleaved_row(std::int64_t row, std::int64_t head_dim);
std::int64_t deinterleaved_row(std::int64_t row, std::int64_t head_dim);

}  // namespace gpubench::workloads
