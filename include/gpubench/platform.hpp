// What the process takes from the machine around it. main() hands in the real one, tests a virtual one.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

namespace gpubench {

struct SharedLibrary {
  std::string path;
  std::function<void*(const char* name)> symbol;  // Null if the library has no such symbol.
};

struct Platform {
  // By soname, or by full path. Libraries stay open until the process ends.
  std::function<std::optional<SharedLibrary>(const std::string& soname)> open_library;
  // Seconds on a steady clock.
  std::function<double()> now;
  // The folder that holds proc/ and sys/.
  std::string system_root = "/";
  // By name, the YAML of suites that replace those which a command runs by itself, for a machine that needs smaller.
  std::map<std::string, std::string> suites;
};

}  // namespace gpubench
