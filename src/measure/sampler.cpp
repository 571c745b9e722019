#include "measure/sampler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/units.hpp"
#include "results/statistics.hpp"

namespace gpubench::measure {
namespace {

constexpr double kShortestBatchS = 1e-3;
constexpr double kTeamBatchS = 0.025;  // Long beside the time by which ranks miss a common start.
constexpr double kShortestRunS = 1;
constexpr double kLongIterationS = 1;
constexpr std::size_t kFewestSamples = 6;
constexpr std::size_t kFewestLongSamples = 3;
constexpr std::size_t kMostSamples = 200;
constexpr double kWantedPrecision = 0.005;
constexpr double kClockDisagreement = 0.10;
constexpr double kWaitingOverheadS = 1e-4;  // The wall clock also sees the host start the batch and wake up.
constexpr int kFewestTries = 3, kMostTries = 6;
constexpr double kConclusiveBatchS = 1;  // In a batch this long, waiting for a turn is no excuse.
constexpr std::int64_t kRetryGrowth = 4;

std::int64_t iterations_to_fill(const Trial& trial, double batch_s, double iteration_s) {
  const double wanted = std::ceil(batch_s / std::max(iteration_s, 1e-9));
  return std::clamp<std::int64_t>(static_cast<std::int64_t>(wanted), 1, trial.job().max_iterations);
}

// Work that escapes the marks shows as wall time that the device's clock did not see. So does waiting for
// a turn on a shared card, but that does not grow with the batch, so each retry is longer and is scaled back.
BatchTime time_trusted_batch(Trial& trial, std::int64_t iterations) {
  BatchTime time;
  bool trusted = false;
  std::int64_t count = iterations;
  int tries = 0;
  while (tries < kMostTries) {
    ++tries;
    time = trial.time_batch(count);
    const double allowed = kClockDisagreement * time.wall_s + kWaitingOverheadS;
    trusted = time.device_s > 0 && time.wall_s > 0 && std::abs(time.wall_s - time.device_s) <= allowed;
    if (!trial.consensus().any(!trusted)) {
      const double share = static_cast<double>(iterations) / static_cast<double>(count);
      return {time.device_s * share, time.wall_s * share};
    }
    if (tries >= kFewestTries && trial.consensus().any(time.wall_s >= kConclusiveBatchS)) break;
    count = std::min(kRetryGrowth * count, trial.job().max_iterations);
  }
  if (trusted) trial.consensus().barrier();  // The rank whose clocks disagree gives the reason.
  throw CaseFailed(
      fmt::format("the timing cannot be trusted: the device's events measured {} where the wall clock measured {}, {} "
                  "times running",
                  io::human_seconds(time.device_s), io::human_seconds(time.wall_s), tries),
      Cause::bad_timing);
}

void merge_pairs(std::vector<double>& samples) {
  for (std::size_t i = 0; i < samples.size() / 2; ++i) samples[i] = (samples[2 * i] + samples[2 * i + 1]) / 2;
  samples.resize(samples.size() / 2);
}

// Seconds per iteration, by both clocks.
class Series {
 public:
  void add(const BatchTime& time, std::int64_t iterations) {
    device_.push_back(time.device_s / static_cast<double>(iterations));
    wall_.push_back(time.wall_s / static_cast<double>(iterations));
  }
  void halve() {
    merge_pairs(device_);
    merge_pairs(wall_);
  }
  const std::vector<double>& samples() const { return device_; }
  Timing timing() const {
    return {results::median(device_), results::median_interval(device_), results::median(wall_), device_};
  }

 private:
  std::vector<double> device_, wall_;
};

bool is_precise(const std::vector<double>& samples) {
  const auto interval = results::median_interval(samples);
  const double middle = results::median(samples);
  return interval && std::max(middle - (*interval)[0], (*interval)[1] - middle) <= kWantedPrecision * middle;
}

}  // namespace

double warm_up(Trial& trial, double seconds) {
  Consensus& consensus = trial.consensus();
  const double started = trial.now();
  std::int64_t iterations = 1;
  for (std::int64_t done = 0;;) {
    const double iteration_s = consensus.max(trial.time_batch(iterations).wall_s) / static_cast<double>(iterations);
    done += iterations;
    const double left_s = seconds - consensus.max(trial.now() - started);
    if (left_s <= 0 && done >= std::ssize(trial.job().steps)) return iteration_s;
    // Growing by steps, as the first iterations are no guide to the later ones.
    iterations = std::min(4 * iterations, iterations_to_fill(trial, std::max(left_s, seconds / 8), iteration_s));
  }
}

Sampled sample(Trial& trial, double iteration_s, double max_time_s) {
  Consensus& consensus = trial.consensus();
  const double least_s = std::min(kShortestRunS, max_time_s);
  // A fifth over, so that a batch which runs a little faster is still long enough.
  double batch_s = std::max(1.2 * kShortestBatchS, 2 * least_s / kMostSamples);
  if (consensus.size() > 1) batch_s = std::max(batch_s, std::min(kTeamBatchS, least_s / kFewestSamples));
  const std::int64_t iterations = iterations_to_fill(trial, batch_s, iteration_s);

  Series slowest;
  Series own;
  const double started = trial.now();
  for (std::int64_t batches = 1;;) {
    BatchTime team_total;
    BatchTime own_total;
    for (std::int64_t batch = 0; batch < batches; ++batch) {
      const BatchTime time = time_trusted_batch(trial, iterations);
      own_total = {own_total.device_s + time.device_s, own_total.wall_s + time.wall_s};
      team_total.device_s += consensus.max(time.device_s);
      team_total.wall_s += consensus.max(time.wall_s);
    }
    slowest.add(team_total, batches * iterations);
    own.add(own_total, batches * iterations);

    const std::vector<double>& samples = slowest.samples();
    const double spent_s = consensus.max(trial.now() - started);
    const bool enough =
        samples.size() >= (results::median(samples) > kLongIterationS ? kFewestLongSamples : kFewestSamples);
    if (enough && (spent_s >= max_time_s || (spent_s >= least_s && is_precise(samples)))) break;
    if (samples.size() == kMostSamples) {
      slowest.halve();
      own.halve();
      batches *= 2;
    }
  }
  return {slowest.timing(), own.timing()};
}

void keep_busy(Trial& trial, double iteration_s, const std::function<bool()>& wanted) {
  while (wanted()) trial.time_batch(iterations_to_fill(trial, kTeamBatchS, iteration_s));
}

}  // namespace gpubench::measure
