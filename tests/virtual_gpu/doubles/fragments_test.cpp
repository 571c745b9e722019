// The host's mma.sync and ldmatrix against NVIDIA's own statement of which lane holds what: CUTLASS's CuTe tables.
#include <gtest/gtest.h>

#if __has_include(<cute/atom/mma_traits_sm89.hpp>)
// clang-format off
#include <cute/tensor_impl.hpp>  // The traits use it without including it.
#include <cute/atom/copy_traits_sm75.hpp>
#include <cute/atom/mma_traits_sm70.hpp>
#include <cute/atom/mma_traits_sm75.hpp>
#include <cute/atom/mma_traits_sm80.hpp>
#include <cute/atom/mma_traits_sm89.hpp>
// clang-format on

#include <random>
#include <vector>

#include "tests/virtual_gpu/host_mma.hpp"
#include "tests/virtual_gpu/simt.hpp"

namespace gpubench::simt {
namespace {

void run_warp(const std::function<void()>& thread, std::size_t shared_bytes = 0) {
  EXPECT_EQ(run({1, 32, shared_bytes, thread}, Order::forward, 90), std::nullopt);
}

// [thread][value]: the index in a column-major matrix.
using Table = std::vector<std::vector<int>>;

template <class Layout>
Table table_of(Layout layout) {
  Table table(cute::size<0>(layout), std::vector<int>(cute::size<1>(layout)));
  for (std::size_t thread = 0; thread < table.size(); ++thread) {
    for (std::size_t i = 0; i < table[thread].size(); ++i) table[thread][i] = layout(thread, i);
  }
  return table;
}

// Small whole numbers, whose sums every type holds exactly.
std::vector<int> random_matrix(int size, std::mt19937& random) {
  std::vector<int> matrix(size);
  for (int& value : matrix) value = static_cast<int>(random() % 15) - 7;
  return matrix;
}

template <class T>
std::vector<T> fragment(const std::vector<int>& matrix, const std::vector<int>& indices) {
  std::vector<T> values;
  values.reserve(indices.size());
  for (const int index : indices) values.push_back(static_cast<T>(static_cast<float>(matrix[index])));
  return values;
}

template <class Operation>
void expect_as_in_cute(const char* name) {
  SCOPED_TRACE(name);
  using Traits = cute::MMA_Traits<Operation>;
  using Input = typename Traits::ValTypeA;
  using Sum = typename Traits::ValTypeC;
  const typename Traits::Shape_MNK shape;
  const int m = cute::get<0>(shape), n = cute::get<1>(shape), k = cute::get<2>(shape);
  const Table in_a = table_of(typename Traits::ALayout{}), in_b = table_of(typename Traits::BLayout{});
  const Table in_c = table_of(typename Traits::CLayout{});
  const int threads = static_cast<int>(in_a.size());

  std::mt19937 random(1);
  std::vector<Input> a[32], b[32];
  std::vector<Sum> sums[32], expected[32];
  for (int product = 0; product < 32 / threads; ++product) {  // Volta has four, each four lanes after the last.
    const std::vector<int> left = random_matrix(m * k, random), right = random_matrix(n * k, random);
    const std::vector<int> before = random_matrix(m * n, random);
    std::vector<int> after = before;
    for (int i = 0; i < m * n * k; ++i) after[i / k] += left[i / k % m + i % k * m] * right[i / k / m + i % k * n];
    for (int thread = 0; thread < threads; ++thread) {
      const int lane = typename Traits::ThrID{}(thread) + 4 * product;
      a[lane] = fragment<Input>(left, in_a[thread]);
      b[lane] = fragment<Input>(right, in_b[thread]);
      sums[lane] = fragment<Sum>(before, in_c[thread]);
      expected[lane] = fragment<Sum>(after, in_c[thread]);
    }
  }
  run_warp([&] { mma_named(name)(a[lane()].data(), b[lane()].data(), sums[lane()].data()); });
  for (int lane = 0; lane < 32; ++lane) EXPECT_TRUE(sums[lane] == expected[lane]) << "lane " << lane;
}

TEST(Fragments, EveryMmaIsLaidOutAsInCute) {
  expect_as_in_cute<cute::SM70_8x8x4_F32F16F16F32_TN>("m8n8k4.row.col.f32.f16.f16.f32");
  expect_as_in_cute<cute::SM70_8x8x4_F16F16F16F16_TN>("m8n8k4.row.col.f16.f16.f16.f16");
  expect_as_in_cute<cute::SM75_16x8x8_F32F16F16F32_TN>("m16n8k8.row.col.f32.f16.f16.f32");
  expect_as_in_cute<cute::SM80_16x8x8_F16F16F16F16_TN>("m16n8k8.row.col.f16.f16.f16.f16");
  expect_as_in_cute<cute::SM75_8x8x16_S32S8S8S32_TN>("m8n8k16.row.col.s32.s8.s8.s32");
  expect_as_in_cute<cute::SM80_16x8x16_F32F16F16F32_TN>("m16n8k16.row.col.f32.f16.f16.f32");
  expect_as_in_cute<cute::SM80_16x8x16_F16F16F16F16_TN>("m16n8k16.row.col.f16.f16.f16.f16");
  expect_as_in_cute<cute::SM80_16x8x16_F32BF16BF16F32_TN>("m16n8k16.row.col.f32.bf16.bf16.f32");
  expect_as_in_cute<cute::SM80_16x8x8_F32TF32TF32F32_TN>("m16n8k8.row.col.f32.tf32.tf32.f32");
  expect_as_in_cute<cute::SM80_16x8x16_S32S8S8S32_TN>("m16n8k16.row.col.s32.s8.s8.s32");
  expect_as_in_cute<cute::SM80_16x8x32_S32S8S8S32_TN>("m16n8k32.row.col.s32.s8.s8.s32");
  expect_as_in_cute<cute::SM80_8x8x4_F64F64F64F64_TN>("m8n8k4.row.col.f64.f64.f64.f64");
  expect_as_in_cute<cute::SM89_16x8x32_F32E4M3E4M3F32_TN>("m16n8k32.row.col.f32.e4m3.e4m3.f32");
}

// The tables number the bits. Each 16-bit value here is its own number, and the rows lie in reverse order.
template <class Operation>
void expect_load_as_in_cute(bool transposed) {
  const Table from = table_of(typename cute::Copy_Traits<Operation>::SrcLayout{});
  const Table to = table_of(typename cute::Copy_Traits<Operation>::DstLayout{});
  run_warp(
      [&] {
        std::uint16_t* row = static_cast<std::uint16_t*>(dynamic_shared_memory()) + (31 - lane()) * 8;
        for (int i = 0; i < 8; ++i) row[i] = from[lane()][16 * i] / 16;
        unsigned registers[4];
        load_matrices(registers, row, transposed);
        for (int i = 0; i < 8; ++i) {
          EXPECT_EQ(static_cast<int>(registers[i / 2] >> i % 2 * 16 & 0xFFFF), to[lane()][16 * i] / 16);
        }
      },
      32 * 16);
}

TEST(Fragments, LdmatrixIsLaidOutAsInCute) {
  expect_load_as_in_cute<cute::SM75_U32x4_LDSM_N>(false);
  expect_load_as_in_cute<cute::SM75_U16x8_LDSM_T>(true);
}

}  // namespace
}  // namespace gpubench::simt
#else
TEST(Fragments, AreLaidOutAsInCute) {
  GTEST_SKIP() << "CUTLASS's headers are not installed; the conda toolchain has them";
}
#endif
