// Tiny Whisper checkpoints for tests.
#pragma once

#include "tests/support/model_files.hpp"

namespace gpubench::testing {

// The weights that `seed` generates for a config.json, in fp32 and under transformers' names.
std::vector<FileTensor> seeded_whisper_tensors(const std::string& config, std::uint64_t seed);

}  // namespace gpubench::testing
