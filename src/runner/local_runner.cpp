#include "runner/local_runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "gpubench/errors.hpp"
#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "results/wording.hpp"
#include "runner/case_worker.hpp"
#include "runner/concurrent.hpp"
#include "runner/hide_folders.hpp"
#include "runner/watchdog.hpp"
#include "runner/worker.hpp"

namespace gpubench::runner {

constexpr std::string_view kOverheated = "the card had overheated (poor cooling)";

// One case on the workers of a task's devices, from the request to the last result.
class LocalRunner::Round {
 public:
  Round(const Task& task, std::vector<Post>& posts, const Exclusions& without, const Progress& progress)
      : task_(task),
        posts_(posts),
        progress_(progress),
        names_(names_of(task, posts)),
        seats_(names_, task.benchmark.params.number("timeout")),
        start_(names_.size()),
        gathered_(names_.size()),
        culprits_(names_.size()) {
    for (const int place : task.places) {
      io::Json request = case_request(task, place, names_);
      request["without"] = without.contains(place) ? without.at(place) : "";
      posts[place].worker->send(request);
    }
  }

  Outcome finish_as_team() {
    while (!seats_.all_finished() && fault_.empty()) {
      listen();
      if (!fault_.empty()) break;
      fault_ = seats_.team_fault();
      if (fault_.empty() || seats_.any_spoiled()) continue;
      for (std::size_t seat = 0; seat < seats_.size(); ++seat) {
        if (!seats_[seat].waiting) blame_plan(seat, DroppedPlan::Cause::hang, seats_.silence_of(seat));
      }
    }
    if (fault_.empty()) return {*seats_[0].result};
    for (std::size_t seat = 0; seat < seats_.size(); ++seat) dismiss(seat);
    const auto culprit = std::ranges::find_if(culprits_, [](const auto& one) { return one.has_value(); });
    return {result_without_measurement(task_.benchmark, post(0).device, Status::failed, fault_),
            culprit != culprits_.end() ? *culprit : std::nullopt};
  }

  std::vector<Outcome> finish_each() {
    while (!seats_.all_finished()) {
      listen();
      for (std::size_t seat = 0; seat < seats_.size(); ++seat) {
        if (const std::string silence = seats_.silence_of(seat); !silence.empty()) {
          blame_plan(seat, DroppedPlan::Cause::hang, silence);
          lose(seat, silence);
        }
        if (seats_[seat].result) start_.sampled(seat);
      }
      for (const std::size_t seat : start_.release()) answer(seat, true);
    }
    std::vector<Outcome> outcomes;
    for (std::size_t seat = 0; seat < seats_.size(); ++seat) {
      Result& result = outcomes.emplace_back(Outcome{*seats_[seat].result, culprits_[seat]}).result;
      if (start_.restarted(seat)) result.warnings.emplace_back("it was sampled anew, when the others may have stopped");
      if (seats_[seat].is_spoiled()) dismiss(seat);
    }
    return outcomes;
  }

 private:
  static std::vector<std::string> names_of(const Task& task, const std::vector<Post>& posts) {
    std::vector<std::string> names;
    names.reserve(task.places.size());
    for (const int place : task.places) names.push_back(posts[place].device.id);
    return names;
  }

  Post& post(std::size_t seat) { return posts_[task_.places[seat]]; }

  void listen() {
    constexpr double kSliceS = 0.05;
    std::vector<Worker*> busy;
    for (std::size_t seat = 0; seat < seats_.size(); ++seat) {
      if (!seats_[seat].result) busy.push_back(post(seat).worker.get());
    }
    Worker::await_any(busy, kSliceS);
    if (io::interrupted()) throw io::Interrupted();
    for (std::size_t seat = 0; seat < seats_.size(); ++seat) {
      try {
        for (std::optional<io::Json> message; !seats_[seat].result && (message = post(seat).worker->poll(0));)
          take(seat, *message);
      } catch (const WorkerLost& lost) {
        if (lost.crashed) blame_plan(seat, DroppedPlan::Cause::fault, lost.what());
        lose(seat, lost.what());
      }
    }
  }

  void take(std::size_t seat, const io::Json& message) {
    seats_.hear(seat, message);
    if (message.contains("stage")) progress_(task_.benchmark, post(seat).device, seats_[seat].stage);
    if (const std::optional<Result>& result = seats_[seat].result)
      blame_plan(seat, DroppedPlan::Cause::fault, result->reason);
    if (message.contains("gather")) gather(seat, message["gather"]);
    if (message.contains("ready")) {
      seats_[seat].waiting = true;
      start_.ready(seat);
    }
    if (message.contains("sampled")) {
      start_.sampled(seat);
      answer(seat, start_.any_sampling());
    }
  }

  void gather(std::size_t seat, const io::Json& bytes) {
    seats_[seat].waiting = true;
    gathered_[seat] = bytes;
    if (++arrivals_ % seats_.size() != 0) return;
    const io::Json all = gathered_;
    for (std::size_t each = 0; each < seats_.size(); ++each) answer(each, all);
  }

  void answer(std::size_t seat, const io::Json& message) {
    if (post(seat).worker) post(seat).worker->send(message);
    seats_.stop_waiting(seat);
  }

  // If the worker had named one.
  void blame_plan(std::size_t seat, DroppedPlan::Cause cause, const std::string& detail) {
    if (const std::optional<PlanId>& plan = seats_[seat].plan)
      culprits_[seat] = DroppedPlan{*plan, cause, fmt::format("while {}, {}", seats_[seat].stage, detail)};
  }

  void lose(std::size_t seat, const std::string& cause) {
    dismiss(seat);
    if (fault_.empty()) fault_ = seats_.blame(seat, cause);
    seats_[seat].result = result_without_measurement(task_.benchmark, post(seat).device, Status::failed,
                                                     fmt::format("while {}, {}", seats_[seat].stage, cause));
  }

  void dismiss(std::size_t seat) {
    if (seats_[seat].overheated) post(seat).given_up = kOverheated;
    if (post(seat).worker) post(seat).worker->kill();
    post(seat).worker.reset();
  }

  const Task& task_;
  std::vector<Post>& posts_;
  const Progress& progress_;
  std::vector<std::string> names_;
  Watchdog seats_;
  CommonStart start_;
  std::vector<io::Json> gathered_;
  std::vector<std::optional<DroppedPlan>> culprits_;
  std::size_t arrivals_ = 0;
  std::string fault_;  // The first, which ends a team's case.
};

LocalRunner::LocalRunner(const std::vector<DeviceInfo>& devices, RunOptions options) : options_(std::move(options)) {
  for (const DeviceInfo& device : devices) posts_.push_back({device});
}

LocalRunner::~LocalRunner() = default;

void LocalRunner::rest() {
  for (Post& post : posts_) post.worker.reset();
}

// Workers stay only while the same devices work, as they hold memory for their connections and on their peers.
void LocalRunner::staff(const std::vector<int>& places) {
  if (places != staffed_) rest();
  staffed_ = places;
  std::vector<Post*> opening;
  for (const int place : places) {
    Post& post = posts_.at(place);
    if (post.worker || !post.given_up.empty()) continue;
    post.worker = std::make_unique<Worker>("cases");
    post.worker->send(opening_request(post.device, options_));
    opening.push_back(&post);
  }
  for (Post* post : opening) await_opening(*post);
}

void LocalRunner::await_opening(Post& post) {
  std::string cause;
  try {
    const io::Json reply = post.worker->receive(kOpenTimeoutS);
    cause = reply.value("unusable", "");
    if (reply.contains("warning") && !post.was_opened)
      io::log_warning(fmt::format("{}: {}", post.device.id, reply.value("warning", "")));
  } catch (const WorkerLost& lost) {
    cause = fmt::format("while opening it, {}", lost.what());
  }
  post.was_opened = post.was_opened || cause.empty();
  if (cause.empty()) return;
  post.worker.reset();
  post.given_up = fmt::format("the device could not be opened{}: {}", post.was_opened ? " again" : "", cause);
  if (post.was_opened) return;
  const std::string problem = fmt::format("{} ({}) cannot be used: {}", post.device.id, post.device.name, cause);
  if (std::ranges::none_of(posts_, [](const Post& one) { return one.was_opened || one.given_up.empty(); }))
    throw UnusableDevice(problem);
  io::log_warning(problem);
}

Result LocalRunner::not_run(const Task& task, int place, const std::string& reason) const {
  return result_without_measurement(task.benchmark, posts_.at(place).device, Status::skipped, reason);
}

LocalRunner::Outcome LocalRunner::run_team(const Task& task, const Exclusions& without, const Progress& progress) {
  staff(task.places);
  for (const int place : task.places) {
    const Post& post = posts_[place];
    if (!post.worker)
      return {not_run(task, task.places[0], fmt::format("{}: not run, as {}", post.device.id, post.given_up))};
  }
  return Round(task, posts_, without, progress).finish_as_team();
}

std::vector<LocalRunner::Outcome> LocalRunner::run_each(const Task& task, const Exclusions& without,
                                                        const Progress& progress) {
  staff(task.places);
  Task able = task;
  std::erase_if(able.places, [&](int place) { return !posts_[place].worker; });
  std::vector<Outcome> outcomes = Round(able, posts_, without, progress).finish_each();
  for (const int place : task.places) {
    if (std::ranges::count(able.places, place) == 0 && posts_[place].was_opened)
      outcomes.push_back({not_run(task, place, "not run, as " + posts_[place].given_up)});
  }
  return outcomes;
}

// Devices that run at once all run again, or the second run would have no company. A failure that no plan is to blame
// for stands, and so does one after which the case cannot run.
std::vector<Result> LocalRunner::run_with_retry(const Task& task, const Progress& progress) {
  const auto attempt = [&](const Exclusions& without) {
    return task.is_team() ? std::vector{run_team(task, without, progress)} : run_each(task, without, progress);
  };
  std::vector<Outcome> first = attempt({});
  Exclusions without;
  for (const auto& [result, culprit] : first) {
    for (const int place : task.places) {
      if (culprit && (task.is_team() || posts_[place].device.id == result.device)) without[place] = culprit->plan.name;
    }
  }
  std::vector<Outcome> second = options_.retry && !without.empty() ? attempt(without) : std::vector<Outcome>{};

  std::vector<Result> results;
  for (Outcome& outcome : first) {
    const auto again =
        std::ranges::find(second, outcome.result.device, [](const Outcome& one) { return one.result.device; });
    if (again != second.end() && again->result.status != Status::skipped &&
        (outcome.culprit || outcome.result.status == Status::ok)) {
      if (outcome.culprit) results::add_dropped_plan(again->result, *outcome.culprit);
      outcome = *again;
    }
    if (const std::optional<DroppedPlan>& culprit = outcome.culprit)
      outcome.result.reason += fmt::format("; {} ({}) was running", culprit->plan.op, culprit->plan.name);
    results.push_back(std::move(outcome.result));
  }
  return results;
}

// The result is filed under the card, as a measurement of that card's host.
Result LocalRunner::run_on_host(const Task& task, const Progress& progress) const {
  Result result = LocalRunner({{.id = "cpu"}}, options_).run({task.benchmark, {0}}, progress).front();
  result.device = posts_.at(task.places.front()).device.id;
  return result;
}

Result LocalRunner::run_program(const Task& task, const Progress& progress) {
  std::vector<DeviceInfo> devices;
  for (const int place : task.places) {
    const Post& post = posts_.at(place);
    if (!post.given_up.empty()) return not_run(task, task.places.front(), "not run, as " + post.given_up);
    devices.push_back(post.device);
  }
  rest();  // The program may want all of the card's memory, or the card to itself.
  ExternalRun run = external_.run(task.benchmark, devices, options_, progress);
  for (const int place : task.places) {
    if (run.overheated) posts_[place].given_up = kOverheated;
    posts_[place].was_opened = true;
  }
  return std::move(run.result);
}

std::vector<Result> LocalRunner::dispatch(const Task& task, const Progress& progress) {
  const int first = task.places.front();
  if (!task.why_not.empty()) return {not_run(task, first, task.why_not)};
  if (starts_program(task.benchmark)) return {run_program(task, progress)};
  if (posts_.at(first).device.is_gpu() && find_workload(task.benchmark.workload)->on_host)
    return {run_on_host(task, progress)};
  return run_with_retry(task, progress);
}

std::vector<Result> LocalRunner::run(const Task& task, const Progress& progress) {
  std::vector<Result> results = dispatch(task, progress);
  for (Result& result : results) hide_folders(result, task.benchmark);
  return results;
}

}  // namespace gpubench::runner
