// Runs graphs on the host's processor, through oneDNN and threaded vector code.
#pragma once

#include <memory>
#include <string>

#include "gpubench/driver.hpp"

namespace gpubench::cpu {

const Driver& driver();

// What a backend may take of a host on which other ranks run too.
struct Share {
  int threads = 0;  // If 0, one for each usable core.
  int sharers = 1;  // Of the memory.
};
std::unique_ptr<Backend> open_backend(const Platform& platform, const Share& share = {});

}  // namespace gpubench::cpu
