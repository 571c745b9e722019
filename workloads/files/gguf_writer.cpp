#include "workloads/files/gguf_writer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <system_error>

#include "gpubench/quantized.hpp"
#include "graph/builder.hpp"
#include "io/files.hpp"
#include "workloads/files/gguf_types.hpp"
#include "workloads/files/row_conversion.hpp"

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

// The model's RoPE scaling as rope_freqs.weight has it, a divisor for each frequency. Empty if it has none.
std::string rope_divisors(const LlamaConfig& config) {
  std::string divisors;
  bool scaled = false;
  for (std::int64_t j = 0; j < std::ssize(config.frequencies); ++j) {
    const double plain =
        std::pow(config.rope_theta, -2.0 * static_cast<double>(j) / static_cast<double>(config.head_dim));
    const float divisor = static_cast<float>(plain) / config.frequencies[j];
    scaled = scaled || divisor != 1;
    divisors += raw(divisor);
  }
  return scaled ? divisors : "";
}

// All of a file but its weights' values.
struct Contents {
  Header header;
  bool pairs_adjacent = false;
  std::string divisors;               // The first tensor, if there are any.
  std::vector<std::int64_t> offsets;  // Of each weight.
};

Contents contents_of(const Checkpoint& model, std::string_view scheme) {
  const LlamaConfig& config = model.config;
  Contents contents{.divisors = rope_divisors(config)};
  // llama.cpp's qwen2 is its llama with another row order, and with none of these options.
  const bool is_qwen2 = config.qkv_bias && !config.output_bias && !config.mlp_bias && contents.divisors.empty() &&
                        config.heads * config.head_dim == config.width;
  contents.pairs_adjacent = !is_qwen2;
  const std::string family = is_qwen2 ? "qwen2" : "llama";
  constexpr std::int64_t kUsualContext = 2048, kLongestContext = 1 << 30;  // llama.cpp insists on one.

  Header& header = contents.header;
  header.set("general.architecture", family);
  header.set("general.file_type", std::int64_t{number_of(gguf::kFileTypes, scheme == "q4_k" ? "q4_k_s" : scheme)});
  header.set("general.quantization_version", std::int64_t{2});
  header.set("tokenizer.ggml.model", "no_vocab");
  header.set(family + ".vocab_size", config.vocabulary);
  header.set(family + ".context_length",
             config.trained_context > 0 ? std::min(config.trained_context, kLongestContext) : kUsualContext);
  header.set(family + ".embedding_length", config.width);
  header.set(family + ".feed_forward_length", config.mlp_width);
  header.set(family + ".block_count", config.layers);
  header.set(family + ".attention.head_count", config.heads);
  header.set(family + ".attention.head_count_kv", config.kv_heads);
  header.set(family + ".attention.key_length", config.head_dim);
  header.set(family + ".attention.value_length", config.head_dim);
  header.set(family + ".attention.layer_norm_rms_epsilon", config.epsilon);
  header.set(family + ".rope.dimension_count", config.head_dim);
  header.set(family + ".rope.freq_base", static_cast<float>(config.rope_theta));

  if (!contents.divisors.empty()) header.add_tensor("rope_freqs.weight", {config.head_dim / 2}, DType::f32);
  for (const LlamaWeight& weight : model.weights)
    contents.offsets.push_back(header.add_tensor(weight.gguf_name, weight.shape, weight.dtype));
  return contents;
}

// A vector is a column here, so that a bias is reordered as its matrix is.
class WeightRows {
 public:
  WeightRows(const Checkpoint& model, std::size_t index, std::uint64_t seed, bool pairs_adjacent)
      : weight_(model.weights.at(index)),
        stored_(model.has_weights() ? &model.stored.at(index) : nullptr),
        seeded_(graph::seeded_parameter(seed, weight_.name, weight_.shape)),
        head_dim_(model.config.head_dim) {
    const bool is_turned = weight_.role == LlamaWeight::Role::query || weight_.role == LlamaWeight::Role::key;
    if (is_turned && pairs_adjacent != model.pairs_adjacent)
      source_of_ = pairs_adjacent ? deinterleaved_row : interleaved_row;
  }

  std::int64_t rows() const { return weight_.shape.front(); }
  std::int64_t columns() const { return weight_.elements() / rows(); }
  std::int64_t stride() const { return stored_bytes(weight_.dtype, columns()); }

  std::string piece(std::int64_t first, std::int64_t count) const {
    std::string bytes(count * stride(), '\0');
#pragma omp parallel if (columns() > 1)
    {
      std::vector<float> values(columns());
      std::vector<std::uint8_t> planes(row_bytes(weight_.dtype, columns()));
#pragma omp for
      for (std::int64_t row = 0; row < count; ++row) {
        convert(source_of_ != nullptr ? source_of_(first + row, head_dim_) : first + row, values, planes.data());
        row_to_gguf(weight_.dtype, planes.data(), bytes.data() + row * stride(), columns());
      }
    }
    return bytes;
  }

 private:
  void convert(std::int64_t row, std::vector<float>& values, std::uint8_t* to) const {
    const std::int64_t width = columns();
    if (stored_ != nullptr) {
      const char* const from = stored_->bytes.data() + row * stored_bytes(stored_->dtype, width);
      return convert_row(stored_->dtype, from, weight_.dtype, to, width);
    }
    const Seeded source = seeded_.skipping(row * width);
    for (std::int64_t column = 0; column < width; ++column) values[column] = source.real(column);
    convert_row(DType::f32, reinterpret_cast<const char*>(values.data()), weight_.dtype, to, width);
  }

  const LlamaWeight& weight_;
  const StoredTensor* stored_;
  Seeded seeded_;
  std::int64_t head_dim_;
  std::int64_t (*source_of_)(std::int64_t row, std::int64_t head_dim) = nullptr;
};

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
  write_at(file, std::ssize(header), contents.divisors);
  for (std::size_t index = 0; index < model.weights.size(); ++index) {
    const WeightRows weight(model, index, seed, contents.pairs_adjacent);
    const std::int64_t piece_rows = std::max<std::int64_t>(kPieceElements / weight.columns(), 1);
    for (std::int64_t first = 0; first < weight.rows(); first += piece_rows) {
      write_at(file, std::ssize(header) + contents.offsets[index] + first * weight.stride(),
               weight.piece(first, std::min(piece_rows, weight.rows() - first)));
      heartbeat();
    }
  }
  write_at(file, 0, header);
}

std::int64_t gguf_bytes(const Checkpoint& model) { return contents_of(model, "fp32").header.file_bytes(); }

}  // namespace gpubench::workloads
