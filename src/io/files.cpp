#include "io/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

#include "gpubench/errors.hpp"
#include "io/units.hpp"

namespace gpubench {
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

// Replacing a symbolic link would cut it from the file that the user means.
fs::path target_of(const fs::path& path) {
  std::error_code error;
  const fs::path target = fs::weakly_canonical(path, error);
  return error ? path : target;
}

fs::path temporary_beside(const fs::path& target) {
  return target.parent_path() / fmt::format(".gpubench-{}.tmp", getpid());
}

Descriptor create(const fs::path& path) {
  unlink(path.c_str());  // A killed process with the same id may have left one.
  return Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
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
  return fs::equivalent(a, b, error) || target_of(fs::absolute(a, error)) == target_of(fs::absolute(b, error));
}

bool is_stream(const fs::path& path) {
  std::error_code error;
  return path == "/dev/stdout" || path == "/dev/stderr" || fs::is_other(path, error);
}

void require_writable(const fs::path& path) {
  const auto refuse = [&](int cause) {
    throw BadInput(fmt::format("cannot write '{}': {}", path.string(), std::strerror(cause)));
  };
  std::error_code error;
  if (path.empty()) refuse(ENOENT);
  if (!path.has_filename() || fs::is_directory(path, error)) refuse(EISDIR);
  if (access(path.c_str(), W_OK) != 0 && errno != ENOENT) refuse(errno);
  if (is_stream(path)) return;
  const fs::path temporary = temporary_beside(target_of(path));
  const Descriptor file = create(temporary);
  const int cause = file && write_all(file.get(), "\n") ? 0 : errno;
  unlink(temporary.c_str());
  if (cause != 0) refuse(cause);
}

void write_file(const fs::path& path, std::string_view text) {
  const auto failure = [&](int cause) {
    return std::system_error(cause, std::generic_category(), fmt::format("cannot write '{}'", path.string()));
  };
  if (is_stream(path)) {
    const Descriptor stream(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (!stream || !write_all(stream.get(), text)) throw failure(errno);
    return;
  }
  const fs::path target = target_of(path);
  const fs::path temporary = temporary_beside(target);
  const Descriptor file = create(temporary);
  if (struct stat old{}; file && stat(target.c_str(), &old) == 0) fchmod(file.get(), old.st_mode);
  if (!file || !write_all(file.get(), text) || fsync(file.get()) != 0 ||
      rename(temporary.c_str(), target.c_str()) != 0) {
    const int cause = errno;
    unlink(temporary.c_str());
    throw failure(cause);
  }
}

void print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text) && errno != EPIPE) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return true;
}

}  // namespace gpubench
