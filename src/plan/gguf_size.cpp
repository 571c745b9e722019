#include "plan/gguf_size.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "gpubench/errors.hpp"
#include "io/text.hpp"
#include "workloads/files/formats.hpp"
#include "workloads/files/gguf_types.hpp"
#include "workloads/files/mapped_file.hpp"
#include "workloads/files/model_path.hpp"

namespace gpubench::plan {
namespace {

constexpr std::int64_t kLargestSetting = 1 << 30;

class GgufSizer {
 public:
  explicit GgufSizer(const workloads::ModelSettings& file)
      : family_(file.text("general.architecture")), settings_(file.within(family_)) {
    // llama.cpp does not load the layers that predict further tokens.
    model_.layers = static_cast<double>(settings_.integer("block_count", 1, 4096)) - number("nextn_predict_layers");
    model_.width = static_cast<double>(settings_.integer("embedding_length", 1, kLargestSetting));
    model_.trained_context = number("context_length");
    const std::int64_t file_type = file.integer("general.file_type", 0, kLargestSetting, kLargestSetting);
    model_.weights = workloads::gguf::name_at(workloads::gguf::kFileTypes, file_type);
  }

  void add(const workloads::GgufRecord& record) {
    const std::optional<std::int64_t> bytes = record.bytes();
    if (!bytes) {
      throw BadInput(fmt::format("tensor {} has type {}, whose size is not known", workloads::in_quotes(record.name),
                                 record.type));
    }
    cards::ModelSize::Weights weights{.bytes = static_cast<double>(*bytes)};
    double rows = 1;
    for (std::size_t axis = 0; axis + 1 < record.shape.size(); ++axis) rows *= static_cast<double>(record.shape[axis]);
    weights.add_matrix(rows, record.shape.empty() ? 1 : static_cast<double>(record.shape.back()));
    bytes_by_type_[record.type] += weights.bytes;

    const std::vector<std::string> parts = io::split(record.name, '.');
    if (parts[0] == "token_embd") model_.vocabulary = rows;
    if (parts[0] == "token_embd" || parts[0] == "output" || parts[0] == "per_layer_token_embd") {
      (parts[0] == "output" ? model_.head : parts[0] == "token_embd" ? tokens_ : model_.embedding) += weights;
      return;
    }
    const std::optional<double> layer =
        parts.size() > 2 && parts[0] == "blk" ? io::parse_number(parts[1]) : std::nullopt;
    if (layer && *layer >= model_.layers) return;
    const double index = layer.value_or(0);
    const std::string_view role = layer ? std::string_view(parts[2]) : "";
    (role.ends_with("_exps") ? model_.experts : model_.dense) += weights;
    if (role.ends_with("_exps")) with_experts_.insert(index);
    if (role == "attn_output") with_attention_.insert(index);
    if (role.starts_with("ssm_") || role.starts_with("time_mix") || role == "shortconv") recurrent_.insert(index);
  }

  cards::ModelSize finish(std::string name) && {
    if (tokens_.parameters == 0 || model_.dense.parameters == 0)
      throw BadInput("it has no language model's tensors; a vision projector or a tokenizer is a file of its own");
    model_.name = std::move(name);
    model_.family = family_;
    (model_.head.parameters > 0 ? model_.embedding : model_.head) += tokens_;
    model_.expert_layers = static_cast<double>(with_experts_.size());
    model_.recurrent_layers = static_cast<double>(recurrent_.size());
    if (!with_experts_.empty()) {
      const std::int64_t experts = settings_.integer("expert_count", 1, kLargestSetting);
      model_.expert_share =
          static_cast<double>(settings_.integer("expert_used_count", 1, experts)) / static_cast<double>(experts);
    }
    const double state = number("ssm.inner_size") * number("ssm.state_size");
    model_.state_bytes = 4 * model_.recurrent_layers * (state > 0 ? state : 64 * model_.width);
    for (std::size_t layer = 0; static_cast<double>(layer) < model_.layers - number("attention.shared_kv_layers");
         ++layer) {
      const auto place = static_cast<double>(layer);
      if (with_attention_.contains(place) || (with_attention_.empty() && !recurrent_.contains(place)))
        add_attention(layer);
    }
    if (model_.weights.empty()) {
      const auto commonest = std::ranges::max_element(bytes_by_type_, {}, [](const auto& it) { return it.second; });
      model_.weights = workloads::gguf::name_at(workloads::gguf::kTensorTypes, commonest->first);
    }
    model_.experts_in_mxfp4 = family_ == "gpt-oss" || family_ == "gptoss";
    if (model_.experts_in_mxfp4 && 8 * model_.dense.bytes < 9 * model_.dense.parameters) model_.weights = "mxfp4";
    if (number("attention.sliding_window") > 0 && !slides_)
      model_.assumptions.emplace_back(
          "its cache holds the whole context, as no layer is known to have its sliding window");
    return std::move(model_);
  }

 private:
  // Of one layer, where the file lists a value for each. 0 if absent.
  double number(std::string_view key, std::size_t layer = 0) const {
    const std::vector<std::int64_t> values = settings_.integers(key);
    const std::int64_t value = values.empty() ? 0 : values[std::min(layer, values.size() - 1)];
    if (value < 0 || value > kLargestSetting) throw BadInput(fmt::format("{} is {}", settings_.full(key), value));
    return static_cast<double>(value);
  }

  double window_of(std::size_t layer) const {
    constexpr std::string_view kPattern = "attention.sliding_window_pattern";
    const double window = family_ == "llama4" ? 8192 : number("attention.sliding_window");
    if (settings_.is_list(kPattern)) return number(kPattern, layer) > 0 ? window : 0;
    const auto period =
        static_cast<std::size_t>(settings_.has(kPattern) ? number(kPattern) : cards::sliding_period(family_));
    return period > 0 && (layer + 1) % period != 0 ? window : 0;
  }

  void add_attention(std::size_t layer) {
    const double heads = number("attention.head_count", layer), window = window_of(layer);
    if (heads == 0) return;
    slides_ |= window > 0;
    const auto head_size = [&](const std::string& key) {
      const double size = number(window > 0 && settings_.has(key + "_swa") ? key + "_swa" : key);
      return size > 0 ? size : model_.width / heads;
    };
    double cached = head_size("attention.key_length") + head_size("attention.value_length"), multiplied = cached;
    if (const double rank = number("attention.kv_lora_rank"); rank > 0) {
      cached = rank + number("rope.dimension_count");
      multiplied = cached + rank;
    } else {
      cached *= settings_.has("attention.head_count_kv") ? number("attention.head_count_kv", layer) : heads;
    }
    model_.add_attention(
        {.heads = heads, .window = window, .cache_bytes = 2 * cached, .flops = 2 * heads * multiplied});
  }

  std::string family_;
  workloads::ModelSettings settings_;
  cards::ModelSize model_;
  cards::ModelSize::Weights tokens_;
  std::set<double> with_attention_, with_experts_, recurrent_;
  std::map<std::uint32_t, double> bytes_by_type_;
  bool slides_ = false;
};

}  // namespace

cards::ModelSize size_from_gguf(const std::filesystem::path& path) {
  std::vector<std::filesystem::path> parts = workloads::gguf_parts(path);
  std::string name = workloads::checkpoint_name(path);
  if (name.ends_with(".gguf"))
    name.resize(name.size() - std::string_view(parts.empty() ? ".gguf" : "-00001-of-00002.gguf").size());
  if (parts.empty()) parts = {path};
  std::optional<GgufSizer> sizer;
  for (const std::filesystem::path& part : parts) {
    if (!std::filesystem::exists(part))
      throw BadInput(
          fmt::format("its part {} is missing; the first few MB of each are enough", part.filename().string()));
    const workloads::MappedFile file(part);
    const workloads::GgufHeader header(file.bytes());
    if (std::cmp_greater(header.settings().integer("split.count", 0, kLargestSetting, 1), parts.size()))
      throw BadInput("it is one part of several, whose names must end as in -00001-of-00002.gguf");
    if (!sizer) sizer.emplace(header.settings());
    for (const workloads::GgufRecord& record : header.records()) sizer->add(record);
  }
  return std::move(*sizer).finish(std::move(name));
}

}  // namespace gpubench::plan
