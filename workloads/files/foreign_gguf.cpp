#include "workloads/files/foreign_gguf.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "gpubench/errors.hpp"
#include "gpubench/seeded.hpp"
#include "workloads/files/checkpoint.hpp"
#include "workloads/files/gguf_types.hpp"

namespace gpubench::workloads {
namespace {

bool is_ours(std::string_view file) {
  try {
    checkpoint_from_gguf(file);
    return true;
  } catch (const BadInput&) {
    return false;
  }
}

// The mix that the file declares, or else the type of its largest tensor.
std::string scheme_of(const ModelSettings& settings, const std::vector<GgufRecord>& records) {
  constexpr std::int64_t kUnknown = std::numeric_limits<std::uint32_t>::max();
  std::string_view name = gguf::name_at(gguf::kFileTypes, settings.integer("general.file_type", 0, kUnknown, kUnknown));
  const auto elements = [](const GgufRecord& record) {
    double count = 1;
    for (const std::int64_t size : record.shape) count *= static_cast<double>(size);
    return count;
  };
  if (name.empty() && !records.empty())
    name = gguf::name_at(gguf::kTensorTypes, std::ranges::max(records, {}, elements).type);
  return std::string(name.empty() ? "other" : name);
}

ForeignGguf describe(const GgufHeader& header) {
  const ModelSettings& settings = header.settings();
  const std::string family = settings.text("general.architecture");
  const std::vector<GgufRecord> records = header.located_records();
  std::string facts = family;
  for (const GgufRecord& record : records)
    facts += fmt::format(" {} {} {}", record.name, fmt::join(record.shape, ","), record.type);
  const auto size = [&](const char* name) { return settings.integer(family + name, 0, 1 << 30, 0); };
  return {scheme_of(settings, records), fmt::format("{}x{}-{:08x}", size(".block_count"), size(".embedding_length"),
                                                    seeded_bits(stream_key(0, facts), 0) >> 32)};
}

}  // namespace

std::optional<ForeignGguf> open_foreign_gguf(const std::filesystem::path& path) {
  try {
    const MappedFile file(path);
    const GgufHeader header(file.bytes());
    return is_ours(file.bytes()) ? std::nullopt : std::optional(describe(header));
  } catch (const BadInput&) {
    return std::nullopt;  // Opening it as a checkpoint says what is wrong.
  }
}

}  // namespace gpubench::workloads
