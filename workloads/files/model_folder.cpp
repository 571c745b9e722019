#include "workloads/files/model_folder.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <strings.h>

#include <algorithm>

#include "io/files.hpp"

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
  if (is_present(folder / "pytorch_model.bin") || is_present(folder / "pytorch_model.bin.index.json"))
    throw UnsupportedModel("has PyTorch's pickles, which are not read; for generated weights, name its config.json");
  throw BadInput(
      fmt::format("holds neither {} nor {}; for generated weights, name its config.json instead", kWhole, kIndex));
}

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace

std::string read_config(const fs::path& path) {
  const MappedFile file(path);
  const std::string_view text = file.bytes().substr(0, kLongestJson + 1);
  if (!text.starts_with("\xFF\xFE") && !text.starts_with("\xFE\xFF")) return std::string(text);
  try {
    return io::read_text_file(path, kLongestJson);
  } catch (const BadInput&) {  // Its message would give away the folder.
    throw BadInput("its UTF-16 text cannot be read; save it as UTF-8");
  }
}

StoredTensors read_folder_tensors(const fs::path& folder, std::vector<MappedFile>& files, const TensorFilter& wanted) {
  StoredTensors tensors;
  for (const std::string& name : safetensors_in(folder)) {
    blaming(name, [&] {
      const MappedFile& file = files.emplace_back(folder / name);
      for (auto& [key, tensor] : read_safetensors(file.bytes(), wanted)) add_tensor(tensors, key, std::move(tensor));
    });
  }
  return tensors;
}

void refuse_lone_safetensors(const fs::path& path) {
  if (strcasecmp(path.extension().c_str(), ".safetensors") != 0) return;
  throw BadInput("is only a part of a model; name the folder that holds its config.json");
}

StoredTensor take_tensor(StoredTensors& tensors, const std::string& name, const Shape& shape, bool of_bytes) {
  auto found = tensors.extract(name);
  if (!found) throw BadInput(fmt::format("tensor '{}' is missing", name));
  StoredTensor& tensor = found.mapped();
  if (is_integer(tensor.dtype) != of_bytes) {
    throw UnsupportedModel(fmt::format("tensor '{}' must {}have type U8", name, of_bytes ? "" : "not "));
  }
  if (squeezed(tensor.shape) == squeezed(shape)) return {tensor.dtype, shape, tensor.bytes};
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
