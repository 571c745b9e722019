#include "workloads/probe_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "gpubench/errors.hpp"
#include "io/units.hpp"

namespace gpubench::workloads {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kSmallestBorrowed = 16 << 20;
constexpr int kMostEntriesSearched = 10'000;

io::Descriptor nameless_file(const fs::path& folder, std::int64_t bytes) {
  std::error_code unknown;
  if (fs::space(folder, unknown).available < 2 * static_cast<std::uintmax_t>(bytes)) return io::Descriptor();
  std::string name = folder / ".gpubench-XXXXXX";
  io::Descriptor file(mkostemp(name.data(), O_CLOEXEC));
  if (file) unlink(name.c_str());
  return file;
}

std::pair<fs::path, std::int64_t> largest_file(const fs::path& folder) {
  std::pair<fs::path, std::int64_t> largest;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error);
  for (int seen = 0; !error && entry != fs::end(entry) && seen < kMostEntriesSearched; entry.increment(error), ++seen) {
    std::error_code no_file;
    const auto bytes = static_cast<std::int64_t>(entry->file_size(no_file));
    if (!no_file && bytes > largest.second) largest = {entry->path(), bytes};
  }
  return largest;
}

}  // namespace

ProbeFile::ProbeFile(const fs::path& folder, std::int64_t bytes) : file_(nameless_file(folder, bytes)), bytes_(bytes) {
  if (file_) return;
  const auto [path, size] = largest_file(folder);
  if (size >= kSmallestBorrowed) file_ = io::Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file_) {
    throw Unsupported(fmt::format("the folder cannot take a file of {}, and holds no readable one of {} or more",
                                  io::human_bytes(static_cast<double>(bytes)), io::human_bytes(kSmallestBorrowed)));
  }
  bytes_ = std::min(bytes, size);
  borrowed_ = true;
}

bool ProbeFile::is_in_memory() const {
  struct statfs system {};
  return fstatfs(file_.get(), &system) == 0 && (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC);
}

void ProbeFile::fill(std::uint64_t key, const Heartbeat& heartbeat) const {
  if (borrowed_) return;
  const int flags = fcntl(file_.get(), F_GETFL);
  fcntl(file_.get(), F_SETFL, flags & ~O_DIRECT);  // The backend has already asked for direct reads.
  std::vector<std::uint64_t> words(1 << 17);
  const std::string_view chunk(reinterpret_cast<const char*>(words.data()), words.size() * sizeof words[0]);
  bool written = true;
  for (std::int64_t index = 0; written && index * 8 < bytes_; heartbeat()) {
    for (std::uint64_t& word : words) word = seeded_bits(key, index++);
    written = io::write_all(file_.get(), chunk);
  }
  if (!written || fdatasync(file_.get()) != 0) {
    throw Unsupported(fmt::format("the test file could not be written: {}", std::strerror(errno)));
  }
  fcntl(file_.get(), F_SETFL, flags);
}

}  // namespace gpubench::workloads
