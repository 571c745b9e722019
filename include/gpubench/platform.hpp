// What the process takes from the machine around it. main() hands in the real one, tests a virtual one.
#pragma once

#include <functional>
#include <optional>
#include <string>

namespace gpubench {

struct SharedLibrary {
  std::string path;
  std::function<void*(const char* name)> symbol;  // Null if the library has no such symbol.
};

struct Platform {
  // By soname, such as "libcudnn.so.9". Libraries stay open until the process ends.
  std::function<std::optional<SharedLibrary>(const std::string& soname)> open_library;
  // Seconds on a steady clock.
  std::function<double()> now;
  // The folder that holds proc/ and sys/.
  std::string system_root = "/";
};

}  // namespace gpubench
