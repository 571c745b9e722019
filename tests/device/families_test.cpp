// Every family of language model on the test device, against transformers, in each layout that it is shipped in.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cstring>
#include <map>

#include "tests/device/generated.hpp"
#include "tests/support/family_goldens.hpp"

namespace gpubench::testing::families {
namespace {

using Words = std::vector<std::string>;

constexpr double kLogitTolerance = 1e-4;
// Where activations are rounded to int8 or to 16 bits, which may turn a near tie. Only the first token is compared.
constexpr double kRoundedTolerance = 0.15;

// A later word overrides an earlier one.
Words overridden(Words words, const Words& more) {
  for (const std::string& word : more) {
    std::erase_if(words, [&](const std::string& old) { return old.starts_with(word.substr(0, word.find('=') + 1)); });
    words.push_back(word);
  }
  return words;
}

void expect_tokens(const Generated& run, const FamilyGolden& golden) {
  const std::vector<std::int32_t> tokens = run.continuation();
  EXPECT_EQ(run.job.work.parameters, golden.parameters);
  if (golden.name.ends_with("mxfp4")) {
    EXPECT_NEAR(run.logits.at(0).at(golden.tokens[0]), golden.top_logits[0], kRoundedTolerance);
    return;
  }
  EXPECT_EQ(tokens, std::vector(golden.tokens.begin(), golden.tokens.begin() + std::ssize(tokens)));
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    EXPECT_NEAR(std::ranges::max(run.logits.at(i)), golden.top_logits[i], kLogitTolerance) << "token " << i;
  }
}

class Model {
 public:
  explicit Model(const std::string& name) : golden(family_golden(name)) {}

  Words words(const Words& more = {}) const { return overridden(golden.words(path), more); }
  void expect_golden(const Words& more = {}) const { expect_tokens(Generated(words(more)), golden); }

  FamilyGolden golden;
  TemporaryFolder folder;
  std::string path = write_model_folder(folder, "hf", golden.config, with_experts_apart(golden));
};

class FamilyModelTest : public ::testing::TestWithParam<std::string> {};

// The first step of decoding reads all that prefill has left, and each of the others what the one before has.
TEST_P(FamilyModelTest, MatchesTransformers) {
  const bool is_long = GetParam() == "gemma3_ring";  // It has to go round its ring.
  Model(GetParam()).expect_golden(device_is_virtual() && !is_long ? Words{"generate=2"} : Words{});
}

TEST_P(FamilyModelTest, ItsGgufFileIsTheSameModel) {
  if (device_is_virtual()) GTEST_SKIP() << "its ops are those of the folder";
  const Model model(GetParam());
  const std::string path = "model=" + write_case_gguf(model.folder, "model.gguf", model.words());
  // In a GGUF file, as in llama.cpp, Phi has no window and YaRN's ramp has whole numbers for ends. Experts' weights
  // always add up to one.
  if (GetParam() == "phi3_short" || GetParam() == "qwen3_moe_mixed") {
    EXPECT_EQ(Generated(model.words({path, "generate=1"})).job.work.parameters, model.golden.parameters);
  } else if (GetParam().starts_with("gpt_oss")) {
    const Generated ours(model.words({"generate=1"})), file(model.words({path, "generate=1"}));
    EXPECT_LE(largest_difference(ours.logits.at(0), file.logits.at(0)), kRoundedTolerance);
  } else {
    model.expect_golden({path});
  }
}

// By name, since the goldens' folder is not known while tests are being listed.
INSTANTIATE_TEST_SUITE_P(All, FamilyModelTest,
                         ::testing::Values("phi3", "phi3_long", "phi3_short", "mistral", "mixtral", "qwen3",
                                           "qwen3_moe", "qwen3_moe_mixed", "gemma3_text", "gemma3_ring", "gpt_oss",
                                           "gpt_oss_mxfp4", "qwen3_5_text", "qwen3_5_moe_text"),
                         [](const auto& each) { return each.param; });

// As Qwen, Google and Mistral publish them.
TEST(FamiliesModelTest, TheTextModelIsFoundInsideAMultimodalOne) {
  if (device_is_virtual()) GTEST_SKIP() << "its ops are those of the plain folder";
  struct Wrapping {
    const char *name, *type, *prefix, *head, *encoder;
  };
  for (const Wrapping& outer :
       {Wrapping{"qwen3_5_moe_text", "qwen3_5_moe", "model.language_model.", "", "model.visual.blocks.0.norm1.weight"},
        {"gemma3_text", "gemma3", "language_model.model.", "language_model.", "vision_tower.encoder.layers.0.weight"},
        {"mistral", "mistral3", "language_model.model.", "language_model.", "multi_modal_projector.norm.weight"}}) {
    SCOPED_TRACE(outer.name);
    Model model(outer.name);
    std::vector<FileTensor> tensors = model.golden.tensors;
    for (FileTensor& tensor : tensors) {
      tensor.name = tensor.name.starts_with("model.") ? outer.prefix + tensor.name.substr(6) : outer.head + tensor.name;
    }
    tensors.push_back({outer.encoder, 0, {}, "12345678", "I64"});
    tensors.push_back({"mtp.layers.0.input_layernorm.weight", 0, {1}, "1234"});
    const std::string config =
        fmt::format(R"({{"model_type": "{}", "tie_word_embeddings": true, "text_config": {}, "vision_config": {{}}}})",
                    outer.type, model.golden.config);
    model.path = write_model_folder(model.folder, "multimodal", config, tensors, 2);
    model.expect_golden();
  }
}

// Recurrent states, and a ring that decoding goes all the way round, must be brought back for each iteration.
TEST(FamiliesModelTest, EveryPhaseStartsFromTheCachedTokensEachTime) {
  for (const std::string name : {"qwen3_5_text", "gemma3_ring"}) {
    if (device_is_virtual() && name == "gemma3_ring") continue;
    const Model model(name);
    const Words split = {"depth=3", fmt::format("prompt={}", model.golden.prompt - 3)};
    for (Words phase : {Words{"phase=decode"}, {"phase=prefill"}, {"phase=serve", "requests=1"}}) {
      SCOPED_TRACE(name + " " + phase[0]);
      if (device_is_virtual()) phase.emplace_back("generate=2");
      Generated run(overridden(model.words(split), phase));
      if (run.job.max_iterations == 1) run.reset();
      run.iterate();
      expect_tokens(run, model.golden);
    }
  }
}

TEST(FamiliesModelTest, ChunksAndBatchesGiveTheLogitsOfOnePass) {
  if (device_is_virtual()) GTEST_SKIP() << "too large for a virtual card";
  for (const std::string name : {"gemma3_ring", "qwen3_5_moe_text"}) {
    const Model model(name);
    // In chunks of 64 tokens, which go round a ring of 128.
    const Generated whole(model.words({"phase=prefill", "prompt=150"}));
    const Generated chunked(model.words({"phase=prefill", "prompt=150", "batch=32"}));
    EXPECT_GT(chunked.job.steps[0].size(), whole.job.steps[0].size());
    EXPECT_LE(largest_difference(whole.logits.at(0), chunked.logits.at(0)), kLogitTolerance) << name;
  }
}

TEST(FamiliesModelTest, AQuantizedCacheAndSixteenBitsStayNear) {
  const Model model("mistral");
  for (const Words& types : {Words{"cache=q8_0"}, {"cache=q8_0", "dtype=fp16"}}) {
    const Generated run(overridden(model.words({"generate=1"}), types));
    EXPECT_EQ(run.job.graph[run.named("model.layers.0.keys")].dtype, DType::q8_0);
    EXPECT_NEAR(run.logits.at(0).at(model.golden.tokens[0]), model.golden.top_logits[0], kRoundedTolerance);
  }
}

// As that of the trained models does.
TEST(FamiliesModelTest, GemmasResidualMayGrowPastFp16) {
  Model model("gemma3_ring");
  for (FileTensor& tensor : model.golden.tensors) {
    const float gain = 1e6;
    if (tensor.name == "model.layers.1.post_attention_layernorm.weight")
      std::memcpy(tensor.bytes.data(), &gain, sizeof gain);
  }
  model.path = write_model_folder(model.folder, "large", model.golden.config, model.golden.tensors);
  const Generated wide(model.words({"generate=1"})), narrow(model.words({"generate=1", "dtype=fp16"}));
  EXPECT_LE(largest_difference(wide.logits.at(0), narrow.logits.at(0)), kRoundedTolerance);
  const Model usual("gemma3_ring");
  const Generated run(usual.words({"generate=1", "dtype=fp16"}));
  EXPECT_NEAR(run.logits.at(0).at(usual.golden.tokens[0]), usual.golden.top_logits[0], kRoundedTolerance / 10);
}

// For each layer, the experts of all the tokens of one iteration.
std::map<std::string, std::vector<std::int32_t>> chosen_experts(const Generated& run) {
  std::map<std::string, std::vector<std::int32_t>> chosen;
  run.reset();
  for (const RoutineId routine : run.job.steps.at(0)) {
    run.program().run(routine);
    for (const Op& op : run.job.graph.routines[routine].ops) {
      const auto* choice = std::get_if<TopK>(&op);
      for (std::int64_t row = 0; choice != nullptr && row < run.job.graph[choice->ids].rows(); ++row) {
        for (const std::int32_t expert : run.row<std::int32_t>(choice->ids, row))
          chosen[run.job.graph[choice->ids].name].push_back(expert);
      }
    }
  }
  return chosen;
}

// Trained routers are balanced: none of their experts idles, and none takes more than a few times its share.
TEST(FamiliesModelTest, SeededRoutersSpreadTokensOverTheExperts) {
  if (device_is_virtual()) GTEST_SKIP() << "too large for a virtual card";
  constexpr int kExperts = 32, kChosen = 4, kTokens = 128;
  const TemporaryFolder folder;
  for (const std::string family : {R"("qwen3_moe")", R"("qwen3_moe", "tie_word_embeddings": true)", R"("gpt_oss")",
                                   R"("qwen3_5_moe", "linear_num_key_heads": 1, "linear_num_value_heads": 1)"}) {
    const std::string config = fmt::format(
        R"({{"model_type": {}, "hidden_size": 128, "intermediate_size": 32, "moe_intermediate_size": 32, "head_dim": 32,
            "num_hidden_layers": 24, "num_attention_heads": 2, "num_key_value_heads": 1, "vocab_size": 32768,
            "num_experts": {}, "num_experts_per_tok": {}, "norm_topk_prob": true, "shared_expert_intermediate_size": 32}})",
        family, kExperts, kChosen);
    for (const Words& phase : {Words{"phase=prefill", "prompt=128"}, {"generate=128"}}) {
      const auto layers =
          chosen_experts(Generated(overridden({"model=" + folder.write("c.json", config), "dtype=fp32"}, phase)));
      ASSERT_EQ(layers.size(), 24U);
      for (const auto& [layer, experts] : layers) {
        SCOPED_TRACE(fmt::format("{} {} {}", family, phase[0], layer));
        ASSERT_EQ(experts.size(), kTokens * kChosen);
        std::vector<int> loads(kExperts);
        for (const std::int32_t expert : experts) ++loads.at(expert);
        EXPECT_LE(std::ranges::count(loads, 0), 1);
        EXPECT_LE(std::ranges::max(loads), 3 * kTokens * kChosen / kExperts);
      }
    }
  }
}

}  // namespace
}  // namespace gpubench::testing::families
