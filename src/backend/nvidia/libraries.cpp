#include "backend/nvidia/libraries.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string>

#include "system/system_files.hpp"

namespace gpubench::nvidia {
namespace {

namespace fs = std::filesystem;
using Folders = std::vector<fs::path>;

void append(Folders& folders, const Folders& more) { folders.insert(folders.end(), more.begin(), more.end()); }

Folders variables(std::initializer_list<const char*> names) {
  Folders folders;
  for (const char* name : names) {
    if (const char* list = std::getenv(name)) append(folders, system::split_path(list));
  }
  return folders;
}

fs::path parent_of(const fs::path& folder) { return (folder / "").parent_path().parent_path(); }

// "cuda-12.10" comes before "cuda-12.9".
Folders newest_first(const fs::path& folder, std::string_view start) {
  Folders found = system::folder_entries(folder);
  std::erase_if(found, [&](const fs::path& path) { return !path.filename().string().starts_with(start); });
  std::ranges::sort(found, [](const fs::path& a, const fs::path& b) { return strverscmp(a.c_str(), b.c_str()) > 0; });
  return found;
}

// Prefixes with lib64/ or lib/: those that the user has chosen, then those that are merely there.
Folders toolkits(const fs::path& root) {
  Folders prefixes = variables({"CUDA_HOME", "CUDA_PATH"});
  for (const fs::path& bin : variables({"PATH"})) {
    std::error_code absent;
    const fs::path nvcc = fs::canonical(bin / "nvcc", absent);
    if (!absent) prefixes.push_back(parent_of(nvcc.parent_path()));
  }
  // The environment that scripts/build makes.
  for (const fs::path& cache : variables({"XDG_CACHE_HOME"})) prefixes.push_back(cache / "gpubench/env");
  for (const fs::path& home : variables({"HOME"})) prefixes.push_back(home / ".cache/gpubench/env");
  prefixes.push_back(root / "usr/local/cuda");
  append(prefixes, newest_first(root / "usr/local", "cuda-"));
  prefixes.push_back(root / "opt/cuda");
  return prefixes;
}

// The active environments, the user's own site, then beside each folder of PATH.
Folders python_sites() {
  Folders prefixes = variables({"VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONUSERBASE"});
  for (const fs::path& home : variables({"HOME"})) prefixes.push_back(home / ".local");
  for (const fs::path& bin : variables({"PATH"})) prefixes.push_back(parent_of(bin));

  Folders sites = variables({"PYTHONPATH"});
  for (const fs::path& prefix : prefixes) {
    for (const char* lib : {"lib", "lib64"}) {
      for (const fs::path& python : newest_first(prefix / lib, "python3")) {
        append(sites, {python / "site-packages", python / "dist-packages"});
      }
    }
  }
  return sites;
}

}  // namespace

Folders library_folders(const fs::path& root) {
  Folders candidates;
  for (const fs::path& prefix : toolkits(root)) append(candidates, {prefix / "lib64", prefix / "lib"});
  // CUDA 12's wheels have a folder each, as nvidia/cublas/lib; most of CUDA 13's share nvidia/cu13/lib.
  for (const fs::path& site : python_sites()) {
    for (const fs::path& wheel : system::folder_entries(site / "nvidia")) candidates.push_back(wheel / "lib");
  }

  Folders folders;
  for (const fs::path& folder : candidates) {
    std::error_code unreadable;
    if (fs::is_directory(folder, unreadable) && std::ranges::count(folders, folder) == 0) folders.push_back(folder);
  }
  return folders;
}

std::optional<SharedLibrary> open_library(const Platform& platform, const std::string& soname) {
  if (auto library = platform.open_library(soname)) return library;
  for (const fs::path& folder : library_folders()) {
    if (auto library = platform.open_library(folder / soname)) return library;
  }
  return std::nullopt;
}

}  // namespace gpubench::nvidia
