#include "results/build_info.hpp"

#include <fmt/format.h>

#include "io/text.hpp"

namespace gpubench::results {

std::string version_text() {
  const BuildInfo build = build_info();
  return fmt::format("gpubench {} ({}{}, {})", build.version,
                     build.commit.empty() ? "" : "commit " + build.commit + ", ", build.compiler,
                     build.architectures.empty() ? "no GPU kernels" : io::joined(build.architectures, " "));
}

}  // namespace gpubench::results
