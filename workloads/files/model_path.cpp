#include "workloads/files/model_path.hpp"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <optional>
#include <set>

#include "io/text.hpp"
#include "workloads/files/formats.hpp"
#include "workloads/files/mapped_file.hpp"

namespace gpubench::workloads {
namespace {

namespace fs = std::filesystem;

fs::path without_last_slash(const fs::path& path) {
  const fs::path normal = path.lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

// In the order of their names. None if it cannot be read.
std::set<fs::path> entries_of(const fs::path& folder, int depth) {
  std::set<fs::path> entries;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    entries.insert(entry->path());
    if (entry.depth() + 1 == depth) entry.disable_recursion_pending();
  }
  return entries;
}

std::string small_text(const fs::path& path) {
  try {
    return std::string(MappedFile(path).bytes().substr(0, 1 << 16));
  } catch (const BadInput&) {
    return "";
  }
}

// The Hugging Face cache has models--OWNER--NAME/{blobs/HASH, snapshots/HASH/FILE, refs/main}.
std::optional<std::string> repository_name(const fs::path& folder) {
  const std::string name = folder.filename().string();
  if (!name.starts_with("models--")) return std::nullopt;
  return name.substr(name.rfind("--") + 2);
}

// Ollama has blobs/sha256-HASH beside manifests/HOST/OWNER/NAME/TAG.
std::optional<std::string> ollama_name(const fs::path& blob) {
  const std::string name = blob.filename().string(), hash = name.substr(name.size() - 40);
  for (const fs::path& manifest : entries_of(blob.parent_path().parent_path() / "manifests", 4)) {
    if (small_text(manifest).find(hash) == std::string::npos) continue;
    return fmt::format("{}:{}", manifest.parent_path().filename().string(), manifest.filename().string());
  }
  return std::nullopt;
}

std::string name_in_header(const fs::path& path) {
  try {
    const std::string name = GgufHeader(MappedFile(path).bytes()).settings().text("general.name", "");
    return io::printable(name.substr(name.rfind('/') + 1, 80));
  } catch (const BadInput&) {
    return "";  // Opening the model says what is wrong.
  }
}

fs::path first_part(const fs::path& path) {
  const std::vector<fs::path> parts = gguf_parts(path);
  std::error_code ignored;
  return !parts.empty() && fs::exists(path, ignored) && fs::exists(parts.front(), ignored) ? parts.front() : path;
}

// Of a model in parts, the first part that is there.
std::set<fs::path> ggufs_in(const fs::path& folder, int depth) {
  std::set<fs::path> models, wholes;
  for (const fs::path& entry : entries_of(folder, depth)) {
    // An image encoder is shipped beside its model as mmproj-*.gguf.
    const bool is_encoder = entry.filename().string().find("mmproj") != std::string::npos;
    if (strcasecmp(entry.extension().c_str(), ".gguf") != 0 || is_encoder) continue;
    const std::vector<fs::path> parts = gguf_parts(entry);
    if (wholes.insert(parts.empty() ? entry : parts.front()).second) models.insert(entry);
  }
  return models;
}

fs::path only_gguf_in(const fs::path& folder) {
  std::set<fs::path> models = ggufs_in(folder, 1);
  // Publishers put the parts of each quantization in a folder of their own.
  if (models.empty()) models = ggufs_in(folder, 2);
  if (models.size() <= 1) return models.empty() ? folder : *models.begin();
  throw BadInput(fmt::format("{} holds {} GGUF models; name one, such as {}", in_quotes(checkpoint_name(folder)),
                             models.size(), in_quotes(models.begin()->lexically_relative(folder).string())));
}

}  // namespace

bool is_hash(std::string_view name) {
  if (name.starts_with("sha256-") || name.starts_with("sha256:")) name.remove_prefix(7);
  return name.size() >= 40 && name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

fs::path model_path(const fs::path& named) {
  std::error_code ignored;
  const fs::path path = without_last_slash(named), repository = path.parent_path().parent_path();
  if (repository_name(path)) {
    const std::string current(io::trimmed(small_text(path / "refs/main")));
    if (is_hash(current)) return model_path(path / "snapshots" / current);
  }
  if (repository_name(repository) && path.parent_path().filename() == "blobs") {
    for (const fs::path& link : entries_of(repository / "snapshots", 3)) {
      if (fs::equivalent(link, path, ignored)) return first_part(link);
    }
  }
  if (!fs::is_directory(named, ignored)) return first_part(named);
  const bool has_safetensors =
      std::ranges::count(entries_of(named, 1), fs::path(".safetensors"), &fs::path::extension) > 0;
  return has_safetensors ? named : only_gguf_in(named);
}

std::string checkpoint_name(const fs::path& path) {
  const fs::path normal = without_last_slash(path);
  std::string name = normal.filename().string();
  if (!is_hash(name)) return name;
  if (const auto repository = repository_name(normal.parent_path().parent_path())) return *repository;
  if (const auto tagged = ollama_name(normal)) return *tagged;
  const std::string own = name_in_header(normal);
  return own.empty() ? name : own;
}

std::vector<fs::path> gguf_parts(const fs::path& path) {
  constexpr std::size_t kEnding = std::string_view("-00001-of-00002").size();
  constexpr double kMostParts = 4096;
  const std::string stem = path.stem().string();
  if (stem.size() < kEnding || stem.substr(stem.size() - 9, 4) != "-of-") return {};
  const double count = io::parse_number(stem.substr(stem.size() - 5)).value_or(0);
  std::vector<fs::path> parts;
  for (int part = 1; part <= count && count <= kMostParts; ++part) {
    parts.push_back(path.parent_path() / fmt::format("{}-{:05}-of-{:05}{}", stem.substr(0, stem.size() - kEnding), part,
                                                     static_cast<int>(count), path.extension().string()));
  }
  return parts;
}

}  // namespace gpubench::workloads
