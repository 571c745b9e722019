#include "burn/burner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>

#include "burn/burn.hpp"
#include "burn/burn_log.hpp"
#include "burn/checks.hpp"
#include "cards/peaks.hpp"
#include "gpubench/errors.hpp"
#include "io/text.hpp"
#include "io/units.hpp"
#include "measure/audit.hpp"
#include "results/result_json.hpp"
#include "runner/case_worker.hpp"

namespace gpubench::burn {
namespace {

using Clock = std::chrono::steady_clock;  // The parent's view and deadline are in real time.

constexpr auto kReportPeriod = std::chrono::milliseconds(500);
constexpr std::int64_t kCpuMemoryBytes = std::int64_t{1} << 30;
// Products heat the card most, so they run in long stretches and leave the memory test a fifth of the time.
constexpr double kMemoryShare = 0.2, kLongestCycleS = 10;

// Batches of about a quarter of a second keep the device busy, and the temperature limit and Ctrl-C prompt.
class BatchSize {
 public:
  std::int64_t count() const { return count_; }
  void adapt(double took_s) {
    const double wanted = static_cast<double>(count_) * std::min(kBatchS / took_s, 4.0);
    count_ = std::clamp<std::int64_t>(std::llround(wanted), 1, kMost);
  }

 private:
  static constexpr double kBatchS = 0.25;
  static constexpr std::int64_t kMost = 256;
  std::int64_t count_ = 1;
};

class Burner {
 public:
  Burner(runner::Channel& parent, const Platform& platform, DeviceInfo device, const BurnOptions& options)
      : parent_(parent),
        now_(platform.now),
        device_(std::move(device)),
        options_(options),
        opened_(
            devices::open_device(platform, device_, {.max_temperature_c = options.max_temperature_c, .max_series = 2})),
        card_(devices::open_sensors(platform, device_)),
        earlier_ecc_errors_(card_ ? card_->uncorrected_ecc_errors() : std::nullopt) {}

  void serve() {
    try {
      prepare();
      parent_.send({{"ready", true}});
      if (parent_.receive()) burn();
    } catch (const Unsupported& reason) {
      obstacle_ = reason.what();
    } catch (const std::exception& error) {
      fault_ = card_ && card_->lost() ? kLost : error.what();
    }
    parent_.send({{"result", results::encode(result())}, {"last", true}});
  }

 private:
  static constexpr const char* kLost =
      "the card was lost: it fell off the bus. Check its power cables, the power supply, the slot and any riser";

  void prepare() {
    Backend& backend = *opened_.backend;
    const std::int64_t available = backend.available_bytes();
    if (options_.memory_bytes > available) {
      throw Unsupported(fmt::format("--memory asks for {}, and {} is free",
                                    io::human_bytes(static_cast<double>(*options_.memory_bytes)),
                                    io::human_bytes(static_cast<double>(available))));
    }
    const std::int64_t budget =
        options_.memory_bytes.value_or(device_.is_gpu() ? available : std::min(kCpuMemoryBytes, available / 2));
    sense();
    products_.emplace(backend, options_.precision, budget);
    parent_.send(io::Json::object());
    products_->verify();
    parent_.send(io::Json::object());
    // The libraries have loaded by now. The sliver is for what other programs take in the meantime.
    memory_.emplace(backend, std::min(budget - products_->memory_bytes(), backend.available_bytes() / 256 * 255));
  }

  void burn() {
    log_.emplace(options_.duration_s, products_->flops());
    if (opened_.monitor) opened_.monitor->start();
    started_s_ = now_();
    const double cycle_s = std::min(kLongestCycleS, options_.duration_s / 4);
    multiply();
    // Past the duration, only a first round of the memory test goes on: without one there is no verdict on it.
    while (elapsed_s() < options_.duration_s || memory_->rounds() == 0) {
      if (parent_.receive(0) || parent_.closed()) break;
      const double owed_s = kMemoryShare * cycle_s * std::floor(elapsed_s() / cycle_s);
      memory_s_ < owed_s || elapsed_s() >= options_.duration_s ? test_memory() : multiply();
    }
    sense();
  }

  // Sensors are read, and the parent is told, while a batch runs.
  void multiply() {
    const double start_s = elapsed_s();
    products_->queue(product_batch_.count());
    const std::optional<Telemetry> sensors = sense();
    report();
    const double product_s = products_->collect();
    const double took_s = elapsed_s() - start_s;
    log_->add(elapsed_s(), sensors, {{product_s, took_s / static_cast<double>(product_batch_.count())}}, errors());
    product_batch_.adapt(took_s);
  }

  void test_memory() {
    const double start_s = elapsed_s();
    memory_->queue(memory_batch_.count());
    const std::optional<Telemetry> sensors = sense();
    report();
    memory_->collect();
    log_->add(elapsed_s(), sensors, std::nullopt, errors());
    memory_batch_.adapt(elapsed_s() - start_s);
    memory_s_ += elapsed_s() - start_s;
  }

  // Throws CaseFailed if the load must stop.
  std::optional<Telemetry> sense() {
    if (!opened_.monitor || !card_) return std::nullopt;
    std::optional<Telemetry> sensors = opened_.monitor->peek();
    const std::optional<std::int64_t> ecc_errors = card_->uncorrected_ecc_errors();
    std::string fault = card_->lost() ? kLost : opened_.monitor->overheating_report();
    if (earlier_ecc_errors_ && ecc_errors > earlier_ecc_errors_) {
      fault = io::counted(*ecc_errors - *earlier_ecc_errors_, "uncorrectable ECC error");
    }
    if (fault.empty()) return sensors;
    if (log_) log_->add(elapsed_s(), sensors, std::nullopt, errors());
    throw CaseFailed(fault);
  }

  // The first error is told at once, in case the card then hangs.
  void report() {
    const bool first_error = errors() > 0 && !std::exchange(error_reported_, true);
    if (!first_error && Clock::now() - last_report_ < kReportPeriod) return;
    parent_.send({{"result", results::encode(result())}});
    last_report_ = Clock::now();
  }

  double elapsed_s() const { return now_() - started_s_; }
  std::int64_t errors() const { return products_->errors() + memory_->errors(); }

  void add_figures(Result& result) const {
    log_->fill(result);
    if (!result.time) return;
    result.params.set("size", products_->size());
    result.id += fmt::format(" size={}", products_->size());
    result.plan = products_->plan();
    result.memory_bytes = products_->memory_bytes() + memory_->tested_bytes();
    result.metrics["errors"] = static_cast<double>(errors());
    result.metrics["products"] = static_cast<double>(products_->products());
    result.metrics["memory_tested_bytes"] = static_cast<double>(memory_->tested_bytes());
    result.metrics["memory_rounds"] = static_cast<double>(memory_->rounds());
    if (memory_->rounds() == 0) result.warnings.emplace_back("the memory test did not finish a round");
    if (memory_->tested_bytes() < 2 * device_.cache_bytes) {
      result.warnings.emplace_back("the tested block is small beside the cache, so memory was hardly tested");
    }
    if (device_.is_gpu() && !result.telemetry->temperature_c) {
      result.warnings.emplace_back(
          "the card's temperature cannot be read, so nothing guards it but its own throttling");
    }
    if (const int others = result.telemetry->other_processes.value_or(0); others > 0) {
      result.warnings.emplace_back(
          "other processes used the card, which lowers the rates and leaves their memory untested");
    }
  }

  // Returns why the rate cannot be true, or "".
  std::string hold_against_peak(Result& result) const {
    const std::optional<Peak> peak = cards::peak_of(device_, name_of(options_.precision));
    if (!peak || !result.time) return "";
    const double tflops = result.metrics.at("tflops");
    result.peak = peak->unit;
    result.metrics["percent_of_peak"] = 100 * tflops / peak->rated;
    try {
      if (auto warning = measure::audit_rate(tflops, *peak, false)) result.warnings.emplace_back(std::move(*warning));
      return "";
    } catch (const CaseFailed& impossible) {
      return impossible.what();
    }
  }

  Result result() const {
    Result result = untested(device_, options_, obstacle_.empty() ? "no work was completed" : obstacle_);
    if (log_) add_figures(result);
    std::vector<std::string> faults = {products_ ? products_->finding() : "", memory_ ? memory_->finding() : "", fault_,
                                       hold_against_peak(result)};
    std::erase(faults, "");
    if (!faults.empty()) {
      add_fault(result, io::joined(faults, "; "));
    } else if (!obstacle_.empty()) {
      result.metrics.clear();
    } else if (result.time) {
      result.status = Status::ok;
      result.reason.clear();
      result.verification = Verification{.passed = true};
    }
    return result;
  }

  runner::Channel& parent_;
  std::function<double()> now_;
  DeviceInfo device_;
  BurnOptions options_;
  devices::OpenDevice opened_;
  std::shared_ptr<Sensors> card_;
  std::optional<std::int64_t> earlier_ecc_errors_;
  std::optional<ProductCheck> products_;
  std::optional<MemoryCheck> memory_;
  std::optional<BurnLog> log_;
  BatchSize product_batch_, memory_batch_;
  double started_s_ = 0, memory_s_ = 0;
  Clock::time_point last_report_;
  bool error_reported_ = false;
  std::string fault_, obstacle_;
};

}  // namespace

void serve_burn(runner::Channel& parent, const Platform& platform) {
  const std::optional<io::Json> request = parent.receive();
  if (!request) return;
  BurnOptions options{.precision = precision_named(request->at("dtype").get<std::string>()).value(),
                      .duration_s = request->at("duration")};
  if (request->contains("memory")) options.memory_bytes = request->at("memory").get<std::int64_t>();
  if (request->contains("max_temp")) options.max_temperature_c = request->at("max_temp").get<double>();
  try {
    Burner(parent, platform, results::decode<DeviceInfo>(request->at("device")), options).serve();
  } catch (const UnusableDevice& error) {
    parent.send({{"unusable", error.what()}});
  }
}

}  // namespace gpubench::burn
