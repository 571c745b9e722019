// Where a model is that the user has named by a path, and what it is called.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace gpubench::workloads {

// As the Hugging Face cache and Ollama name snapshots and blobs.
bool is_hash(std::string_view name);

// The path itself, or what it stands for: the current snapshot of a model in the Hugging Face cache, the named link to
// one of its blobs, the only GGUF model in a folder without a config.json, or the first part of a GGUF file.
std::filesystem::path model_path(const std::filesystem::path& named);

// The last part of the path, also for "models/tiny/" and "models/tiny/.". Where the Hugging Face cache or Ollama has a
// hash there, it is the model's own name.
std::string checkpoint_name(const std::filesystem::path& path);

// For "NAME-00002-of-00003.gguf", the three paths. Empty for a name of another form.
std::vector<std::filesystem::path> gguf_parts(const std::filesystem::path& path);

}  // namespace gpubench::workloads
