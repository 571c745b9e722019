#include "workloads/files/gguf_model.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <strings.h>

#include <algorithm>
#include <limits>

#include "gpubench/seeded.hpp"
#include "workloads/files/gguf_types.hpp"
#include "workloads/files/model_folder.hpp"

namespace gpubench::workloads {
namespace {

std::int64_t part_count(const ModelSettings& settings) {
  return std::max<std::int64_t>(settings.integer("split.count", 0, kMostStoredTensors, 1), 1);
}

void add_part(GgufModel& model, const MappedFile& file, std::int64_t count) {
  const GgufHeader header(file.bytes());
  const std::int64_t number = header.settings().integer("split.no", 0, kMostStoredTensors, 0);
  if (part_count(header.settings()) != count || number != std::ssize(model.files)) {
    throw BadInput(
        fmt::format("is part {} of {}, but its name says otherwise", number + 1, part_count(header.settings())));
  }
  if (number == 0) model.settings = header.settings();
  for (GgufRecord& record : header.located_records()) model.records.push_back(std::move(record));
  if (std::ssize(model.records) > kMostStoredTensors) {
    throw BadInput(fmt::format("has more than {} tensors", kMostStoredTensors));
  }
  model.files.push_back(file);
}

}  // namespace

std::string GgufModel::scheme() const {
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

std::string GgufModel::fingerprint() const {
  const std::string family = settings.text("general.architecture");
  std::string facts = family;
  for (const GgufRecord& record : records)
    facts += fmt::format(" {} {} {}", record.name, fmt::join(record.shape, ","), record.type);
  const auto size = [&](const char* name) { return settings.integer(family + name, 0, 1 << 30, 0); };
  return fingerprint_of(size(".block_count"), size(".embedding_length"), facts);
}

std::optional<GgufModel> open_gguf(const std::filesystem::path& path) {
  const MappedFile file(path);
  // Ollama and the Hugging Face cache keep GGUF files under bare hashes.
  if (strcasecmp(path.extension().c_str(), ".gguf") != 0 && !file.bytes().starts_with("GGUF")) return std::nullopt;
  GgufModel model;
  const std::int64_t count = part_count(GgufHeader(file.bytes()).settings());
  if (count == 1) {
    add_part(model, file, 1);
    return model;
  }
  const std::vector<std::filesystem::path> parts = gguf_parts(path);
  if (std::ssize(parts) != count) {
    throw BadInput(fmt::format("is one of {0} parts, which must be named NAME-00001-of-{0:05}.gguf and so on", count));
  }
  for (const auto& part : parts) blaming(part.filename().string(), [&] { add_part(model, MappedFile(part), count); });
  const std::int64_t held = std::ssize(model.records);
  if (const auto listed = model.settings.integer("split.tensors.count", 0, 1 << 30, held); listed != held) {
    throw BadInput(fmt::format("its parts hold {} tensors instead of {}, so they are not of one model", held, listed));
  }
  return model;
}

std::string fingerprint_of(std::int64_t layers, std::int64_t width, std::string_view facts) {
  return fmt::format("{}x{}-{:08x}", layers, width, seeded_bits(stream_key(0, facts), 0) >> 32);
}

}  // namespace gpubench::workloads
