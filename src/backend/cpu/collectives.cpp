// Collectives over the team's HostLink. Only sums of f32 can overlap other work.
#include <algorithm>
#include <span>
#include <vector>

#include "backend/cpu/lowering.hpp"
#include "gpubench/errors.hpp"
#include "gpubench/team.hpp"

namespace gpubench::cpu {
namespace {

constexpr std::int64_t kWidenedElements = 4 << 20;  // Of a 16-bit tensor, at a time.

// Null for a team of one.
HostLink* link_of(const Context& context) {
  if (context.team == nullptr || context.team->size() == 1) return nullptr;
  if (HostLink* link = context.team->host_link()) return link;
  throw Unsupported("the CPU works with other devices only as one of several MPI ranks");
}

struct Summand {
  Reals x, out;
  std::int64_t count = 0;
};

void copy(const Summand& part) {
  if (part.x.data == part.out.data) return;
  split_over_threads(part.count * size_of(part.x.type), 1 << 20, [&](int, Range range) {
    std::copy_n(part.x.data + range.begin, range.size(), part.out.data + range.begin);
  });
}

// to[i] = factor * x[first + i]
void scale(const Reals& x, std::int64_t first, std::span<float> to, float factor) {
  parallel_for(std::ssize(to), grain_for(1), [&](Range share) {
    Reader reader(x);
    for_each_tile(share, kTile, [&](Range tile) {
      const float* values = reader.read({first + tile.begin, first + tile.end});
#pragma omp simd
      for (std::int64_t i = 0; i < tile.size(); ++i) to[tile.begin + i] = factor * values[i];
    });
  });
}

// A mean is scaled before the sum, so that nothing is left to do when that ends.
void start_floats(HostLink& link, const Summand& part, float factor) {
  const std::span out(reinterpret_cast<float*>(part.out.data), static_cast<std::size_t>(part.count));
  if (factor != 1) scale(part.x, 0, out, factor);
  link.start_sum({factor != 1 ? out.data() : reinterpret_cast<const float*>(part.x.data), out.size()}, out);
}

void sum_widened(HostLink& link, const Summand& part, float factor, float* scratch) {
  for_each_tile({0, part.count}, kWidenedElements, [&](Range piece) {
    const std::span wide(scratch, static_cast<std::size_t>(piece.size()));
    scale(part.x, piece.begin, wide, factor);
    link.start_sum(wide, wide);
    link.wait();
    split_over_threads(piece.size(), grain_for(1), [&](int, Range share) {
      part.out.store({piece.begin + share.begin, piece.begin + share.end}, scratch + share.begin);
    });
  });
}

std::span<std::byte> bytes_of(const Context& context, TensorId tensor) {
  return {context.data<std::byte>(tensor), static_cast<std::size_t>(tensor ? context[tensor].bytes() : 0)};
}

}  // namespace

Step lower(const Context& context, const AllReduce& op) {
  std::vector<Summand> parts;
  std::int64_t widened = 0;
  for (const auto& [x, out] : op.parts) {
    parts.push_back({context.reals(x), context.reals(out), context[x].elements()});
    if (context[x].dtype != DType::f32) widened = std::max(widened, std::min(parts.back().count, kWidenedElements));
  }
  HostLink* link = link_of(context);
  if (link == nullptr) return {[parts](std::byte*) { std::ranges::for_each(parts, copy); }, "copy"};
  const float factor = op.mean ? 1.0F / static_cast<float>(context.team->size()) : 1;
  const auto run = [parts, link, factor, overlapped = op.overlapped](std::byte* scratch) {
    for (const Summand& part : parts) {
      if (part.x.type == DType::f32) {
        start_floats(*link, part, factor);
        if (!overlapped) link->wait();
      } else {
        sum_widened(*link, part, factor, reinterpret_cast<float*>(scratch));
      }
    }
  };
  return {run, widened > 0 ? "mpi, in fp32" : "mpi", widened * size_of(DType::f32)};
}

Step lower(const Context& context, const Transfer& op) {
  HostLink* link = link_of(context);
  if (link == nullptr) return {[](std::byte*) {}, "nothing"};
  const int me = context.team->rank();
  const auto is_receiver = [&](int rank) { return op.to == Transfer::kAllOthers ? rank != op.from : rank == op.to; };
  std::vector<int> receivers;
  for (int rank = 0; me == op.from && rank < context.team->size(); ++rank) {
    if (is_receiver(rank)) receivers.push_back(rank);
  }
  const auto run = [link, receivers, receives = is_receiver(me), from = op.from, x = bytes_of(context, op.x),
                    out = bytes_of(context, op.out)](std::byte*) {
    for (const int to : receivers) link->start_send(x, to);
    if (receives) link->start_receive(out, from);
    link->wait();  // Bystanders too, so that all members end their sums at the same ops.
  };
  return {run, "mpi"};
}

}  // namespace gpubench::cpu
