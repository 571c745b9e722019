#include "plan/model_files.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>

#include "cards/card.hpp"
#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/text.hpp"
#include "plan/gguf_size.hpp"
#include "workloads/files/formats.hpp"
#include "workloads/files/model_path.hpp"

namespace gpubench::plan {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostModels = 16;

// "Llama 3.3 70B", "llama-70b" and "gemma-3-27b-it" have the sizes of llama3-70b and gemma3-27b.
std::string shape_name(std::string_view typed) {
  std::string name = io::loose_name(typed.substr(typed.rfind('/') + 1));
  for (const std::string_view ending : {"gguf", "2507", "instruct", "thinking", "chat", "it", "hf"}) {
    if (name.ends_with(ending)) name.resize(name.size() - ending.size());
  }
  if (name.starts_with("meta")) name.erase(0, 4);
  if (cards::lists({"llama70b", "llama3170b", "llama3370b"}, name)) return "llama370b";
  if (cards::lists({"llama8b", "llama318b"}, name)) return "llama38b";
  return name == "qwen3coder30ba3b" ? "qwen330ba3b" : name;
}

bool is_gguf(const fs::path& path) {
  if (path.extension() == ".gguf") return true;
  std::string magic(4, '\0');
  return fs::is_regular_file(path) && std::ifstream(path).read(magic.data(), 4) && magic == "GGUF";
}

cards::ModelSize size_from_path(const fs::path& named) {
  fs::path path = workloads::model_path(named);
  if (is_gguf(path)) return size_from_gguf(path);
  if (path.extension() == ".safetensors") throw BadInput("name its folder, or the config.json beside it");
  if (fs::is_directory(path)) path /= "config.json";
  const bool in_its_folder = path.filename() == "config.json";
  const std::string name =
      in_its_folder ? workloads::checkpoint_name(fs::absolute(path).parent_path()) : path.stem().string();
  return cards::size_from_config(name, io::read_text_file(path, workloads::kLongestJson));
}

cards::ModelSize load_model(const std::string& name) {
  std::vector<std::string> builtin;
  const cards::ModelSize* shape = nullptr;
  for (const cards::ModelSize& model : cards::builtin_models()) {
    if (model.name == name) return model;
    if (io::loose_name(model.name) == shape_name(name)) shape = &model;
    builtin.push_back(model.name);
  }
  std::error_code ignored;
  if (name == "-" || fs::exists(name, ignored)) {
    try {
      return size_from_path(name);
    } catch (const BadInput& error) {
      throw BadInput(fmt::format("--model {}: {}", name, error.what()));
    }
  }
  if (shape != nullptr && !name.ends_with(".gguf")) return *shape;
  throw BadInput(
      fmt::format("--model: '{}' is neither a file nor a built-in model; {}", name, io::suggestion(name, builtin)));
}

}  // namespace

std::vector<cards::ModelSize> load_models(const std::vector<std::string>& names, const std::string& weights) {
  if (names.size() > kMostModels) throw BadInput(fmt::format("--model: at most {} can be given", kMostModels));
  std::vector<cards::ModelSize> models;
  std::vector<std::string> problems;
  for (const std::string& name : names) {
    try {
      models.push_back(load_model(name));
    } catch (const BadInput& error) {
      problems.emplace_back(error.what());
    }
  }
  if (!problems.empty()) throw BadInput(io::joined(problems, "\n"));
  for (cards::ModelSize& model : models) {
    const std::string stored = model.weights;
    if (!stored.empty() && (weights.empty() || cards::mixture_named(weights) == stored)) continue;
    cards::set_weights(model, weights);
    if (!stored.empty() && model.weights != stored)
      model.assumptions.push_back(fmt::format("it is {}, though the file holds {}", model.weights, stored));
  }
  return models;
}

}  // namespace gpubench::plan
