#include "system/native_platform.hpp"

#include <dlfcn.h>
#include <link.h>

#include <chrono>
#include <string>

#include <fmt/format.h>
#include <cstdlib>
#include "io/log.hpp"
#include "system/system_files.hpp"

namespace gpubench::system {
namespace {

// A library opens its own parts from its own folder ($ORIGIN), so a full path is all that it needs.
std::optional<SharedLibrary> open_file(const std::string& name) {
  void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) {
    std::error_code unreadable;
    if (name.starts_with('/') && std::filesystem::exists(name, unreadable))
      io::log_warning(name + " does not load: " + dlerror());
    return std::nullopt;
  }
  const link_map* loaded = nullptr;
  const bool located = dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) == 0;
  return SharedLibrary{located ? loaded->l_name : name, [handle](const char* symbol) { return dlsym(handle, symbol); }};
}

// After the loader's own search come the folders that CMake notes beside the programs in a build folder, which an
// installed program lacks, and then the active conda environment.
std::optional<SharedLibrary> open_library(const std::string& name) {
  if (auto library = open_file(name); library || name.starts_with('/')) return library;
  std::error_code unreadable;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", unreadable);
  std::string folders = unreadable ? "" : file_text(program.parent_path() / "toolkit-folders.txt");
  if (const char* conda = std::getenv("CONDA_PREFIX"); conda != nullptr && *conda != '\0')
    folders += fmt::format(":{0}/lib64:{0}/lib", conda);
  for (const std::filesystem::path& folder : split_path(folders)) {
    if (auto library = open_file(folder / name)) return library;
  }
  return std::nullopt;
}

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

Platform native_platform() { return {.open_library = open_library, .now = steady_seconds}; }

}  // namespace gpubench::system
