// Writes a model as llama.cpp's converter and quantizer would, but with no tokenizer.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "workloads/files/checkpoint.hpp"

namespace gpubench::workloads {

// Matrices get the types that `model.weights` gives, and `scheme` is the value of `weights` that chose them. A model
// without stored weights gets those that `seed` generates on a device.
//
// `file` is a descriptor. The header goes last, so a file that begins with "GGUF" is whole. `heartbeat` is called for
// every few megabytes, and may throw. Throws std::system_error if a write fails.
void write_gguf(int file, const Checkpoint& model, std::string_view scheme, std::uint64_t seed,
                const std::function<void()>& heartbeat);

// The size of that file.
std::int64_t gguf_bytes(const Checkpoint& model);

}  // namespace gpubench::workloads
