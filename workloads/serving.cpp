#include "workloads/serving.hpp"

#include <algorithm>
#include <cmath>
#include <string>

namespace gpubench::workloads {
namespace {

// A wait that several requests had alike.
struct Wait {
  double seconds = 0;
  std::int64_t count = 0;
};

double at_rank(const std::vector<Wait>& sorted, std::int64_t rank) {
  for (const Wait& wait : sorted) {
    if (rank < wait.count) return wait.seconds;
    rank -= wait.count;
  }
  return sorted.back().seconds;
}

// Percentiles lie between the two nearest ranks, as NumPy's do.
void add_percentiles(Metrics& metrics, const Metric& median, const Metric& p99, std::vector<Wait> waits) {
  if (waits.empty()) return;
  std::ranges::sort(waits, {}, &Wait::seconds);
  std::int64_t count = 0;
  for (const Wait& wait : waits) count += wait.count;
  const auto milliseconds = [&](double fraction) {
    const double rank = fraction * static_cast<double>(count - 1);
    const auto below = static_cast<std::int64_t>(rank);
    return 1e3 * std::lerp(at_rank(waits, below), at_rank(waits, below + 1), rank - static_cast<double>(below));
  };
  metrics[median] = milliseconds(0.5);
  metrics[p99] = milliseconds(0.99);
}

}  // namespace

void Serving::operator()(Metrics& metrics, const Timing& timing, const std::vector<double>& ends_s) const {
  double requests = 0;
  std::vector<Wait> first_tokens, gaps;
  for (const Wave& wave : waves) {
    requests += static_cast<double>(wave.requests);
    first_tokens.push_back({ends_s.at(wave.first_token), wave.requests});
    for (std::size_t at = wave.first_token + 1; at < wave.first_token + generate; ++at) {
      gaps.push_back({ends_s.at(at) - ends_s.at(at - 1), wave.requests});
    }
  }
  metrics[metric::requests_per_s] = requests / timing.median_s;
  metrics[metric::output_tokens_per_s] = requests * static_cast<double>(generate) / timing.median_s;
  metrics[metric::total_tokens_per_s] = requests * static_cast<double>(prompt + generate) / timing.median_s;
  add_percentiles(metrics, metric::ttft_median_ms, metric::ttft_p99_ms, std::move(first_tokens));
  add_percentiles(metrics, metric::itl_median_ms, metric::itl_p99_ms, std::move(gaps));
}

}  // namespace gpubench::workloads
