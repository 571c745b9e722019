// One kind of multiply-add, in registers, over and over. A workgroup has one tile of 32 x 32 sums: one subgroup of
// matrices, or 64 threads with 16 sums each.
#version 460
#ifdef MATRICES
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#endif
#ifdef DOT_PRODUCT
#extension GL_EXT_integer_dot_product : require
#endif
#if ELEMENT_BYTES == 2
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#elif ELEMENT_BYTES == 1 && defined(MATRICES)
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#endif
#include "common.glsl"

const uint kTile = 32, kStarts = 8;

void write_sum(uint index, int sum) { write32(to, 4 * (group_index() * kTile * kTile + index), sum); }

#ifdef MATRICES

// RDNA3's matrices are a little off even for small integers.
int nearest(SUM sum) { return ELEMENT_BYTES == 2 ? int(roundEven(float(sum))) : int(sum); }

#if ELEMENT_BYTES == 2
#define Element float16_t
#else
#define Element int8_t
#endif
#define Sums coopmat<SUM, gl_ScopeSubgroup, matrix_m, matrix_n, gl_MatrixUseAccumulator>
const uint kAcross = kTile / matrix_n, kSteps = depth / matrix_k;
shared Element inputs[2 * kTile * depth];
shared SUM finished[kTile * kTile];

void main() {
  for (uint i = thread_index(); i < kTile * depth; i += threads) {
    inputs[i] = Element(load(a, kI8, i));
    inputs[kTile * depth + i] = Element(load(b, kI8, i));
  }
  barrier();
  coopmat<Element, gl_ScopeSubgroup, matrix_k, matrix_n, gl_MatrixUseB> right[kAcross * kSteps];
  [[unroll]] for (uint i = 0; i < kAcross * kSteps; ++i)
      coopMatLoad(right[i], inputs, (kTile + i / kSteps * matrix_n) * depth + i % kSteps * matrix_k, depth,
                  gl_CooperativeMatrixLayoutColumnMajor);
  // A row of matrices at a time, which leaves registers for the operands.
  [[dont_unroll]] for (uint row = 0; row < kTile; row += matrix_m) {
    coopmat<Element, gl_ScopeSubgroup, matrix_m, matrix_k, gl_MatrixUseA> left[kSteps];
    [[unroll]] for (uint s = 0; s < kSteps; ++s)
        coopMatLoad(left[s], inputs, row * depth + s * matrix_k, depth, gl_CooperativeMatrixLayoutRowMajor);
    Sums sums[kAcross];
    [[unroll]] for (uint j = 0; j < kAcross; ++j) sums[j] = Sums(SUM(group_index() % kStarts));
    for (uint repeat = 0; repeat < repeats; ++repeat) {
      [[unroll]] for (uint i = 0; i < kSteps * kAcross; ++i) sums[i % kAcross] =
          coopMatMulAdd(left[i / kAcross], right[i % kAcross * kSteps + i / kAcross], sums[i % kAcross]);
    }
    [[unroll]] for (uint j = 0; j < kAcross; ++j)
        coopMatStore(sums[j], finished, row * kTile + j * matrix_n, kTile, gl_CooperativeMatrixLayoutRowMajor);
  }
  barrier();
  for (uint i = thread_index(); i < kTile * kTile; i += threads) write_sum(i, nearest(finished[i]));
}

#else

// The build marks each fma as exact (cmake/exact_fma.cmake), which forbids adding up the products once, outside the
// loop. Integers have no such mark, so each repeat adds to a what the compiler cannot know to be zero.
#ifdef DOT_PRODUCT
#define Operand int
#define OPERAND(base, row, step) int(load_integer(base, 2 * (row) + (step)))
#define MULTIPLY_ADD(left, right, sum) ((sum) + dotPacked4x8EXT(left, right))
#elif ELEMENT_BYTES == 2
#define Operand f16vec2
#define MULTIPLY_ADD fma
#else
#define Operand SUM
#define OPERAND(base, row, step) SUM(load(base, kI8, 2 * (row) + (step)))
#define MULTIPLY_ADD fma
#endif
const uint kOperands = ELEMENT_BYTES == 2 ? 8 : 16, kUnroll = 8;

void main() {
  const uint row = thread_index() / 2, first = thread_index() % 2 * 16;
  Operand left[2], right[2 * kOperands];
  Operand sums[kOperands];
  [[unroll]] for (uint i = 0; i < 2 * kOperands; ++i) {
#if ELEMENT_BYTES == 2  // Two columns at once.
    const uint index = 2 * (first + i / 2 * 2) + i % 2;
    left[i % 2] = f16vec2(load(a, kI8, 2 * row + i % 2));
    right[i] = f16vec2(load(b, kI8, index), load(b, kI8, index + 2));
#else
    left[i % 2] = OPERAND(a, row, i % 2);
    right[i] = OPERAND(b, first + i / 2, i % 2);
#endif
    sums[i / 2] = Operand(group_index() % kStarts);
  }
#ifdef DOT_PRODUCT
#define HIDE left[0] += int(zero), left[1] += int(zero)
#else
#define HIDE
#endif
#define REPEAT                                                                                          \
  [[unroll]] for (uint i = 0; i < 2 * kOperands; ++i) sums[i % kOperands] =                             \
      MULTIPLY_ADD(left[i / kOperands], right[i % kOperands * 2 + i / kOperands], sums[i % kOperands]); \
  HIDE;
  [[dont_unroll]] for (uint repeat = 0; repeat < repeats / kUnroll; ++repeat) {
    [[unroll]] for (uint j = 0; j < kUnroll; ++j) { REPEAT }
  }
  [[dont_unroll]] for (uint repeat = 0; repeat < repeats % kUnroll; ++repeat) { REPEAT }

  [[unroll]] for (uint i = 0; i < 16; ++i) {
#if ELEMENT_BYTES == 2
    write_sum(row * kTile + first + i, int(sums[i / 2][i % 2]));
#else
    write_sum(row * kTile + first + i, int(sums[i]));
#endif
  }
}

#endif
