#include "backend/cuda/symbols.hpp"

#include <fmt/format.h>

#include <utility>

#include "backend/nvidia/libraries.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::cuda {

SharedLibrary require_library(const Platform& platform, const std::string& soname, const std::string& remedy) {
  std::optional<SharedLibrary> library = nvidia::open_library(platform, soname);
  if (!library) throw Unsupported(fmt::format("{} was not found; {}", soname, remedy));
  return *std::move(library);
}

void* require_symbol(const SharedLibrary& library, const char* name) {
  if (void* symbol = library.symbol(name)) return symbol;
  // Reasons go into result files, which hold no folders.
  const std::string file = library.path.substr(library.path.rfind('/') + 1);
  throw Unsupported(fmt::format("{} has no {}; install a newer release of that library", file, name));
}

}  // namespace gpubench::cuda
