#include <algorithm>

#include "kernels/channel_sweep.hpp"

namespace gpubench::kernels {
namespace {

constexpr int kPackBytes = 16;
constexpr int kFewestThreads = 64;
constexpr int kLeastRounds = 8;  // With fewer, starting a thread and adding up its sums outweigh its work.

// A narrow tile leaves few partial sums for its last block, and 8 packs still fill a cache line.
int lanes_for(int packs) {
  if (packs <= 24) return packs;
  return packs % 16 == 0 ? 16 : 8;
}

// The fewest slices that keep the card nearly full in every wave of blocks, the last one too.
int slices_for(std::int64_t tiles, std::int64_t resident_blocks, std::int64_t most) {
  std::int64_t slices = std::max<std::int64_t>(1, resident_blocks / tiles);
  while (tiles * slices * 8 < pieces_of(tiles * slices, resident_blocks) * resident_blocks * 7) ++slices;
  return static_cast<int>(std::min(slices, most));
}

}  // namespace

ChannelSweep::ChannelSweep(const Images& images, int sm_count, SweepShape shape)
    : type(images.type), channels(images.channels), count(static_cast<float>(images.batch * images.pixels())) {
  const int widest = kPackBytes / size_of(type);
  const bool across_channels = images.channels_last || images.pixels() == 1;
  pack = (across_channels ? channels : images.pixels()) % widest == 0 ? widest : 1;
  std::int64_t positions = images.batch * images.pixels();
  if (across_channels) {
    lanes = lanes_for(channels / pack);
    tile_channels = lanes * pack;
    run_stride = channels;
  } else {
    positions /= pack;
    channel_step = 0;
    channel_stride = images.pixels();
    run = images.pixels() / pack;
    run_stride = images.image_stride();
  }

  tiles = static_cast<int>(pieces_of(channels, tile_channels));
  threads = kFewestThreads;
  while (threads < shape.max_threads && threads / lanes * kLeastRounds < positions) threads *= 2;
  const int rows = threads / lanes;
  slices = slices_for(tiles, std::int64_t{sm_count} * shape.threads_per_sm / threads,
                      pieces_of(positions, rows * kLeastRounds));

  const auto offset_of = [&](std::int64_t position) { return position / run * run_stride + position % run * pack; };
  const int step = slices * rows;
  middle_offset = offset_of(positions / 2);
  last_offset = offset_of(positions - 1);
  rounds = static_cast<int>(positions / step);
  leftover = static_cast<unsigned>(positions % step);
  step_offset = offset_of(step);
  step_in_run = step % run;
}

}  // namespace gpubench::kernels
