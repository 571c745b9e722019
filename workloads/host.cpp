// The machine around the card. A slow processor, memory or disk starves a card that is itself sound.
#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <numeric>

#include "gpubench/errors.hpp"
#include "gpubench/workload.hpp"
#include "graph/builder.hpp"
#include "io/units.hpp"
#include "workloads/parameters.hpp"
#include "workloads/probe_file.hpp"

namespace gpubench::workloads::host {
namespace {

constexpr std::int64_t kMiB = 1 << 20;
constexpr std::int64_t kKeysPerRow = 32768;  // They fit a core's own cache, and are too many for it to learn.
constexpr std::int64_t kRowsPerThread = 8;
constexpr std::int64_t kLineWords = 16;
// An iteration covers this fraction of the memory or the file, and the next one goes on from there.
constexpr std::int64_t kTurns = 16;
constexpr std::int64_t kSequentialBlockBytes = kMiB;
constexpr std::int64_t kRandomBlockBytes = 128 << 10;  // About one training image.
constexpr std::int64_t kMostRandomReads = 64;

enum class Probe : std::uint8_t {
  single_core,
  all_cores,
  memory_bandwidth,
  memory_latency,
  disk_sequential,
  disk_random
};
const auto kKind =
    choice_parameter<Probe>(
        "kind", {"single_core", "all_cores", "memory_bandwidth", "memory_latency", "disk_sequential", "disk_random"},
        "Cores sort keys; disks are read past the page cache, 1 MiB or 128 KiB at a time")
        .as_bare();
const auto kSize = bytes_parameter("size", 512 * kMiB, "Bytes of memory or of the test file, rounded down to whole MiB",
                                   std::int64_t{8} << 30, kTurns* kMiB);
const Key<std::string> kFolder{{.name = "folder",
                                .kind = Parameter::Kind::choice_or_path,
                                .fallback = std::string("current"),
                                .help = "Where the disk kinds put their test file, which is never left behind",
                                .choices = {"current"},
                                .defines_work = false}};

void write_words(Program& program, TensorId tensor, const std::vector<std::int32_t>& words, std::int64_t first = 0) {
  program.write(tensor, first * 4, std::as_bytes(std::span(words)));
}

std::vector<std::int32_t> in_order(std::int64_t count) {
  std::vector<std::int32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

std::vector<std::int32_t> shuffled(std::int64_t count, std::uint64_t key) {
  std::vector<std::int32_t> order = in_order(count);
  for (std::int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[seeded_bits(key, i) % (i + 1)]);
  return order;
}

void add_step(Job& job, const graph::Builder& step, Op op, TensorId answer) {
  step.emit(std::move(op));
  if (job.steps.empty()) job.answers = {answer};
  job.steps.push_back({step.routine()});
}

void note_if_cached(Job& job, std::int64_t bytes, const DeviceInfo& device) {
  if (bytes >= 2 * device.cache_bytes) return;
  job.notes.emplace_back(fmt::format("the size is small beside the {} cache, so this is not the speed of memory",
                                     io::human_bytes(static_cast<double>(device.cache_bytes))),
                         Warning::Kind::cached);
}

Job sorting(std::int64_t rows, std::uint64_t seed) {
  Job job{.headline = metric::million_keys_per_s};
  const graph::Builder setup(job.graph, "setup"), step(job.graph, "step");
  const TensorId keys =
      setup.filled("keys", DType::i32, {rows, kKeysPerRow}, graph::seeded_integers(seed, "keys", INT32_MAX));
  const TensorId sorted = step.persistent("sorted", DType::i32, {rows, kKeysPerRow});
  job.setup = {setup.routine()};
  add_step(job, step, SortRows{keys, sorted}, sorted);
  job.extra_metrics = [rows](Metrics& metrics, const Timing& time, const std::vector<double>& /*ends_s*/) {
    metrics[metric::million_keys_per_s] = static_cast<double>(rows * kKeysPerRow) / 1e6 / time.median_s;
  };
  return job;
}

Job copying(std::int64_t bytes, std::uint64_t seed, const DeviceInfo& device) {
  Job job{.work = {.bytes = static_cast<double>(bytes)}, .headline = metric::gbps};
  const graph::Builder setup(job.graph, "setup"), step(job.graph, "step");
  const TensorId from = setup.filled("source", DType::f32, {bytes / 8}, {stream_key(seed, "source")});
  const TensorId to = step.persistent("destination", DType::f32, {bytes / 8});
  job.setup = {setup.routine()};
  add_step(job, step, Copy{from, to}, to);
  note_if_cached(job, bytes, device);
  return job;
}

// One cycle through every cache line, in an order that no prefetcher can guess.
Job chasing(std::int64_t bytes, std::uint64_t seed, const DeviceInfo& device) {
  Job job{.headline = metric::latency_ns};
  const std::int64_t lines = bytes / 4 / kLineWords, hops = lines / kTurns;
  const TensorId next = job.graph.add_tensor({"next", DType::i32, {lines * kLineWords}, {}, Storage::persistent});
  std::vector<TensorId> starts;
  for (std::int64_t turn = 0; turn < kTurns; ++turn) {
    const graph::Builder step(job.graph, "step");
    const TensorId end = step.persistent("end", DType::i32, {1});
    add_step(job, step, Chase{next, starts.emplace_back(step.persistent("start", DType::i32, {1})), end, hops}, end);
  }
  job.load = [=](Program& program, const Heartbeat& heartbeat) {
    const std::vector<std::int32_t> order = shuffled(lines, stream_key(seed, "next"));
    std::vector<std::int32_t> successor(lines), line(kLineWords);
    for (std::int64_t i = 0; i < lines; ++i) successor[order[i]] = order[(i + 1) % lines];
    for (std::int64_t i = 0; i < lines; ++i) {
      line[0] = successor[i] * kLineWords;
      write_words(program, next, line, i * kLineWords);
      if (i % hops == 0) heartbeat();
    }
    for (std::int64_t turn = 0; turn < kTurns; ++turn) {
      write_words(program, starts[turn], {static_cast<std::int32_t>(order[turn * hops] * kLineWords)});
    }
  };
  job.extra_metrics = [hops](Metrics& metrics, const Timing& time, const std::vector<double>& /*ends_s*/) {
    metrics[metric::latency_ns] = time.median_s * 1e9 / static_cast<double>(hops);
  };
  note_if_cached(job, bytes, device);
  return job;
}

Job reading(const std::filesystem::path& folder, std::int64_t bytes, bool random, std::uint64_t seed) {
  const auto file = std::make_shared<const ProbeFile>(folder, bytes);
  const std::int64_t block_bytes = random ? kRandomBlockBytes : kSequentialBlockBytes;
  const std::int64_t blocks = file->bytes() / block_bytes;
  const std::int64_t reads = random ? std::min(blocks / kTurns, kMostRandomReads) : blocks / kTurns;
  Job job{.work = {.bytes = static_cast<double>(reads * block_bytes)},
          .headline = random ? metric::reads_per_s : metric::gbps};
  std::vector<TensorId> lists;
  for (std::int64_t turn = 0; turn < kTurns; ++turn) {
    const graph::Builder step(job.graph, "step");
    const TensorId sums = step.persistent("sums", DType::i32, {reads});
    lists.push_back(step.persistent("blocks", DType::i32, {reads}));
    add_step(job, step, ReadFile{lists.back(), sums, file->descriptor(), block_bytes}, sums);
  }
  job.load = [=](Program& program, const Heartbeat& heartbeat) {
    file->fill(stream_key(seed, "file"), heartbeat);
    const std::vector<std::int32_t> order = random ? shuffled(blocks, stream_key(seed, "blocks")) : in_order(blocks);
    for (std::int64_t turn = 0; turn < kTurns; ++turn) {
      write_words(program, lists[turn], {order.begin() + turn * reads, order.begin() + (turn + 1) * reads});
    }
  };
  job.extra_metrics = [reads](Metrics& metrics, const Timing& time, const std::vector<double>& /*ends_s*/) {
    metrics[metric::reads_per_s] = static_cast<double>(reads) / time.median_s;
  };
  if (file->is_borrowed()) job.notes.emplace_back("the folder cannot take a test file, so its largest file was read");
  if (file->is_in_memory()) job.notes.emplace_back("the folder is held in memory, so no disk is measured");
  return job;
}

// A folder's name may be its owner's, so results leave it out.
void resolve(Case& benchmark) {
  Params& params = benchmark.params;
  const Probe kind = params[kKind];
  const std::string folder = take(params, kFolder);
  if (kind == Probe::single_core || kind == Probe::all_cores) params.erase(kSize);
  if (kind != Probe::disk_sequential && kind != Probe::disk_random) return;
  std::error_code error;
  benchmark.path = folder == "current" ? std::filesystem::current_path(error).string() : folder;
  if (!std::filesystem::is_directory(benchmark.path, error))
    throw BadInput(fmt::format("'{}' is not a folder", folder));
}

Job build(const Case& benchmark, const Target& target) {
  const Probe kind = benchmark.params[kKind];
  const std::uint64_t seed = seed_of(benchmark);
  if (kind == Probe::single_core) return sorting(1, seed);
  if (kind == Probe::all_cores) return sorting(kRowsPerThread * std::max(target.device.threads, 1), seed);
  const std::int64_t bytes = benchmark.params[kSize] / kMiB * kMiB;
  if (kind == Probe::memory_bandwidth) return copying(bytes, seed, target.device);
  if (kind == Probe::memory_latency) return chasing(bytes, seed, target.device);
  return reading(benchmark.path, bytes, kind == Probe::disk_random, seed);
}

const Registration registration{{
    .name = "host",
    .summary = "The processor, memory and disk that feed a card; the CPU runs it on any device",
    .parameters = {kKind, kSize, kFolder},
    .resolve = resolve,
    .build = build,
    .on_host = true,
}};

}  // namespace
}  // namespace gpubench::workloads::host
