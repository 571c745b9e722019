#include "workloads/files/whisper_checkpoint.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "gpubench/seeded.hpp"

namespace gpubench::workloads {
namespace {

namespace fs = std::filesystem;

WhisperCheckpoint open_whisper_file(const fs::path& path) {
  const MappedFile file(path);
  refuse_lone_safetensors(path);
  // whisper.cpp's files begin with "ggml" as a little-endian word, and PyTorch's are ZIP archives.
  for (const std::string_view magic : {"GGUF", "lmgg", "PK"}) {
    if (!file.bytes().starts_with(magic)) continue;
    throw BadInput("is in a format that this workload does not read; name a Hugging Face folder or a config.json");
  }
  return whisper_checkpoint_from_config(read_config(path));
}

WhisperCheckpoint open_whisper_folder(const fs::path& folder) {
  WhisperCheckpoint checkpoint = blaming("config.json", [&] { return open_whisper_file(folder / "config.json"); });
  StoredTensors tensors = read_folder_tensors(folder, checkpoint.files);
  if (checkpoint.config.tied) tensors.erase("proj_out.weight");
  for (const WhisperWeight& weight : checkpoint.weights) {
    checkpoint.stored.push_back(take_tensor(tensors, weight.name, weight.shape));
  }
  require_all_taken(tensors);
  return checkpoint;
}

}  // namespace

double WhisperCheckpoint::parameters() const {
  double total = 0;
  for (const WhisperWeight& weight : weights) total += static_cast<double>(Tensor{.shape = weight.shape}.elements());
  return total;
}

std::string WhisperCheckpoint::fingerprint() const {
  std::string facts = fmt::format("{} {}", config.encoder.heads, config.decoder.heads);
  for (const WhisperWeight& weight : weights) facts += fmt::format(" {} {}", weight.name, fmt::join(weight.shape, ","));
  return fmt::format("{}+{}x{}-{:08x}", config.encoder.layers, config.decoder.layers, config.width,
                     seeded_bits(stream_key(0, facts), 0) >> 32);
}

void WhisperCheckpoint::shorten_window(std::int64_t positions) {
  const auto table = std::ranges::find(weights, "model.encoder.embed_positions.weight", &WhisperWeight::name);
  table->shape.front() = config.encoder.positions = positions;
  if (stored.empty()) return;
  StoredTensor& rows = stored.at(table - weights.begin());
  rows = locate_tensor(table->name, rows.dtype, table->shape, rows.bytes, 0);
}

WhisperCheckpoint whisper_checkpoint_from_config(std::string_view json) {
  WhisperCheckpoint checkpoint{.config = whisper_config_from_json(read_json_settings(json))};
  checkpoint.weights = list_weights(checkpoint.config);
  return checkpoint;
}

WhisperCheckpoint open_whisper_checkpoint(const fs::path& path) {
  return blaming(checkpoint_name(path), [&] {
    std::error_code ignored;  // Opening the file reports it.
    return fs::is_directory(path, ignored) ? open_whisper_folder(path) : open_whisper_file(path);
  });
}

}  // namespace gpubench::workloads
