// The NCCL functions that the backend calls. They are declared here, by the interface that all of NCCL 2 shares, so
// that gpubench builds without nccl.h. The tests hold them against the real header.
#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <cstddef>
#include <optional>
#include <string>

#include "backend/cuda/symbols.hpp"

namespace gpubench::cuda {

struct NcclApi {
  // NOLINTBEGIN(performance-enum-size): the library's are as wide as an int.
  enum class Status { success = 0, cuda_error = 1, system_error = 2, remote_error = 6 };
  enum class Type { bytes = 1, f16 = 6, f32 = 7, f64 = 8, bf16 = 9 };
  enum class Reduction { sum = 0, mean = 4 };
  // NOLINTEND(performance-enum-size)
  using UniqueId = std::array<char, 128>;
  struct Communicator;
  using Comm = Communicator*;

  explicit NcclApi(const Platform& platform);  // Throws Unsupported.
  int version() const;                         // Such as 22809.
  std::string version_name() const;
  // The major version of the CUDA that built the library, if its file says.
  std::optional<int> cuda_major() const;

  SharedLibrary library;
// NOLINTBEGIN(bugprone-macro-parentheses): a declared name takes none.
#define GPUBENCH_NCCL(Returned, name, ...) \
  Returned (*name)(__VA_ARGS__) = reinterpret_cast<decltype(name)>(require_symbol(library, #name))
  // NOLINTEND(bugprone-macro-parentheses)
  GPUBENCH_NCCL(Status, ncclGetVersion, int* version);
  GPUBENCH_NCCL(const char*, ncclGetErrorString, Status);
  GPUBENCH_NCCL(const char*, ncclGetLastError, Comm);  // The newest of these, from 2.13.
  GPUBENCH_NCCL(Status, ncclGetUniqueId, UniqueId*);
  GPUBENCH_NCCL(Status, ncclCommInitRank, Comm*, int ranks, UniqueId, int rank);
  GPUBENCH_NCCL(Status, ncclCommGetAsyncError, Comm, Status*);
  GPUBENCH_NCCL(Status, ncclCommAbort, Comm);
  GPUBENCH_NCCL(Status, ncclGroupStart, void);
  GPUBENCH_NCCL(Status, ncclGroupEnd, void);
  GPUBENCH_NCCL(Status, ncclAllReduce, const void* x, void* out, std::size_t, Type, Reduction, Comm, cudaStream_t);
  GPUBENCH_NCCL(Status, ncclBroadcast, const void* x, void* out, std::size_t, Type, int root, Comm, cudaStream_t);
  GPUBENCH_NCCL(Status, ncclSend, const void* x, std::size_t, Type, int to, Comm, cudaStream_t);
  GPUBENCH_NCCL(Status, ncclRecv, void* out, std::size_t, Type, int from, Comm, cudaStream_t);
#undef GPUBENCH_NCCL
};

// Why a library that this CUDA built cannot run on the card under the driver, and what to do. Empty if it may.
std::string nccl_problem(int cuda_major, int compute_capability, int driver_cuda_version);

}  // namespace gpubench::cuda
