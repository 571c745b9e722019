#pragma once

#include <array>

#include "tests/support/op_check.hpp"

namespace gpubench::testing {

inline constexpr std::array kQuantizedTypes{DType::q8_0, DType::q4_0, DType::q5_0,
                                            DType::q4_k, DType::q5_k, DType::q6_k};

// Random bits reach values that no quantizer writes. The scales are kept finite: 2^-10 to 2^-6, of either sign.
TensorId random_blocks(OpCheck& check, DType type, std::int64_t rows, std::int64_t columns);

}  // namespace gpubench::testing
