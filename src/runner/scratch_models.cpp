#include "runner/scratch_models.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <system_error>

#include "gpubench/errors.hpp"
#include "io/units.hpp"

namespace gpubench::runner {
namespace {

namespace fs = std::filesystem;

// /tmp is often held in memory, which the model is about to need.
fs::path scratch_folder() {
  if (const char* chosen = std::getenv("TMPDIR"); chosen != nullptr && *chosen != '\0') return chosen;
  return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

// Reasons are published, so they do not name the folder.
Unsupported no_scratch(int error) {
  return Unsupported{fmt::format("the model cannot be written to the temporary folder ({}); set TMPDIR to another",
                                 std::strerror(error))};
}

double free_bytes() {
  std::error_code error;
  const fs::space_info space = fs::space(scratch_folder(), error);
  if (error) throw no_scratch(error.value());
  return static_cast<double>(space.available);
}

}  // namespace

void require_scratch_room(std::int64_t bytes) {
  const double needed = static_cast<double>(bytes), room = free_bytes();
  if (needed <= room) return;
  throw Unsupported(
      fmt::format("the model takes {} as a GGUF file, and the temporary folder has {} free; set TMPDIR to another",
                  io::human_bytes(needed), io::human_bytes(room)));
}

std::string ScratchModels::path_for(const workloads::LlmGguf& model) {
  constexpr std::size_t kMostFiles = 8;
  if (const auto found = files_.find(model.key()); found != files_.end()) return path_of(found->second);
  if (files_.size() == kMostFiles || 2 * static_cast<double>(model.bytes()) > free_bytes()) files_.clear();
  require_scratch_room(model.bytes());
  std::string name = scratch_folder() / "gpubench-XXXXXX";
  io::Descriptor file(mkostemp(name.data(), O_CLOEXEC));
  if (!file) throw no_scratch(errno);
  unlink(name.c_str());
  return path_of(files_.emplace(model.key(), std::move(file)).first->second);
}

void fill_scratch_model(const std::string& path, const workloads::LlmGguf& model,
                        const std::function<void()>& heartbeat) {
  const io::Descriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (!file) throw no_scratch(errno);
  std::array<char, 4> start{};
  if (read(file.get(), start.data(), start.size()) > 0 && std::string_view(start.data(), start.size()) == "GGUF")
    return;
  if (ftruncate(file.get(), 0) != 0) throw no_scratch(errno);
  require_scratch_room(model.bytes());
  model.write(file.get(), heartbeat);
}

std::string path_of(const io::Descriptor& file) { return fmt::format("/proc/{}/fd/{}", getpid(), file.get()); }

}  // namespace gpubench::runner
