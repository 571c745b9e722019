// A GGUF file of any architecture and tensor types, in one part or several. Only headers are read.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "workloads/files/formats.hpp"
#include "workloads/files/mapped_file.hpp"

namespace gpubench::workloads {

struct GgufModel {
  ModelSettings settings;
  std::vector<GgufRecord> records;  // Of all the parts.
  std::vector<MappedFile> files;    // What they point into.

  // What `weights` calls it: the mix that the file declares, or else the type of its largest tensor.
  std::string scheme() const;
  // The layers, the width, and a hash of the architecture and of each tensor's name, shape and type.
  std::string fingerprint() const;
};

// Nothing if it is some other kind of file. Throws BadInput if a part is missing, damaged or truncated.
std::optional<GgufModel> open_gguf(const std::filesystem::path& path);

// "30x576-1f0c5a7e"
std::string fingerprint_of(std::int64_t layers, std::int64_t width, std::string_view facts);

}  // namespace gpubench::workloads
