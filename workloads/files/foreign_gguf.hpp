// A GGUF file that gpubench cannot run, as far as it must be known to pass it on to llama.cpp.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace gpubench::workloads {

struct ForeignGguf {
  std::string scheme, fingerprint;  // As those of a Checkpoint.
};

// Nothing for a file that we can run, that is no GGUF file, or whose header shows that it is damaged or truncated.
std::optional<ForeignGguf> open_foreign_gguf(const std::filesystem::path& path);

}  // namespace gpubench::workloads
