#include "runner/mpi_runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "gpubench/errors.hpp"
#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "io/text.hpp"
#include "results/teams.hpp"
#include "runner/hide_folders.hpp"

namespace gpubench::runner {
namespace {

constexpr double kLeastPatienceS = 1;
constexpr double kRestingPatienceS = 60;  // Rank 0 calls nobody while it gates and prints.
// After SIGTERM, SIGKILL is near.
constexpr double kRollCallS = 1, kHurriedRollCallS = 0.2;

std::vector<std::string> names_of(const std::vector<int>& ranks, const std::vector<DeviceInfo>& devices) {
  std::vector<std::string> names;
  names.reserve(ranks.size());
  for (const int rank : ranks) names.push_back(results::rank_name(devices.at(rank)));
  return names;
}

std::size_t seat_of(const Task& task, int rank) { return std::ranges::find(task.places, rank) - task.places.begin(); }

}  // namespace

MpiRunner::MpiRunner(Rank& self, RunOptions options)
    : self_(self), options_(std::move(options)), ranks_(self.devices().size()) {}

MpiRunner::~MpiRunner() = default;

void MpiRunner::start_call() {
  ++calls_;
  called_s_ = clock_.now();
}

void MpiRunner::hand_over(int rank, io::Json message) {
  ranks_.at(rank).work.push_back(std::move(message));
  start_call();
}

std::vector<std::pair<int, io::Json>> MpiRunner::listen() {
  if (clock_.now() - called_s_ >= Rank::kCallPeriodS) start_call();
  const bool last = broken_ || resting_;
  for (int rank = 0; rank < std::ssize(ranks_); ++rank) {
    RankState& one = ranks_[rank];
    if (one.answer != one.call || one.call == calls_) continue;
    one.call = calls_;
    self_.order(rank, {{"call", one.call},
                       {"patience", last ? kRestingPatienceS : patience_s_},
                       {"last", last},
                       {"work", std::exchange(one.work, {})}});
  }
  std::vector<std::pair<int, io::Json>> work;
  for (auto& [rank, report] : self_.reports()) {
    given_up_on_ = given_up_on_ || report.contains("gave_up");
    if (!report.contains("answer")) continue;
    RankState& one = ranks_.at(rank);
    one = {clock_.now(), one.call, report["answer"], report["waiting"], report["signalled"], std::move(one.work)};
    for (io::Json& message : report["work"]) work.emplace_back(rank, std::move(message));
  }
  return work;
}

bool MpiRunner::in_trouble() {
  const double now = clock_.now();
  return io::interrupted() || given_up_on_ || std::ranges::any_of(ranks_, [&](const RankState& rank) {
           return rank.signalled || now - rank.heard_s > patience_s_;
         });
}

// Returns early if the job is in trouble.
void MpiRunner::open_devices() {
  const std::vector<DeviceInfo>& devices = self_.devices();
  std::vector<int> opening;
  for (const DeviceInfo& device : devices) {
    const auto sharers = static_cast<int>(std::ranges::count(devices, device.host, &DeviceInfo::host));
    hand_over(opening.emplace_back(device.rank.value()), opening_request(device, options_, sharers));
  }
  std::vector<std::string> problems;
  const double deadline_s = clock_.now() + kOpenTimeoutS;
  while (!opening.empty() && !in_trouble()) {
    for (const auto& [rank, reply] : listen()) {
      std::erase(opening, rank);
      if (const std::string warning = reply.value("warning", ""); !warning.empty())
        io::log_warning(fmt::format("{}: {}", results::rank_name(devices[rank]), warning));
      if (const std::string cause = reply.value("unusable", ""); !cause.empty())
        problems.push_back(fmt::format("{} cannot be used: {}", results::rank_name(devices[rank]), cause));
    }
    broken_ = !opening.empty() && clock_.now() > deadline_s;
    if (!broken_) continue;
    throw UnusableDevice(
        fmt::format("{} did not open within {:g} s", names_text(names_of(opening, devices)), kOpenTimeoutS));
  }
  broken_ = !opening.empty();
  if (!problems.empty()) throw UnusableDevice(io::joined(problems, "\n"));
}

// Until the team has finished, or the job is broken. Returns the team's own fault, if it has one.
std::string MpiRunner::follow(const Task& task, Watchdog& seats, const Progress& progress) {
  std::string fault;
  while (!broken_ && !seats.all_finished()) {
    for (const auto& [rank, message] : listen()) {
      const std::size_t seat = seat_of(task, rank);
      seats.hear(seat, message);
      if (seat == 0) progress(task.benchmark, self_.devices()[rank], seats[seat].stage);
    }
    for (std::size_t seat = 0; seat < seats.size(); ++seat) seats[seat].waiting = ranks_[task.places[seat]].waiting;
    fault = seats.team_fault();
    broken_ = !fault.empty() || in_trouble();
  }
  return fault;
}

std::vector<int> MpiRunner::absent_ranks(double silence_s) {
  start_call();
  const int roll_call = calls_;
  const double started_s = clock_.now();
  const auto may_yet_answer = [&](int rank) {
    const double now = clock_.now();
    return now - started_s < kHurriedRollCallS || (!io::interrupted() && now - ranks_[rank].heard_s < silence_s);
  };
  std::vector<int> absent;
  do {
    listen();
    absent.clear();
    for (int rank = 0; rank < std::ssize(ranks_); ++rank) {
      if (ranks_[rank].answer < roll_call) absent.push_back(rank);
    }
  } while (std::ranges::any_of(absent, may_yet_answer));
  return absent;
}

// mpirun answers both Ctrl-C and a rank's death with SIGTERM to all, and a death also fails the calls of others.
std::string MpiRunner::cause_of_end(const Task& task, const Watchdog& seats, std::string fault) {
  const std::vector<int> absent = absent_ranks(kRollCallS);
  // mpirun wakes a stopped rank before it ends it.
  if (given_up_on_) return results::rank_name(self_.devices()[0]) + " was stopped, and the others gave up waiting";
  if (!absent.empty()) {
    const std::size_t seat = seat_of(task, absent[0]);
    if (absent.size() == 1 && seat < seats.size()) return seats.blame(seat, "it died or was stopped");
    return names_text(names_of(absent, self_.devices())) + " died or stopped";
  }
  if (io::interrupted()) throw io::Interrupted();
  const auto signalled = std::ranges::find(ranks_, true, &RankState::signalled);
  if (signalled != ranks_.end())
    return results::rank_name(self_.devices()[signalled - ranks_.begin()]) + " was ended by a signal";
  return fault.empty() ? fmt::format("a rank did not answer for {:g} s (timeout)", patience_s_) : std::move(fault);
}

std::vector<Result> MpiRunner::run(const Task& task, const Progress& progress) {
  const DeviceInfo& first = self_.devices().at(task.places.front());
  if (!task.why_not.empty()) {
    Result skipped = result_without_measurement(task.benchmark, first, Status::skipped, task.why_not);
    hide_folders(skipped, task.benchmark);
    return {skipped};
  }
  const double timeout_s = task.benchmark.params.number("timeout");
  patience_s_ = std::max(timeout_s, kLeastPatienceS);
  resting_ = false;
  self_.divert_output();
  if (!std::exchange(opened_, true)) open_devices();

  const std::vector<std::string> names = names_of(task.places, self_.devices());
  Watchdog seats(names, timeout_s);
  for (const int rank : task.places) {
    if (!broken_) hand_over(rank, case_request(task, rank, names));
  }
  const std::string fault = follow(task, seats, progress);
  Result result =
      broken_ ? result_without_measurement(task.benchmark, first, Status::failed, cause_of_end(task, seats, fault))
              : seats[0].result.value();
  result.device = first.id;  // Also where the card's host ran it.
  hide_folders(result, task.benchmark);
  if (broken_) io::log_error(result.reason);
  return {result};
}

void MpiRunner::rest() {
  resting_ = true;
  if (!broken_) absent_ranks(kRollCallS);  // So that each learns of it.
  self_.restore_output();
}

int MpiRunner::end_job(int status) {
  if (broken_) self_.mpi().abort(status != 0 ? status : EXIT_FAILURE);
  if (const std::vector<int> absent = absent_ranks(patience_s_); !absent.empty()) {
    io::log_error(names_text(names_of(absent, self_.devices())) + " died or stopped");
    self_.mpi().abort(status != 0 ? status : EXIT_FAILURE);
  }
  for (int rank = 1; rank < std::ssize(ranks_); ++rank) self_.order(rank, {{"dismissed", true}});
  self_.leave();
  return status;
}

}  // namespace gpubench::runner
