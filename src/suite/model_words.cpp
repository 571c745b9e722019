#include "suite/model_words.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/text.hpp"

namespace gpubench::suite {
namespace {

namespace fs = std::filesystem;

// Ollama and the Hugging Face cache keep such files under bare hashes.
bool begins_as_gguf(const fs::path& path) {
  std::error_code ignored;
  std::string start(4, '\0');
  if (fs::is_regular_file(path, ignored)) std::ifstream(path, std::ios::binary).read(start.data(), 4);
  return start == "GGUF";
}

// "" unless it is a model's config.json.
std::string model_type_in(const fs::path& path) {
  std::error_code ignored;
  if (path == "-" || !fs::is_regular_file(path, ignored)) return "";
  try {
    const auto config = nlohmann::json::parse(io::read_text_file(path, 1 << 20), nullptr, false, true);
    return config.contains("model_type") && config.at("model_type").is_string() ? config.at("model_type") : "";
  } catch (const BadInput&) {
    return "";  // Whoever reads it next says what is wrong.
  }
}

}  // namespace

std::vector<std::string> model_words(const std::vector<std::string>& words) {
  std::error_code ignored;
  const fs::path path = words.at(0);
  const bool is_folder = fs::is_directory(path, ignored);
  const std::string type = model_type_in(is_folder ? path / "config.json" : path);
  const std::string extension = io::loose_name(path.extension().string());
  if (!is_folder && type.empty() && extension != "gguf" && extension != "safetensors" && !begins_as_gguf(path))
    return {};

  // As a bare name it might be taken for a built-in shape.
  const fs::path model = path.has_parent_path() ? path : "." / path;
  std::vector<std::string> all = {type == "whisper" ? "whisper" : "llm", "model=" + model.string()};
  const auto is_phase = [](const std::string& word) { return io::loose_name(word).starts_with("phase="); };
  if (type != "whisper" && std::ranges::none_of(words, is_phase)) all.emplace_back("phase=prefill,decode");
  all.insert(all.end(), words.begin() + 1, words.end());
  return all;
}

}  // namespace gpubench::suite
