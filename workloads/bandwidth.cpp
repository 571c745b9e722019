#include <fmt/format.h>

#include "gpubench/errors.hpp"
#include "gpubench/workload.hpp"
#include "io/units.hpp"
#include "workloads/parameters.hpp"
#include "workloads/rotation.hpp"

namespace gpubench::workloads::bandwidth {
namespace {

constexpr std::int64_t kWordBytes = 4;

enum class Access : std::uint8_t { copy, read, write, triad, h2d, d2h };
const auto kKind = choice_parameter<Access>("kind", {"copy", "read", "write", "triad", "h2d", "d2h"},
                                            "Bytes read and written both count; h2d and d2h count each byte once")
                       .as_bare();
const auto kSize = bytes_parameter("size", 1 << 30, "Bytes in each buffer", std::int64_t{1} << 44, kWordBytes);

// Writes one iteration of each kind over buffers of `words`, and returns its answer.
class Streams {
 public:
  Streams(const graph::Builder& setup, std::uint64_t seed, std::int64_t words)
      : setup_(setup), seed_(seed), words_(words) {}

  TensorId add(Access kind, const graph::Builder& step) const {
    if (kind == Access::read) return read(step);
    if (kind == Access::write) return write(step);
    if (kind == Access::triad) return triad(step);
    const TensorId to = buffer("destination", kind == Access::d2h ? Storage::host : Storage::persistent);
    step.emit(Copy{kind == Access::h2d ? host_source() : source("source"), to});
    return to;
  }

 private:
  TensorId buffer(const char* name, Storage storage = Storage::persistent, DType type = DType::f32) const {
    return setup_.graph().add_tensor({.name = name, .dtype = type, .shape = {words_}, .storage = storage});
  }
  TensorId source(const char* name) const {
    return setup_.filled(name, DType::f32, {words_}, {stream_key(seed_, name)});
  }

  TensorId host_source() const {
    const TensorId generated = setup_.temporary("generated", DType::f32, {words_});
    const TensorId on_host = buffer("source", Storage::host);
    setup_.emit(Fill{generated, {stream_key(seed_, "source")}});
    setup_.emit(Copy{generated, on_host});
    return on_host;
  }

  TensorId read(const graph::Builder& step) const {
    const TensorId x =
        setup_.filled("source", DType::i32, {words_}, graph::seeded_integers(seed_, "source", INT32_MAX));
    const TensorId sums = step.persistent("sums", DType::i32, {(words_ - 1) / Checksum::kChunkWords + 1});
    step.emit(Checksum{x, sums});
    return sums;
  }

  TensorId write(const graph::Builder& step) const {
    const TensorId out = buffer("destination", Storage::persistent, DType::i32);
    step.emit(WriteRamp{out, static_cast<std::uint32_t>(stream_key(seed_, "ramp"))});
    return out;
  }

  TensorId triad(const graph::Builder& step) const {
    const TensorId out = buffer("destination");
    step.emit(Add{.a = source("a"), .b = source("b"), .out = out, .factor = 3});
    return out;
  }

  graph::Builder setup_;
  std::uint64_t seed_;
  std::int64_t words_;
};

void resolve(Case& benchmark) {
  const std::int64_t size = benchmark.params[kSize];
  if (size % kWordBytes != 0) throw BadInput(fmt::format("size {} is not a multiple of {} bytes", size, kWordBytes));
}

Job build(const Case& benchmark, const Target& target) {
  const Access kind = benchmark.params[kKind];
  const std::int64_t size = benchmark.params[kSize];
  const bool crosses_link = kind == Access::h2d || kind == Access::d2h;
  if (crosses_link && !target.device.is_gpu()) throw Unsupported("the CPU has no link to the host; kind=copy works");

  Job job{.headline = metric::gbps};
  const graph::Builder setup(job.graph, "setup");
  job.setup = {setup.routine()};
  const Streams streams(setup, seed_of(benchmark), size / kWordBytes);
  add_steps_in_turn(job, target.device, [&](const graph::Builder& step) { return streams.add(kind, step); });
  job.work.bytes = static_cast<double>(size) * (kind == Access::triad ? 3 : kind == Access::copy ? 2 : 1);

  if (crosses_link) {
    if (target.device.integrated) job.notes.emplace_back("this GPU shares the host's memory, so no link is measured");
  } else if (stays_in_cache(job, target.device)) {
    job.notes.emplace_back(fmt::format("the buffers are small beside the {} cache, so this is not the speed of memory",
                                       io::human_bytes(static_cast<double>(target.device.cache_bytes))),
                           Warning::Kind::cached);
  } else {
    job.memory_bound = true;
  }
  return job;
}

const Registration registration{{
    "bandwidth",
    "Speed of the device's memory, and of copies to and from pinned host memory",
    {kKind, kSize},
    resolve,
    build,
}};

}  // namespace
}  // namespace gpubench::workloads::bandwidth
