// Tables of functions from a library that is opened at run time.
#pragma once

#include <string>

#include "gpubench/platform.hpp"

namespace gpubench::cuda {

// Both throw Unsupported. `remedy` says how to get the library.
SharedLibrary require_library(const Platform& platform, const std::string& soname, const std::string& remedy);
void* require_symbol(const SharedLibrary& library, const char* name);

}  // namespace gpubench::cuda

// Declares a member with the name and the type that the vendor's header gives the function, found in an earlier
// member called `library`. Pass the name as the library exports it: cublasCreate_v2, not cublasCreate.
// NOLINTBEGIN(bugprone-macro-parentheses): a declared name takes none.
#define GPUBENCH_SYMBOL(name) \
  decltype(&::name) name = reinterpret_cast<decltype(&::name)>(require_symbol(library, #name))
// NOLINTEND(bugprone-macro-parentheses)
