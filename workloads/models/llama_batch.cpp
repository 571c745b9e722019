#include "workloads/models/llama_batch.hpp"

#include <algorithm>

namespace gpubench::workloads {
namespace {

// Attention is planned for a routine's last position, and may waste work before it. So a long prompt gets
// several routines, but not one for each chunk, as every one of them is planned and verified.
constexpr std::int64_t kChunkRoutines = 8;

}  // namespace

LlamaBatch::LlamaBatch(const graph::Builder& setup, const Llama& model, std::int64_t sequences, std::int64_t length)
    : graph_(&setup.graph()), model_(&model), length_(length), state_(model.add_state(setup, sequences, length)) {}

Fill LlamaBatch::prompts(std::uint64_t seed, std::int64_t first_sequence) const {
  return {state_.tokens,
          graph::seeded_integers(seed, "prompt", model_->config().vocabulary).skipping(first_sequence * length_)};
}

void LlamaBatch::seek(Schedule& schedule, std::int64_t position) {
  const auto [entry, is_new] = seeks_.try_emplace(position);
  if (is_new) {
    const graph::Builder builder(*graph_, "seek");
    builder.emit(Fill{state_.positions, Seeded::constant(static_cast<double>(position))});
    entry->second = builder.routine();
  }
  schedule.routines.push_back(entry->second);
}

void LlamaBatch::prefill(Schedule& schedule, std::int64_t first, std::int64_t count, bool picks) {
  if (count == 0) return;
  const std::int64_t chunk = std::max<std::int64_t>(kChunkRows / state_.sequences, 1);
  const std::int64_t before_last = (count - 1) / chunk;
  const std::int64_t sharing = (before_last + kChunkRoutines - 1) / kChunkRoutines;
  for (std::int64_t index = 0; index < before_last; ++index) {
    const std::int64_t last_to_share = std::min((index / sharing + 1) * sharing, before_last) - 1;
    seek(schedule, first + index * chunk);
    run(schedule, {chunk, first + last_to_share * chunk, false}, first + index * chunk);
  }
  const std::int64_t done = before_last * chunk;
  seek(schedule, first + done);
  run(schedule, {count - done, first + done, picks}, first + done);
}

void LlamaBatch::decode(Schedule& schedule, std::int64_t first, std::int64_t count) {
  for (std::int64_t index = 0; index < count; ++index) run(schedule, {1, first + count - 1, true}, first + index);
}

void LlamaBatch::run(Schedule& schedule, const LlamaPass& pass, std::int64_t position) {
  const auto [entry, is_new] = passes_.try_emplace({pass, schedule.replay});
  if (is_new) {
    const graph::Builder builder(*graph_, pass.tokens == 1 && pass.picks ? "decode" : "prefill", schedule.replay);
    model_->emit(builder, state_, pass);
    entry->second = builder.routine();
  }
  schedule.routines.push_back(entry->second);
  const graph::Cost cost = model_->cost(state_.sequences, {pass.tokens, position, pass.picks});
  schedule.cost.flops += cost.flops;
  schedule.cost.bytes += cost.bytes;
}

}  // namespace gpubench::workloads
