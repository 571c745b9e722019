#include "io/streams.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <system_error>

#include "io/files.hpp"
#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "io/text.hpp"

namespace gpubench::io {
namespace {

namespace fs = std::filesystem;

constexpr int kPollMs = 50;

int screen = STDOUT_FILENO;

bool lists_descriptors(const fs::path& folder) {
  std::error_code error;
  return fs::equivalent(folder, "/proc/self/fd", error);
}

bool gives_up() {
  if (interrupted()) errno = EINTR;
  return interrupted();
}

// A descriptor that is opened anew would have an offset of its own, and write over what the shell's has written.
Descriptor open_stream(const fs::path& path) {
  if (const std::optional<int> descriptor = descriptor_named(path)) return Descriptor(dup(*descriptor));
  for (int waited_ms = 0;; waited_ms += kPollMs) {
    Descriptor stream(open(path.c_str(), O_WRONLY | O_APPEND | O_NONBLOCK | O_CLOEXEC));
    if (stream || errno != ENXIO || !fs::is_fifo(path) || gives_up()) return stream;
    if (waited_ms == 1000) log_info(fmt::format("Waiting for a program to read '{}'.", path.string()));
    poll(nullptr, 0, kPollMs);
  }
}

}  // namespace

fs::path link_target(const fs::path& path) {
  constexpr int kMostLinks = 40;  // As in the kernel, which then reports the loop.
  std::error_code error;
  fs::path target = fs::absolute(path, error);
  for (int links = 0; links < kMostLinks && fs::is_symlink(target, error); ++links) {
    if (lists_descriptors(target.parent_path())) break;
    target = target.parent_path() / fs::read_symlink(target, error);
  }
  const fs::path folder = fs::canonical(target.parent_path(), error);
  return error ? target : folder / target.filename();
}

std::optional<int> descriptor_named(const fs::path& path) {
  const fs::path target = link_target(path);
  if (!lists_descriptors(target.parent_path())) return std::nullopt;
  const double number = parse_number(target.filename().string()).value_or(-1);
  return number >= 0 && number <= INT_MAX ? static_cast<int>(number) : -1;
}

bool write_stream(const fs::path& path, std::string_view text) {
  const Descriptor stream = open_stream(path);
  if (!stream) return false;
  while (!text.empty()) {
    pollfd room{stream.get(), POLLOUT, 0};
    if (poll(&room, 1, kPollMs) <= 0) {
      if (gives_up()) return false;
      continue;
    }
    const ssize_t count = write(stream.get(), text.data(), std::min<std::size_t>(text.size(), PIPE_BUF));
    if (count < 0 && errno != EINTR && errno != EAGAIN) return false;
    if (count > 0) text.remove_prefix(static_cast<std::size_t>(count));
  }
  return true;
}

void reserve_stream(const fs::path& path) {
  struct stat named {
  }, out{};
  if (stat(path.c_str(), &named) != 0 || fstat(STDOUT_FILENO, &out) != 0 || S_ISCHR(out.st_mode)) return;
  if (named.st_dev == out.st_dev && named.st_ino == out.st_ino) screen = STDERR_FILENO;
}

void print(std::string_view text) {
  if (!write_all(screen, text) && errno != EPIPE) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
}

}  // namespace gpubench::io
