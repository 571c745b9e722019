#include "backend/cuda/nccl_api.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <fstream>
#include <string_view>

#include "backend/cuda/setup_problems.hpp"

namespace gpubench::cuda {

NcclApi::NcclApi(const Platform& platform)
    : library(require_library(platform, "libnccl.so.2",
                              "cases on several GPUs need NCCL: install it (GPUBENCH_TOOLCHAIN=conda scripts/build "
                              "does), or add its folder to LD_LIBRARY_PATH")) {}

int NcclApi::version() const {
  int code = 0;
  ncclGetVersion(&code);
  return code;
}

std::string NcclApi::version_name() const {
  const int code = version();
  return fmt::format("{}.{}.{}", code / 10000, code / 100 % 100, code % 100);
}

// No function tells, but the banner does: "NCCL version 2.28.9+cuda13.0". It lies ahead of the kernels, which are
// hundreds of megabytes.
std::optional<int> NcclApi::cuda_major() const {
  constexpr std::streamsize kBytesAhead = 8 << 20;
  std::string start(kBytesAhead, '\0');
  std::ifstream(library.path, std::ios::binary).read(start.data(), kBytesAhead);
  const std::string banner = fmt::format("NCCL version {}+cuda", version_name());
  const std::size_t found = start.find(banner);
  if (found == std::string::npos) return std::nullopt;
  return static_cast<int>(std::strtol(&start[found + banner.size()], nullptr, 10));
}

std::string nccl_problem(int cuda_major, int compute_capability, int driver_cuda_version) {
  if (cuda_major >= 13 && compute_capability < 75) {
    return fmt::format(
        "NCCL for CUDA {} does not run on compute capability {}; install NCCL for CUDA 12 "
        "(GPUBENCH_TOOLCHAIN=conda scripts/build does)",
        cuda_major, capability_name(compute_capability));
  }
  if (cuda_major > driver_cuda_version / 1000) {
    return fmt::format(
        "NCCL for CUDA {} needs a newer driver than this one, which runs CUDA {}; install NCCL for CUDA {}", cuda_major,
        cuda_version_name(driver_cuda_version), driver_cuda_version / 1000);
  }
  return "";
}

}  // namespace gpubench::cuda
