#include "io/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <random>
#include <system_error>
#include <utility>

#include "gpubench/errors.hpp"
#include "io/streams.hpp"
#include "io/units.hpp"

namespace gpubench::io {
namespace {

namespace fs = std::filesystem;

std::string from_utf16(std::string bytes, const std::string& name) {
  std::string text(bytes.size() * 2, '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) != -1) {
    iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
  }
  if (in_left != 0) throw BadInput(name + ": its UTF-16 text cannot be read; save it as UTF-8");
  text.resize(text.size() - out_left);
  return text;
}

// A process id would not do: containers that share a folder have the same ones.
fs::path temporary_beside(const fs::path& target) {
  std::random_device random;
  return target.parent_path() / fmt::format(".gpubench-{:08x}{:08x}.tmp", random(), random());
}

// These give errno, or 0.
int write_new(const fs::path& path, std::string_view text, const fs::path& like) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (struct stat old{}; file && stat(like.c_str(), &old) == 0) fchmod(file.get(), old.st_mode);
  return file && write_all(file.get(), text) && fsync(file.get()) == 0 ? 0 : errno;
}

// The space is taken first, so that a full disk leaves the old contents.
int write_in_place(const fs::path& path, std::string_view text) {
  const Descriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (!file) return errno;
  const auto old_size = lseek(file.get(), 0, SEEK_END), size = static_cast<off_t>(text.size());
  if (const int cause = size > 0 ? posix_fallocate(file.get(), 0, size) : 0; cause != 0) {
    return ftruncate(file.get(), old_size) == 0 ? cause : errno;
  }
  const bool written = lseek(file.get(), 0, SEEK_SET) == 0 && write_all(file.get(), text);
  return written && ftruncate(file.get(), size) == 0 && fsync(file.get()) == 0 ? 0 : errno;
}

// A file that is mounted into a container by itself can be written but not replaced, and its folder may be read-only.
bool only_in_place(const fs::path& target, int cause) {
  return (cause == EBUSY || cause == EROFS || cause == EACCES || cause == EPERM) && access(target.c_str(), W_OK) == 0;
}

}  // namespace

Descriptor::Descriptor(Descriptor&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

Descriptor::~Descriptor() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::string read_text_file(const fs::path& path, std::size_t max_bytes) {
  const std::string name = path == "-" ? "standard input" : path.string();
  const auto unreadable = [&] { return BadInput(fmt::format("cannot read {}: {}", name, std::strerror(errno))); };
  const auto too_long = [&] {
    return BadInput(fmt::format("{}: larger than the limit of {}", name, human_bytes(static_cast<double>(max_bytes))));
  };
  const Descriptor file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) throw unreadable();
  if (std::cmp_greater(status.st_size, max_bytes)) throw too_long();

  std::string text;
  text.reserve(static_cast<std::size_t>(status.st_size));
  std::array<char, 1 << 16> block{};
  while (const ssize_t count = read(file.get(), block.data(), block.size())) {
    if (count < 0) throw unreadable();
    text.append(block.data(), static_cast<std::size_t>(count));
    if (text.size() > max_bytes) throw too_long();
  }
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) text = from_utf16(std::move(text), name);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.find('\0') != std::string::npos) throw BadInput(name + ": not UTF-8 text; save it as UTF-8");
  return text;
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code error;
  if (a.empty() || b.empty() || is_stream(a)) return false;
  return fs::equivalent(a, b, error) || link_target(a) == link_target(b);
}

bool is_stream(const fs::path& path) {
  std::error_code error;
  return descriptor_named(path) || fs::is_other(path, error);
}

void require_writable(const fs::path& path) {
  const auto refuse = [&](int cause) {
    throw BadInput(fmt::format("cannot write '{}': {}", path.string(), std::strerror(cause)));
  };
  std::error_code error;
  if (path.empty()) refuse(ENOENT);
  if (!path.has_filename() || fs::is_directory(path, error)) refuse(EISDIR);
  if (const std::optional<int> descriptor = descriptor_named(path)) {
    const int flags = fcntl(*descriptor, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY) refuse(EBADF);
    return;
  }
  if (access(path.c_str(), W_OK) != 0 && errno != ENOENT) refuse(errno);
  if (is_stream(path)) return;
  const fs::path target = link_target(path), temporary = temporary_beside(target);
  const int cause = write_new(temporary, "\n", target);
  unlink(temporary.c_str());
  if (cause != 0 && !only_in_place(target, cause)) refuse(cause);
}

void write_file(const fs::path& path, std::string_view text) {
  int cause = 0;
  if (is_stream(path)) {
    cause = write_stream(path, text) ? 0 : errno;
  } else {
    // Replacing a symbolic link would cut it from the file that the user means.
    const fs::path target = link_target(path), temporary = temporary_beside(target);
    cause = write_new(temporary, text, target);
    if (cause == 0 && rename(temporary.c_str(), target.c_str()) != 0) cause = errno;
    if (cause != 0) unlink(temporary.c_str());
    if (only_in_place(target, cause)) cause = write_in_place(target, text);
  }
  if (cause != 0)
    throw std::system_error(cause, std::generic_category(), fmt::format("cannot write '{}'", path.string()));
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return true;
}

}  // namespace gpubench::io
