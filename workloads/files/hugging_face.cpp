// The JSON in a Hugging Face folder: config.json, the index of shards, and the header of each safetensors file.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "gpubench/errors.hpp"
#include "io/json.hpp"
#include "workloads/files/formats.hpp"

namespace gpubench::workloads {
namespace {

using nlohmann::json;

json parse_object(std::string_view text) {
  if (text.size() > kLongestJson) {
    throw BadInput(fmt::format("is too large: at most {} MiB of JSON is read", kLongestJson >> 20));
  }
  json parsed = json::parse(text, nullptr, false, true);
  if (parsed.is_discarded()) io::parse_json(text);  // It has tighter limits, but says what is wrong and where.
  if (!parsed.is_object()) throw BadInput("does not hold a JSON object");
  return parsed;
}

ModelSettings::Entry entry_of(const json& value) {
  if (value.is_null()) return ModelSettings::Null{};
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_integer()) return value.get<std::int64_t>();
  if (value.is_number()) return value.get<double>();
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_array() || value.size() > ModelSettings::kLongestList) return ModelSettings::Group{};
  if (std::all_of(value.begin(), value.end(), [](const json& item) { return item.is_number(); }))
    return value.get<std::vector<double>>();
  if (std::all_of(value.begin(), value.end(), [](const json& item) { return item.is_string(); }))
    return value.get<std::vector<std::string>>();
  return ModelSettings::Group{};
}

void add_members(ModelSettings& settings, const json& object, const std::string& prefix) {
  constexpr std::size_t kLongestGroupName = 64;  // It is repeated in the key of every member.
  for (const auto& [name, value] : object.items()) {
    const std::string key = prefix + name;
    settings.add(key, entry_of(value));
    if (value.is_object() && key.size() <= kLongestGroupName) add_members(settings, value, key + ".");
  }
}

BadInput damaged(std::string_view name, std::string_view field) {
  return BadInput{fmt::format("is damaged: tensor {} has a wrong '{}'", in_quotes(name), field)};
}

std::vector<std::int64_t> integers_of(std::string_view name, const json& record, const char* field) {
  const auto list = record.find(field);
  if (list == record.end() || !list->is_array()) throw damaged(name, field);
  std::vector<std::int64_t> integers;
  for (const json& item : *list) {
    if (!item.is_number_integer() || item.get<std::int64_t>() < 0) throw damaged(name, field);
    integers.push_back(item.get<std::int64_t>());
  }
  return integers;
}

DType dtype_of(std::string_view name, const json& record) {
  const auto field = record.find("dtype");
  if (field == record.end() || !field->is_string()) throw damaged(name, "dtype");
  const auto& type = field->get_ref<const std::string&>();
  if (type == "F32") return DType::f32;
  if (type == "F16") return DType::f16;
  if (type == "BF16") return DType::bf16;
  if (type == "U8") return DType::i8;
  throw UnsupportedModel(fmt::format("tensor {} has type {}, which is not supported; use F32, F16 or BF16",
                                     in_quotes(name), in_quotes(type)));
}

StoredTensor tensor_of(std::string_view name, const json& record, std::string_view data) {
  const DType dtype = dtype_of(name, record);
  const std::vector<std::int64_t> range = integers_of(name, record, "data_offsets");
  if (range.size() != 2) throw damaged(name, "data_offsets");
  StoredTensor tensor = locate_tensor(name, dtype, integers_of(name, record, "shape"), data, range[0]);
  if (range[1] - range[0] != std::ssize(tensor.bytes)) throw damaged(name, "data_offsets");
  return tensor;
}

}  // namespace

ModelSettings read_json_settings(std::string_view text) {
  ModelSettings settings;
  add_members(settings, parse_object(text), "");
  return settings;
}

StoredTensors read_safetensors(std::string_view file, const TensorFilter& wanted) {
  if (file.starts_with("version https://git-lfs")) throw BadInput("is only a Git LFS pointer; run `git lfs pull`");
  std::uint64_t header_bytes = 0;
  if (file.size() >= sizeof header_bytes) std::memcpy(&header_bytes, file.data(), sizeof header_bytes);
  if (file.size() < sizeof header_bytes || header_bytes > file.size() - sizeof header_bytes) {
    throw BadInput("is truncated or damaged: its header runs past its end");
  }
  const json header = parse_object(file.substr(sizeof header_bytes, header_bytes));
  const std::string_view data = file.substr(sizeof header_bytes + header_bytes);
  StoredTensors tensors;
  for (const auto& [name, record] : header.items()) {
    if (name == "__metadata__") continue;
    if (!wanted || wanted(name)) {
      add_tensor(tensors, name, tensor_of(name, record, data));
    } else if (const auto range = integers_of(name, record, "data_offsets");
               !range.empty() && range.back() > std::ssize(data)) {
      throw BadInput(fmt::format("is truncated or damaged: tensor {} runs past its end", in_quotes(name)));
    }
  }
  require_disjoint(tensors);
  return tensors;
}

std::set<std::string> read_shard_names(std::string_view index) {
  const json object = parse_object(index);
  const auto shards = object.find("weight_map");
  if (shards == object.end() || !shards->is_object()) throw BadInput("'weight_map' is missing");
  std::set<std::string> names;
  for (const json& shard : *shards) {
    const auto* name = shard.get_ptr<const std::string*>();
    if (name == nullptr || name->find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
      throw BadInput("'weight_map' must name files in the model's own folder");
    }
    names.insert(*name);
  }
  return names;
}

}  // namespace gpubench::workloads
