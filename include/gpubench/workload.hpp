// A workload turns parameters into a job: a graph, and how to run it. The harness does all the timing.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gpubench/backend.hpp"
#include "gpubench/graph.hpp"
#include "gpubench/params.hpp"
#include "gpubench/result.hpp"

namespace gpubench {

// Routines to run, in order.
using Sequence = std::vector<RoutineId>;

// Tells the runner that work goes on, so that `timeout` starts again. It throws to stop the case.
using Heartbeat = std::function<void()>;

struct Job {
  Graph graph;

  std::function<void(Program&, const Heartbeat&)> load;  // Writes values from the host, before `setup`.
  Sequence setup;                                        // Once.
  Sequence reset;                                        // Before each sample, untimed.
  std::vector<Sequence> steps;                           // One iteration each. They take turns, on different buffers.
  std::int64_t max_iterations = 1 << 24;                 // Between two resets.
  // Persistent tensors that the timed program must leave as the verified one did, after `reset` and steps[0].
  std::vector<TensorId> answers;

  Work work;
  Metric headline;  // A rate of `work`, or one of `extra_metrics`.
  // What bounds work.flops: "fp64", "fp32", "tf32", "fp16", "fp16_acc16", "bf16", "fp8", "int8", or nothing.
  std::string compute_unit;
  bool may_skip_multiplications = false;  // Winograd and FFT convolutions can beat the nominal peak.
  bool memory_bound = false;              // work.bytes cross device memory, and percent of peak refers to that.
  std::vector<Warning> notes;             // Become warnings of the result.
  // Optional. What to change so that the case needs `excess_bytes` less than its `needed_bytes`, or "".
  std::function<std::string(std::int64_t needed_bytes, std::int64_t excess_bytes)> what_would_fit;

  struct Training {
    TensorId loss, loss_scale, overflow;
    float first_loss_scale = 1;  // The harness writes it, and halves it while `overflow` gets set.
  };
  std::optional<Training> training;

  // Where the first sequence's continuation lies after steps[0].
  struct Generation {
    TensorId tokens;
    std::int64_t first = 0, count = 0;
  };
  std::optional<Generation> generation;

  // Figures beyond the plain rates. With `needs_timeline`, ends_s[i] is when routine i of steps[0] ended,
  // counted from the start of one more iteration.
  std::function<void(Metrics&, const Timing&, const std::vector<double>& ends_s)> extra_metrics;
  bool needs_timeline = false;

  // The ranks do one piece of work between them: each states all of it in `work`, and no one card's peak
  // bounds it. Otherwise `work` is this device's own.
  bool shared = false;
  // Optional, in a team: this rank's part of the work with no communication, to compare the team's time with.
  std::function<Job()> alone;
  std::vector<TensorId> replicated;  // Persistent tensors that must end with the same bits on every rank.
};

struct RankInfo {
  DeviceInfo device;
  std::int64_t available_bytes = 0;
};

// What a workload may know about the device it is built for.
struct Target {
  DeviceInfo device;
  std::function<Layout(Precision)> image_layout;
  // For searches: the seconds per iteration of a short, unpublished run, or nothing if it cannot run, and a
  // clock. Both are empty in a dry run.
  std::function<std::optional<double>(const Job&)> try_out;
  std::function<double()> now;
  // Who runs the case, by rank, and which of them this is. A device by itself is a team of one.
  std::vector<RankInfo> ranks;
  int rank = 0;
};

// The devices that a run has chosen.
struct Fleet {
  std::vector<DeviceInfo> devices;
  bool mpi = false;  // Each is a rank that mpirun started, maybe on another host.
};

struct Workload {
  std::string name;
  std::string summary;
  std::vector<Parameter> parameters;  // Registration adds seed, max_time and timeout.
  // Optional. Runs once the given values are checked and the fallbacks filled in: settles what depends on
  // other parameters, and throws BadInput for a combination that makes no sense. It builds no graph.
  std::function<void(Case&)> resolve;
  // May throw Unsupported.
  std::function<Job(const Case&, const Target&)> build;
  bool on_host = false;  // The CPU runs it, whichever device was chosen.
  // Optional, for a workload that can span devices: the cases that one becomes once they are known, with `ranks` and
  // the parameters that depend on them. The caller renews the ids. May throw Unsupported.
  std::function<std::vector<Case>(const Case&, const Fleet&)> spread;
  Schema::Title title = nullptr;  // By default a title starts with `name`.
  // How a case runs: a graph is verified and timed, a loop checks itself for a set time, and a command is another
  // program.
  enum class Kind : std::uint8_t { graph, loop, command };
  Kind kind = Kind::graph;
};

// A workload's file registers it: `const Registration gemm{Workload{...}};`
struct Registration {
  explicit Registration(Workload workload);
};

const std::vector<Workload>& all_workloads();  // Sorted by name.
const Workload* find_workload(std::string_view name);

}  // namespace gpubench
