#include "system/native_platform.hpp"

#include <dlfcn.h>
#include <link.h>

#include <chrono>
#include <string>

#include "io/log.hpp"
#include "system/library_folders.hpp"

namespace gpubench::system {
namespace {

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
  for (const std::filesystem::path& folder : library_folders()) {
    std::error_code unreadable;
    if (!std::filesystem::exists(folder / soname, unreadable)) continue;
    if (auto library = open_file((folder / soname).string())) return library;
    io::log_warning(soname + " is in " + folder.string() + ", but does not load: " + dlerror());
  }
  return std::nullopt;
}

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

Platform native_platform() { return {.open_library = open_library, .now = steady_seconds}; }

}  // namespace gpubench::system
