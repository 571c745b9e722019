#include "workloads/models/decoder_batch.hpp"

#include <algorithm>

namespace gpubench::workloads {
namespace {

// Attention is planned for a routine's last position, and may waste work before it. So a long prompt gets
// several routines, but not one for each chunk, as every one of them is planned and verified.
constexpr std::int64_t kChunkRoutines = 8;

}  // namespace

DecoderBatch::DecoderBatch(const graph::Builder& setup, const Decoder& model, std::int64_t sequences,
                           std::int64_t prompt_end, std::int64_t length)
    : graph_(&setup.graph()),
      model_(&model),
      length_(length),
      chunk_(std::max<std::int64_t>(kChunkRows / sequences, 1)),
      state_(model.add_state(setup, sequences, length, std::min(chunk_, prompt_end))) {}

Fill DecoderBatch::prompts(std::uint64_t seed, std::int64_t first_sequence) const {
  return {state_.tokens,
          graph::seeded_integers(seed, "prompt", model_->config().vocabulary).skipping(first_sequence * length_)};
}

void DecoderBatch::seek(Schedule& schedule, std::int64_t position) {
  const auto [entry, is_new] = seeks_.try_emplace(position);
  if (is_new) {
    const graph::Builder builder(*graph_, "seek");
    builder.emit(Fill{state_.positions, Seeded::constant(static_cast<double>(position))});
    entry->second = builder.routine();
  }
  schedule.routines.push_back(entry->second);
}

void DecoderBatch::prefill(Schedule& schedule, std::int64_t first, std::int64_t count, bool picks) {
  if (count == 0) return;
  const std::int64_t before_last = (count - 1) / chunk_;
  const std::int64_t sharing = (before_last + kChunkRoutines - 1) / kChunkRoutines;
  for (std::int64_t index = 0; index < before_last; ++index) {
    const std::int64_t last_to_share = std::min((index / sharing + 1) * sharing, before_last) - 1;
    seek(schedule, first + index * chunk_);
    run(schedule, {chunk_, first + last_to_share * chunk_, false}, first + index * chunk_);
  }
  const std::int64_t done = before_last * chunk_;
  seek(schedule, first + done);
  run(schedule, {count - done, first + done, picks}, first + done);
}

void DecoderBatch::decode(Schedule& schedule, std::int64_t first, std::int64_t count) {
  for (std::int64_t index = 0; index < count; ++index) run(schedule, {1, first + count - 1, true}, first + index);
}

std::vector<Copy> DecoderBatch::save(Schedule& schedule, std::int64_t position) {
  std::vector<TensorId> overwritten;
  const std::int64_t rows_in_use = model_->config().window - 1 + length_ - 1 - position;
  for (const DecoderState::Layer& layer : state_.layers) {
    if (layer.conv) overwritten.insert(overwritten.end(), {layer.conv, layer.recurrent});
    if (layer.is_ring && (*graph_)[layer.keys].shape[2] < rows_in_use)
      overwritten.insert(overwritten.end(), {layer.keys, layer.values});
  }
  std::vector<Copy> restores;
  if (position == 0 || overwritten.empty()) return restores;
  const graph::Builder builder(*graph_, "save");
  for (const TensorId tensor : overwritten) {
    const TensorId copy =
        builder.persistent(builder[tensor].name + ".saved", builder[tensor].dtype, builder[tensor].shape);
    builder.emit(Copy{tensor, copy});
    restores.push_back({copy, tensor});
  }
  schedule.routines.push_back(builder.routine());
  return restores;
}

void DecoderBatch::run(Schedule& schedule, const DecoderPass& pass, std::int64_t position) {
  const auto [entry, is_new] = passes_.try_emplace({pass, schedule.replay});
  if (is_new) {
    const graph::Builder builder(*graph_, pass.tokens == 1 && pass.picks ? "decode" : "prefill", schedule.replay);
    model_->emit(builder, state_, pass);
    entry->second = builder.routine();
  }
  schedule.routines.push_back(entry->second);
  const graph::Cost cost = model_->cost().of(state_.sequences, {pass.tokens, position, pass.picks});
  schedule.cost.flops += cost.flops;
  schedule.cost.bytes += cost.bytes;
}

}  // namespace gpubench::workloads
