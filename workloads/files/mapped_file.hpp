// A file's bytes, mapped for reading. Copies share the mapping, which stays where it is.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string_view>

namespace gpubench::workloads {

class MappedFile {
 public:
  // Throws BadInput with the cause, and without the path.
  explicit MappedFile(const std::filesystem::path& path);

  std::string_view bytes() const { return {data_.get(), size_}; }

 private:
  std::shared_ptr<const char> data_;
  std::size_t size_ = 0;
};

}  // namespace gpubench::workloads
