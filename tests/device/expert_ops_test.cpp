// The ops of a mixture of experts, at sizes chosen to reach each branch of the kernels.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "gpubench/quantized.hpp"
#include "tests/support/op_check.hpp"
#include "tests/support/quantized_inputs.hpp"
#include "tests/support/test_device.hpp"

namespace gpubench::testing {
namespace {

TopK top_k_of(OpCheck& check, TensorId logits, std::int64_t experts, std::int64_t chosen, bool renormalize = true) {
  const Shape shape{check.builder()[logits].rows(), chosen};
  return {logits, check.output(DType::i32, shape), check.output(DType::f32, shape), experts, renormalize};
}

TEST(TopKOpTest, AnyNumberOfExperts) {
  OpCheck check;
  for (const auto& [experts, chosen] : {std::pair{1, 1}, {4, 4}, {8, 3}, {33, 2}, {256, 8}}) {
    for (const bool renormalize : {true, false}) {
      const TensorId logits = check.input(DType::f32, {3, experts + (renormalize ? 1 : 0)}, {.scale = 9, .shift = 200});
      check.add(top_k_of(check, logits, experts, chosen, renormalize));
    }
  }
  check.add(top_k_of(check, check.input(DType::f32, {70, 5}), 5, 2));
  EXPECT_TRUE(check.run());
}

TEST(TopKOpTest, TiesGoToTheEarlierExpertAndNearTiesToTheLarger) {
  OpCheck check;
  const float above = std::nextafter(1.0F, 2.0F);
  const TopK op =
      top_k_of(check, check.input_floats({3, 5}, {-2, 1, 1, 1, 9, 1, 1, -3, above, 9, -1, -0.0F, 0, -1, 9}), 4, 2);
  check.add(op);
  ASSERT_TRUE(check.run());
  EXPECT_EQ(check.values(op.ids), (std::vector<double>{1, 2, 3, 0, 1, 2}));
  for (const double weight : check.values(op.weights)) EXPECT_NEAR(weight, 0.5, 1e-6);
}

// The experts' products index with these before anything has checked the logits.
TEST(TopKOpTest, IdsAreValidWhateverTheLogits) {
  Graph graph;
  const graph::Builder ops(graph, "ops");
  const TopK op{ops.persistent("logits", DType::f32, {3, 4}), ops.persistent("ids", DType::i32, {3, 3}),
                ops.persistent("weights", DType::f32, {3, 3}), 4};
  ops.emit(op);
  const std::unique_ptr<Program> program = test_backend().compile(graph, {});
  const std::vector<float> logits{NAN, NAN, NAN, NAN, 1, -NAN, INFINITY, 1, -INFINITY, -INFINITY, -INFINITY, -INFINITY};
  program->write(op.logits, 0, std::as_bytes(std::span(logits)));
  program->poison(op.ids);
  program->run(ops.routine());
  for (std::int64_t row = 0; row < 3; ++row) {
    std::vector<std::int32_t> ids(3);
    program->read(op.ids, 12 * row, std::as_writable_bytes(std::span(ids)));
    std::ranges::sort(ids);
    EXPECT_TRUE(ids[0] >= 0 && ids[0] < ids[1] && ids[1] < ids[2] && ids[2] < 4) << row;
  }
}

struct ExpertCase {
  std::int64_t tokens = 1, experts = 4, chosen = 2, n = 0, k = 0;
  std::vector<DType> matrices;
  DType x_type = DType::f32;
  Glu glu = Glu::none;
  bool mixes = false, bias = false;
  bool crowded = false;  // Every token chooses the same experts, and the others get none.
};

TensorId expert_ids(OpCheck& check, const ExpertCase& test) {
  std::vector<std::int32_t> ids, order(test.experts);
  for (std::int64_t token = 0; token < test.tokens; ++token) {
    std::iota(order.rbegin(), order.rend(), 0);
    if (!test.crowded) std::ranges::sort(order, {}, [&](int expert) { return seeded_bits(token, expert); });
    ids.insert(ids.end(), order.begin(), order.begin() + test.chosen);
  }
  return check.input_integers({test.tokens, test.chosen}, ids);
}

::testing::AssertionResult experts_agree(const ExpertCase& test) {
  OpCheck check;
  const std::int64_t slots = test.tokens * test.chosen, rows = test.experts * test.n * (test.glu != Glu::none ? 2 : 1);
  ExpertLinear op{.linear = {.x = check.input(test.x_type, {test.mixes ? slots : test.tokens, test.k}, {.scale = 2}),
                             .out = check.output(test.x_type, {test.mixes ? test.tokens : slots, test.n}),
                             .epsilon = 0.25F,
                             .glu = test.glu},
                  .ids = expert_ids(check, test),
                  .experts = test.experts};
  for (const DType type : test.matrices) {
    const std::int64_t own = rows / std::ssize(test.matrices);
    op.linear.weights.push_back(is_quantized(type) ? random_blocks(check, type, own, test.k)
                                                   : check.input(type, {own, test.k}, {.scale = 0.5}));
  }
  if (test.bias) op.linear.bias = check.input(DType::f32, {rows}, {.scale = 9});
  if (test.mixes) {
    op.weights = check.input(DType::f32, {test.tokens, test.chosen});
    if (!test.crowded) op.linear.add = check.input(test.x_type, {test.tokens, test.n});
  } else if (test.glu != Glu::none) {
    op.linear.norm_gain = check.input(DType::f32, {test.k});
  }
  check.add(op);
  return check.run() << fmt::format(" ({} tokens)", test.tokens);
}

TEST(ExpertLinearOpTest, EachQuantizedType) {
  for (const DType type : kQuantizedTypes) {
    const std::int64_t k = std::max(96, block_format(type).weights);
    EXPECT_TRUE(experts_agree({.n = 5, .k = k, .matrices = {type}, .glu = Glu::swiglu}));
    EXPECT_TRUE(
        experts_agree({.tokens = 7, .experts = 2, .chosen = 1, .n = 5, .k = k, .matrices = {type}, .mixes = true}));
  }
}

TEST(ExpertLinearOpTest, EachGluWithABiasInOneMatrixOrTwo) {
  for (const std::int64_t tokens : {1, 9}) {
    ExpertCase test{.tokens = tokens, .experts = 3, .n = 19, .k = 64, .x_type = DType::f16, .bias = true};
    for (const auto& [glu, matrices] : {std::pair{Glu::clamped_swiglu, std::vector{DType::q4_0}},
                                        {Glu::geglu, {DType::f16}},
                                        {Glu::none, {DType::q8_0}},
                                        {Glu::swiglu, {DType::q8_0, DType::q4_0}},
                                        {Glu::clamped_swiglu, {DType::f16, DType::f16}},
                                        {Glu::swiglu, {DType::q8_0, DType::f32}}}) {
      test.glu = glu;
      test.matrices = matrices;
      EXPECT_TRUE(experts_agree(test));
    }
  }
}

// The second bias starts 216 bytes in, and the last expert's part of it at a multiple of 8 values.
TEST(ExpertLinearOpTest, TheSecondMatrixHasABiasThatIsNotAligned) {
  ExpertCase test{.tokens = 33, .experts = 4, .n = 18, .k = 64, .x_type = DType::f16, .bias = true};
  test.glu = Glu::swiglu;
  for (const auto& matrices : {std::vector{DType::q8_0, DType::q4_0}, std::vector{DType::f16, DType::f16}}) {
    test.matrices = matrices;
    EXPECT_TRUE(experts_agree(test));
  }
}

// With more columns than one block has threads, and so than one round of its tasks.
TEST(ExpertLinearOpTest, MixesAFewTokens) {
  EXPECT_TRUE(experts_agree({.n = 531, .k = 8, .matrices = {DType::f32}, .mixes = true, .bias = true}));
  EXPECT_TRUE(experts_agree({.chosen = 1, .n = 70, .k = 32, .matrices = {DType::q4_0}, .mixes = true}));
  EXPECT_TRUE(experts_agree({.tokens = 3,
                             .experts = 8,
                             .chosen = 3,
                             .n = 24,
                             .k = 37,
                             .matrices = {DType::bf16},
                             .x_type = DType::bf16,
                             .mixes = true,
                             .bias = true}));
}

// Past a tile in both directions, and with a last step of k that is not whole.
TEST(ExpertLinearOpTest, ManyTokensForEachExpert) {
  EXPECT_TRUE(
      experts_agree({.tokens = 99, .experts = 3, .n = 67, .k = 160, .matrices = {DType::q4_0}, .glu = Glu::swiglu}));
  EXPECT_TRUE(experts_agree({.tokens = 70,
                             .experts = 2,
                             .chosen = 1,
                             .n = 136,
                             .k = 136,
                             .matrices = {DType::bf16},
                             .x_type = DType::bf16,
                             .mixes = true,
                             .bias = true}));
}

TEST(ExpertLinearOpTest, AllTokensChooseTheSameExperts) {
  for (const DType type : {DType::q8_0, DType::f16}) {
    EXPECT_TRUE(experts_agree({.tokens = 65,
                               .experts = 40,
                               .chosen = 1,
                               .n = 8,
                               .k = 32,
                               .matrices = {type},
                               .x_type = DType::f16,
                               .mixes = true,
                               .crowded = true}));
  }
}

TEST(ExpertLinearOpTest, AtTheSizesOfRealModels) {
  if (!device_is_real_gpu()) GTEST_SKIP() << "needs a real GPU";
  for (const DType type : {DType::f16, DType::q4_k}) {
    for (const std::int64_t tokens : {1, 16, 512}) {
      const ExpertCase common{.tokens = tokens, .experts = 32, .chosen = 8, .matrices = {type}};
      ExpertCase up = common, down = common;
      up.x_type = down.x_type = type == DType::f16 ? type : DType::bf16;
      up.n = down.k = 768;
      up.k = down.n = 2048;
      up.glu = Glu::swiglu;
      down.mixes = true;
      for (const ExpertCase& test : {up, down}) EXPECT_TRUE(experts_agree(test));
    }
  }
}

}  // namespace
}  // namespace gpubench::testing
