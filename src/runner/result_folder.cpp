#include "runner/result_folder.hpp"

#include <fmt/chrono.h>

#include <chrono>
#include <random>

namespace gpubench::runner {

bool names_folder(const std::string& path) {
  std::error_code error;
  return path.ends_with('/') || std::filesystem::is_directory(path, error);
}

// The random part keeps apart machines that share the folder. Claiming a name would leave an empty file for readers.
std::filesystem::path new_result_path(const std::filesystem::path& folder) {
  using Clock = std::chrono::system_clock;
  const Clock::time_point now = Clock::now();
  const auto milliseconds = now.time_since_epoch() / std::chrono::milliseconds(1) % 1000;
  std::filesystem::path path;
  for (std::error_code error; path.empty() || std::filesystem::exists(path, error);) {
    path = folder / fmt::format("{:%Y-%m-%dT%H%M%S}.{:03}Z-{:08x}.json", fmt::gmtime(Clock::to_time_t(now)),
                                milliseconds, std::random_device()());
  }
  return path;
}

}  // namespace gpubench::runner
