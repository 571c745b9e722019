#include "backend/common/host_memory.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "gpubench/errors.hpp"
#include "io/units.hpp"
#include "system/host.hpp"

namespace gpubench::common {

std::optional<std::int64_t> spare_host_bytes(const Platform& platform) {
  const std::int64_t available = system::available_memory_bytes(platform);
  if (available == 0) return std::nullopt;
  return available - std::min(std::int64_t{2} << 30, available / 4);
}

void require_pinned(const Platform& platform, std::int64_t bytes) {
  const std::optional<std::int64_t> spare = bytes > 0 ? spare_host_bytes(platform) : std::nullopt;
  if (!spare || bytes <= *spare) return;
  throw Unsupported(fmt::format("needs {} of pinned host memory, and {} can be spared; try a smaller size",
                                io::human_bytes(bytes), io::human_bytes(*spare)));
}

}  // namespace gpubench::common
