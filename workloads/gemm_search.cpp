#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "workloads/gemm.hpp"
#include "workloads/parameters.hpp"

namespace gpubench::workloads::gemm_search {
namespace {

constexpr double kExploringShare = 0.7;  // Of max_time. The rest is for the finalists.
constexpr std::size_t kFinalists = 3;
constexpr std::int64_t kSmallestSide = 256;

const auto kMaxSize = integer_parameter("max_size", 16384, "Largest m, n and k to try", 1 << 16, 16).as_implied();
const auto kSearchTime =
    seconds_parameter("max_time", 20, "Seconds of searching; the winner is then sampled for at most as long");
const Metric kBestM{"m", ""}, kBestN{"n", ""}, kBestK{"k", ""}, kShapesTried{"shapes_tried", ""};

struct Finding {
  graph::MatmulSize size;
  double flops_per_s = 0;
};

double flops_of(const graph::MatmulSize& size) { return 2.0 * static_cast<double>(size.m * size.n * size.k); }

// Squares first, doubling. Then seeded shapes near the best so far, every other one cut to whole waves: libraries
// give each SM a tile of 256 x 128, and a last wave that leaves SMs idle costs as much as a full one.
class ShapeProposer {
 public:
  ShapeProposer(std::uint64_t seed, std::int64_t largest, std::int64_t sm_count)
      : key_(stream_key(seed, "shapes")), largest_(largest), sm_count_(std::max<std::int64_t>(sm_count, 1)) {}

  graph::MatmulSize next(const std::vector<Finding>& best_first) {
    if (side_ <= largest_) {
      const std::int64_t side = std::exchange(side_, 2 * side_);
      return {side, side, side};
    }
    const graph::MatmulSize& near = best_first.front().size;
    graph::MatmulSize size{vary(near.m), vary(near.n), vary(near.k)};
    if (draws_ % 2 == 0) {
      const std::int64_t rows = std::max<std::int64_t>(size.m / 256, 1);
      const std::int64_t waves = (rows * size.n / 128 + sm_count_ - 1) / sm_count_;
      size.n = std::min(std::max<std::int64_t>(waves * sm_count_ / rows, 1) * 128, largest_);
    }
    return size;
  }

 private:
  std::int64_t vary(std::int64_t side) {
    const double factor = std::exp2(1.5 * Seeded{key_}.exact(draws_++));
    const auto tiles = static_cast<std::int64_t>(std::round(static_cast<double>(side) * factor / kSmallestSide));
    return std::min(std::max<std::int64_t>(tiles, 1) * kSmallestSide, largest_);
  }

  std::uint64_t key_;
  std::int64_t largest_, sm_count_;
  std::int64_t side_ = std::min(kSmallestSide, largest_);
  std::int64_t draws_ = 0;
};

class Search {
 public:
  Search(const Case& benchmark, const Target& target) : benchmark_(benchmark), target_(target) {}

  // Nothing if not even the smallest shape runs.
  std::optional<graph::MatmulSize> run() {
    constexpr int kMostProposals = 2000;
    const double budget_s = benchmark_.params[kSearchTime];
    const double deadline = target_.now() + kExploringShare * budget_s;
    ShapeProposer proposer(seed_of(benchmark_), benchmark_.params[kMaxSize], target_.device.sm_count);
    for (int proposal = 0; proposal < kMostProposals && (proposal == 0 || target_.now() < deadline); ++proposal) {
      const graph::MatmulSize size = proposer.next(findings_);
      // Trying a shape takes some tens of products, and no shape may use up the search.
      const bool too_slow = proposal > 0 && flops_of(size) / findings_.front().flops_per_s > budget_s / 200;
      if (too_slow || was_tried(size)) continue;
      findings_.push_back({size, rate_of(size)});
      std::ranges::stable_sort(findings_, std::greater<>(), &Finding::flops_per_s);
      if (findings_.front().flops_per_s == 0) return std::nullopt;
    }
    // The best of many noisy tries is probably a lucky one, so the finalists are judged on new tries alone.
    const auto finalists = std::span(findings_).first(std::min(kFinalists, findings_.size()));
    for (Finding& finalist : finalists) finalist.flops_per_s = rate_of(finalist.size);
    return std::ranges::max(finalists, {}, &Finding::flops_per_s).size;
  }

  std::size_t shapes_tried() const { return findings_.size(); }

 private:
  double rate_of(const graph::MatmulSize& size) const {
    const std::optional<double> seconds = target_.try_out(gemm_job(benchmark_, size, target_.device));
    return seconds ? flops_of(size) / *seconds : 0;
  }

  bool was_tried(const graph::MatmulSize& size) const {
    return std::ranges::any_of(findings_, [&](const Finding& old) {
      return old.size.m == size.m && old.size.n == size.n && old.size.k == size.k;
    });
  }

  const Case& benchmark_;
  const Target& target_;
  std::vector<Finding> findings_;
};

Job build(const Case& benchmark, const Target& target) {
  const std::int64_t largest = benchmark.params[kMaxSize];
  if (!target.try_out) return gemm_job(benchmark, {largest, largest, largest}, target.device);

  Search search(benchmark, target);
  const std::int64_t smallest = std::min(kSmallestSide, largest);
  // If nothing ran, measuring the smallest shape gives the reason.
  const graph::MatmulSize best = search.run().value_or(graph::MatmulSize{smallest, smallest, smallest});
  Job job = gemm_job(benchmark, best, target.device);
  job.extra_metrics = [best, tried = search.shapes_tried()](Metrics& metrics, const Timing&,
                                                            const std::vector<double>&) {
    metrics.insert({{kBestM, best.m}, {kBestN, best.n}, {kBestK, best.k}, {kShapesTried, tried}});
  };
  return job;
}

const Registration gemm_search{{"gemm-search",
                                "The highest sustained matrix-product rate over all shapes",
                                {kGemmDtype, kAccumulate, kMaxSize, kSearchTime},
                                resolve_accumulator,
                                build}};

}  // namespace
}  // namespace gpubench::workloads::gemm_search
