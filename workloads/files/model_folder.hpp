// What opening a model takes, whatever its architecture. Failures are BadInput.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "gpubench/errors.hpp"
#include "workloads/files/formats.hpp"
#include "workloads/files/mapped_file.hpp"

namespace gpubench::workloads {

// Puts the file's name before whatever `read` finds wrong with it.
template <class Read>
auto blaming(std::string_view name, const Read& read) {
  try {
    return read();
  } catch (const BadInput& error) {
    throw BadInput(in_quotes(name) + ": " + error.what());
  }
}

// The last part of the path, also for "models/tiny/" and "models/tiny/.".
std::string checkpoint_name(const std::filesystem::path& path);

// From the safetensors files of a Hugging Face folder. They point into the files that are added to `files`.
StoredTensors read_folder_tensors(const std::filesystem::path& folder, std::vector<MappedFile>& files);
// For a file that was named as a model.
void refuse_lone_safetensors(const std::filesystem::path& path);

// Removes a tensor, which must be there with this shape.
StoredTensor take_tensor(StoredTensors& tensors, const std::string& name, const Shape& shape);
// One left over would be part of a model that we do not compute.
void require_all_taken(const StoredTensors& tensors);

}  // namespace gpubench::workloads
