// Sorting tokens by expert, which no op's output shows.
#include <algorithm>
#include <numeric>

#include "gpubench/seeded.hpp"
#include "kernels/experts.hpp"
#include "tests/virtual_gpu/doubles/fixture.hpp"

namespace gpubench::cuda {
namespace {

using ExpertGrouping = virtual_gpu::OnVirtualGpu;

// The timed run has to repeat the verified one bit for bit.
TEST_F(ExpertGrouping, IsStableInEitherOrderOfThreads) {
  constexpr int kTokens = 600, kChosen = 3, kExperts = 37;
  std::vector<std::int32_t> ids, sorted(std::size_t{kTokens} * kChosen);
  for (int slot = 0; slot < kTokens * kChosen; ++slot) {
    ids.push_back(static_cast<std::int32_t>((seeded_bits(1, slot / kChosen) % kExperts + slot % kChosen) % kExperts));
  }
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::stable_sort(sorted, {}, [&](std::int32_t slot) { return ids[slot]; });
  for (const char* card : {"hopper", "hopper+reverse"}) {
    use(card);
    kernels::GroupingArgs args{upload(ids), upload(ids), nullptr, kTokens * kChosen, kChosen, kExperts, 8};
    args.tiles = upload(std::vector<kernels::ExpertTile>(args.tile_count()));
    kernels::group_by_expert({stream}, args);
    ASSERT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
    EXPECT_EQ(download(args.order, ids.size()), sorted) << card;
  }
}

}  // namespace
}  // namespace gpubench::cuda
