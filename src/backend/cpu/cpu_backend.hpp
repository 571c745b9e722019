// Runs graphs on the host's processor, through oneDNN and threaded vector code.
#pragma once

#include <memory>
#include <string>

#include "gpubench/backend.hpp"
#include "gpubench/platform.hpp"

namespace gpubench::cpu {

DeviceInfo device_info(const Platform& platform);
std::string onednn_version();

// What a backend may take of a host on which other ranks run too.
struct Share {
  int threads = 0;  // If 0, as many as device_info gives.
  int sharers = 1;  // Of the memory.
};
std::unique_ptr<Backend> open_backend(const Platform& platform, const Share& share = {});

}  // namespace gpubench::cpu
