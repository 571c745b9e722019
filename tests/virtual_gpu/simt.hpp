// Runs a grid of CUDA threads on one host thread: one block at a time, each warp as far as it can go.
#pragma once

#include <driver_types.h>
#include <vector_types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

namespace gpubench::simt {

inline constexpr int kDefaultSharedBytes = 48 << 10;

struct Grid {
  dim3 blocks, threads;
  std::size_t shared_bytes = 0;
  std::function<void()> thread;                            // Calls the kernel with the arguments of the launch.
  std::size_t allowed_shared_bytes = kDefaultSharedBytes;  // Or what the kernel has opted in to.
};

// A kernel without races gives the same result in both orders, of blocks and of threads.
enum class Order : std::uint8_t { forward, reverse };

// Why a card would refuse to launch this grid.
std::optional<std::string> launch_problem(const Grid& grid);
// Returns why the grid stopped early.
std::optional<std::string> run(const Grid& grid, Order order, int compute_capability);
// Queues the grid on a stream of the virtual runtime.
void enqueue(Grid grid, cudaStream_t stream);

// The rest is for kernels, through host_simt.hpp.

struct Exchanged {
  std::uint64_t value = 0;  // What lane `source` offered.
  unsigned ballot = 0;      // The lanes that offered anything but zero.
};

struct LaneOperands {
  const void *a, *b;
  void* result;
};
using WarpOperands = std::array<LaneOperands, 32>;

unsigned lane();
Exchanged exchange(unsigned mask, std::uint64_t value, unsigned source);
// Once all 32 lanes have come with the same instruction, it runs, once.
void run_as_warp(void (*instruction)(const WarpOperands&), const LaneOperands& operands);
// Returns how many threads voted true.
int sync_block(int source_line, bool vote);
void* dynamic_shared_memory();
// Stops the kernel unless these bytes are in dynamic shared memory, and aligned to their size.
void require_shared(const void* address, std::size_t bytes);

// cp.async, of zeros if `global` is null. The bytes are NaN at once, and arrive only when the thread waits for them.
// Before sm_80 they arrive at once.
void copy_async(void* shared, const void* global, std::size_t bytes);
void commit_copies();
void wait_for_copies(unsigned pending_groups);

int capability();
void require_capability(int compute_capability, const char* instruction);
void trap();

}  // namespace gpubench::simt
