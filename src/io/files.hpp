// Reading users' text files, and replacing files so that no reader ever sees half of one.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace gpubench::io {

// The file, or standard input for "-", as UTF-8 without a byte order mark. Throws BadInput, naming the file, if it
// cannot be read or is longer than `max_bytes`.
std::string read_text_file(const std::filesystem::path& path, std::size_t max_bytes);

// Throws BadInput if `write_file` could not create or replace the file. Leaves it as it is.
void require_writable(const std::filesystem::path& path);

// Replaces the file, atomically where its folder allows that. A failure throws std::system_error and leaves the old
// contents.
void write_file(const std::filesystem::path& path, std::string_view text);

// By whatever links and spellings, and whether or not it exists yet.
bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b);

// A pipe, a device or a descriptor, such as /dev/stdout: `write_file` appends to it, as it cannot be replaced.
bool is_stream(const std::filesystem::path& path);

// Writes to standard output. A reader that has gone is no error; a full disk throws std::system_error.
void print(std::string_view text);

// False, with errno set, if not all of it could be written.
bool write_all(int descriptor, std::string_view bytes);

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int descriptor = -1) : descriptor_(descriptor) {}
  Descriptor(Descriptor&& other) noexcept;
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  int get() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }

 private:
  int descriptor_;
};

}  // namespace gpubench::io
