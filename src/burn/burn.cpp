#include "burn/burn.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "burn/burn_log.hpp"
#include "burn/checks.hpp"
#include "cards/peaks.hpp"
#include "gpubench/errors.hpp"
#include "io/text.hpp"
#include "io/units.hpp"
#include "measure/audit.hpp"
#include "results/wording.hpp"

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
  Burner(const Case& benchmark, const DeviceInfo& device, devices::OpenDevice& opened, process::Parent& parent,
         const Platform& platform)
      : parent_(parent),
        now_(platform.now),
        case_(benchmark),
        device_(device),
        opened_(opened),
        card_(opened.monitor ? &opened.monitor->sensors() : nullptr),
        earlier_ecc_errors_(card_ != nullptr ? card_->uncorrected_ecc_errors() : std::nullopt) {}

  process::Finished run() {
    try {
      prepare();
      parent_.await_start();
      burn();
    } catch (const io::Interrupted& stopped) {
      obstacle_ = {Cause::error, stopped.what()};
    } catch (const Unsupported& reason) {
      obstacle_ = {reason.cause, reason.what()};
    } catch (const std::exception& error) {
      const bool lost = card_ != nullptr && card_->lost();
      fault_ = {lost ? Cause::device_lost : cause_of(error), lost ? kLost : error.what()};
    }
    return {.result = result(), .poisoned = fault_.has_value()};
  }

 private:
  static constexpr const char* kLost =
      "the card was lost: it fell off the bus. Check its power cables, the power supply, the slot and any riser";

  void prepare() {
    Backend& backend = *opened_.backend;
    const std::int64_t available = backend.available_bytes();
    const auto wanted = case_.params.has("memory") ? std::optional(case_.params.integer("memory")) : std::nullopt;
    if (wanted > available) {
      throw Unsupported(
          fmt::format("--memory asks for {}, and {} is free", io::human_bytes(static_cast<double>(*wanted)),
                      io::human_bytes(static_cast<double>(available))),
          Cause::out_of_memory);
    }
    const std::int64_t budget = wanted.value_or(is_card() ? available : std::min(kCpuMemoryBytes, available / 2));
    sense();
    products_.emplace(backend, case_.params.precision(), budget);
    parent_.send(process::Heartbeat{});
    products_->verify();
    parent_.send(process::Heartbeat{});
    // The libraries have loaded by now. The sliver is for what other programs take in the meantime.
    memory_.emplace(backend, std::min(budget - products_->memory_bytes(), backend.available_bytes() / 256 * 255));
  }

  void burn() {
    log_.emplace(duration_s_, products_->flops());
    if (opened_.monitor) opened_.monitor->start();
    started_s_ = now_();
    const double cycle_s = std::min(kLongestCycleS, duration_s_ / 4);
    multiply();
    // Past the duration, only a first round of the memory test goes on: without one there is no verdict on it.
    while (elapsed_s() < duration_s_ || memory_->rounds() == 0) {
      if (parent_.stop_requested()) break;
      const double owed_s = kMemoryShare * cycle_s * std::floor(elapsed_s() / cycle_s);
      memory_s_ < owed_s || elapsed_s() >= duration_s_ ? test_memory() : multiply();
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

  // Throws if the load must stop.
  std::optional<Telemetry> sense() {
    if (card_ == nullptr) return std::nullopt;
    std::optional<Telemetry> sensors = opened_.monitor->peek();
    const std::optional<std::int64_t> ecc_errors = card_->uncorrected_ecc_errors();
    const bool new_ecc_errors = earlier_ecc_errors_ && ecc_errors > earlier_ecc_errors_, lost = card_->lost();
    if (!new_ecc_errors && !lost && !opened_.monitor->overheated()) return sensors;
    if (log_) log_->add(elapsed_s(), sensors, std::nullopt, errors());
    if (new_ecc_errors) throw HardwareFault(io::counted(*ecc_errors - *earlier_ecc_errors_, "uncorrectable ECC error"));
    if (lost) throw CaseFailed(kLost, Cause::device_lost);
    throw CaseFailed(opened_.monitor->overheating_report(), Cause::overheated);
  }

  // The first error is told at once, in case the card then hangs.
  void report() {
    const bool first_error = errors() > 0 && !std::exchange(error_reported_, true);
    if (!first_error && Clock::now() - last_report_ < kReportPeriod) return;
    parent_.send(process::PartialResult{result()});
    last_report_ = Clock::now();
  }

  bool is_card() const { return device_.is_gpu() && !device_.software; }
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
    results::warn_of_spilling(result, 0);
    if (is_card() && !result.telemetry->temperature_c) {
      result.warnings.emplace_back(
          "the card's temperature cannot be read, so nothing guards it but its own throttling");
    }
    if (const int others = result.telemetry->other_processes.value_or(0); others > 0) {
      result.warnings.emplace_back(
          "other processes used the card, which lowers the rates and leaves their memory untested");
    }
  }

  // Returns why the rate cannot be true, or "".
  std::string compare_with_peak(Result& result) const {
    const std::optional<Peak> peak = cards::peak_of(device_, name_of(case_.params.precision()));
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
    Result result = untested(case_, device_);
    if (log_) add_figures(result);
    const std::string impossible = compare_with_peak(result);
    if (memory_ && memory_->errors() > 0) add_fault(result, Cause::bad_memory, memory_->finding());
    if (products_ && products_->errors() > 0) add_fault(result, Cause::wrong_answer, products_->finding());
    if (fault_) add_fault(result, fault_->cause, fault_->why);
    if (!impossible.empty()) add_fault(result, Cause::bad_timing, impossible);
    if (result.status == Status::failed) return result;
    if (obstacle_) result.skip(obstacle_->cause, obstacle_->why);
    if (!result.time) return result;
    result.status = Status::ok;
    result.cause = Cause::none;
    result.reason.clear();
    result.verification = Verification{.passed = true};
    return result;
  }

  process::Parent& parent_;
  std::function<double()> now_;
  const Case& case_;
  double duration_s_ = case_.params.number("max_time");
  const DeviceInfo& device_;
  devices::OpenDevice& opened_;
  const Sensors* card_;
  std::optional<std::int64_t> earlier_ecc_errors_;
  std::optional<ProductCheck> products_;
  std::optional<MemoryCheck> memory_;
  std::optional<BurnLog> log_;
  BatchSize product_batch_, memory_batch_;
  double started_s_ = 0, memory_s_ = 0;
  Clock::time_point last_report_;
  bool error_reported_ = false;
  std::optional<process::Failure> fault_, obstacle_;
};

}  // namespace

Case make_case(const Options& options) {
  Case benchmark{.workload = "burn", .id = fmt::format("burn dtype={}", name_of(options.precision))};
  benchmark.params.set("dtype", std::string(name_of(options.precision)));
  benchmark.params.set("max_time", options.duration_s);
  benchmark.params.set("timeout", options.timeout_s);
  if (options.memory_bytes) benchmark.params.set("memory", *options.memory_bytes);
  return benchmark;
}

process::Finished run(const Case& benchmark, const DeviceInfo& info, devices::OpenDevice& device,
                      process::Parent& parent, const Platform& platform) {
  return Burner(benchmark, info, device, parent, platform).run();
}

Result untested(const Case& benchmark, const DeviceInfo& device) {
  Result result{.id = benchmark.id, .workload = benchmark.workload, .device = device.id, .api = device.api()};
  for (const char* name : {"dtype", "max_time"}) result.params.set(name, *benchmark.params.find(name));
  result.skip(Cause::error, "no work was completed");
  return result;
}

void add_fault(Result& result, Cause cause, const std::string& fault) {
  const bool first = result.status != Status::failed;
  result.fail(first ? cause : result.cause, first ? fault : result.reason + "; " + fault);
  result.verification = Verification{.passed = false};
}

}  // namespace gpubench::burn
