// Which type each matrix is stored in, for a value of the `weights` parameter.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "workloads/models/decoder_weights.hpp"

namespace gpubench::workloads {

// Sets each matrix's type as llama.cpp's quantizer does, so that sizes and rates compare with its files.
// `scheme` is the name of a type, or of a mix such as "q4_k_m". Returns a note if some widths forced another type.
std::optional<std::string> choose_storage(std::vector<DecoderWeight>& weights, const DecoderConfig& config,
                                          std::string_view scheme);

}  // namespace gpubench::workloads
