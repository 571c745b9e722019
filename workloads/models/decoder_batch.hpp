// Sequences that go through a model in step, and the routines that take them there.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "gpubench/workload.hpp"
#include "workloads/models/decoder.hpp"

namespace gpubench::workloads {

// Routines to run in order, and the work that they do.
struct Schedule {
  bool replay = false;
  Sequence routines;
  graph::Cost cost;
};

// Each routine is made once, however often schedules hold it. The graph and the model must outlive the batch.
class DecoderBatch {
 public:
  // A pass takes at most this many tokens of all sequences together, which bounds the activations.
  static constexpr std::int64_t kChunkRows = 2048;

  // Tokens from `prompt_end` on are only decoded.
  DecoderBatch(const graph::Builder& setup, const Decoder& model, std::int64_t sequences, std::int64_t prompt_end,
               std::int64_t length);

  const DecoderState& state() const { return state_; }

  // Fills the tokens with rows of the seeded stream "prompt", from row `first_sequence` on.
  Fill prompts(std::uint64_t seed, std::int64_t first_sequence) const;

  void seek(Schedule& schedule, std::int64_t position);
  // Caches tokens [first, first + count). If it picks, the last routine gives the next token, and decode may follow.
  void prefill(Schedule& schedule, std::int64_t first, std::int64_t count, bool picks);
  // One routine for each token. The sequences must stand at `first`.
  void decode(Schedule& schedule, std::int64_t first, std::int64_t count);
  // Later tokens overwrite a recurrent state, and in time the rows of a ring. This adds a routine that saves those,
  // with the sequences at `position`, and returns the ops that bring them back. There are none if seeking is enough.
  std::vector<Copy> save(Schedule& schedule, std::int64_t position);

 private:
  void run(Schedule& schedule, const DecoderPass& pass, std::int64_t position);

  Graph* graph_;
  const Decoder* model_;
  std::int64_t length_, chunk_;
  DecoderState state_;
  std::map<std::int64_t, RoutineId> seeks_;
  std::map<std::pair<DecoderPass, bool>, RoutineId> passes_;  // By pass and whether it is replayed.
};

}  // namespace gpubench::workloads
