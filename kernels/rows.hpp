// Copies of whole rows that change the type on the way: conversion, expansion of quantized weights, and look-ups.
#pragma once

#include <cstdint>

#include "kernels/array.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

// Where each row of the output comes from: row first + r * step, unless there are tokens.
struct RowSource {
  std::int64_t first = 0, step = 1;
  // Row s * per_sequence + t comes from row tokens[s * length + positions[s] + t].
  const std::int32_t* tokens = nullptr;
  const std::int32_t* positions = nullptr;
  std::int64_t per_sequence = 0, length = 0;
  float scale = 1;  // Of the values, on their way.
};

// `from` is real or quantized, and `to` [rows, columns] is real.
void copy_rows(const Queue& queue, Array from, const RowSource& source, Array to, std::int64_t rows,
               std::int64_t columns);

// The same look-up of tokens in a real table, plus the row of `position_table` at each token's position.
void embed_with_positions(const Queue& queue, Array table, Array position_table, const RowSource& source, Array to,
                          std::int64_t rows, std::int64_t columns);

}  // namespace gpubench::kernels
