#include "workloads/files/model_folder.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <strings.h>

#include <algorithm>

namespace gpubench::workloads {
namespace {

namespace fs = std::filesystem;

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

std::set<std::string> safetensors_in(const fs::path& folder) {
  constexpr const char* kWhole = "model.safetensors";
  constexpr const char* kIndex = "model.safetensors.index.json";
  if (is_present(folder / kWhole)) return {kWhole};
  if (is_present(folder / kIndex)) {
    return blaming(kIndex, [&] { return read_shard_names(MappedFile(folder / kIndex).bytes()); });
  }
  throw BadInput(
      fmt::format("holds neither {} nor {}; for generated weights, name its config.json instead", kWhole, kIndex));
}

}  // namespace

std::string checkpoint_name(const fs::path& path) {
  const fs::path normal = path.lexically_normal();
  return (normal.has_filename() ? normal : normal.parent_path()).filename().string();
}

StoredTensors read_folder_tensors(const fs::path& folder, std::vector<MappedFile>& files) {
  StoredTensors tensors;
  for (const std::string& name : safetensors_in(folder)) {
    blaming(name, [&] {
      const MappedFile& file = files.emplace_back(folder / name);
      for (auto& [key, tensor] : read_safetensors(file.bytes())) add_tensor(tensors, key, std::move(tensor));
    });
  }
  return tensors;
}

void refuse_lone_safetensors(const fs::path& path) {
  if (strcasecmp(path.extension().c_str(), ".safetensors") != 0) return;
  throw BadInput("is only a part of a model; name the folder that holds its config.json");
}

StoredTensor take_tensor(StoredTensors& tensors, const std::string& name, const Shape& shape) {
  auto found = tensors.extract(name);
  if (!found) throw BadInput(fmt::format("tensor '{}' is missing", name));
  StoredTensor& tensor = found.mapped();
  if (tensor.shape == shape) return std::move(tensor);
  tensor.shape.resize(std::min<std::size_t>(tensor.shape.size(), 8));
  throw BadInput(fmt::format("tensor '{}' is [{}], but the model's settings make it [{}]", name,
                             fmt::join(tensor.shape, ", "), fmt::join(shape, ", ")));
}

void require_all_taken(const StoredTensors& tensors) {
  if (tensors.empty()) return;
  throw BadInput(
      fmt::format("tensor {} has no place in the model that its settings describe", in_quotes(tensors.begin()->first)));
}

}  // namespace gpubench::workloads
