#include <algorithm>

#include "reference/expectations.hpp"

namespace gpubench::reference {
namespace {

// `right(i)` is what word i should hold.
template <class Right>
void expect_tally(Expectations& out, TensorId id, const std::vector<std::uint32_t>& words, std::int64_t first,
                  const Right& right) {
  DeviceTensor before = out.read(id);
  std::int64_t wrong = before.integer(1), last = before.integer(2), bits = before.integer(3);
  for (std::int64_t i = 0; i < std::ssize(words); ++i) {
    if (words[i] == right(i)) continue;
    ++wrong;
    last = std::max(last, first + i);
    bits |= words[i] ^ right(i);
  }
  std::int64_t field = 0;
  for (const std::int64_t value : {before.integer(0) + std::ssize(words), wrong, last, bits}) {
    out.add_exact(id, field++, static_cast<double>(value));
  }
}

}  // namespace

void expect(Expectations& out, const ProductLoop& op) {
  DeviceTensor a = out.read(op.a);
  DeviceTensor b = out.read(op.b);
  for (const std::int64_t i : out.sample(op.out)) {
    const std::int64_t tile = i / (LoopUnit::kTile * LoopUnit::kTile);
    const std::int64_t m = i / LoopUnit::kTile % LoopUnit::kTile, n = i % LoopUnit::kTile;
    double sum = 0;
    for (std::int64_t k = 0; k < out[op.a].columns(); ++k) sum += a(m, k) * b(n, k);
    out.add_exact(op.out, i, static_cast<double>(tile % LoopUnit::kStarts) + op.repeats * sum);
  }
}

void expect(Expectations& out, const TestMemory& op) {
  const std::vector<std::uint32_t> key = out.read_words(op.key), words = out.read_words(op.words);
  const auto word_of = [&](const MemoryPattern& pattern, std::int64_t i) {
    return static_cast<std::uint32_t>(pattern(std::uint64_t{key[1]} << 32 | key[0], op.first_cell + i / 2) >>
                                      i % 2 * 32);
  };
  if (op.expected)
    expect_tally(out, op.tally, words, 2 * op.first_cell, [&](std::int64_t i) { return word_of(op.expected, i); });
  for (const std::int64_t i : out.sample(op.words)) {
    out.add_exact(op.words, i, static_cast<std::int32_t>(op.next ? word_of(op.next, i) : words[i]));
  }
}

void expect(Expectations& out, const CompareBits& op) {
  const std::vector<std::uint32_t> right = out.read_words(op.expected);
  expect_tally(out, op.tally, out.read_words(op.x), 0, [&](std::int64_t i) { return right[i]; });
}

}  // namespace gpubench::reference
