// What each shader takes, read both as C++ (kernels.hpp) and as GLSL (common.glsl).
// Constants specialize a pipeline, and are numbered from 1: number 0 is `threads`, the size of a workgroup. Arguments
// are push constants. An address of 0 leaves an operand out. `width` is 4 where every access can be that many aligned
// elements, else 1. Types, activations and gates are the numbers of DType, Activation and Glu.
// clang-format off

#if defined(__cplusplus) || defined(WORDS)
MODE(kEmpty, 0) MODE(kCopy, 1) MODE(kWriteRamp, 2) MODE(kChecksum, 3) MODE(kFindNonFinite, 4)
SHADER(Words, "words")
  CONSTANT(1, mode) CONSTANT(2, packs_per_thread) CONSTANT(3, type)
ARGUMENTS
  Address from, to;
  uint bytes, key;
END
#endif

#if defined(__cplusplus) || defined(MEMORY_TEST)
MODE(kTestMemory, 0) MODE(kCompareBits, 1) MODE(kAddToTally, 2)
SHADER(MemoryTest, "memory_test")
  CONSTANT(1, mode) CONSTANT(2, packs_per_thread)
  CONSTANT(3, expected_kind) FLAG(4, expected_inverted) CONSTANT(5, next_kind) FLAG(6, next_inverted)
ARGUMENTS
  Address words, expected, key, findings, tally;
  uint64_t first_cell;
  uint packs, descending;
END
#endif

#if defined(__cplusplus) || defined(FILL)
SHADER(SeededFill, "fill")
  CONSTANT(1, type) CONSTANT(2, per_thread)
ARGUMENTS
  Address to;
  uint64_t key;
  int64_t scale, shift;  // In fixed point: with u in units of 2^-23, u * scale + shift has `fraction_bits`.
  uint fraction_bits, bound, binary, count, columns, row_pitch;
  uint channels, pixels;  // Of channels-last images, else 1.
END
#endif

#if defined(__cplusplus) || defined(ELEMENTWISE)
MODE(kAdd, 0) MODE(kGlu, 1) MODE(kSigmoidGate, 2) MODE(kSumParts, 3)
SHADER(Elementwise, "elementwise")
  CONSTANT(1, mode) CONSTANT(2, width) CONSTANT(3, a_type) CONSTANT(4, b_type) CONSTANT(5, out_type)
  CONSTANT(6, glu) FLAG(7, per_row)
ARGUMENTS
  Address a, b, weights, to;
  uint count, columns, b_pitch, parts;
  float factor;
END
#endif

#if defined(__cplusplus) || defined(GET_ROWS)
SHADER(GetRows, "get_rows")
  CONSTANT(1, width) CONSTANT(2, table_type) CONSTANT(3, position_type) CONSTANT(4, out_type)
ARGUMENTS
  Address table, tokens, positions, position_table, to;
  uint count, columns, row_bytes, per_sequence, token_pitch;
  float scale;
END
#endif

#if defined(__cplusplus) || defined(SGD)
SHADER(SgdStep, "sgd")
  CONSTANT(1, width) CONSTANT(2, type)
ARGUMENTS
  Address weight, velocity, gradient, copy, loss_scale, overflow;
  uint count;
  float rate, momentum, weight_decay;
END
#endif

#if defined(__cplusplus) || defined(CROSS_ENTROPY)
SHADER(SoftmaxLoss, "cross_entropy")
  CONSTANT(1, type) CONSTANT(2, gradient_type)
ARGUMENTS
  Address logits, labels, loss_scale, losses, d_logits;
  uint rows, classes;
END
#endif

#if defined(__cplusplus) || defined(BATCH_NORM)
MODE(kNormForward, 0) MODE(kNormBackward, 1) MODE(kColumnSum, 2)
MODE(kPartialSums, 0) MODE(kTotals, 1) MODE(kApply, 2)
SHADER(ChannelNorm, "batch_norm")
  CONSTANT(1, mode) CONSTANT(2, stage) CONSTANT(3, width) CONSTANT(4, type) CONSTANT(5, activation)
ARGUMENTS
  uint channels;
  Address x, y, gain, bias, saved, running, dy;
  Address other;  // `add` going forward, and dy_other going back.
  Address dx, d_add, d_gain, d_bias, partials;
  uint rows, parts, lanes;  // `lanes` threads of a workgroup stand side by side along a row.
END
#endif

#if defined(__cplusplus) || defined(POOL)
MODE(kMaxPool, 0) MODE(kMaxPoolBackward, 1) MODE(kAveragePool, 2) MODE(kAveragePoolBackward, 3)
SHADER(Pool, "pool")
  CONSTANT(1, mode) CONSTANT(2, width) CONSTANT(3, type) CONSTANT(4, pooled_type)
ARGUMENTS
  Address x, y, choice;
  uint count, channels, in_height, in_width, out_height, out_width;
END
#endif

#if defined(__cplusplus) || defined(PRODUCT) || defined(GROUPED_CONV)
MODE(kConvForward, 0) MODE(kConvData, 1) MODE(kConvFilter, 2) MODE(kDense, 3) MODE(kExperts, 4)
#endif

#if defined(__cplusplus) || defined(GROUPED_CONV)
SHADER(GroupedConv, "grouped_conv")
  CONSTANT(1, mode) CONSTANT(2, width) CONSTANT(3, type) CONSTANT(4, activation) CONSTANT(5, pixels_per_thread)
  CONSTANT(6, kernel_height) CONSTANT(7, kernel_width) CONSTANT(8, stride) CONSTANT(9, pad)
  CONSTANT(10, group_channels) CONSTANT(11, group_filters)
ARGUMENTS
  Address x, w, y, bias, add;  // For the filters' gradient, w is f32 and has `parts` of it.
  uint batch, channels, filters, in_height, in_width, out_height, out_width, parts;
END
#endif

#if defined(__cplusplus) || defined(PRODUCT)
SHADER(Product, "product")
  CONSTANT(1, mode) CONSTANT(2, a_type) CONSTANT(3, b_type) CONSTANT(4, out_type) CONSTANT(5, bias_type)
  FLAG(6, a_transposed) FLAG(7, b_transposed)
  FLAG(8, a_aligned) FLAG(9, b_aligned)  // It can be read several elements at a time.
  CONSTANT(10, kernel_height) CONSTANT(11, kernel_width) CONSTANT(12, stride) CONSTANT(13, pad)
  // A workgroup is grid_m x grid_n threads with tile_m x tile_n sums each, or subgroups with that many matrices.
  CONSTANT(14, grid_m) CONSTANT(15, grid_n) CONSTANT(16, tile_m) CONSTANT(17, tile_n)
  CONSTANT(18, matrix_m) CONSTANT(19, matrix_n) CONSTANT(20, matrix_k)
ARGUMENTS
  uint activation;
  Address a, b, to, bias, add;
  Address a_scales;  // Of quantized activations.
  Address slots;     // For each expert, a count and then room for m slots.
  uint m, n, k, k_per_split, out_pitch, b_row_bytes, chosen;
  // Convolutions: the images that windows are read from, the pixels that have one each, and the images written.
  uint in_height, in_width, in_channels, grid_height, grid_width, out_height, out_width, phase;
END
#endif

#if defined(__cplusplus) || defined(MATVEC)
SHADER(Matvec, "matvec")
  CONSTANT(1, weight_type) CONSTANT(2, x_type) CONSTANT(3, width)
  CONSTANT(4, rows) CONSTANT(5, tokens)  // Of the weights and of x, for one workgroup.
  FLAG(6, has_partners)
ARGUMENTS
  uint activation;
  Address weights, partners, x, x_scales, bias, partner_bias, add, to, ids;
  uint m, n, k, row_bytes, out_pitch, chosen, glu, out_type;
END
#endif

#if defined(__cplusplus) || defined(NORM)
SHADER(Norm, "norm")
  CONSTANT(1, width) CONSTANT(2, x_type) CONSTANT(3, gate_type) CONSTANT(4, out_type)
ARGUMENTS
  Address x, gain, bias, gate, add, to, scales;
  uint count, size, columns, gate_pitch;
  float epsilon;
END
#endif

#if defined(__cplusplus) || defined(ROPE)
SHADER(RopeAppend, "rope")
  CONSTANT(1, head_dim) CONSTANT(2, x_type) CONSTANT(3, out_type) CONSTANT(4, cache_type)
ARGUMENTS
  Address qkv, to, k_cache, v_cache, positions, frequencies, q_gain, k_gain;
  uint pitch, queries, heads, kv_heads, capacity, cache_row_bytes, pairs;
  float epsilon, scale;
END
#endif

#if defined(__cplusplus) || defined(ATTENTION)
SHADER(FlashAttention, "attention")
  CONSTANT(1, head_dim) CONSTANT(2, rows) CONSTANT(3, type) CONSTANT(4, cache_type) FLAG(5, combines)
ARGUMENTS
  Address q, k_cache, v_cache, positions, sinks, to, partials;
  uint queries, heads, kv_heads, capacity, cache_row_bytes, window, splits;
  float scale;
END
#endif

#if defined(__cplusplus) || defined(SELECT)
MODE(kPickToken, 0) MODE(kTopK, 1) MODE(kGroupByExpert, 2)
SHADER(Select, "select")
  CONSTANT(1, mode) CONSTANT(2, width) CONSTANT(3, most_experts)
ARGUMENTS
  Address logits, ids, weights, positions, slots;
  uint count, pitch, chosen, advance, renormalize;
END
#endif

#if defined(__cplusplus) || defined(CAUSAL_CONV)
SHADER(SequenceConv, "causal_conv")
  CONSTANT(1, taps) CONSTANT(2, x_type) CONSTANT(3, out_type)
ARGUMENTS
  Address x, weight, state, positions, to;
  uint sequences, tokens, channels, pitch;
END
#endif

#if defined(__cplusplus) || defined(DELTA_NET)
SHADER(DeltaNet, "delta_net")
  CONSTANT(1, key_dim) CONSTANT(2, type) CONSTANT(3, a_type) CONSTANT(4, b_type) CONSTANT(5, out_type)
  CONSTANT(6, parts)
ARGUMENTS
  Address qkv, a, b, rate, dt_bias, state, positions, to;
  uint tokens, heads, key_heads, value_dim, a_pitch, b_pitch;
END
#endif

#if defined(__cplusplus) || defined(PRODUCT_LOOP)
SHADER(PeakLoop, "product_loop")
  CONSTANT(1, depth) CONSTANT(2, matrix_m) CONSTANT(3, matrix_n) CONSTANT(4, matrix_k)
ARGUMENTS
  Address a, b, to;
  uint repeats, zero;
END
#endif
