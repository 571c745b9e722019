// Where tests find their data and the binaries. CTest and scripts/gpu-check set both variables.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>

namespace gpubench::testing {

inline std::filesystem::path folder_from(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr) throw std::runtime_error(std::string(variable) + " is not set: run the tests through ctest");
  return value;
}

inline std::filesystem::path data_path(const std::string& name) { return folder_from("GPUBENCH_TEST_DATA") / name; }
inline std::filesystem::path binary_path(const std::string& name) { return folder_from("GPUBENCH_TEST_BIN") / name; }

}  // namespace gpubench::testing
