// Whole Llama models on the test device, against transformers and against themselves.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "gpubench/errors.hpp"
#include "gpubench/quantize_block.hpp"
#include "graph/builder.hpp"
#include "reference/values.hpp"
#include "tests/device/generated.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/test_device.hpp"

namespace gpubench::testing {
namespace {

using Words = std::vector<std::string>;
using Tokens = std::vector<std::int32_t>;

constexpr double kFp32Tolerance = 1e-4;
constexpr double k16BitTolerance = 0.15;

// Wide enough for blocks of 256, but for the MLP's last matrix, which falls back to blocks of 32.
constexpr const char* kBlockConfig = R"({"hidden_size": 256, "intermediate_size": 96, "num_hidden_layers": 1,
    "num_attention_heads": 4, "num_key_value_heads": 1, "vocab_size": 40})";

struct Golden {
  std::string name, config;
  std::int64_t prompt = 0, generate = 0, seed = 0;
  double parameters = 0;
  Tokens tokens;
  std::vector<double> top_logits, margins;
};

std::vector<Golden> goldens_in(const std::string& file) {
  const auto all = nlohmann::json::parse(std::ifstream(data_path(file)));
  std::vector<Golden> goldens;
  for (const auto& entry : all.at("llm")) {
    const auto& args = entry.at("args");
    goldens.push_back({entry.at("name"), args.at("config").dump(), args.at("prompt"), args.at("generate"),
                       args.at("seed"), entry.at("parameters"), entry.at("tokens"), entry.at("top_logits"),
                       entry.at("margins")});
  }
  return goldens;
}

void expect_golden(const Generated& run, const Golden& golden, std::size_t count) {
  EXPECT_EQ(run.continuation(), Tokens(golden.tokens.begin(), golden.tokens.begin() + count));
  for (std::size_t i = 0; i < count; ++i) {
    EXPECT_NEAR(std::ranges::max(run.logits.at(i)), golden.top_logits[i], kFp32Tolerance) << "token " << i;
  }
  EXPECT_EQ(run.job.work.parameters, golden.parameters);
}

class LlamaModelTest : public ::testing::Test {
 protected:
  // A later word overrides an earlier one.
  Words words_for(const Golden& golden, const Words& more = {}) const {
    Words words = {"model=" + folder_.write("config.json", golden.config), "dtype=fp32",
                   fmt::format("prompt={}", golden.prompt), fmt::format("generate={}", golden.generate),
                   fmt::format("seed={}", golden.seed)};
    for (const std::string& word : more) {
      std::erase_if(words, [&](const std::string& old) { return old.starts_with(word.substr(0, word.find('=') + 1)); });
      words.push_back(word);
    }
    return words;
  }

  static Golden smallest() { return goldens_in("llama_variants.json").back(); }

  TemporaryFolder folder_;
};

TEST_F(LlamaModelTest, DecodeMatchesTransformers) {
  for (const Golden& golden : goldens_in("goldens.json")) {
    SCOPED_TRACE(golden.name);
    expect_golden(Generated(words_for(golden)), golden, golden.generate);
  }
}

TEST_F(LlamaModelTest, BiasesAndOtherLayoutsMatchTransformers) {
  for (const Golden& golden : goldens_in("llama_variants.json")) {
    SCOPED_TRACE(golden.name);
    expect_golden(Generated(words_for(golden)), golden, golden.generate);
  }
}

TEST_F(LlamaModelTest, PrefillGivesDecodesFirstToken) {
  for (const Golden& golden : {goldens_in("goldens.json").front(), smallest()}) {
    SCOPED_TRACE(golden.name);
    expect_golden(Generated(words_for(golden, {"phase=prefill"})), golden, 1);
  }
}

TEST_F(LlamaModelTest, DepthIsTheStartOfTheSameTokens) {
  const Golden golden = smallest();
  expect_golden(Generated(words_for(golden, {"depth=7", "prompt=3"})), golden, golden.generate);
  expect_golden(Generated(words_for(golden, {"depth=9", "prompt=1", "phase=prefill"})), golden, 1);
  expect_golden(Generated(words_for(golden, {"depth=4", "prompt=6", "phase=serve", "requests=1"})), golden,
                golden.generate);
}

TEST_F(LlamaModelTest, ResetWipesTheAnswersAndAnIterationRepeatsThem) {
  const Golden golden = smallest();
  Generated run(words_for(golden));
  run.iterate();
  expect_golden(run, golden, golden.generate);
  run.reset();
  EXPECT_NE(run.continuation(), golden.tokens);
  run.iterate();
  expect_golden(run, golden, golden.generate);
}

// Request r of any serving case has the prompt of sequence r in a batch, so a lone last request checks that row.
TEST_F(LlamaModelTest, EachSequenceOfABatchGetsWhatItWouldAlone) {
  const Golden golden = smallest();
  for (const int batch : {3, 9}) {
    SCOPED_TRACE(batch);
    const Generated together(words_for(golden, {fmt::format("batch={}", batch), "generate=2"}));
    expect_golden(together, golden, 2);
    const Generated served(words_for(
        golden, {"phase=serve", fmt::format("batch={}", batch - 1), fmt::format("requests={}", batch), "generate=2"}));
    const std::vector<TensorId>& alone = served.job.answers;  // Ends with the lone request's tokens and logits.
    const Tokens last = together.row<std::int32_t>(together.named("tokens"), batch - 1);
    EXPECT_EQ(last, served.row<std::int32_t>(alone.at(alone.size() - 2), 0));
    EXPECT_NE(last, together.row<std::int32_t>(together.named("tokens"), 0));
    EXPECT_LE(largest_difference(together.row<float>(together.named("logits"), batch - 1),
                                 served.row<float>(alone.back(), 0)),
              kFp32Tolerance);
  }
}

TEST_F(LlamaModelTest, ServingReportsTheFirstRequestAndGivesEachItsOwnPrompt) {
  const Golden golden = smallest();
  const Generated served(words_for(golden, {"phase=serve", "batch=1", "requests=3", "generate=3"}));
  expect_golden(served, golden, 3);
  const Generated together(words_for(golden, {"batch=3", "generate=3"}));
  EXPECT_EQ(served.row<std::int32_t>(served.named("tokens"), 0),
            together.row<std::int32_t>(together.named("tokens"), 2));
}

TEST_F(LlamaModelTest, ChunksGiveTheLogitsOfOnePass) {
  if (device_is_virtual()) GTEST_SKIP() << "too large for a virtual card";
  const Golden golden = smallest();
  // Chunks of 8 tokens: two, then so many that they share routines and the last has one token.
  for (const std::string prompt : {"prompt=16", "prompt=97"}) {
    const Generated whole(words_for(golden, {"phase=prefill", prompt}));
    const Generated chunked(words_for(golden, {"phase=prefill", prompt, "batch=256"}));
    EXPECT_GT(chunked.job.steps[0].size(), whole.job.steps[0].size());
    EXPECT_LE(largest_difference(whole.logits.at(0), chunked.logits.at(0)), kFp32Tolerance) << prompt;
  }
}

TEST_F(LlamaModelTest, SixteenBitTypesStayNearFp32) {
  const Golden golden = smallest();
  for (const Words& types :
       std::vector<Words>{{"dtype=fp16"}, {"dtype=bf16"}, {"weights=fp16"}, {"dtype=fp16", "weights=bf16"}}) {
    SCOPED_TRACE(types.back());
    const DeviceInfo& device = test_backend().device();
    if (types[0] == "dtype=bf16" && device.scheme() == "cuda" && device.compute_capability < 80) continue;
    const Generated run(words_for(golden, types));
    const Tokens tokens = run.continuation();
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      EXPECT_NEAR(std::ranges::max(run.logits.at(i)), golden.top_logits[i], k16BitTolerance);
      if (tokens[i] == golden.tokens[i]) continue;
      EXPECT_LT(golden.margins[i], 2 * k16BitTolerance);
      break;
    }
  }
}

// One row and many take different kernels.
TEST_F(LlamaModelTest, QuantizedDecodeAgreesWithQuantizedPrefill) {
  const Golden model{.config = kBlockConfig, .prompt = 10, .generate = 1, .seed = 2};
  for (const std::string weights : {"weights=q8_0", "weights=q4_0", "weights=q4_k", "weights=q6_k", "weights=q4_k_m"}) {
    const Generated decoded(words_for(model, {weights}));
    const Generated prefilled(words_for(model, {weights, "phase=prefill"}));
    EXPECT_LE(largest_difference(decoded.logits.at(0), prefilled.logits.at(0)), k16BitTolerance) << weights;
  }
}

TEST_F(LlamaModelTest, FilesGiveTheTokensOfTheirWeights) {
  for (Golden& golden : goldens_in("llama_variants.json")) {
    SCOPED_TRACE(golden.name);
    golden.generate = 2;
    const std::string gguf = folder_.write("tiny.gguf", seeded_gguf(golden.config, golden.seed).bytes());
    expect_golden(Generated(words_for(golden, {"model=" + gguf})), golden, 2);
    const std::string shards =
        write_model_folder(folder_, golden.name, golden.config, seeded_tensors(golden.config, golden.seed), 3);
    expect_golden(Generated(words_for(golden, {"model=" + shards})), golden, 2);
  }
}

// The largest distance of the top matrix of a stack on the device from its seeded values, relative to their bound.
double error_of(const Generated& run, const std::string& name, const std::string& top_name, std::uint64_t seed) {
  const Tensor& tensor = run.job.graph[run.named(name)];
  const std::int64_t rows = name == top_name ? tensor.rows() : tensor.columns();  // q_proj is square.
  const Seeded values = graph::seeded_parameter(seed, top_name, {rows, tensor.columns()});
  double largest = 0;
  for (std::int64_t row = 0; row < rows; row += 7) {
    const auto bytes = run.row<std::byte>(run.named(name), row);
    for (std::int64_t column = 0; column < tensor.columns(); ++column) {
      const double held = is_quantized(tensor.dtype)
                              ? reference::decode_quantized(tensor.dtype, bytes.data(), tensor.columns(), column)
                              : reference::decode(tensor.dtype, &bytes[column * size_of(tensor.dtype)]);
      if (!std::isfinite(held)) return INFINITY;
      largest = std::max(largest, std::abs(held - values.real(row * tensor.columns() + column)));
    }
  }
  return largest / values.scale;
}

double one_step(DType type) {
  if (!is_quantized(type)) return reference::unit_roundoff(type);
  return 2.0 / levels_of(type);
}

TEST_F(LlamaModelTest, StoredAndConvertedWeightsArriveWithinOneStep) {
  const Golden model{.config = kBlockConfig, .prompt = 1, .generate = 1, .seed = 2};
  const std::string real = "model=" + folder_.write("real.gguf", seeded_gguf(model.config, model.seed).bytes());
  std::vector<Words> cases = {
      {real, "weights=fp16"}, {real, "weights=bf16"}, {real, "weights=q4_0"}, {real, "weights=q4_k"}};
  for (const std::string scheme : {"q8_0", "q4_0", "q4_k", "q5_k"}) {
    cases.push_back(
        {"model=" + folder_.write(scheme + ".gguf", seeded_gguf(model.config, model.seed, scheme).bytes())});
  }
  for (const Words& words : cases) {
    const Generated run(words_for(model, words));
    for (const std::string name :
         {"model.layers.0.self_attn.qkv_proj.weight", "model.layers.0.mlp.down_proj.weight", "lm_head.weight"}) {
      const DType type = run.job.graph[run.named(name)].dtype;
      EXPECT_NE(type, DType::f32);
      const std::string top_name = name.ends_with("qkv_proj.weight") ? "model.layers.0.self_attn.q_proj.weight" : name;
      EXPECT_LE(error_of(run, name, top_name, model.seed), one_step(type)) << words.back() << " " << name;
    }
  }
}

// The head holds every finite fp16 value once.
TEST_F(LlamaModelTest, SixteenBitFilesWidenExactly) {
  const std::string config = R"({"hidden_size": 64, "intermediate_size": 32, "num_hidden_layers": 1,
      "num_attention_heads": 2, "vocab_size": 992})";
  GgufFile file = seeded_gguf(config, 1);
  FileTensor& head = file.tensor("output.weight");
  head.bytes.clear();
  for (int bits = 0; bits < 0x10000; ++bits) {
    if ((bits & 0x7C00) != 0x7C00) head.bytes += {static_cast<char>(bits), static_cast<char>(bits >> 8)};
  }
  for (const auto& [number, type] : {std::pair{1, DType::f16}, {30, DType::bf16}}) {
    head.gguf_type = number;
    const Generated run(
        {"model=" + folder_.write("wide.gguf", file.bytes()), "dtype=fp32", "weights=fp32", "generate=1"});
    ASSERT_EQ(run.job.graph[run.named("lm_head.weight")].dtype, DType::f32);
    const auto* stored = reinterpret_cast<const std::byte*>(head.bytes.data());
    for (std::int64_t row = 0; row < 992; ++row) {
      for (const float value : run.row<float>(run.named("lm_head.weight"), row)) {
        ASSERT_EQ(value, reference::decode(type, stored));
        stored += 2;
      }
    }
  }
}

}  // namespace
}  // namespace gpubench::testing
