#include "workloads/files/gguf_writer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <ranges>
#include <system_error>

#include "gpubench/quantized.hpp"
#include "io/files.hpp"
#include "workloads/files/gguf_types.hpp"
#include "workloads/files/row_conversion.hpp"
#include "workloads/models/family.hpp"

namespace gpubench::workloads {
namespace {

using gguf::ValueType;

constexpr std::int64_t kPieceElements = 8 << 20;

template <class T>
std::string raw(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string counted_text(std::string_view text) { return raw<std::uint64_t>(text.size()).append(text); }

std::int64_t aligned(std::int64_t bytes) {
  return (bytes + gguf::kAlignment - 1) / gguf::kAlignment * gguf::kAlignment;
}

std::uint32_t number_of(const auto& names, std::string_view name) {
  return static_cast<std::uint32_t>(std::ranges::find(names, name) - names.begin());
}

class Header {
 public:
  void set(const std::string& key, std::int64_t value) {
    add(key, ValueType::u32, raw(static_cast<std::uint32_t>(value)));
  }
  void set(const std::string& key, float value) { add(key, ValueType::f32, raw(value)); }
  void set(const std::string& key, std::string_view value) { add(key, ValueType::text, counted_text(value)); }
  template <class T>
  void set_list(const std::string& key, ValueType type, const std::vector<T>& values) {
    std::string list = raw(type) + raw<std::uint64_t>(values.size());
    for (const T value : values) list += raw(value);
    add(key, ValueType::list, list);
  }

  // Returns where its data lies, counted from the end of the header.
  std::int64_t add_tensor(std::string_view name, const Shape& shape, DType type) {
    const std::int64_t offset = aligned(data_bytes_);
    records_ += counted_text(name) + raw(static_cast<std::uint32_t>(shape.size()));
    for (const std::int64_t size : std::views::reverse(shape)) records_ += raw(size);
    records_ += raw(number_of(gguf::kTensorTypes, name_of(type))) + raw(offset);
    data_bytes_ = offset + stored_bytes(type, Tensor{.shape = shape}.elements());
    ++tensor_count_;
    return offset;
  }

  std::string bytes() const {
    std::string all = "GGUF";
    all += raw(std::uint32_t{3}) + raw(tensor_count_) + raw(setting_count_) + settings_ + records_;
    all.resize(aligned(std::ssize(all)));
    return all;
  }

  std::int64_t file_bytes() const { return std::ssize(bytes()) + aligned(data_bytes_); }

 private:
  void add(const std::string& key, ValueType type, const std::string& value) {
    settings_ += counted_text(key) + raw(type) + value;
    ++setting_count_;
  }

  std::string settings_, records_;
  std::uint64_t setting_count_ = 0, tensor_count_ = 0;
  std::int64_t data_bytes_ = 0;
};

// As the period of the layers with full attention where there is one, since older builds of llama.cpp read no list.
void set_mixers(Header& header, const std::string& period_key, const std::string& list_key, const DecoderConfig& config,
                Mixer other) {
  const std::int64_t period = std::ranges::find(config.mixers, Mixer::attention) - config.mixers.begin() + 1;
  if (config.mixers == periodic_mixers(config.layers, period, other)) return header.set(period_key, period);
  std::vector<std::uint8_t> flags;
  for (const Mixer mixer : config.mixers) flags.push_back(mixer == other ? 1 : 0);
  header.set_list(list_key, ValueType::boolean, flags);
}

// Returns the data of the tensors that it adds, which are the file's first.
std::string set_rope(Header& header, const std::string& family, const Rotary& rope) {
  using Scaling = Rotary::Scaling;
  header.set(family + ".rope.dimension_count", rope.dims());
  header.set(family + ".rope.freq_base", static_cast<float>(rope.theta));
  const std::string scaling = family + ".rope.scaling.";
  if (rope.scaling == Scaling::linear || rope.scaling == Scaling::yarn) {
    header.set(scaling + "type", rope.scaling == Scaling::yarn ? "yarn" : "linear");
    header.set(scaling + "factor", static_cast<float>(rope.factor));
  }
  if (rope.scaling == Scaling::yarn) {
    header.set(scaling + "yarn_beta_fast", static_cast<float>(rope.beta_fast));
    header.set(scaling + "yarn_beta_slow", static_cast<float>(rope.beta_slow));
  }
  if (rope.scaling == Scaling::yarn || rope.scaling == Scaling::longrope) {
    header.set(scaling + "original_context_length", rope.original_context);
    header.set(scaling + "attn_factor",
               static_cast<float>(rope.scale / (rope.scaling == Scaling::yarn ? rope.yarn_scale() : 1)));
  }
  std::string data;
  const auto add_divisors = [&](std::string_view name, const std::vector<float>& frequencies) {
    data.resize(header.add_tensor(name, {rope.dims() / 2}, DType::f32));
    for (const float divisor : rope.divisors(frequencies)) data += raw(divisor);
  };
  if (rope.scaling == Scaling::divisors) add_divisors("rope_freqs.weight", rope.frequencies);
  if (rope.scaling == Scaling::longrope) {
    add_divisors("rope_factors_long.weight", rope.long_frequencies);
    add_divisors("rope_factors_short.weight", rope.frequencies);
  }
  return data;
}

void set_layers(Header& header, const std::string& family, const DecoderConfig& config) {
  if (config.attention_scale != 0) header.set(family + ".attention.scale", config.attention_scale);
  const std::string pattern = family + ".attention.sliding_window_pattern";
  if (config.window > 0) {
    header.set(family + ".attention.sliding_window", config.window);
    header.set(family + ".rope.freq_base_swa", static_cast<float>(config.sliding_rope.theta));
    set_mixers(header, pattern, pattern, config, Mixer::sliding_attention);
  }
  if (const ExpertsConfig& experts = config.experts; experts.count > 0) {
    header.set(family + ".expert_count", experts.count);
    header.set(family + ".expert_used_count", experts.chosen);
    header.set(family + ".expert_feed_forward_length", experts.width);
    if (experts.shared_width > 0) header.set(family + ".expert_shared_feed_forward_length", experts.shared_width);
  }
  if (const DeltaNetConfig& net = config.delta_net; net.heads > 0) {
    header.set(family + ".ssm.conv_kernel", net.taps);
    header.set(family + ".ssm.state_size", net.key_dim);
    header.set(family + ".ssm.group_count", net.key_heads);
    header.set(family + ".ssm.time_step_rank", net.heads);
    header.set(family + ".ssm.inner_size", net.value_width());
    // Which pairs follow time, height and width. For text, all three are the position.
    header.set_list(family + ".rope.dimension_sections", ValueType::i32, std::vector{11, 11, 10, 0});
    set_mixers(header, family + ".full_attention_interval", family + ".attention.recurrent_layers", config,
               Mixer::delta_net);
  }
}

// All of a file but its weights' values.
struct Contents {
  Header header;
  std::string rope_tensors;
  std::vector<TensorPlace> places;              // Of each weight.
  std::map<std::string, std::int64_t> offsets;  // Of each tensor.
};

Contents contents_of(const Checkpoint& model, std::string_view scheme) {
  const DecoderConfig& config = model.config;
  const std::string& family = config.architecture;
  constexpr std::int64_t kUsualContext = 2048, kMostContext = 1 << 30;  // llama.cpp insists on one.

  Contents contents{.places = place_weights(config, model.weights, FileFormat::gguf, [](auto&) { return false; })};
  Header& header = contents.header;
  header.set("general.architecture", family);
  header.set("general.file_type", std::int64_t{number_of(gguf::kFileTypes, scheme == "q4_k" ? "q4_k_s" : scheme)});
  header.set("general.quantization_version", std::int64_t{2});
  header.set("tokenizer.ggml.model", "no_vocab");
  header.set(family + ".vocab_size", config.vocabulary);
  header.set(family + ".context_length",
             config.trained_context > 0 ? std::min(config.trained_context, kMostContext) : kUsualContext);
  header.set(family + ".embedding_length", config.width);
  header.set(family + ".feed_forward_length", config.mlp_width);
  header.set(family + ".block_count", config.layers);
  header.set(family + ".attention.head_count", config.heads);
  header.set(family + ".attention.head_count_kv", config.kv_heads);
  header.set(family + ".attention.key_length", config.head_dim);
  header.set(family + ".attention.value_length", config.head_dim);
  header.set(family + ".attention.layer_norm_rms_epsilon", config.epsilon);
  set_layers(header, family, config);
  contents.rope_tensors = set_rope(header, family, config.rope);
  for (std::size_t index = 0; index < model.weights.size(); ++index) {
    const TensorPlace& place = contents.places[index];
    if (contents.offsets.contains(place.tensor)) continue;
    contents.offsets[place.tensor] = header.add_tensor(place.tensor, place.shape, model.weights[index].dtype);
  }
  return contents;
}

StoredWeight seeded_rows(const Seeded& values, std::int64_t columns) {
  return {DType::f32, [=](std::int64_t row, std::string& scratch) {
            scratch.resize(columns * sizeof(float));
            for (std::int64_t column = 0; column < columns; ++column) {
              const float value = values.real(row * columns + column);
              std::memcpy(&scratch[column * sizeof value], &value, sizeof value);
            }
            return scratch.c_str();
          }};
}

// Some rows of a weight, as the file has them. With `interleaved_head`, RoPE's pairs become neighbours in heads of that
// size.
std::string gguf_rows(const DecoderWeight& weight, const StoredWeight& source, std::int64_t interleaved_head,
                      std::int64_t first, std::int64_t count) {
  const std::int64_t columns = weight.columns(), stride = stored_bytes(weight.dtype, columns);
  std::string bytes(count * stride, '\0');
#pragma omp parallel if (columns > 1)
  {
    std::string scratch;
    std::vector<std::uint8_t> planes(row_bytes(weight.dtype, columns));
#pragma omp for
    for (std::int64_t row = first; row < first + count; ++row) {
      const char* from = source.row(interleaved_head > 0 ? deinterleaved_row(row, interleaved_head) : row, scratch);
      convert_row(source.dtype, from, weight.dtype, planes.data(), columns);
      row_to_gguf(weight.dtype, planes.data(), bytes.data() + (row - first) * stride, columns);
    }
  }
  return bytes;
}

void check(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), "cannot write the model as a GGUF file");
}

void write_at(int file, std::int64_t offset, std::string_view bytes) {
  check(lseek(file, offset, SEEK_SET) >= 0 && io::write_all(file, bytes));
  // Or the kernel would write it out half a minute later, while something is being timed.
  sync_file_range(file, offset, std::ssize(bytes), SYNC_FILE_RANGE_WRITE);
}

}  // namespace

void write_gguf(int file, const Checkpoint& model, std::string_view scheme, std::uint64_t seed,
                const std::function<void()>& heartbeat) {
  const Contents contents = contents_of(model, scheme);
  const std::string header = contents.header.bytes();
  check(ftruncate(file, contents.header.file_bytes()) == 0);
  write_at(file, std::ssize(header), contents.rope_tensors);
  for (std::size_t index = 0; index < model.weights.size(); ++index) {
    const DecoderWeight& weight = model.weights[index];
    const TensorPlace& place = contents.places[index];
    const StoredWeight source = model.has_weights()
                                    ? model.stored[index]
                                    : seeded_rows(seeded_weight(model.config, weight, seed), weight.columns());
    const bool is_turned = weight.role == WeightRole::query || weight.role == WeightRole::key;
    const std::int64_t interleaved_head = is_turned && model.config.gguf.pairs_adjacent ? model.config.head_dim : 0;
    const std::int64_t start = std::ssize(header) + contents.offsets.at(place.tensor);
    for (std::int64_t first = 0, count = 0; first < weight.rows(); first += count) {
      count = std::clamp<std::int64_t>(kPieceElements / weight.columns(), 1, place.run - first % place.run);
      write_at(file, start + place.row_of(first) * stored_bytes(weight.dtype, weight.columns()),
               gguf_rows(weight, source, interleaved_head, first, count));
      heartbeat();
    }
  }
  write_at(file, 0, header);
}

std::int64_t gguf_bytes(const Checkpoint& model) { return contents_of(model, "fp32").header.file_bytes(); }

}  // namespace gpubench::workloads
