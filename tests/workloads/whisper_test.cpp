// The `whisper` workload's parameters, files and counts. Nothing runs here.
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "gpubench/configs.hpp"
#include "gpubench/errors.hpp"
#include "suite/suite.hpp"
#include "tests/support/jobs.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/whisper_files.hpp"

namespace gpubench::testing {
namespace {

using nlohmann::json;

constexpr const char* kConfig = R"({"model_type": "whisper", "d_model": 8, "encoder_layers": 1, "decoder_layers": 2,
    "encoder_attention_heads": 2, "decoder_attention_heads": 1, "encoder_ffn_dim": 6, "decoder_ffn_dim": 4,
    "num_mel_bins": 3, "max_source_positions": 5, "vocab_size": 11})";

std::string refusal(const std::string& words) {
  try {
    case_of("whisper " + words);
  } catch (const BadInput& error) {
    return error.what();
  }
  return "accepted";
}

TEST(WhisperTest, BuiltInShapesAreThePublishedOnes) {
  const json facts = json::parse(std::ifstream(data_path("goldens.json"))).at("facts").at("whisper");
  EXPECT_EQ(std::ranges::count(config_files(), "whisper", &ConfigFile::folder), std::ssize(facts) + 2);
  // As Hugging Face counts their safetensors.
  EXPECT_EQ(job_of("whisper model=small").work.parameters, 241734912);
  EXPECT_EQ(job_of("whisper model=large-v3-turbo").work.parameters, 808878080);
  for (const json& fact : facts) {
    const std::string words = "whisper model=" + fact.at("name").get<std::string>();
    EXPECT_EQ(job_of(words).work.parameters, fact.at("parameters").get<double>());
    const std::string name = case_of(words).params.text("model");
    EXPECT_EQ(json::parse(std::ranges::find(config_files(), name, &ConfigFile::name)->text), fact.at("config"));
  }
}

TEST(WhisperTest, OneCaseHasOneId) {
  for (const char* words : {"whisper", "whisper model=Whisper_Tiny", "whisper audio=30 seed=4"}) {
    EXPECT_EQ(case_of(words).id, "whisper/model=tiny,dtype=fp16,prompt=4,generate=128");
  }
  EXPECT_EQ(case_of("whisper audio=29").id, "whisper/model=tiny,dtype=fp16,audio=29,prompt=4,generate=128");
}

TEST(WhisperTest, AFolderComesBeforeTheLongNameOfAShape) {
  const TemporaryFolder folder;
  write_model_folder(folder, "whisper-tiny", kConfig, seeded_whisper_tensors(kConfig, 1));
  const Case benchmark =
      suite::load_suite({folder.write("suite.yaml", "benchmarks: [{workload: whisper, model: whisper-tiny}]")})
          .cases.at(0);
  EXPECT_EQ(benchmark.path, folder.path("whisper-tiny"));
  EXPECT_EQ(benchmark.params.text("model"), "whisper-tiny");
  EXPECT_TRUE(benchmark.params.text("shape").starts_with("1+2x8-"));
}

TEST(WhisperTest, CountsEachProductOnceAndAttentionAtItsRealLengths) {
  constexpr double kWidth = 384, kSquare = kWidth * kWidth, kSource = 1500, kTokens = 4 + 9;
  constexpr double kConvolutions = 2 * kSource * 3 * 80 * kWidth + kSource * 3 * kSquare;
  constexpr double kEncoderLayer = kSource * (12 * kSquare + 2 * kSource * kWidth);
  constexpr double kDecoderLayer =
      2 * kSource * kSquare + kTokens * (14 * kSquare + 2 * kSource * kWidth + (kTokens + 1) * kWidth);
  const Job job = job_of("whisper prompt=4 generate=10");
  EXPECT_EQ(job.work.flops, 2 * (kConvolutions + 4 * (kEncoderLayer + kDecoderLayer) + 10 * 51865 * kWidth));
  EXPECT_EQ(job.work.tokens, 10);
}

TEST(WhisperTest, TheEncoderAndTheDecoderShareTheMedian) {
  const Job job = job_of("whisper audio=10 generate=3");
  Metrics metrics;
  job.extra_metrics(metrics, {.median_s = 2}, {1, 2, 3, 4});
  EXPECT_EQ(metrics, (Metrics{{"audio_s_per_s", 5}, {"encoder_ms", 500}, {"decoder_tokens_per_s", 2}}));
  EXPECT_EQ(job.steps.at(0).size(), 4);
  EXPECT_EQ(job_of("whisper generate=1").steps.at(0).size(), 2);
}

TEST(WhisperTest, RefusesMoreThanTheModelTakes) {
  EXPECT_EQ(refusal("prompt=4 generate=444"), "accepted");
  EXPECT_CONTAINS(refusal("prompt=4 generate=445"), "prompt + generate is 449, and 'tiny' has room for 448 tokens");
  EXPECT_CONTAINS(refusal("audio=31"), "takes at most 30 s");
}

TEST(WhisperTest, RefusesOtherModelsByName) {
  const TemporaryFolder folder;
  const auto changed = [&](const char* key, const json& value) {
    json config = json::parse(kConfig);
    config[key] = value;
    return refusal("model=" + folder.write("config.json", config.dump()));
  };
  EXPECT_CONTAINS(changed("model_type", "llama"), "'config.json': architecture 'llama' is not supported");
  EXPECT_CONTAINS(changed("activation_function", "relu"), "activation 'relu' is not supported");
  EXPECT_CONTAINS(changed("d_model", nullptr), "'d_model' is missing");
  EXPECT_CONTAINS(changed("decoder_attention_heads", 3), "cannot be split among the decoder's 3 heads");
  EXPECT_CONTAINS(changed("encoder_layers", 0), "'encoder_layers' must be a whole number");
  EXPECT_CONTAINS(refusal("model=" + folder.write("ggml-tiny.bin", "lmgg...")), "name a Hugging Face folder");
  EXPECT_CONTAINS(refusal("model=llama3-8b"), "no built-in name");
  EXPECT_THROW(case_of("llm model=whisper-tiny"), BadInput);
}

TEST(WhisperTest, RefusesAFolderWhoseTensorsAreNotThoseOfItsConfig) {
  const TemporaryFolder folder;
  const auto with = [&](const std::vector<FileTensor>& tensors) {
    return refusal("model=" + write_model_folder(folder, "mine", kConfig, tensors));
  };
  const std::vector<FileTensor> whole = seeded_whisper_tensors(kConfig, 1);
  EXPECT_CONTAINS(with({whole.begin() + 1, whole.end()}), "'mine': tensor 'model.encoder.conv1.weight' is missing");

  std::vector<FileTensor> tensors = whole;
  tensors.front().shape = {8, 9};
  EXPECT_CONTAINS(with(tensors), "is [8, 9], but the model's settings make it [8, 3, 3]");

  tensors = whole;
  tensors.push_back(whole.back());
  tensors.back().name = "model.encoder.layers.0.self_attn.k_proj.bias";
  EXPECT_CONTAINS(with(tensors), "k_proj.bias' has no place");
  tensors.back().name = "proj_out.weight";  // A tied head may be saved too.
  EXPECT_EQ(with(tensors), "accepted");
}

}  // namespace
}  // namespace gpubench::testing
