// What opening a model takes, whatever its architecture. Failures are BadInput.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "gpubench/errors.hpp"
#include "workloads/files/formats.hpp"
#include "workloads/files/mapped_file.hpp"
#include "workloads/files/model_path.hpp"

namespace gpubench::workloads {

// Puts the file's name before whatever `read` finds wrong with it.
template <class Read>
auto blaming(std::string_view name, const Read& read) {
  try {
    return read();
  } catch (const UnsupportedModel& error) {
    throw UnsupportedModel(in_quotes(name) + ": " + error.what());
  } catch (const BadInput& error) {
    throw BadInput(in_quotes(name) + ": " + error.what());
  }
}

// A config.json, in UTF-8 however it was saved.
std::string read_config(const std::filesystem::path& path);

// From the safetensors files of a Hugging Face folder. They point into the files that are added to `files`.
StoredTensors read_folder_tensors(const std::filesystem::path& folder, std::vector<MappedFile>& files,
                                  const TensorFilter& wanted = {});
// For a file that was named as a model.
void refuse_lone_safetensors(const std::filesystem::path& path);

// Removes a tensor, which must be there with this shape, but for axes of size 1. It holds weights, or else bytes.
StoredTensor take_tensor(StoredTensors& tensors, const std::string& name, const Shape& shape, bool of_bytes = false);
// One left over would be part of a model that we do not compute.
void require_all_taken(const StoredTensors& tensors);

}  // namespace gpubench::workloads
