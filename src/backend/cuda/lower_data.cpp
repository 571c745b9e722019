// Ops that make, move and sum data.
#include <fmt/format.h>

#include <array>

#include "backend/cuda/lowering.hpp"
#include "backend/cuda/peer.hpp"
#include "graph/describe.hpp"
#include "kernels/empty.hpp"
#include "kernels/fill.hpp"
#include "kernels/streaming.hpp"

namespace gpubench::cuda {
namespace {

constexpr std::int64_t kWordBytes = 4;

// Which grid moves data fastest differs between cards: a block for every piece, or a few on each SM that loop.
constexpr std::array kBlocksPerSm = {1 << 16, 8, 4};

// One plan for each distinct grid over `bytes`, of which a block takes `piece_bytes` at a time.
Plans grid_plans(const Lowering& context, std::string_view kernel, std::int64_t bytes, std::int64_t piece_bytes,
                 const std::function<void(const Bindings&, unsigned blocks)>& launch) {
  const kernels::Queue card{.sm_count = context.device().sm_count};
  Plans plans;
  unsigned previous = 0;
  for (const int blocks_per_sm : kBlocksPerSm) {
    const unsigned blocks = card.blocks_for(bytes, piece_bytes, blocks_per_sm);
    if (blocks == previous) continue;
    previous = blocks;
    plans.push_back({fmt::format("{} kernel, grid of {}", kernel, blocks),
                     [launch, blocks](const Bindings& at) { launch(at, blocks); }});
  }
  return plans;
}

Plan transfer_plan(const Copy& op, std::int64_t bytes, cudaMemcpyKind kind) {
  return {"DMA", [=](const Bindings& at) {
            check(cudaMemcpyAsync(at.address(op.to), at.address(op.from), bytes, kind, at.queue.stream),
                  "cudaMemcpyAsync");
          }};
}

// On the program's own stream whichever way it goes, so that the next event comes after its last byte.
Plan peer_plan(const Lowering& context, const Copy& op) {
  const PeerCard peer = context.graph().peer.value();
  const auto card_of = [&](TensorId id) {
    return context[id].storage == Storage::peer ? peer.index : current_device();
  };
  const int from = card_of(op.from), to = card_of(op.to);
  return {fmt::format("DMA from cuda:{} to cuda:{}, {}", from, to, peer.direct ? "direct" : "through the host"),
          [=, bytes = context[op.from].bytes()](const Bindings& at) {
            check(cudaMemcpyPeerAsync(at.address(op.to), to, at.address(op.from), from, bytes, at.queue.stream),
                  "cudaMemcpyPeerAsync");
          }};
}

}  // namespace

Plans lower(Lowering& context, const Fill& op) {
  const graph::TensorPart part = graph::part_of(context.graph(), op);
  const Tensor& out = part.tensor;
  const std::int64_t offset = part.offset;
  const DType type = out.dtype;
  const kernels::FillRows shape{out.rows(), out.columns(), op.row_pitch != 0 ? op.row_pitch : out.columns()};
  if (is_quantized(type)) {
    return {{"quantizing fill kernel", [=](const Bindings& at) {
               kernels::fill_quantized(at.queue, at.as<std::byte>(op.out) + offset, type, shape, op.values);
             }}};
  }
  kernels::Interleaving order;
  if (out.layout == Layout::channels_last) order = {.channels = out.shape[1], .pixels = out.shape[2] * out.shape[3]};
  return {{"fill kernel", [=](const Bindings& at) {
             kernels::fill(at.queue, at.as<std::byte>(op.out) + offset, type, shape, order, op.values);
           }}};
}

Plans lower(Lowering& context, const Copy& op) {
  const std::int64_t bytes = context[op.from].bytes();
  if (context[op.from].storage == Storage::peer || context[op.to].storage == Storage::peer)
    return {peer_plan(context, op)};
  const bool from_host = context[op.from].storage == Storage::host;
  const bool to_host = context[op.to].storage == Storage::host;
  if (from_host) return {transfer_plan(op, bytes, to_host ? cudaMemcpyHostToHost : cudaMemcpyHostToDevice)};
  if (to_host) return {transfer_plan(op, bytes, cudaMemcpyDeviceToHost)};
  return grid_plans(context, "copy", bytes, kernels::kStreamingTileBytes, [=](const Bindings& at, unsigned blocks) {
    kernels::copy_words(at.queue, blocks, at.address(op.to), at.address(op.from), bytes / kWordBytes);
  });
}

// The program joins its streams itself.
Plans lower(Lowering& /*context*/, const Join& /*op*/) {
  return {{"stream join", [](const Bindings&) {}}};
}

Plans lower(Lowering& /*context*/, const EmptyLaunch& /*op*/) {
  return {{"empty kernel", [](const Bindings& at) { kernels::empty(at.queue); }}};
}

Plans lower(Lowering& context, const Checksum& op) {
  const std::int64_t bytes = context[op.x].bytes();
  const auto launch = [=](const Bindings& at, unsigned blocks) {
    kernels::checksum(at.queue, blocks, at.address(op.sums), at.address(op.x), bytes / kWordBytes,
                      Checksum::kChunkWords);
  };
  return grid_plans(context, "checksum", bytes, Checksum::kChunkWords * kWordBytes, launch);
}

Plans lower(Lowering& context, const WriteRamp& op) {
  const std::int64_t bytes = context[op.out].bytes();
  return grid_plans(context, "ramp", bytes, kernels::kStreamingTileBytes, [=](const Bindings& at, unsigned blocks) {
    kernels::write_ramp(at.queue, blocks, at.address(op.out), bytes / kWordBytes, op.key, WriteRamp::kStep);
  });
}

Plans lower(Lowering& context, const Add& op) {
  const Tensor& out = context[op.out];
  const auto launch = [op, type = out.dtype, elements = out.elements()](const Bindings& at, unsigned blocks) {
    kernels::add_scaled(at.queue, blocks, type, at.address(op.out), at.address(op.a), at.address(op.b), op.factor,
                        elements);
  };
  return grid_plans(context, "add", out.bytes(), kernels::kStreamingTileBytes, launch);
}

}  // namespace gpubench::cuda
