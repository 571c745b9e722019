// A thread's part in a ChannelSweep.
#pragma once

#include "kernels/channel_sweep.hpp"
#include "kernels/last_block.cuh"
#include "kernels/launch.cuh"
#include "kernels/raw_pack.cuh"

namespace gpubench::kernels {

// A second pass over a tensor goes backward, since its end is what the L2 cache still holds.
enum class Direction : std::uint8_t { forward, backward };

template <int N>
class Sweeper {
 public:
  __device__ explicit Sweeper(const ChannelSweep& sweep)
      : sweep_(sweep), rows_(sweep.threads / sweep.lanes), row_(static_cast<int>(threadIdx.x) / sweep.lanes) {
    const int channel = tile_start() + (static_cast<int>(threadIdx.x) - row_ * sweep.lanes) * N;
    idle_ = row_ >= rows_ || channel >= sweep.channels;
    first_channel_ = idle_ ? 0 : channel;
  }

  // The channel of value i in this thread's packs.
  __device__ int channel(int i) const { return first_channel_ + i * sweep_.channel_step; }

  // Calls use(offset, load(offset)) for each of the thread's positions, with kInFlight loads ahead of their use.
  template <int kInFlight, Direction kDirection, class Load, class Use>
  __device__ void visit(const Load& load, const Use& use) const {
    constexpr int kSign = kDirection == Direction::forward ? 1 : -1;
    const unsigned first = blockIdx.y * rows_ + row_;
    unsigned in_run = first % sweep_.run;
    std::int64_t offset = std::int64_t{first_channel_} * sweep_.channel_stride + (kSign < 0 ? sweep_.last_offset : 0) +
                          kSign * (first / sweep_.run * sweep_.run_stride + in_run * N);
    const std::int64_t gap = sweep_.run_stride - sweep_.run * N;
    for (int left = idle_ ? 0 : sweep_.rounds + (first < sweep_.leftover ? 1 : 0); left > 0; left -= kInFlight) {
      std::int64_t offsets[kInFlight];
      decltype(load(offset)) loaded[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        offsets[i] = offset;
        if (i < left) loaded[i] = load(offset);
        in_run += sweep_.step_in_run;
        const bool next_run = in_run >= sweep_.run;
        if (next_run) in_run -= sweep_.run;
        offset += kSign * (sweep_.step_offset + (next_run ? gap : 0));
      }
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        if (i < left) use(offsets[i], loaded[i]);
      }
    }
  }

  // Adds up two sums over the whole grid, in a fixed order, and calls finish(channel, a, b) once for each channel.
  // Every thread must call, in a launch with the sweep's shared_bytes.
  template <class Finish>
  __device__ void total(const Floats<N>& a, const Floats<N>& b, SweepScratch scratch, const Finish& finish) const {
    auto* sums = dynamic_shared<float2>();
#pragma unroll
    for (int i = 0; i < N; ++i) sums[threadIdx.x * N + i] = {a[i], b[i]};
    fold(sums, rows_ * (sweep_.channel_step == 0 ? N : 1));
    if (sweep_.slices > 1 && !gather_slices(sums, scratch)) return;
    for (int i = threadIdx.x; i < sweep_.tile_channels && tile_start() + i < sweep_.channels; i += sweep_.threads) {
      finish(tile_start() + i, sums[i].x, sums[i].y);
    }
  }

 private:
  __device__ int tile_start() const { return static_cast<int>(blockIdx.x) * sweep_.tile_channels; }
  __device__ static float2 plus(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; }

  // Sums a [rows, tile_channels] table into its first row.
  __device__ void fold(float2* table, int rows) const {
    __syncthreads();
    while (rows > 1) {
      const int kept = (rows + 1) / 2;
      for (int i = threadIdx.x; i < (rows - kept) * sweep_.tile_channels; i += sweep_.threads) {
        table[i] = plus(table[i], table[i + kept * sweep_.tile_channels]);
      }
      rows = kept;
      __syncthreads();
    }
  }

  // True in the tile's last block, whose `sums` are then those of all slices. With several slices, a block has
  // more threads than a tile has channels.
  __device__ bool gather_slices(float2* sums, SweepScratch scratch) const {
    const int width = sweep_.tile_channels, thread = static_cast<int>(threadIdx.x);
    float2* partial = reinterpret_cast<float2*>(scratch.workspace) + std::int64_t{tile_start()} * sweep_.slices;
    if (thread < width) partial[blockIdx.y * width + thread] = sums[thread];
    if (!is_last_block(reinterpret_cast<unsigned*>(scratch.state) + blockIdx.x, sweep_.slices)) return false;
    const int rows = min(sweep_.threads / width, sweep_.slices);
    if (thread < rows * width) {
      float2 sum = {0, 0};
#pragma unroll 8
      for (int i = thread; i < sweep_.slices * width; i += rows * width) sum = plus(sum, partial[i]);
      sums[thread] = sum;
    }
    fold(sums, rows);
    return true;
  }

  const ChannelSweep& sweep_;
  int rows_, row_, first_channel_;
  bool idle_;
};

template <class... Params, class... Args>
void launch_sweep(void (*kernel)(ChannelSweep, Params...), const ChannelSweep& sweep, std::size_t shared_bytes,
                  const Queue& queue, Args... args) {
  launch(kernel, dim3(sweep.tiles, sweep.slices), sweep.threads, shared_bytes, queue, sweep, args...);
}

}  // namespace gpubench::kernels
