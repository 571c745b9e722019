// Runs graphs on the host's processor, through oneDNN and threaded vector code.
#pragma once

#include <memory>
#include <string>

#include "gpubench/backend.hpp"
#include "gpubench/platform.hpp"

namespace gpubench::cpu {

DeviceInfo device_info(const Platform& platform);
std::string onednn_version();
std::unique_ptr<Backend> open_backend(const Platform& platform);

}  // namespace gpubench::cpu
