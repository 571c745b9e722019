// The file that `host` reads to measure a folder's disk.
#pragma once

#include <cstdint>
#include <filesystem>

#include "gpubench/workload.hpp"
#include "io/files.hpp"

namespace gpubench::workloads {

class ProbeFile {
 public:
  // A new file of `bytes` that has no name, so that nothing is left behind. In a folder that is read-only or
  // short of room, it is the largest file already there. Throws Unsupported if neither can be had.
  ProbeFile(const std::filesystem::path& folder, std::int64_t bytes);

  int descriptor() const { return file_.get(); }
  std::int64_t bytes() const { return bytes_; }
  bool is_borrowed() const { return borrowed_; }
  bool is_in_memory() const;

  // Gives a new file contents that no file system can compress.
  void fill(std::uint64_t key, const Heartbeat& heartbeat) const;

 private:
  io::Descriptor file_;
  std::int64_t bytes_;
  bool borrowed_ = false;
};

}  // namespace gpubench::workloads
