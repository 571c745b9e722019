// Runs a grid of CUDA threads on one host thread: one block at a time, each warp as far as it can go.
#pragma once

#include <driver_types.h>
#include <vector_types.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

namespace gpubench::simt {

struct Grid {
  dim3 blocks, threads;
  std::size_t shared_bytes = 0;
  std::function<void()> thread;  // Calls the kernel with the arguments of the launch.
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

unsigned lane();
Exchanged exchange(unsigned mask, std::uint64_t value, unsigned source);
// Returns how many threads voted true.
int sync_block(int source_line, bool vote);
void* dynamic_shared_memory();
void require_capability(int compute_capability, const char* instruction);
void trap();

}  // namespace gpubench::simt
