// The tiled product out[m, n] = sum over k of a(m, k) * b(n, k), for GEMM, the three passes of a convolution, and
// quantized and expert layers. It is compiled once for each kind of arithmetic (cmake/vulkan.cmake).
// A workgroup takes 64 bytes of k at a time through shared memory, and reads the next from memory while it multiplies.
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
#include "functions.glsl"
#include "quantized.glsl"
#include "product_operands.glsl"
#include "product_tiles.glsl"

void write_sum(uint row, uint column, SUM sum) {
  if (row >= row_count || column >= n) return;
  const uint index = output_row(row) * out_pitch + column;
#if ELEMENT_BYTES == 8
  Bits64(to + 8 * index).value = unpackDouble2x32(sum);
#elif ELEMENT_BYTES == 1 && !defined(QUANTIZED)
  write32(to, 4 * index, sum);
#else
  float value = float(sum);
  if (add != 0) value += load(add, out_type, index);
  if (bias != 0) value += load(bias, bias_type, first_b_row + column);
  store(to, out_type, index, activated(activation, value));
#endif
}

#ifdef MATRICES

#define Sums coopmat<SUM, gl_ScopeSubgroup, matrix_m, matrix_n, gl_MatrixUseAccumulator>
#if ELEMENT_BYTES == 2
#define Element float16_t
#else
#define Element int8_t
#endif
Sums sums[tile_m * tile_n];
shared SUM finished[grid_m * grid_n * matrix_m * matrix_n];

uint own_row(uint i) { return (gl_SubgroupID / grid_n * tile_m + i) * matrix_m; }
uint own_column(uint j) { return (gl_SubgroupID % grid_n * tile_n + j) * matrix_n; }

void multiply_tiles() {
  const uint pitch = kPitch * kCellsPerPack, cells = matrix_k * kCellsPerPack / kPack;
  [[dont_unroll]] for (uint cell = 0; cell < kPacks * kCellsPerPack; cell += cells) {
    coopmat<Element, gl_ScopeSubgroup, matrix_k, matrix_n, gl_MatrixUseB> right[tile_n];
    [[unroll]] for (uint j = 0; j < tile_n; ++j) coopMatLoad(right[j], tiles, (kRows + own_column(j)) * pitch + cell,
                                                             pitch, gl_CooperativeMatrixLayoutColumnMajor);
    [[unroll]] for (uint i = 0; i < tile_m; ++i) {
      coopmat<Element, gl_ScopeSubgroup, matrix_m, matrix_k, gl_MatrixUseA> left;
      coopMatLoad(left, tiles, own_row(i) * pitch + cell, pitch, gl_CooperativeMatrixLayoutRowMajor);
      [[unroll]] for (uint j = 0; j < tile_n; ++j) sums[i * tile_n + j] =
          coopMatMulAdd(left, right[j], sums[i * tile_n + j]);
    }
  }
}

// Which lane holds which element of a matrix is the driver's secret, so each passes through shared memory.
void write_sums() {
  const uint size = matrix_m * matrix_n, own = gl_SubgroupID * size;
  [[dont_unroll]] for (uint i = 0; i < tile_m * tile_n; ++i) {
    Sums chosen_sums = sums[0];  // An index that varies would move them all from registers to memory.
    [[unroll]] for (uint j = 1; j < tile_m * tile_n; ++j) {
      if (j == i) chosen_sums = sums[j];
    }
    coopMatStore(chosen_sums, finished, own, matrix_n, gl_CooperativeMatrixLayoutRowMajor);
    subgroupBarrier();
    [[dont_unroll]] for (uint e = gl_SubgroupInvocationID; e < size; e += gl_SubgroupSize)
        write_sum(first_row + own_row(i / tile_n) + e / matrix_n, first_column + own_column(i % tile_n) + e % matrix_n,
                  finished[own + e]);
    subgroupBarrier();
  }
}

#else

#if ELEMENT_BYTES == 2
#define Sums uint  // Two halves: of the even and of the odd terms. As an f16vec2 they would take two registers.
#else
#define Sums SUM
#endif
Sums sums[tile_m * tile_n];

// Neighbouring threads take neighbouring rows, which lie in different banks.
uint own_row(uint i) { return i * grid_m + thread_index() / grid_n; }
uint own_column(uint j) { return j * grid_n + thread_index() % grid_n; }

#ifdef QUANTIZED
void multiply_tiles() {
  [[dont_unroll]] for (uint pack = 0; pack < kPacks; pack += 2) {
    Run right[2 * tile_n];
    [[unroll]] for (uint j = 0; j < 2 * tile_n; ++j) {
      const vec2 scale = weight_scales[(pack + j % 2) * kColumns + own_column(j / 2)];
      right[j] = Run(tiles[(kRows + own_column(j / 2)) * kPitch + pack + j % 2], scale.x, scale.y);
    }
    [[unroll]] for (uint i = 0; i < tile_m; ++i) {
      const uvec4 first = tiles[own_row(i) * kPitch + pack], second = tiles[own_row(i) * kPitch + pack + 1];
      const vec3 scale = activation_scales[pack / 2 * kRows + own_row(i)].xyz;
      [[unroll]] for (uint j = 0; j < tile_n; ++j) sums[i * tile_n + j] =
          add_group(sums[i * tile_n + j], b_type, right[2 * j], right[2 * j + 1], first, second, scale);
    }
  }
}
#else
Sums add_products(uvec4 left, uvec4 right, Sums sum) {
#if ELEMENT_BYTES == 8
  sum = fma(packDouble2x32(left.xy), packDouble2x32(right.xy), sum);
  sum = fma(packDouble2x32(left.zw), packDouble2x32(right.zw), sum);
#elif ELEMENT_BYTES == 4
  [[unroll]] for (uint i = 0; i < 4; ++i) sum = fma(uintBitsToFloat(left[i]), uintBitsToFloat(right[i]), sum);
#elif ELEMENT_BYTES == 2
  [[unroll]] for (uint i = 0; i < 4; ++i) sum =
      packFloat2x16(fma(unpackFloat2x16(left[i]), unpackFloat2x16(right[i]), unpackFloat2x16(sum)));
#else
  sum = dot16(left, right, sum);
#endif
  return sum;
}

void multiply_tiles() {
  [[dont_unroll]] for (uint pack = 0; pack < kPacks; ++pack) {
    uvec4 right[tile_n];
    [[unroll]] for (uint j = 0; j < tile_n; ++j) right[j] = tiles[(kRows + own_column(j)) * kPitch + pack];
    [[unroll]] for (uint i = 0; i < tile_m; ++i) {
      const uvec4 left = tiles[own_row(i) * kPitch + pack];
      [[unroll]] for (uint j = 0; j < tile_n; ++j) sums[i * tile_n + j] =
          add_products(left, right[j], sums[i * tile_n + j]);
    }
  }
}
#endif

void write_sums() {
  [[dont_unroll]] for (uint i = 0; i < tile_m; ++i) {
    [[unroll]] for (uint j = 0; j < tile_n; ++j) {
#if ELEMENT_BYTES == 2
      const SUM sum = unpackFloat2x16(sums[j]).x + unpackFloat2x16(sums[j]).y;
#else
      const SUM sum = sums[j];
#endif
      write_sum(first_row + own_row(i), first_column + own_column(j), sum);
    }
    // The next row moves up, as an index that varies would move the sums from registers to memory.
    [[unroll]] for (uint j = tile_n; j < tile_m * tile_n; ++j) sums[j - tile_n] = sums[j];
  }
}

#endif

void main() {
  find_tile();
  if (first_row >= row_count) return;
  [[unroll]] for (uint i = 0; i < tile_m * tile_n; ++i) sums[i] = Sums(0);
  find_origins();
  // One more turn than there are tiles, so that the code which reads them stands once.
  [[dont_unroll]] for (uint next = first_k; next < end_k + kDepth; next += kDepth) {
    read_tiles(next);  // Also past the end, where it gives zeros: in a branch, RADV would wait for the loads.
    if (next > first_k) multiply_tiles();
    if (next >= end_k) break;
    barrier();
    share_tiles(next);
    barrier();
  }
  write_sums();
}
