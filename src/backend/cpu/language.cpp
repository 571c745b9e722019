// The language-model ops that work a row at a time.
#include <cstring>
#include <limits>

#include "backend/cpu/blocks.hpp"
#include "backend/cpu/lowering.hpp"
#include "backend/cpu/row_math.hpp"

namespace gpubench::cpu {
namespace {

// Two passes, since the first vectorizes. With nothing but NaN it is 0, which is still a token.
std::int32_t first_largest(const float* values, std::int64_t count) {
  float largest = -std::numeric_limits<float>::infinity();
#pragma omp simd reduction(max : largest)
  for (std::int64_t i = 0; i < count; ++i) largest = values[i] > largest ? values[i] : largest;
  return static_cast<std::int32_t>((std::find(values, values + count, largest) - values) % count);
}

}  // namespace

Step lower(const Context& context, const Embed& op) {
  const Matrix table{context.data<std::byte>(op.table), context[op.table].dtype, context[op.table].columns()};
  const std::int64_t rows = context[op.out].rows(), per_sequence = rows / context[op.positions].elements();
  return {[=, tokens = context.data<std::int32_t>(op.tokens), length = context[op.tokens].columns(),
           positions = context.data<std::int32_t>(op.positions), position_table = context.reals(op.position_table),
           out = context.reals(op.out), scale = op.scale](std::byte*) {
    split_over_threads(rows, grain_for(table.columns), [&](int, Range range) {
      Reader reader(position_table);
      Writer writer(out);
      for (std::int64_t r = range.begin; r < range.end; ++r) {
        const std::int64_t sequence = r / per_sequence, position = positions[sequence] + r % per_sequence;
        float* row = writer.open(row_range(r, table.columns));
        expand_row(table, tokens[sequence * length + position], row);
        for (std::int64_t i = 0; scale != 1 && i < table.columns; ++i) row[i] *= scale;
        if (position_table) add_to(row, reader.read(row_range(position, table.columns)), table.columns);
        writer.commit();
      }
    });
  }};
}

Step lower(const Context& context, const LastRows& op) {
  const std::int64_t sequences = context[op.out].rows(), per_sequence = context[op.x].rows() / sequences;
  return {[=, x = context.data<std::byte>(op.x), out = context.data<std::byte>(op.out),
           bytes = context[op.out].bytes() / sequences](std::byte*) {
    for (std::int64_t s = 0; s < sequences; ++s) {
      std::memcpy(out + s * bytes, x + ((s + 1) * per_sequence - 1) * bytes, bytes);
    }
  }};
}

Step lower(const Context& context, const PickToken& op) {
  return {[logits = context.data<float>(op.logits), tokens = context.data<std::int32_t>(op.tokens),
           positions = context.data<std::int32_t>(op.positions), sequences = context[op.logits].rows(),
           vocabulary = context[op.logits].columns(), length = context[op.tokens].columns(),
           advance = op.advance](std::byte*) {
    parallel_for(sequences, 1, [&](Range range) {
      for (std::int64_t s = range.begin; s < range.end; ++s) {
        positions[s] += advance;
        tokens[s * length + positions[s]] = first_largest(logits + s * vocabulary, vocabulary);
      }
    });
  }};
}

}  // namespace gpubench::cpu
