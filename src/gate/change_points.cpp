#include "gate/change_points.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "results/statistics.hpp"

namespace gpubench::gate {
namespace {

constexpr double kLeastNoise = 1e-3;
constexpr double kWidestLikeSigmas = 5;
// A slope over fewer points cannot be told from a step.
constexpr std::size_t kShortestSlope = 15;
// Beside a cut's penalty, which also pays for the choice of its place.
constexpr double kSlopePenalty = 0.8;
// What the other series' noise counts for, in points of a series' own.
constexpr double kMostBorrowedDegrees = 10;
// PELT prunes nothing while a series stays flat. Past this many starts, the unpromising ones go too.
constexpr std::size_t kMostStarts = 96;

// A spike is in no stretch of like values that is long enough for a segment. It takes the value of the nearest good
// point on one side or the other, whichever is closer to its own, and so leaves the edge of a step where it is.
std::vector<double> without_spikes(std::vector<double> values, double noise, std::vector<bool>& outliers) {
  const std::ptrdiff_t size = std::ssize(values), length = kShortestSegment;
  outliers.assign(values.size(), true);
  for (std::ptrdiff_t start = -1; start + length <= size + 1; ++start) {
    const std::ptrdiff_t begin = std::max<std::ptrdiff_t>(start, 0), end = std::min(start + length, size);
    const auto [low, high] = std::minmax_element(values.begin() + begin, values.begin() + end);
    if (*high - *low <= kWidestLikeSigmas * noise) std::fill(outliers.begin() + begin, outliers.begin() + end, false);
  }
  for (std::ptrdiff_t i = 0, before = -1, after = 0; i < size; ++i) {
    while (after < size && (after < i || outliers[after])) ++after;
    if (after == i) before = i;
    const auto distance = [&](std::ptrdiff_t good) {
      return good < 0 || good == size ? HUGE_VAL : std::abs(values[good] - values[i]);
    };
    const std::ptrdiff_t nearer = distance(before) < distance(after) ? before : after;
    if (nearer < size) values[i] = values[nearer];
  }
  return values;
}

// Least squares over any stretch, in constant time. A cost is the sum of squared residuals, less that of the values,
// which is the same however the series is cut.
class Stretches {
 public:
  explicit Stretches(const std::vector<double>& values) : origin_(values.front()) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double y = values[i] - origin_, count = static_cast<double>(i + 1);
      sums_.push_back(sums_.back() + y);
      moments_.push_back(moments_.back() + static_cast<double>(i) * y);
      per_count_.push_back(1 / count);
      per_spread_.push_back(i + 1 < kShortestSlope ? 0 : 12 / (count * (count * count - 1)));
    }
  }

  std::size_t size() const { return sums_.size() - 1; }

  double cost(std::size_t begin, std::size_t end, double penalty) const {
    const double sum = sums_[end] - sums_[begin];
    return std::min(0.0, kSlopePenalty * penalty - gain_of_slope(begin, end)) - sum * sum * per_count_[end - begin];
  }

  Segment fit(std::size_t begin, std::size_t end, double penalty) const {
    const bool sloped = gain_of_slope(begin, end) > kSlopePenalty * penalty;
    return {.begin = begin,
            .end = end,
            .mean = origin_ + (sums_[end] - sums_[begin]) * per_count_[end - begin],
            .slope = sloped ? moment(begin, end) * per_spread_[end - begin] : 0};
  }

 private:
  double moment(std::size_t begin, std::size_t end) const {
    return moments_[end] - moments_[begin] - 0.5 * static_cast<int>(begin + end - 1) * (sums_[end] - sums_[begin]);
  }
  double gain_of_slope(std::size_t begin, std::size_t end) const {
    return moment(begin, end) * moment(begin, end) * per_spread_[end - begin];
  }

  double origin_;
  std::vector<double> sums_ = {0}, moments_ = {0};          // Of the points before each place.
  std::vector<double> per_count_ = {0}, per_spread_ = {0};  // By length.
};

// The segments whose squared residuals, with `penalty` for each cut, are least.
std::vector<Segment> pelt(const Stretches& series, double penalty) {
  struct Start {
    std::size_t place;
    double total;  // If the last segment so far began here.
  };
  const std::size_t size = series.size();
  std::vector<double> best(size + 1);
  std::vector<std::size_t> previous(size + 1);
  std::vector<Start> starts = {{0, 0}};
  for (std::size_t end = 1; end <= size; ++end) {
    const std::size_t shortest = end == size ? kShortestSegment - 1 : kShortestSegment;
    best[end] = HUGE_VAL;
    for (Start& start : starts) {
      start.total = best[start.place] + series.cost(start.place, end, penalty);
      if (start.total + penalty >= best[end] || (start.place > 0 && end - start.place < shortest)) continue;
      best[end] = start.total + penalty;
      previous[end] = start.place;
    }
    if (end >= kShortestSegment - 1) starts.push_back({end, best[end]});
    if (starts.size() < kMostStarts) continue;
    // The newest have had no chance to show a slope.
    const auto newest = starts.end() - 2 * kShortestSlope;
    std::ranges::sort(starts.begin(), newest, {}, &Start::total);
    const auto is_pruned = [&](const Start& start) { return start.total > best[end] + kSlopePenalty * penalty; };
    starts.erase(std::find_if(starts.begin() + 1, starts.begin() + kMostStarts / 3, is_pruned), newest);
  }
  std::vector<Segment> segments;
  for (std::size_t end = size; end > 0; end = previous[end])
    segments.push_back(series.fit(previous[end], end, penalty));
  std::ranges::reverse(segments);
  return segments;
}

// The t that is as rare as this z (Gaver and Kafadar's approximation).
double student(double z, double degrees) {
  degrees = std::max(degrees, 2.0);
  return std::sqrt(degrees * std::expm1(z * z * (degrees - 1.5) / ((degrees - 1) * (degrees - 1))));
}

// Beside a slope, a cut is a step only if the lines miss each other by more than chance explains, and a bend where
// they cross would fit clearly worse.
void find_steps(std::vector<Segment>& segments, double penalty) {
  const auto variance = [](const Segment& one) { return (one.slope == 0 ? 1 : 4) / static_cast<double>(one.size()); };
  for (std::size_t i = 1; i < segments.size(); ++i) {
    const Segment& before = segments[i - 1];
    Segment& after = segments[i];
    const double jump = after.at(after.begin) - before.at(after.begin);
    const bool both_flat = before.slope == 0 && after.slope == 0;
    // The gap closes over jump / slope points, and its squares add up to a third of jump squared for each.
    const bool could_bend = std::abs(jump * jump * jump) / 3 < 2 * penalty * std::abs(after.slope - before.slope);
    if (both_flat || (!could_bend && jump * jump > penalty * (variance(before) + variance(after)))) after.step = jump;
  }
}

struct OtherSeries {
  double noise = 0, degrees = 0;
};

// The first cut is eager, with a rough noise. Each one after it takes the noise that the last one left.
Segmentation segment_one(const std::vector<double>& values, double rough, OtherSeries others, double false_alarms) {
  constexpr int kMostPasses = 4;
  Segmentation result;
  const std::vector<double> filtered = without_spikes(values, rough, result.outliers);
  const Stretches series(filtered);
  const double sigmas = sigmas_for(false_alarms / 2 / static_cast<double>(values.size()));
  double penalty = std::pow(0.7 * sigmas * rough, 2);
  for (int pass = 1;; ++pass) {
    const std::size_t count_before = result.segments.size();
    result.segments = pelt(series, penalty);
    double squares = 0, degrees = static_cast<double>(values.size());
    for (const Segment& one : result.segments) {
      for (std::size_t i = one.begin; i < one.end; ++i) squares += std::pow(filtered[i] - one.at(i), 2);
      degrees -= one.slope == 0 ? 1 : 2;
    }
    const double own = std::max(std::sqrt(squares / std::max(degrees, 1.0)), kLeastNoise);
    const double borrowed = std::clamp(others.noise, own / 1.5, own * 3);
    result.noise = std::sqrt((degrees * own * own + others.degrees * borrowed * borrowed) /
                             std::max(degrees + others.degrees, 1.0));
    const bool is_flat = result.segments.size() == 1 && result.segments[0].slope == 0;
    if (is_flat || result.segments.size() == count_before || pass == kMostPasses) break;
    penalty = std::pow(student(sigmas, degrees + others.degrees) * result.noise, 2);
  }
  find_steps(result.segments, penalty);
  return result;
}

}  // namespace

double noise_between_neighbours(const std::vector<double>& values) {
  constexpr double kSigmasAtUpperQuartile = 1.15;  // Of the size of a normal variable.
  std::vector<double> sizes;
  for (std::size_t i = 1; i < values.size(); ++i) sizes.push_back(std::abs(values[i] - values[i - 1]));
  if (sizes.empty()) return kLeastNoise;
  const auto quartile = sizes.begin() + (std::ssize(sizes) - 1) * 3 / 4;
  std::ranges::nth_element(sizes, quartile);
  const double limit = 3 * *quartile / kSigmasAtUpperQuartile;
  std::erase_if(sizes, [&](double size) { return size > limit; });
  const double squares = std::inner_product(sizes.begin(), sizes.end(), sizes.begin(), 0.0);
  return std::max(std::sqrt(squares / static_cast<double>(sizes.size()) / 2), kLeastNoise);
}

double sigmas_for(double probability) {
  double z = 0;
  for (int halvings = 0; halvings < 13; ++halvings) {
    const double step = std::ldexp(8.0, -halvings);
    if (std::erfc((z + step) / std::numbers::sqrt2) / 2 > probability) z += step;
  }
  return z;
}

std::vector<Segmentation> segment(const std::vector<std::vector<double>>& all, double false_alarms) {
  std::vector<double> rough, known;
  double differences = 0;
  for (const std::vector<double>& values : all) {
    rough.push_back(noise_between_neighbours(values));
    if (values.size() > 1) known.push_back(rough.back());
    differences += static_cast<double>(values.size() - 1);
  }
  const double usual = known.empty() ? 0 : results::median(known);
  std::vector<Segmentation> segmentations;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const double elsewhere = differences - static_cast<double>(all[i].size() - 1);
    segmentations.push_back(segment_one(all[i], rough[i], {usual, std::min(elsewhere / 2, kMostBorrowedDegrees)},
                                        false_alarms / static_cast<double>(all.size())));
  }
  return segmentations;
}

}  // namespace gpubench::gate
