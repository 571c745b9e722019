// The kinds of arithmetic that the tiled product is compiled for, and the tile shapes that race.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/vulkan/lowering.hpp"

namespace gpubench::vulkan {

enum class Unit : std::uint8_t {
  fp64,
  fp32,
  fp16,       // Packed, with fp16 sums.
  int8,       // Dot products.
  quantized,  // The same, on blocks with scales.
  matrix_fp16,
  matrix_fp16_sums,
  matrix_int8
};

bool has_unit(const Lowering& context, Unit unit);
std::optional<MatrixShape> matrix_of(const Lowering& context, Unit unit);
DispatchOptions options_for(Unit unit);
std::string name_of(Unit unit);
// The elements in 16 bytes of its operands.
int pack_of(Unit unit);

struct Tiling {
  Unit unit = Unit::fp32;
  int threads = 0, grid_m = 0, grid_n = 0, tile_m = 0, tile_n = 0;  // As in shaders/interface.h.
  MatrixShape matrix{.m = 1, .n = 1, .k = 1};

  std::int64_t rows() const { return grid_m * tile_m * matrix.m; }
  std::int64_t columns() const { return grid_n * tile_n * matrix.n; }
  std::int64_t tiles(std::int64_t m, std::int64_t n) const { return divide_up(m, rows()) * divide_up(n, columns()); }
  std::string name() const;
  // `batches` counts experts, or the parts of a split sum.
  void dispatch(const Bindings& at, shaders::Product kernel, const shaders::Product::Arguments& arguments,
                std::int64_t batches = 1, bool alongside = false) const;
};

// Up to `most`, the largest first, that waste little on a product of this size. None if the card lacks the unit.
// `wide_reads` is for operands that take so many registers to read that the largest tile of sums has no room.
std::vector<Tiling> tilings(const Lowering& context, Unit unit, std::int64_t m, std::int64_t n, std::size_t most = 3,
                            bool wide_reads = false);
// For operands of one type that is not quantized, on each unit that may be the fastest. Throws Unsupported if none can.
std::vector<Tiling> tilings(const Lowering& context, DType type, Math math, std::int64_t m, std::int64_t n,
                            bool wide_reads = false);

// Whether the shader can read an operand several elements at a time, if so many lie side by side in memory.
bool is_aligned(Unit unit, bool transposed, std::int64_t run);

// Whether a card's matrices leave the other units so little chance that one plan of each is enough for a race.
bool matrices_lead(const Lowering& context);

// For a plan's `warning`: empty, unless the type's name promises arithmetic that this unit does not have.
std::string arithmetic_warning(const Lowering& context, Unit unit, DType type);

}  // namespace gpubench::vulkan
