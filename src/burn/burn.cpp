#include "burn/burn.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <nlohmann/json.hpp>

#include "gpubench/errors.hpp"
#include "io/interrupt.hpp"
#include "results/result_json.hpp"
#include "runner/worker.hpp"

namespace gpubench::burn {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double kPollS = 0.1;
constexpr double kStopGraceS = 3;
constexpr double kLongestTickS = 1;  // A longer one was Ctrl-Z or a suspended machine, which is no worker's silence.

// The parent's side of one device.
class Participant {
 public:
  enum class State : std::uint8_t { preparing, ready, burning, stopping, done, unusable };

  Participant(const DeviceInfo& device, const BurnOptions& options)
      : worker_(std::make_unique<runner::Worker>("burn")),
        timeout_s_(options.timeout_s),
        result_(untested(device, options, "no work was completed")) {
    io::Json request = {
        {"device", results::encode(device)}, {"dtype", name_of(options.precision)}, {"duration", options.duration_s}};
    if (options.memory_bytes) request["memory"] = *options.memory_bytes;
    if (options.max_temperature_c) request["max_temp"] = *options.max_temperature_c;
    worker_->send(request);
  }

  State state() const { return state_; }
  bool active() const { return state_ < State::done; }
  const Result& result() const { return result_; }

  void start() {
    if (state_ == State::ready) tell(State::burning);
  }

  void stop() {
    if (state_ == State::burning) {
      tell(State::stopping);
      timeout_s_ = kStopGraceS;
    } else if (state_ < State::burning) {
      abandon("");
    }
  }

  // `tick_s` have passed since the last call.
  void listen(double wait_s, double tick_s) {
    silent_s_ += state_ == State::ready ? 0 : tick_s;
    try {
      for (auto message = worker_->poll(wait_s); message; message = active() ? worker_->poll(0) : std::nullopt) {
        hear(*message);
      }
    } catch (const runner::WorkerLost& lost) {
      abandon(lost.what());
    } catch (const io::Interrupted&) {
      abandon("");
    }
    if (!active() || silent_s_ <= timeout_s_) return;
    abandon(state_ == State::stopping
                ? ""
                : fmt::format("no work was completed for {:g} s (--timeout): the device hangs", timeout_s_));
  }

 private:
  void tell(State next) {
    worker_->send(io::Json::object());
    state_ = next;
    silent_s_ = 0;
  }

  void hear(const io::Json& message) {
    silent_s_ = 0;
    if (message.contains("ready")) state_ = State::ready;
    if (message.contains("result")) result_ = results::decode<Result>(message["result"]);
    if (message.contains("last")) state_ = State::done;
    if (!message.contains("unusable")) return;
    state_ = State::unusable;
    result_.reason = message["unusable"].get<std::string>();
  }

  void abandon(const std::string& fault) {
    worker_->kill();
    state_ = State::done;
    if (!fault.empty()) add_fault(result_, fault);
  }

  std::unique_ptr<runner::Worker> worker_;
  State state_ = State::preparing;
  double timeout_s_, silent_s_ = 0;
  Result result_;
};

}  // namespace

std::vector<Result> burn_devices(const std::vector<DeviceInfo>& devices, const BurnOptions& options,
                                 const std::function<void(const std::vector<Result>&)>& watch) {
  using State = Participant::State;
  io::catch_interrupts();
  std::vector<Participant> all;
  all.reserve(devices.size());
  for (const DeviceInfo& device : devices) all.emplace_back(device, options);

  std::vector<Result> results(all.size());
  Clock::time_point last_tick = Clock::now();
  while (const auto active = std::ranges::count_if(all, &Participant::active)) {
    const std::chrono::duration<double> tick = Clock::now() - std::exchange(last_tick, Clock::now());
    // They start together, so that the power supply carries them all for the whole time.
    const bool all_ready = std::ranges::count(all, State::preparing, &Participant::state) == 0;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (io::interrupted()) all[i].stop();
      if (all_ready) all[i].start();
      if (all[i].active())
        all[i].listen(kPollS / static_cast<double>(active), std::clamp(tick.count(), 0.0, kLongestTickS));
      results[i] = all[i].result();
    }
    watch(results);
  }
  if (std::ranges::count(all, State::unusable, &Participant::state) == std::ssize(all)) {
    throw UnusableDevice(
        fmt::format("{} ({}) cannot be used: {}", devices.front().id, devices.front().name, results.front().reason));
  }
  return results;
}

Result untested(const DeviceInfo& device, const BurnOptions& options, std::string reason) {
  Result result{.id = fmt::format("burn dtype={}", name_of(options.precision)),
                .workload = "burn",
                .device = device.id,
                .status = Status::skipped,
                .reason = std::move(reason)};
  result.params.set("dtype", std::string(name_of(options.precision)));
  result.params.set("max_time", options.duration_s);
  return result;
}

void add_fault(Result& result, const std::string& fault) {
  result.reason = result.status == Status::failed ? result.reason + "; " + fault : fault;
  result.status = Status::failed;
  result.verification = Verification{.passed = false};
  result.time.reset();
  result.metrics.clear();
  result.peak.clear();
}

}  // namespace gpubench::burn
