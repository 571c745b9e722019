// Model files that are odd, unsupported or damaged, and the quantizer that converts them.
#include "tests/support/model_files.hpp"
#include "tests/support/quantized_inputs.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "gpubench/errors.hpp"
#include "gpubench/quantize_block.hpp"
#include "reference/values.hpp"
#include "workloads/files/checkpoint.hpp"
#include "workloads/files/tensor_places.hpp"

namespace gpubench::testing {
namespace {

// A later key replaces an earlier one.
std::string config_with(const std::string& more = "") {
  return fmt::format(R"({{"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1,
      "num_attention_heads": 2, "vocab_size": 3{}{}}})",
                     more.empty() ? "" : ", ", more);
}

class ModelFilesTest : public ::testing::Test {
 protected:
  static std::string refusal(const std::string& path, std::vector<std::string> words = {}) {
    words.push_back("model=" + path);
    try {
      llm_case(words);
    } catch (const BadInput& error) {
      return error.what();
    }
    return "accepted";
  }

  std::string config_refusal(const std::string& more, const std::vector<std::string>& words = {}) const {
    return refusal(folder_.write("config.json", config_with(more)), words);
  }

  std::string gguf_refusal(const std::function<void(GgufFile&)>& change) const {
    GgufFile file = seeded_gguf(config_with(), 1, "q4_0");
    change(file);
    return refusal(folder_.write("tiny.gguf", file.bytes()));
  }

  std::string setting_refusal(const std::string& key, const Value& value) const {
    return gguf_refusal([&](GgufFile& file) { file.settings[key] = value; });
  }

  std::string write_folder(const std::string& name, std::size_t shards = 1) const {
    return write_model_folder(folder_, name, config_with(), tensors_, shards);
  }

  TemporaryFolder folder_;
  std::vector<FileTensor> tensors_ = seeded_tensors(config_with(), 1);
};

TEST_F(ModelFilesTest, AConfigMayBeSavedByAnyEditor) {
  const std::string clean = workloads::checkpoint_from_config(config_with()).fingerprint;
  EXPECT_EQ(workloads::checkpoint_from_config("\xEF\xBB\xBF\r\n" + config_with() + "\r\n\r\n").fingerprint, clean);
  EXPECT_EQ(workloads::checkpoint_from_config(config_with(R"("head_dim": null, "rope_scaling": null)")).fingerprint,
            clean);
  std::string little = "\xFF\xFE", big = "\xFE\xFF";
  for (const char letter : config_with()) {
    little += {letter, '\0'};
    big += {'\0', letter};
  }
  for (const std::string& text : {little, big}) {
    EXPECT_EQ(llm_case({"model=" + folder_.write("wide.json", text)}).params.text("shape"), clean);
  }
  EXPECT_CONTAINS(refusal(folder_.write("wide.json", little + "x")), "'wide.json': its UTF-16 text cannot be read");
}

TEST_F(ModelFilesTest, WhatAConfigAsksForIsComputedOrRefusedByName) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"("model_type": "gemma2")", "architecture 'gemma2' is not supported"},
      {R"("model_type": "\u001b[2J")", R"('\x1b[2J')"},
      {R"("hidden_act": "gelu")", "activation 'gelu'"},
      {R"("rope_scaling": {"type": "yarn", "factor": 4})", "YaRN needs"},
      {R"("model_type": "gemma2")", "give its GGUF file with engine=llama.cpp"},
      {R"("model_type": "gemma3_text", "final_logit_softcapping": 30)", "'final_logit_softcapping' is not supported"},
      {R"("model_type": "mixtral", "num_key_value_heads": 1, "num_local_experts": 1)", "'num_experts_per_tok' must be"},
      {R"("model_type": "phi3", "layer_types": ["sliding_attention"])", "but no window"},
      {R"("model_type": "phi3", "layer_types": ["linear_attention"])", "layer type 'linear_attention'"},
      {R"("model_type": "phi3", "rope_scaling": {"type": "longrope", "short_factor": [1]})", "must hold 8 values"},
      {R"("text_config": {"model_type": "qwen3"})", "'text_config.hidden_size' is missing"},
      {R"("rope_parameters": {"rope_type": "dynamic"})", "RoPE scaling 'dynamic'"},
      {R"("rope_scaling": {"rope_type": "llama3", "factor": 8})", "'rope_scaling.low_freq_factor' is missing"},
      {R"("partial_rotary_factor": 0.5)", "partial_rotary_factor"},
      {R"("hidden_size": null)", "'hidden_size' is missing"},
      {R"("hidden_size": "32")", "'hidden_size' must be a whole number"},
      {R"("num_hidden_layers": 1000000000)", "from 1 to 1024"},
      {R"("num_attention_heads": 0)", "'num_attention_heads' must be"},
      {R"("num_attention_heads": 3)", "cannot be split among 3"},
      {R"("num_key_value_heads": 4)", "among 4 key-value heads"},
      {R"("head_dim": 7)", "must be even"},
      {R"("rms_norm_eps": -1)", "'rms_norm_eps' must be a number above zero"},
      {R"("rope_theta": 1e999)", "not valid JSON"},
      {R"("tie_word_embeddings": 1)", "must be true or false"}};
  for (const auto& [setting, message] : cases) EXPECT_CONTAINS(config_refusal(setting), message);
}

TEST_F(ModelFilesTest, AWindowHasTheDefaultsOfTransformers) {
  const auto window = [](const std::string& more) {
    return workloads::checkpoint_from_config(config_with(more)).config.window;
  };
  const std::string mistral = R"("model_type": "mistral", "num_key_value_heads": 1)";
  EXPECT_EQ(window(mistral), 4096);
  EXPECT_EQ(window(mistral + R"(, "sliding_window": null)"), 0);
  EXPECT_EQ(window(R"("model_type": "qwen2", "sliding_window": 9, "max_window_layers": 0)"), 0);
  EXPECT_EQ(window(R"("model_type": "qwen2", "use_sliding_window": true, "sliding_window": 9)"), 0);
  EXPECT_EQ(window(R"("model_type": "qwen2", "use_sliding_window": true, "sliding_window": 9, "max_window_layers": 0)"),
            9);
}

TEST_F(ModelFilesTest, AContextThatChangesTheModelIsRefused) {
  const std::string ministral = R"("model_type": "ministral3", "num_key_value_heads": 1,
      "rope_parameters": {"rope_type": "yarn", "factor": 16, "original_max_position_embeddings": 128})";
  EXPECT_EQ(config_refusal(ministral), "accepted");
  EXPECT_CONTAINS(config_refusal(ministral, {"depth=1"}), "up to a context of 128 tokens, not 129");
}

TEST_F(ModelFilesTest, WeightsDefaultToTheFilesAndOnlyRealOnesConvert) {
  const std::string mixed = folder_.write("M.GGUF", seeded_gguf(config_with(), 1, "q4_k_m").bytes());
  EXPECT_EQ(llm_case({"model=" + mixed}).params.text("weights"), "q4_k_m");
  EXPECT_EQ(refusal(mixed, {"weights=q4_k_m"}), "accepted");
  EXPECT_CONTAINS(refusal(mixed, {"weights=fp16"}), "'M.GGUF' is quantized as q4_k_m and cannot become fp16");
  const std::string blob = folder_.write("sha256-0a1b", seeded_gguf(config_with(), 1, "q4_0").bytes());
  EXPECT_EQ(llm_case({"model=" + blob}).params.text("weights"), "q4_0");

  const Case real = llm_case({"model=" + write_folder("tiny") + "/"});
  EXPECT_EQ(real.params.text("model"), "tiny");
  EXPECT_EQ(real.params.text("weights"), "fp32");
  EXPECT_EQ(refusal(real.path, {"weights=q8_0"}), "accepted");
}

TEST_F(ModelFilesTest, AGgufFileIsCheckedAgainstItself) {
  EXPECT_CONTAINS(setting_refusal("general.architecture", "gemma2"), "architecture 'gemma2' is not supported");
  EXPECT_CONTAINS(setting_refusal("llama.expert_count", std::int64_t{8}), "'llama.expert_used_count' is missing");
  EXPECT_CONTAINS(setting_refusal("llama.rope.scaling.type", "other"), "RoPE scaling 'other'");
  EXPECT_CONTAINS(setting_refusal("llama.rope.dimension_count", std::int64_t{8}), "rope.dimension_count");
  EXPECT_CONTAINS(setting_refusal("split.count", std::int64_t{2}), "one of 2 parts");
  EXPECT_CONTAINS(setting_refusal("general.alignment", std::int64_t{0}), "general.alignment");
  EXPECT_CONTAINS(setting_refusal("llama.block_count", std::int64_t{2}), "'blk.1.attn_norm.weight' is missing");
  EXPECT_CONTAINS(setting_refusal("llama.feed_forward_length", std::int64_t{64}),
                  "is [32, 32], but the model's settings make it [64, 32]");

  const std::string name = "blk.0.ffn_up.weight";
  EXPECT_CONTAINS(gguf_refusal([&](GgufFile& file) { file.tensor(name).gguf_type = 16; }), "has type iq2_xxs");
  EXPECT_CONTAINS(gguf_refusal([&](GgufFile& file) { file.tensor(name).gguf_type = 999; }), "type number 999");
  EXPECT_CONTAINS(gguf_refusal([&](GgufFile& file) { file.tensor(name).gguf_type = 12; }),
                  "whole number of q4_k blocks");
  EXPECT_CONTAINS(gguf_refusal([&](GgufFile& file) { file.tensor(name).bytes.clear(); }), "overlap");
  EXPECT_CONTAINS(gguf_refusal([&](GgufFile& file) {
                    file.tensor(name).shape = {1L << 62, 1L << 62};
                  }),
                  "past its end");
  EXPECT_CONTAINS(gguf_refusal([&](GgufFile& file) { file.tensor(name).shape[0] = 0; }), "impossible shape");
  EXPECT_CONTAINS(gguf_refusal([&](GgufFile& file) { file.tensors.push_back(file.tensor(name)); }), "appears twice");
  EXPECT_CONTAINS(gguf_refusal([](GgufFile& file) {
                    file.tensors.push_back({"blk.0.attn_q_norm.weight", 0, {1}, "1234"});
                  }),
                  "'blk.0.attn_q_norm.weight' has no place");
  EXPECT_CONTAINS(gguf_refusal([](GgufFile& file) { file.tensor("output_norm.weight").gguf_type = 8; }),
                  "only matrices");
  EXPECT_CONTAINS(gguf_refusal([](GgufFile& file) { file.tensor("rope_freqs.weight").bytes.assign(32, 0); }),
                  "above zero");
}

TEST_F(ModelFilesTest, AFolderIsCheckedAgainstItsConfig) {
  const std::string path = write_folder("tiny", 2);
  EXPECT_EQ(refusal(path), "accepted");
  std::filesystem::remove(path + "/model-00002-of-00002.safetensors");
  EXPECT_CONTAINS(refusal(path), "'tiny': 'model-00002-of-00002.safetensors': cannot be read");
  folder_.write("tiny/model.safetensors.index.json", R"({"weight_map": {"a": "../config.json"}})");
  EXPECT_CONTAINS(refusal(path), "own folder");
  std::filesystem::remove(path + "/model.safetensors.index.json");
  EXPECT_CONTAINS(refusal(path), "name its config.json instead");

  const std::string whole = folder_.write("tiny/model.safetensors", safetensors_bytes(tensors_, "F8_E4M3"));
  EXPECT_CONTAINS(refusal(path), "type 'F8_E4M3'");
  EXPECT_CONTAINS(refusal(whole), "name the folder");
  folder_.write("tiny/model.safetensors", safetensors_bytes(tensors_, "F16"));
  EXPECT_CONTAINS(refusal(path), "wrong 'data_offsets'");
  folder_.write("tiny/model.safetensors", "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_CONTAINS(refusal(path), "git lfs pull");

  tensors_.push_back({"model.layers.0.self_attn.rotary_emb.inv_freq", 0, {1}, "1234"});
  EXPECT_EQ(refusal(write_folder("tiny")), "accepted");
  folder_.write("tiny/config.json", config_with(R"("tie_word_embeddings": true)"));
  EXPECT_EQ(refusal(path), "accepted");
  folder_.write("tiny/config.json", config_with(R"("vocab_size": 4)"));
  EXPECT_CONTAINS(refusal(path), "'model.embed_tokens.weight' is [3, 32]");
}

TEST_F(ModelFilesTest, ASoundFolderThatIsNotReadIsPointedToLlamaCpp) {
  folder_.write("pickled/config.json", config_with());
  folder_.write("pickled/pytorch_model.bin", "PK");
  EXPECT_CONTAINS(refusal(folder_.path("pickled")), "engine=llama.cpp");
  tensors_.back() = {tensors_.back().name + "_packed", 0, {4}, "1234", "U8"};
  const std::string config = config_with(R"("quantization_config": {"quant_method": "compressed-tensors"})");
  EXPECT_CONTAINS(refusal(write_model_folder(folder_, "packed", config, tensors_)),
                  "quantization by 'compressed-tensors' is not supported. To run it");
}

TEST_F(ModelFilesTest, AFileThatEndsWithinATensorThatIsNotReadIsTruncatedToo) {
  tensors_.push_back({"mtp.fc.weight", 0, {2}, "12345678"});
  const std::string path = write_folder("tiny");
  EXPECT_EQ(refusal(path), "accepted");
  const std::string bytes = folder_.read("tiny/model.safetensors");
  folder_.write("tiny/model.safetensors", bytes.substr(0, bytes.size() - 1));
  EXPECT_CONTAINS(refusal(path), "'mtp.fc.weight' runs past its end");
}

TEST_F(ModelFilesTest, OllamasLayoutsGiveTheSameModels) {
  const auto expect_same = [&](const GgufFile& usual, const GgufFile& ollamas) {
    const workloads::Checkpoint one = workloads::open_checkpoint(folder_.write("usual.gguf", usual.bytes()));
    const workloads::Checkpoint other = workloads::open_checkpoint(folder_.write("blob", ollamas.bytes()));
    ASSERT_EQ(one.weights.size(), other.weights.size());
    for (std::size_t i = 0; i < one.weights.size(); ++i) EXPECT_EQ(weight_rows(one, i), weight_rows(other, i));
    EXPECT_EQ(one.config.epsilon, other.config.epsilon);
    EXPECT_EQ(one.config.rope.scale, other.config.rope.scale);
    EXPECT_EQ(one.config.rope.frequencies, other.config.rope.frequencies);
    EXPECT_EQ(one.config.sliding_rope.frequencies, other.config.sliding_rope.frequencies);
  };
  const auto gguf_of = [](const std::string& more, const std::string& name, const std::map<std::string, Value>& own) {
    const GgufFile seeded = seeded_gguf(config_with(more), 1);
    GgufFile file{.tensors = {seeded.tensors.begin() + 1, seeded.tensors.end()}};  // Without RoPE's divisors.
    for (const auto& [key, value] : seeded.settings) file.settings[workloads::renamed(key, "llama", name)] = value;
    file.settings["general.architecture"] = name;
    for (FileTensor& tensor : file.tensors) {
      if (!contains(tensor.name, "_exps.")) continue;
      tensor.shape[0] /= 4;
      tensor.shape.insert(tensor.shape.begin(), 4);
    }
    for (const auto& [key, value] : own) file.settings[fmt::format("{}.{}", name, key)] = value;
    return file;
  };
  const GgufFile gemma = gguf_of(R"("model_type": "gemma3_text", "num_key_value_heads": 1)", "gemma3",
                                 {{"context_length", 131072L}, {"rope.freq_base", 1e6}, {"rope.scaling.factor", 8.0}});
  GgufFile blob = gemma;
  std::erase_if(blob.settings, [](const auto& entry) {
    return entry.first.starts_with("gemma3.rope.") || entry.first.ends_with("epsilon");
  });
  expect_same(gemma, blob);

  const std::string config = R"("model_type": "gpt_oss", "num_key_value_heads": 1, "num_local_experts": 4)";
  std::map<std::string, Value> own{{"expert_count", 4L},
                                   {"expert_used_count", 4L},
                                   {"attention.sliding_window", 128L},
                                   {"rope.scaling.factor", 32.0},
                                   {"rope.scaling.original_context_length", 4096L}};
  blob = gguf_of(config, "gptoss", own);
  own["rope.scaling.type"] = "yarn";
  GgufFile oss = gguf_of(config, "gpt-oss", own);
  for (FileTensor& tensor : oss.tensors)
    tensor.name = workloads::renamed(tensor.name, "ffn_norm", "post_attention_norm");
  for (FileTensor& tensor : blob.tensors) {
    tensor.name = workloads::renamed(tensor.name, "post_attention_norm", "ffn_norm");
    tensor.name = workloads::renamed(tensor.name, "attn_output", "attn_out");
    tensor.name = workloads::renamed(tensor.name, "attn_sinks.weight", "attn_sinks");
  }
  expect_same(oss, blob);
}

TEST_F(ModelFilesTest, WhatIsNoModelIsRefusedWithoutItsFolder) {
  ASSERT_EQ(mkfifo(folder_.path("pipe.gguf").c_str(), 0600), 0);
  const std::vector<std::pair<std::string, std::string>> cases = {
      {folder_.path("pipe.gguf"), "not a regular file"},
      {folder_.path("absent.gguf"), "No such file"},
      {folder_.write("empty.gguf", ""), "is empty"},
      {folder_.write("page.gguf", "<html></html>"), "not a GGUF file"},
      {folder_.write("list.json", "[]"), "JSON object"},
      {folder_.write("deep.json", std::string(100000, '[')), "nested"},
      {folder_.path(), "neither a config.json nor a GGUF file"}};
  for (const auto& [path, message] : cases) {
    try {
      workloads::open_checkpoint(path);
      ADD_FAILURE() << path;
    } catch (const BadInput& error) {
      EXPECT_CONTAINS(error.what(), message);
      EXPECT_FALSE(contains(error.what(), folder_.path())) << error.what();
    }
  }
}

// Gives the bytes of each tensor, or of each weight's last row.
using Reader = std::function<std::vector<std::string_view>(std::string_view)>;

// Any exception but BadInput fails the test, as does a tensor that is not all inside the file.
bool accepts(const Reader& read, const std::string& contents) {
  const std::vector<char> file(contents.begin(), contents.end());  // Exactly its size, for sanitizers.
  try {
    for (const std::string_view bytes : read({file.data(), file.size()})) {
      EXPECT_TRUE(bytes.data() >= file.data() && bytes.end() <= file.data() + file.size());
    }
    return true;
  } catch (const BadInput&) {
    return false;
  }
}

std::vector<std::string_view> last_rows(const workloads::Checkpoint& model) {
  std::vector<std::string_view> rows;
  std::string unused;
  for (std::size_t i = 0; i < model.stored.size(); ++i) {
    rows.emplace_back(model.stored[i].row(model.weights[i].rows() - 1, unused),
                      workloads::stored_bytes(model.stored[i].dtype, model.weights[i].columns()));
  }
  return rows;
}

void expect_robust(const Reader& read, const std::string& intact) {
  constexpr std::size_t kHeader = 1300;
  ASSERT_TRUE(accepts(read, intact));
  for (std::size_t size = 0; size < intact.size(); size += size < kHeader ? 1 : 97) {
    ASSERT_FALSE(accepts(read, intact.substr(0, size))) << size;
  }
  std::mt19937 random(1);
  const std::vector<std::string> patches = {std::string(8, '\xFF'), std::string(4, '\0'), "\xFF\xFF\xFF\x7F", "9", "-"};
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string mutant = intact;
    for (int change = 0; change <= round % 3; ++change) {
      const std::string patch =
          random() % 2 == 0 ? patches[random() % patches.size()] : std::string(1, static_cast<char>(random()));
      mutant.replace(random() % std::min(kHeader, intact.size()), patch.size(), patch);
    }
    refused += accepts(read, mutant) ? 0 : 1;
  }
  EXPECT_GT(refused, 1500);
}

TEST_F(ModelFilesTest, TruncatedAndMutatedFilesAreRefusedOrSound) {
  expect_robust([](std::string_view file) { return last_rows(workloads::checkpoint_from_gguf(file)); },
                seeded_gguf(config_with(), 1, "q4_0").bytes());
  expect_robust([](std::string_view file) { return last_rows(workloads::checkpoint_from_config(file)); },
                config_with());
  expect_robust(
      [](std::string_view file) {
        std::vector<std::string_view> tensors;
        for (const auto& [name, tensor] : workloads::read_safetensors(file)) tensors.push_back(tensor.bytes);
        return tensors;
      },
      safetensors_bytes(tensors_));
}

TEST(QuantizeBlockTest, EveryValueIsWithinOneStep) {
  constexpr int kColumns = 512;
  // The narrow values need subnormal scales.
  const std::vector<Seeded> inputs = {
      {1}, {2, 1e-3}, {3, 500}, {4, 0.1, 1}, {5, 0.1, -1}, Seeded::constant(0), Seeded::constant(-3)};
  for (const DType type : kQuantizedTypes) {
    for (const Seeded& values : inputs) {
      const int weights = block_format(type).weights;
      std::vector<std::uint8_t> row(row_bytes(type, kColumns), 0xFF);
      for (int block = 0; block < kColumns / weights; ++block) {
        quantize_block(type, row.data(), kColumns, block, [&](int i) { return values.real(block * weights + i); });
      }
      for (int column = 0; column < kColumns; ++column) {
        ASSERT_NEAR(reference::decode_quantized(type, std::as_bytes(std::span(row)).data(), kColumns, column),
                    values.real(column), 2 * (values.scale + std::abs(values.shift)) / levels_of(type))
            << name_of(type) << " " << values.key;
      }
    }
  }
}

}  // namespace
}  // namespace gpubench::testing
