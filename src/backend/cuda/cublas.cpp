#include "backend/cuda/cublas.hpp"

#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include "gpubench/errors.hpp"

namespace gpubench::cuda {
namespace {

// Each cast compiles only if the header declares a function of exactly that type.
static_assert(requires { static_cast<CublasApi::GemmEx>(&cublasGemmEx); });
static_assert(requires { static_cast<CublasApi::GemmStridedBatchedEx>(&cublasGemmStridedBatchedEx); });

// Only the major version of the headers will do.
SharedLibrary open_cublas(const Platform& platform, std::string_view name) {
  constexpr int kMajor = CUDART_VERSION / 1000;
  return require_library(
      platform, fmt::format("{}.so.{}", name, kMajor),
      fmt::format("install cuBLAS for CUDA {} (`pip install {}` does), or add its folder to LD_LIBRARY_PATH", kMajor,
                  kMajor == 12 ? "nvidia-cublas-cu12" : "nvidia-cublas"));
}

}  // namespace

CublasLtApi::CublasLtApi(const Platform& platform) : library(open_cublas(platform, "libcublasLt")) {}
CublasApi::CublasApi(const Platform& platform) : library(open_cublas(platform, "libcublas")) {}

std::string CublasLtApi::version_name() const {
  const std::size_t version = cublasLtGetVersion();
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

void CublasLtApi::check(cublasStatus_t status, const char* call) const {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const bool memory = status == CUBLAS_STATUS_ALLOC_FAILED;
  throw Unsupported(
      fmt::format("{} failed: {}{}", call, cublasLtGetStatusName(status), memory ? " (out of memory)" : ""));
}

}  // namespace gpubench::cuda
