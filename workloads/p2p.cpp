// A case for each ordered pair of devices, so that a link that hangs or corrupts costs only its own.
#include <fmt/format.h>

#include <algorithm>

#include "gpubench/errors.hpp"
#include "gpubench/workload.hpp"
#include "graph/builder.hpp"
#include "workloads/parameters.hpp"
#include "workloads/team_case.hpp"

namespace gpubench::workloads::p2p {
namespace {

constexpr std::int64_t kWordBytes = 4, kBandwidthBytes = 64 << 20;
constexpr std::size_t kMostForAllPairs = 16;

const auto kKind = choice_parameter("kind", {"bandwidth", "latency"}, "What to measure; both if not given")
                       .without_default()
                       .as_bare();
const auto kRoute = choice_parameter("route", {"direct", "host"},
                                     "With peer access, or through the host's memory; both if not given. Not under MPI")
                        .without_default();
const auto kSize = bytes_parameter(
    "size", {}, "Bytes in a copy; 64MiB if not given. Latency takes 4, unless kind=latency comes with a size",
    std::int64_t{1} << 40, kWordBytes);
const auto kFrom =
    integer_parameter("from", {}, "The sender: a card's number, or an MPI rank; each if not given", 1 << 16, 0);
const auto kTo = integer_parameter(
    "to", {},
    fmt::format("The receiver; each if not given. Over {} devices with neither key, only the next", kMostForAllPairs),
    1 << 16, 0);

// One end of a link.
struct End {
  int rank = 0;             // Among the run's devices.
  std::int64_t number = 0;  // As `from` and `to` have it.
};

std::vector<End> ends_in(const Fleet& fleet) {
  std::vector<End> ends;
  for (int rank = 0; rank < std::ssize(fleet.devices); ++rank) {
    require_teamwork(fleet.devices[rank]);
    if (fleet.mpi) {
      ends.push_back({rank, rank});
    } else if (fleet.devices[rank].is_gpu()) {
      ends.push_back({rank, fleet.devices[rank].index()});
    }
  }
  if (ends.size() > 1) return ends;
  throw Unsupported(fleet.mpi || ends.empty() ? "needs 2 ranks and has 1; start it with `mpirun -n 2`"
                                              : "needs 2 cards and has 1");
}

std::vector<End> chosen_ends(std::vector<End> ends, const Params& params, const Key<std::int64_t>& key,
                             const Fleet& fleet) {
  if (!params.has(key)) return ends;
  const std::string prefix = fleet.mpi ? "rank " : fleet.devices[ends.front().rank].scheme() + ":";
  std::erase_if(ends, [&](const End& end) { return end.number != params[key]; });
  if (!ends.empty()) return ends;
  throw Unsupported(fmt::format("{}{} is not among the run's devices", prefix, params[key]));
}

std::vector<std::pair<End, End>> pairs_for(const Params& params, const Fleet& fleet) {
  const std::vector<End> ends = ends_in(fleet);
  std::vector<std::pair<End, End>> pairs;
  if (ends.size() > kMostForAllPairs && !params.has(kFrom) && !params.has(kTo)) {
    for (std::size_t i = 0; i < ends.size(); ++i) pairs.emplace_back(ends[i], ends[(i + 1) % ends.size()]);
    return pairs;
  }
  for (const End& from : chosen_ends(ends, params, kFrom, fleet)) {
    for (const End& to : chosen_ends(ends, params, kTo, fleet)) {
      if (from.rank != to.rank) pairs.emplace_back(from, to);
    }
  }
  if (pairs.empty()) throw Unsupported("`from` and `to` are the same device");
  return pairs;
}

// Each of the cases once for each choice, unless it has the key.
std::vector<Case> for_each_choice(const std::vector<Case>& cases, const Parameter& key) {
  if (cases.front().params.has(key)) return cases;
  std::vector<Case> all;
  for (const Case& benchmark : cases) {
    for (const std::string& value : key.choices) all.emplace_back(benchmark).params.set(key, value);
  }
  return all;
}

std::vector<Case> spread(const Case& benchmark, const Fleet& fleet) {
  const std::vector<std::pair<End, End>> pairs = pairs_for(benchmark.params, fleet);
  if (fleet.mpi && benchmark.params.has(kRoute)) {
    throw Unsupported("between MPI ranks the library chooses the route; leave `route` out");
  }
  std::vector<Case> matrices = for_each_choice({benchmark}, kKind);
  if (!fleet.mpi) matrices = for_each_choice(matrices, kRoute);

  std::vector<Case> cases;
  for (Case& matrix : matrices) {
    const bool latency = matrix.params[kKind] == "latency";
    if (!matrix.params.has(kSize) || (latency && !benchmark.params.has(kKind)))
      matrix.params.set(kSize, latency ? kWordBytes : kBandwidthBytes);
    for (const auto& [from, to] : pairs) {
      Case& pair = cases.emplace_back(matrix);
      pair.params.set(kFrom, from.number);
      pair.params.set(kTo, to.number);
      pair.ranks = fleet.mpi ? std::vector{from.rank, to.rank} : std::vector{from.rank};
    }
  }
  return cases;
}

void resolve(Case& benchmark) {
  if (!benchmark.params.has(kSize)) return;
  const std::int64_t size = benchmark.params[kSize];
  if (size % kWordBytes != 0) throw BadInput(fmt::format("size {} is not a multiple of {} bytes", size, kWordBytes));
}

Shape shape_of(const Case& benchmark) { return {benchmark.params[kSize] / kWordBytes}; }

TensorId add_message(const graph::Builder& setup, const Case& benchmark, std::int64_t sender) {
  const TensorId message = setup.persistent("message", DType::i32, shape_of(benchmark));
  const std::uint64_t key = stream_key(seed_of(benchmark), fmt::format("message.{}", sender));
  setup.emit(WriteRamp{message, static_cast<std::uint32_t>(key)});
  return message;
}

// The sending card does it all. Each reset fetches what the far card holds and sums it, so that the audit sees every
// word of the last timed copy.
Job between_cards(const Case& benchmark, const DeviceInfo& sender) {
  const PeerCard peer{static_cast<int>(benchmark.params[kTo]), benchmark.params[kRoute] == "direct"};
  if (peer.direct && std::ranges::count(sender.peers, peer.index) == 0) {
    throw Unsupported("the driver offers no peer access between the two cards; route=host works");
  }
  Job job;
  job.graph.peer = peer;
  const graph::Builder setup(job.graph, "setup");
  const graph::Builder reset(job.graph, "reset");
  const graph::Builder step(job.graph, "step");
  const Shape shape = shape_of(benchmark);
  const TensorId message = add_message(setup, benchmark, benchmark.params[kFrom]);
  const TensorId arrived =
      job.graph.add_tensor({.name = "arrived", .dtype = DType::i32, .shape = shape, .storage = Storage::peer});
  const TensorId returned = reset.persistent("returned", DType::i32, shape);
  const TensorId sums = reset.persistent(fmt::format("the checksum of what went from {} to {} and back", sender.id,
                                                     DeviceId{sender.scheme(), peer.index}.text()),
                                         DType::i32, {(shape[0] - 1) / Checksum::kChunkWords + 1});
  setup.emit(Copy{message, arrived});
  reset.emit(Copy{arrived, returned});
  reset.emit(Checksum{returned, sums});
  step.emit(Copy{message, arrived});
  job.setup = {setup.routine()};
  job.reset = {reset.routine()};
  job.steps = {{step.routine()}};
  job.answers = {arrived, sums};
  return job;
}

// Rank 0 of the team is `from`. Each has a message of its own, which the other must end up holding.
Job between_ranks(const Case& benchmark, int rank, bool round_trip) {
  Job job{.shared = true};
  const graph::Builder setup(job.graph, "setup");
  const graph::Builder step(job.graph, "step");
  const TensorId message = add_message(setup, benchmark, benchmark.params[rank == 0 ? kFrom : kTo]);
  const TensorId arrived = step.persistent("arrived", DType::i32, shape_of(benchmark));
  const auto sent_by = [&](int sender) {
    return rank == sender ? Transfer{.x = message, .from = sender, .to = 1 - sender}
                          : Transfer{.out = arrived, .from = sender, .to = 1 - sender};
  };
  step.emit(sent_by(0));
  (round_trip ? step : setup).emit(sent_by(1));
  job.setup = {setup.routine()};
  job.steps = {{step.routine()}};
  job.answers = {arrived};
  job.replicated = rank == 0 ? std::vector{message, arrived} : std::vector{arrived, message};
  return job;
}

Job build(const Case& benchmark, const Target& target) {
  const bool latency = benchmark.params[kKind] == "latency";
  const bool ranks = target.ranks.size() > 1;
  Job job = ranks ? between_ranks(benchmark, target.rank, latency) : between_cards(benchmark, target.device);
  job.headline = latency ? metric::latency_us : metric::gbps;
  if (latency) {
    job.extra_metrics = [trips = ranks ? 2 : 1](Metrics& metrics, const Timing& time, const std::vector<double>&) {
      metrics[metric::latency_us] = time.median_s * 1e6 / trips;
    };
  } else {
    job.work.bytes = static_cast<double>(benchmark.params[kSize]);
  }
  return job;
}

const Registration registration{{
    .name = "p2p",
    .summary = "Bandwidth and latency between each pair of cards or MPI ranks",
    .parameters = {kKind, kRoute, kSize, kFrom, kTo, seconds_parameter(kTimeout.name, 30, kTimeout.help)},
    .resolve = resolve,
    .build = build,
    .spread = spread,
}};

}  // namespace
}  // namespace gpubench::workloads::p2p
