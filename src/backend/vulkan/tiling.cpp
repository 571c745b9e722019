#include "backend/vulkan/tiling.hpp"

#include <fmt/format.h>

#include <array>

namespace gpubench::vulkan {
namespace {

struct UnitFacts {
  const char *variant, *name;
  int element_bytes;
};
constexpr std::array kUnits = {UnitFacts{"_fp64", "fp64 FMA", 8},
                               UnitFacts{"_fp32", "fp32 FMA", 4},
                               UnitFacts{"_fp16", "packed fp16 FMA", 2},
                               UnitFacts{"_int8", "int8 dot product", 1},
                               UnitFacts{"_quantized", "quantized dot product", 1},
                               UnitFacts{"_matrix_fp16", "fp16 cooperative matrix", 2},
                               UnitFacts{"_matrix_fp16_sums", "fp16 cooperative matrix with fp16 sums", 2},
                               UnitFacts{"_matrix_int8", "int8 cooperative matrix", 1}};

const UnitFacts& facts_of(Unit unit) { return kUnits.at(static_cast<std::size_t>(unit)); }

// The largest first. Each fits 128 registers, which is all that some drivers give, and 32 KiB of shared memory.
std::vector<Tiling> all_tilings(const Lowering& context, Unit unit, bool wide_reads) {
  using Geometry = std::array<int, 4>;
  const std::optional<MatrixShape> matrix = matrix_of(context, unit);
  std::vector<Geometry> geometries = {{16, 16, 8, 8}, {16, 16, 8, 4}, {16, 16, 4, 4}, {16, 8, 4, 4}, {4, 16, 4, 2}};
  if (unit == Unit::fp64 || unit == Unit::quantized) geometries.erase(geometries.begin());
  if (wide_reads) geometries.erase(geometries.begin());
  if (matrix) geometries = {{2, 2, 4, 4}, {2, 4, 4, 2}, {2, 2, 2, 2}, {1, 2, 1, 2}};
  const int lanes = matrix ? static_cast<int>(context.physical.properties11.subgroupSize) : 1;
  std::vector<Tiling> all;
  for (const auto& [grid_m, grid_n, tile_m, tile_n] : geometries) {
    Tiling tiling{unit, grid_m * grid_n * lanes, grid_m, grid_n, tile_m, tile_n};
    if (matrix) tiling.matrix = *matrix;
    if (tiling.threads <= context.physical.most_threads()) all.push_back(tiling);
  }
  return all;
}

}  // namespace

std::optional<MatrixShape> matrix_of(const Lowering& context, Unit unit) {
  if (unit == Unit::matrix_int8) return context.has().matrix(DType::i8, DType::i32);
  if (unit == Unit::matrix_fp16_sums) return context.has().matrix(DType::f16, DType::f16);
  return unit == Unit::matrix_fp16 ? context.has().matrix(DType::f16, DType::f32) : std::nullopt;
}

bool has_unit(const Lowering& context, Unit unit) {
  switch (unit) {
    case Unit::fp64: return context.has().fp64;
    case Unit::fp32: return true;
    case Unit::fp16: return context.has().fp16;
    case Unit::int8:
    case Unit::quantized: return context.has().dot_product;
    default: return matrix_of(context, unit).has_value();
  }
}

DispatchOptions options_for(Unit unit) {
  return {.variant = facts_of(unit).variant, .full_subgroups = unit >= Unit::matrix_fp16};
}

std::string name_of(Unit unit) { return facts_of(unit).name; }
int pack_of(Unit unit) { return 16 / facts_of(unit).element_bytes; }

std::string Tiling::name() const {
  return fmt::format("{}, {}x{} tiles of {} threads", name_of(unit), rows(), columns(), threads);
}

void Tiling::dispatch(const Bindings& at, shaders::Product kernel, const shaders::Product::Arguments& arguments,
                      std::int64_t batches, bool alongside) const {
  kernel.threads = threads;
  kernel.grid_m = grid_m;
  kernel.grid_n = grid_n;
  kernel.tile_m = tile_m;
  kernel.tile_n = tile_n;
  kernel.matrix_m = matrix.m;
  kernel.matrix_n = matrix.n;
  kernel.matrix_k = matrix.k;
  DispatchOptions options = options_for(unit);
  options.alongside = alongside;
  at.dispatch(kernel, arguments, batches * tiles(arguments.m.value, arguments.n.value), options);
}

std::vector<Tiling> tilings(const Lowering& context, Unit unit, std::int64_t m, std::int64_t n, std::size_t most,
                            bool wide_reads) {
  if (!has_unit(context, unit)) return {};
  constexpr double kMostWaste = 1.35;
  std::vector<Tiling> kept = all_tilings(context, unit, wide_reads);
  const auto padded = [&](const Tiling& each) { return each.tiles(m, n) * each.rows() * each.columns(); };
  const auto least = static_cast<double>(padded(std::ranges::min(kept, {}, padded)));
  std::erase_if(kept, [&](const Tiling& each) { return static_cast<double>(padded(each)) > kMostWaste * least; });
  // Tiles too few to fill the card are the first to go.
  while (kept.size() > most && 4 * kept.front().tiles(m, n) < context.enough_groups()) kept.erase(kept.begin());
  kept.resize(std::min(kept.size(), most));
  return kept;
}

std::vector<Tiling> tilings(const Lowering& context, DType type, Math math, std::int64_t m, std::int64_t n,
                            bool wide_reads) {
  if (math == Math::tf32) throw Unsupported("Vulkan has no tf32; dtype=fp32 works");
  if (type == DType::f8) throw Unsupported("Vulkan has no fp8 here");
  const Unit plain = type == DType::f64       ? Unit::fp64
                     : type == DType::i8      ? Unit::int8
                     : math == Math::fp16_sum ? Unit::fp16
                                              : Unit::fp32;
  const Unit matrices = type == DType::i8        ? Unit::matrix_int8
                        : math == Math::fp16_sum ? Unit::matrix_fp16_sums
                                                 : Unit::matrix_fp16;
  std::vector<Tiling> all;
  if (type == DType::f16 || type == DType::i8) all = tilings(context, matrices, m, n);
  // Some drivers only emulate their matrices.
  for (const Tiling& tiling : tilings(context, plain, m, n, !all.empty() && matrices_lead(context) ? 1 : 3, wide_reads))
    all.push_back(tiling);
  if (all.empty()) throw Unsupported(fmt::format("this card's Vulkan driver has no {}", name_of(plain)));
  return all;
}

bool is_aligned(Unit unit, bool transposed, std::int64_t run) {
  const int pack = pack_of(unit);
  return transposed ? (pack == 4 || pack == 8) && run % 4 == 0 : run % pack == 0;
}

// llama.cpp finds them slower than plain arithmetic on Arc A.
bool matrices_lead(const Lowering& context) {
  constexpr std::uint32_t kIntel = 0x8086;
  return context.physical.properties.vendorID != kIntel;
}

std::string arithmetic_warning(const Lowering& context, Unit unit, DType type) {
  if (unit == Unit::int8 && !context.has().fast_dot_product)
    return "this card has no instruction for int8 dot products, so its driver emulates them";
  return type == DType::bf16 ? "with Vulkan, bf16 is only a storage type: the arithmetic is fp32" : "";
}

}  // namespace gpubench::vulkan
