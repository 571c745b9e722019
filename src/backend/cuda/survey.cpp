#include "backend/cuda/survey.hpp"

#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include <cstdlib>

#include "backend/cuda/cublas.hpp"
#include "backend/cuda/cuda_backend.hpp"
#include "backend/cuda/cudnn_api.hpp"
#include "backend/cuda/nccl_api.hpp"
#include "backend/nvidia/driver.hpp"
#include "gpubench/errors.hpp"
#include "kernels/empty.hpp"

namespace gpubench::cuda {
namespace {

void settle_environment() {
  setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);  // As nvidia-smi numbers them.
  // Each would override the arithmetic that a case names.
  for (const char* name :
       {"NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION", "CUBLAS_EMULATE_DOUBLE_PRECISION"}) {
    unsetenv(name);
  }
  // NCCL's calls must queue their work before they return, and plain ones follow replayed ones without a wait. Both
  // are its defaults, but it takes a variable that is not set from nccl.conf.
  for (const char* name : {"NCCL_COMM_BLOCKING", "NCCL_GRAPH_MIXING_SUPPORT"}) setenv(name, "1", 1);
}

// 0 if the card does not say.
int attribute(cudaDeviceAttr name, int index) {
  int value = 0;
  if (cudaDeviceGetAttribute(&value, name, index) == cudaSuccess) return value;
  cudaGetLastError();
  return 0;
}

// The query makes no context.
std::vector<int> peers_of(int index, int count) {
  std::vector<int> peers;
  for (int other = 0; other < count; ++other) {
    int reachable = 0;
    if (other != index && cudaDeviceCanAccessPeer(&reachable, index, other) != cudaSuccess) cudaGetLastError();
    if (reachable == 1) peers.push_back(other);
  }
  return peers;
}

Survey::Device examine(int index, int count, const Installation& installation) {
  DeviceInfo info{.id = fmt::format("cuda:{}", index)};
  cudaDeviceProp properties{};
  if (const cudaError_t status = cudaGetDeviceProperties(&properties, index); status != cudaSuccess) {
    cudaGetLastError();
    return {info, setup_problem(status, installation)};
  }
  info.name = properties.name;
  info.memory_bytes = static_cast<std::int64_t>(properties.totalGlobalMem);
  info.cache_bytes = properties.l2CacheSize;
  info.compute_capability = properties.major * 10 + properties.minor;
  info.sm_count = properties.multiProcessorCount;
  info.clock_mhz = attribute(cudaDevAttrClockRate, index) / 1e3;
  info.memory_clock_mhz = attribute(cudaDevAttrMemoryClockRate, index) / 1e3;
  info.bus_width_bits = properties.memoryBusWidth;
  info.pci_address =
      fmt::format("{:04x}:{:02x}:{:02x}.0", properties.pciDomainID, properties.pciBusID, properties.pciDeviceID);
  info.integrated = properties.integrated != 0;
  info.mig = info.name.find(" MIG ") != std::string::npos;
  info.peers = peers_of(index, count);
  info.capabilities = nvidia::capabilities_of(info);
  return {info, card_problem(info, attribute(cudaDevAttrComputeMode, index), installation)};
}

template <class Api>
Survey::Library library_info(const char* name, const Platform& platform) {
  try {
    const Api api(platform);
    return {.name = name, .version = api.version_name(), .path = api.library.path};
  } catch (const Unsupported& missing) {
    return {.name = name, .problem = missing.what()};
  }
}

class CudaDriver final : public nvidia::CudaDriverBase {
  Survey survey_runtime() const override { return survey_cards(); }

  std::unique_ptr<Backend> open(const Platform& platform, const DeviceInfo& device, int /*sharers*/) const override {
    return open_backend(platform, device.index());
  }

  std::vector<Survey::Library> optional_libraries(const Platform& platform) const override {
    settle_environment();
    return {library_info<CublasLtApi>("cublaslt", platform), library_info<CudnnApi>("cudnn", platform),
            library_info<NcclApi>("nccl", platform)};
  }
};

}  // namespace

Installation start_cuda() {
  settle_environment();
  Installation installation{.architectures = kernels::architectures()};
  cudaDriverGetVersion(&installation.driver);
  if (cudaRuntimeGetVersion(&installation.runtime) != cudaSuccess) installation.runtime = CUDART_VERSION;
  return installation;
}

Survey survey_cards() {
  const Installation installation = start_cuda();
  Survey found{.libraries = {{"cuda", cuda_version_name(installation.runtime)}}};
  found.facts.set("runtime_cuda", cuda_version_name(installation.runtime));
  if (installation.driver > 0) {
    found.api_version = cuda_version_name(installation.driver);
    found.facts.set("driver_cuda", found.api_version);
  }
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) {
    cudaGetLastError();
    found.problem = setup_problem(status == cudaSuccess ? cudaErrorNoDevice : status, installation);
    return found;
  }
  for (int index = 0; index < count; ++index) found.devices.push_back(examine(index, count, installation));
  return found;
}

const Driver& driver() {
  static const CudaDriver cuda;
  return cuda;
}

}  // namespace gpubench::cuda
