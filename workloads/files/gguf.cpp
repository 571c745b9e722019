// GGUF, versions 2 and 3: a header of typed settings, a record for each tensor, padding, then the tensors' data.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "gpubench/errors.hpp"
#include "workloads/files/formats.hpp"
#include "workloads/files/gguf_types.hpp"

namespace gpubench::workloads {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::uint64_t kMostSettings = 1 << 16;
constexpr std::uint32_t kMostAxes = 4;
// Longer texts are chat templates and tokenizers, which a benchmark does not use.
constexpr std::size_t kLongestText = 256;

using gguf::ValueType;

class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }

  std::string_view take(std::uint64_t count, std::uint64_t size = 1) {
    if (count > rest_.size() / size) throw BadInput("is truncated or damaged: its header runs past its end");
    const std::string_view taken = rest_.substr(0, count * size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  template <class T>
  T read() {
    T value{};
    const auto bytes = take(sizeof value);
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }

  std::string_view text() { return take(read<std::uint64_t>()); }

 private:
  std::string_view rest_;
};

ModelSettings::Entry read_single(Cursor& cursor, ValueType type) {
  switch (type) {
    case ValueType::u8: return std::int64_t{cursor.read<std::uint8_t>()};
    case ValueType::i8: return std::int64_t{cursor.read<std::int8_t>()};
    case ValueType::u16: return std::int64_t{cursor.read<std::uint16_t>()};
    case ValueType::i16: return std::int64_t{cursor.read<std::int16_t>()};
    case ValueType::u32: return std::int64_t{cursor.read<std::uint32_t>()};
    case ValueType::i32: return std::int64_t{cursor.read<std::int32_t>()};
    case ValueType::u64:  // One that turns negative is outside every range that we ask for.
    case ValueType::i64: return cursor.read<std::int64_t>();
    case ValueType::f32: return double{cursor.read<float>()};
    case ValueType::f64: return cursor.read<double>();
    case ValueType::boolean: return cursor.read<std::uint8_t>() != 0;
    case ValueType::text: return std::string(cursor.text().substr(0, kLongestText));
    default: throw BadInput(fmt::format("is damaged: a setting has type {}", static_cast<std::uint32_t>(type)));
  }
}

double number_in(const ModelSettings::Entry& entry) {
  if (const auto* truth = std::get_if<bool>(&entry)) return *truth ? 1 : 0;
  const auto* whole = std::get_if<std::int64_t>(&entry);
  return whole != nullptr ? static_cast<double>(*whole) : std::get<double>(entry);
}

ModelSettings::Entry read_entry(Cursor& cursor) {
  const auto type = cursor.read<ValueType>();
  if (type != ValueType::list) return read_single(cursor, type);
  const auto item_type = cursor.read<ValueType>();
  const auto count = cursor.read<std::uint64_t>();
  if (item_type == ValueType::text) {
    for (std::uint64_t i = 0; i < count; ++i) cursor.text();
  } else if (count <= ModelSettings::kLongestList) {
    std::vector<double> numbers(count);
    for (double& number : numbers) number = number_in(read_single(cursor, item_type));
    return numbers;
  } else {
    const std::size_t before = cursor.rest().size();
    read_single(cursor, item_type);
    cursor.take(count - 1, before - cursor.rest().size());
  }
  return ModelSettings::Group{};
}

GgufRecord read_record(Cursor& cursor) {
  GgufRecord record{.name = cursor.text()};
  const auto axes = cursor.read<std::uint32_t>();
  if (axes > kMostAxes) throw BadInput(fmt::format("is damaged: tensor {} has {} axes", in_quotes(record.name), axes));
  for (std::uint32_t axis = 0; axis < axes; ++axis) record.shape.push_back(cursor.read<std::int64_t>());
  std::ranges::reverse(record.shape);  // GGUF lists the contiguous axis first.
  record.type = cursor.read<std::uint32_t>();
  record.offset = cursor.read<std::uint64_t>();
  return record;
}

DType dtype_of(const GgufRecord& record) {
  const std::string_view name = gguf::name_at(gguf::kTensorTypes, record.type);
  if (const std::optional<DType> dtype = dtype_named(name)) return *dtype;
  throw UnsupportedModel(fmt::format("tensor {} has type {}, which is not supported", in_quotes(record.name),
                                     name.empty() ? fmt::format("number {}", record.type) : std::string(name)));
}

std::vector<GgufRecord> read_records(Cursor& cursor, std::uint64_t count) {
  std::vector<GgufRecord> records(count);
  for (GgufRecord& record : records) record = read_record(cursor);
  return records;
}

}  // namespace

GgufHeader::GgufHeader(std::string_view file) : file_(file) {
  Cursor cursor(file);
  if (cursor.take(4) != "GGUF") throw BadInput("is not a GGUF file: it does not begin with \"GGUF\"");
  const auto version = cursor.read<std::uint32_t>();
  if (version != 2 && version != 3) {
    throw BadInput(fmt::format("has GGUF version {}; only little-endian versions 2 and 3 are supported", version));
  }
  tensor_count_ = cursor.read<std::uint64_t>();
  const auto setting_count = cursor.read<std::uint64_t>();
  if (tensor_count_ > kMostStoredTensors || setting_count > kMostSettings) {
    throw BadInput(fmt::format("is damaged: it claims {} tensors and {} settings", tensor_count_, setting_count));
  }
  for (std::uint64_t i = 0; i < setting_count; ++i) {
    const std::string_view key = cursor.text();
    if (!settings_.add(key.substr(0, kLongestText), read_entry(cursor))) {
      throw BadInput(fmt::format("is damaged: setting {} appears twice", in_quotes(key)));
    }
  }
  tensor_records_ = cursor.rest();
}

std::optional<std::int64_t> GgufRecord::bytes() const {
  if (gguf::name_at(gguf::kTensorTypes, type).empty()) return std::nullopt;
  const auto [block_weights, block_bytes] = gguf::kBlocks.at(type);
  double elements = 1;
  for (const std::int64_t size : shape) elements *= static_cast<double>(size);
  return static_cast<std::int64_t>(std::clamp(elements / block_weights * block_bytes, 0.0, 0x1p62));
}

std::vector<GgufRecord> GgufHeader::records() const {
  Cursor cursor(tensor_records_);
  return read_records(cursor, tensor_count_);
}

std::vector<GgufRecord> GgufHeader::located_records() const {
  Cursor cursor(tensor_records_);
  std::vector<GgufRecord> records = read_records(cursor, tensor_count_);
  const std::uint64_t alignment = settings_.integer("general.alignment", 1, 1 << 30, gguf::kAlignment);
  if (!records.empty()) cursor.take((alignment - (file_.size() - cursor.rest().size()) % alignment) % alignment);
  const std::string_view data = cursor.rest();
  for (GgufRecord& record : records) {
    if (record.offset % alignment != 0) {
      throw BadInput(fmt::format("is damaged: tensor {} is not aligned", in_quotes(record.name)));
    }
    if (record.offset > data.size() || std::cmp_greater(record.bytes().value_or(0), data.size() - record.offset)) {
      throw BadInput(fmt::format("is truncated or damaged: tensor {} runs past its end", in_quotes(record.name)));
    }
    record.data = data.substr(record.offset);
  }
  return records;
}

StoredTensors gguf_tensors(const std::vector<GgufRecord>& located) {
  StoredTensors tensors;
  for (const GgufRecord& record : located)
    add_tensor(tensors, record.name, locate_tensor(record.name, dtype_of(record), record.shape, record.data, 0));
  require_disjoint(tensors);
  return tensors;
}

}  // namespace gpubench::workloads
