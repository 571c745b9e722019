// Neither pinned memory nor an integrated GPU's can be swapped, so taking all of it would freeze the host.
#pragma once

#include <cstdint>
#include <optional>

#include "gpubench/platform.hpp"

namespace gpubench::common {

std::optional<std::int64_t> spare_host_bytes(const Platform& platform);
// Throws Unsupported if that much cannot be spared.
void require_pinned(const Platform& platform, std::int64_t bytes);

}  // namespace gpubench::common
