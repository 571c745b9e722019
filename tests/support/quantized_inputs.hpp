#pragma once

#include <array>
#include <vector>

#include "tests/support/op_check.hpp"

namespace gpubench::testing {

inline constexpr std::array kQuantizedTypes{DType::q8_0,   DType::q4_0,   DType::q4_1, DType::q5_0, DType::q5_1,
                                            DType::q2_k,   DType::q3_k,   DType::q4_k, DType::q5_k, DType::q6_k,
                                            DType::iq4_nl, DType::iq4_xs, DType::mxfp4};

// Rows of these bytes, but for the exponents of their scales, which are brought within 2^-10 to 2^-6.
TensorId finite_blocks(OpCheck& check, DType type, std::int64_t columns, std::vector<std::byte> bytes);

// Random bits reach values that no quantizer writes.
TensorId random_blocks(OpCheck& check, DType type, std::int64_t rows, std::int64_t columns);

}  // namespace gpubench::testing
