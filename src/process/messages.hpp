// Every message between gpubench's processes. A worker answers each request with one reply that ends it, and until
// then may report progress and ask questions.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "gpubench/driver.hpp"
#include "gpubench/errors.hpp"
#include "results/result_file.hpp"

namespace gpubench::process {

// Requests, each followed by the replies that end it.

struct SurveyDriver {
  std::string scheme;
  bool libraries = false;  // Only those that are slow to open.
};                         // Survey

struct ReadFacts {
  std::vector<DeviceInfo> devices;
};  // The second time, Facts has what happened in between.
using Facts = std::map<std::string, Params>;

struct Examine {
  std::vector<std::string> devices;
  bool probe_cards = true, probe_host = true;
  std::string data_dir, expected_card;
  std::optional<double> max_temperature_c;
};  // ResultFile or Unusable

struct Open {
  DeviceInfo device;
  std::optional<double> max_temperature_c;
  int sharers = 1;          // How many processes share the host's memory.
  bool own_series = false;  // The case keeps its own time series.
};
struct Opened {
  bool has_temperature = false;
};
struct Unusable {
  std::string why;
};

struct RunCase {
  Case benchmark;
  std::vector<std::string> names;  // Of the ranks that run it.
  int rank = 0;                    // Among those.
  bool concurrent = false, on_host = false, profile = false;
  std::optional<std::string> excluded_plan;  // If present, even as "", the worker sends RunningPlan.
  // For a command, which needs no Open.
  std::vector<DeviceInfo> devices;
  std::optional<double> max_temperature_c;
  std::string llama_bench, scratch_model;
};
struct Finished {
  Result result;
  bool poisoned = false;  // The worker can run no more.
  std::string log;        // May hold paths, so it is not part of the result.
};

struct Stop {};  // Asks the worker to end its request early.

// Progress.

struct Heartbeat {
  std::string stage = "preparing";
  std::string advice;  // Appended to the text of a timeout in this stage.
};
struct RunningPlan {
  std::optional<PlanId> plan;  // To blame if the device faults or hangs now.
};
struct PartialResult {
  Result result;
};

// Questions, each followed by its answer.

struct Gather {
  std::string bytes;
};
struct Gathered {
  std::vector<std::string> by_rank;
};
struct Ready {};
struct Start {};
struct Sampled {};
struct OthersSampling {
  bool any = false;
};

// As a reply, it stands in for that of a worker that is gone.
struct Failure {
  Cause cause = Cause::none;  // `fault` for a crash, and `none` if it was stopped for no fault of its own.
  std::string why;            // "the worker crashed with signal 11"
};

using Request = std::variant<SurveyDriver, ReadFacts, Examine, Open, RunCase, Stop, Gathered, Start, OthersSampling>;
using Reply = std::variant<Survey, Facts, results::ResultFile, Opened, Unusable, Finished, Heartbeat, RunningPlan,
                           PartialResult, Gather, Ready, Sampled, Failure>;

// Under MPI, rank 0 pings each rank, itself included, and the messages for and from its worker ride along. Each side
// sends only once it has heard from the other, since over TCP, Open MPI aborts whoever keeps writing to a dead peer.
struct Ping {
  int number = 0;
  double timeout_s = 0;  // For the next one.
  bool last = false;     // The next may be long in coming.
  bool kill = false, exit = false;
  std::vector<Request> requests;
};
struct Pong {
  int number = 0;
  bool waiting = false, signalled = false;
  bool gave_up = false;  // On rank 0. It answers no ping.
  std::vector<Reply> replies;
};

// What one MPI rank has found, and tells all the others.
struct RankView {
  int first_on_host = 0;            // The lowest rank of its host.
  std::vector<DeviceInfo> devices;  // Those that it may use.
  std::string problem;              // Why there are none.
  std::string visible_cards;        // The environment's choice, which alone tells the slices of one card apart.
  std::string processors;           // The list of those that it may run on.
  std::optional<double> cpu_quota;  // In processors' worth of time.
  bool threads_given = false;       // By the user, and so not to be divided.
};

// T is Request, Reply, Ping, Pong or RankView. Only the same build can read the bytes.
template <class T>
std::string serialize(T message);
template <class T>
T deserialize(std::string bytes);

}  // namespace gpubench::process
