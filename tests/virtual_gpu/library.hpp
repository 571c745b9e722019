// What the virtual libraries share: their symbol tables, and the queueing of their work with its planted faults.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tests/virtual_gpu/arithmetic.hpp"
#include "tests/virtual_gpu/machine.hpp"

namespace gpubench::virtual_gpu {

using Symbols = std::map<std::string, void*, std::less<>>;

// A header's macros rename some functions, and the symbol is the expanded name.
#define GPUBENCH_NAME_OF(function) #function
#define GPUBENCH_SYMBOL(function) \
  { GPUBENCH_NAME_OF(function), reinterpret_cast<void*>(&(function)) }

const Symbols& cublas_symbols();
const Symbols& cublaslt_symbols();
const Symbols& cudnn_symbols();
const Symbols& nccl_symbols();
const Symbols& nvml_symbols();

struct LibraryWork {
  std::function<void()> compute;
  std::vector<View> inputs;
  View output;
  double flops = 0;
  int rank = 0;  // Among the algorithms for this problem, by speed.
  void* workspace = nullptr;
  std::size_t workspace_bytes = 0;
};

enum class Outcome : std::uint8_t { queued, declined, failed };

// `owner` is the device that was current when the library's handle was made.
Outcome queue_library_work(const Device* owner, cudaStream_t handle, const LibraryWork& work);

// Null if no handle can be made now.
const Device* device_for_new_handle();

inline bool is_aligned(const void* pointer, std::size_t bytes) {
  return reinterpret_cast<std::uintptr_t>(pointer) % bytes == 0;
}

}  // namespace gpubench::virtual_gpu
