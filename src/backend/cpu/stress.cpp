// The checks of a burn-in.

#include "backend/cpu/lowering.hpp"

namespace gpubench::cpu {
namespace {

constexpr std::int64_t kStressGrain = 16 * kTile;

using Cell = std::uint64_t;

void note_cell(Tally& tally, std::int64_t cell, std::uint64_t difference) {
  if (difference == 0) return;
  tally.note(2 * cell, static_cast<std::uint32_t>(difference));
  tally.note(2 * cell + 1, static_cast<std::uint32_t>(difference >> 32));
}

void add_to(Tally& total, const Tally& part) {
#pragma omp critical
  total = {total.checked + part.checked, total.wrong + part.wrong, std::max(total.last_wrong, part.last_wrong),
           total.wrong_bits | part.wrong_bits};
}

Tally test_cells(const TestMemory op, Cell* cells, std::uint64_t key, Range range) {
  Tally found{.checked = op.expected ? 2ULL * range.size() : 0};
  const std::int64_t step = op.descending ? -1 : 1;
  std::int64_t i = op.descending ? range.end - 1 : range.begin;
  for (std::int64_t left = range.size(); left > 0; --left, i += step) {
    if (op.expected) note_cell(found, op.first_cell + i, cells[i] ^ op.expected(key, op.first_cell + i));
    if (op.next) cells[i] = op.next(key, op.first_cell + i);
  }
  return found;
}

}  // namespace

Step lower(const Context& /*context*/, const Wait& /*op*/) {
  return {[](std::byte*) {}, "nothing"};
}

Step lower(const Context& context, const TestMemory& op) {
  return {[op, cells = context.data<Cell>(op.words), key = context.data<Cell>(op.key),
           tally = context.data<Tally>(op.tally), count = context[op.words].bytes() / 8](std::byte*) {
            split_over_threads(count, kStressGrain,
                               [&](int, Range range) { add_to(*tally, test_cells(op, cells, *key, range)); });
          },
          "portable"};
}

Step lower(const Context& context, const CompareBits& op) {
  return {[x = context.data<Cell>(op.x), right = context.data<Cell>(op.expected), tally = context.data<Tally>(op.tally),
           count = context[op.x].bytes() / 8](std::byte*) {
            split_over_threads(count, kStressGrain, [&](int, Range range) {
              Tally found{.checked = 2ULL * range.size()};
              for (std::int64_t i = range.begin; i < range.end; ++i) note_cell(found, i, x[i] ^ right[i]);
              add_to(*tally, found);
            });
          },
          "portable"};
}

}  // namespace gpubench::cpu
