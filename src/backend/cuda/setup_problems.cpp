#include "backend/cuda/setup_problems.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/cuda/runtime.hpp"

namespace gpubench::cuda {
namespace {

constexpr int kCuda13 = 13000;
constexpr const char* kBuildForCuda12 = "build with CUDA 12.9 (GPUBENCH_TOOLCHAIN=conda scripts/build)";
constexpr const char* kNoKepler = "a K80 or another Kepler card needs CUDA 11, and gpubench needs CUDA 12";

std::string this_build(const Installation& installation) {
  std::string toolkit = "this build uses CUDA " + cuda_version_name(installation.runtime);
  if (installation.architectures.empty()) return toolkit;
  return fmt::format("{} and has code for sm_{}", toolkit, fmt::join(installation.architectures, ", sm_"));
}

std::string driver_problem(const Installation& installation) {
  if (installation.driver == 0) {
    return "no NVIDIA driver is installed (libcuda.so.1 was not found); install one, or give a container the host's "
           "(docker run --gpus all)";
  }
  const std::string remedy = installation.runtime >= kCuda13
                                 ? fmt::format("install driver 580 or newer, or {}", kBuildForCuda12)
                                 : "install driver 525 or newer";
  return fmt::format("the NVIDIA driver is too old: it runs CUDA {}, and {}; {}{}",
                     cuda_version_name(installation.driver), this_build(installation), remedy,
                     installation.driver < 12000 ? fmt::format(" ({})", kNoKepler) : "");
}

std::string missing_code(const Installation& installation) {
  return fmt::format(
      "gpubench has no kernels that this driver (CUDA {}) can run on this card: {}; run scripts/build "
      "on this machine, which builds for the installed cards",
      cuda_version_name(installation.driver), this_build(installation));
}

std::string cause_and_remedy(cudaError_t status, const Installation& installation) {
  switch (status) {
    case cudaErrorInsufficientDriver:
    case cudaErrorCallRequiresNewerDriver: return driver_problem(installation);
    case cudaErrorStubLibrary:
      return "the libcuda.so.1 that was found is the toolkit's stub; take its `stubs` folder out of LD_LIBRARY_PATH";
    case cudaErrorNoDevice:
      return "the NVIDIA driver sees no GPU; check `nvidia-smi`, and that CUDA_VISIBLE_DEVICES hides none";
    case cudaErrorInvalidDevice: return "a GPU was named that is not there; check CUDA_VISIBLE_DEVICES";
    case cudaErrorSystemNotReady:
      return "the system is not ready; on a machine with NVSwitch, start the nvidia-fabricmanager service";
    case cudaErrorSystemDriverMismatch:
      return "the driver's library and its kernel module differ in version; reboot to finish the driver's update";
    case cudaErrorCompatNotSupportedOnDevice:
      return "this card cannot use the cuda-compat libraries; take them out of the library path, or update the driver";
    case cudaErrorNoKernelImageForDevice: return missing_code(installation);
    case cudaErrorUnsupportedPtxVersion:
    case cudaErrorJitCompilerNotFound:
    case cudaErrorJitCompilationDisabled:
      return fmt::format("{}, or install a driver for CUDA {}, which can compile them", missing_code(installation),
                         cuda_version_name(installation.runtime));
    case cudaErrorDevicesUnavailable:
      return "the card is busy: its compute mode admits one process; stop the other, or run `nvidia-smi -c DEFAULT` "
             "as root";
    case cudaErrorMemoryAllocation:
      return "the card has too little free memory to start CUDA; `nvidia-smi` lists the programs that hold it";
    case cudaErrorECCUncorrectable:
      return "the card has an uncorrectable memory error; see `nvidia-smi -q -d ECC`, then reset it or reboot";
    default: return "CUDA did not start; check `nvidia-smi`, and look for NVRM lines in `dmesg`";
  }
}

}  // namespace

std::string cuda_version_name(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }
std::string capability_name(int capability) { return fmt::format("{}.{}", capability / 10, capability % 10); }

std::string setup_problem(cudaError_t status, const Installation& installation) {
  const std::string problem = cause_and_remedy(status, installation);
  // With no driver at all, CUDA's own words ("driver version is insufficient") would mislead.
  return installation.driver == 0 && status == cudaErrorInsufficientDriver
             ? problem
             : fmt::format("{}. CUDA says: {}", problem, describe(status));
}

std::string card_problem(const DeviceInfo& card, int compute_mode, const Installation& installation) {
  const int capability = card.compute_capability;
  const std::string age = fmt::format("compute capability {} is too old", capability_name(capability));
  if (capability < 50)
    return fmt::format(
        "{}: {}; use it through Vulkan, which `gpubench devices` lists, or a Maxwell card (M40, GTX 900) or newer", age,
        kNoKepler);
  if (capability < 75 && installation.runtime >= kCuda13) {
    return fmt::format("{} for CUDA 13, which starts at 7.5; {}", age, kBuildForCuda12);
  }
  if (!installation.architectures.empty() && capability < installation.architectures.front()) {
    return missing_code(installation);
  }
  if (compute_mode == cudaComputeModeProhibited) {
    return "the card's compute mode is `prohibited`; run `nvidia-smi -c DEFAULT` as root";
  }
  return "";
}

}  // namespace gpubench::cuda
