#include "workloads/files/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <cerrno>
#include <system_error>

#include "gpubench/errors.hpp"
#include "io/files.hpp"

namespace gpubench::workloads {
namespace {

BadInput unreadable(int error) { return BadInput{"cannot be read: " + std::generic_category().message(error)}; }

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) {
  std::error_code error;
  size_ = std::filesystem::file_size(path, error);  // Fails for a pipe, on which open would wait.
  if (error == std::errc::not_supported) throw BadInput("is not a regular file");
  if (error) throw unreadable(error.value());
  if (size_ == 0) throw BadInput("is empty");
  const io::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw unreadable(errno);
  void* start = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) throw unreadable(errno);
  data_.reset(static_cast<const char*>(start), [start, size = size_](const char*) { munmap(start, size); });
}

}  // namespace gpubench::workloads
