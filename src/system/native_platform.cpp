#include "system/native_platform.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <sstream>
#include <string>

#include "system/system_files.hpp"

// Colon-separated; a build without CUDA has none.
#ifndef GPUBENCH_TOOLKIT_LIBRARY_PATH
#define GPUBENCH_TOOLKIT_LIBRARY_PATH ""
#endif

namespace gpubench {
namespace {

namespace fs = std::filesystem;
using Folders = std::vector<fs::path>;

// Relative entries are dropped, so that no library is loaded from wherever the command happens to run.
Folders split_path(const char* list) {
  Folders folders;
  std::istringstream entries(list != nullptr ? list : "");
  for (std::string entry; std::getline(entries, entry, ':');) {
    if (entry.starts_with('/')) folders.emplace_back(entry);
  }
  return folders;
}

Folders variable(const char* name) { return split_path(std::getenv(name)); }

// Where Python may be installed: the active environments, the user's own site, then beside each folder of PATH.
Folders python_prefixes() {
  Folders prefixes = variable("VIRTUAL_ENV");
  for (const fs::path& conda : variable("CONDA_PREFIX")) prefixes.push_back(conda);
  for (const fs::path& home : variable("HOME")) prefixes.push_back(home / ".local");
  for (const fs::path& bin : variable("PATH")) prefixes.push_back((bin / "").parent_path().parent_path());
  return prefixes;
}

void add_wheels(Folders& folders, const fs::path& prefix) {
  for (const fs::path& python : folder_entries(prefix / "lib")) {
    if (!python.filename().string().starts_with("python3")) continue;
    for (const char* packages : {"site-packages", "dist-packages"}) {
      for (const fs::path& wheel : folder_entries(python / packages / "nvidia")) folders.push_back(wheel / "lib");
    }
  }
}

// cuDNN opens its sub-libraries from its own folder ($ORIGIN), so a full path is all that it needs.
std::optional<SharedLibrary> open_file(const std::string& name) {
  void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) return std::nullopt;
  const link_map* loaded = nullptr;
  const bool located = dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) == 0;
  return SharedLibrary{located ? loaded->l_name : name, [handle](const char* symbol) { return dlsym(handle, symbol); }};
}

std::optional<SharedLibrary> open_library(const std::string& soname) {
  if (auto library = open_file(soname)) return library;
  for (const fs::path& folder : library_folders()) {
    if (auto library = open_file((folder / soname).string())) return library;
  }
  return std::nullopt;
}

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

Folders library_folders() {
  Folders candidates = split_path(GPUBENCH_TOOLKIT_LIBRARY_PATH);
  for (const Folders& toolkits : {variable("CONDA_PREFIX"), variable("CUDA_HOME"), Folders{"/usr/local/cuda"}}) {
    for (const fs::path& toolkit : toolkits) candidates.insert(candidates.end(), {toolkit / "lib64", toolkit / "lib"});
  }
  for (const fs::path& prefix : python_prefixes()) add_wheels(candidates, prefix);

  Folders folders;
  for (const fs::path& folder : candidates) {
    std::error_code unreadable;
    if (fs::is_directory(folder, unreadable) && std::ranges::count(folders, folder) == 0) folders.push_back(folder);
  }
  return folders;
}

Platform native_platform() { return {.open_library = open_library, .now = steady_seconds}; }

}  // namespace gpubench
