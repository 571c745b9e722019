#include <fmt/format.h>

#include "tests/plan/commands.hpp"

namespace gpubench::testing {
namespace {

// A GGUF file's header, with none of its data.
class HeaderOnly {
 public:
  void set(const std::string& key, std::uint32_t value) { add_setting(key, bytes_of(4U) + bytes_of(value)); }
  void set(const std::string& key, const std::string& value) { add_setting(key, bytes_of(8U) + text_of(value)); }
  void add(const std::string& name, std::uint32_t type, const std::vector<std::uint64_t>& shape) {
    tensors_ += text_of(name) + bytes_of(static_cast<std::uint32_t>(shape.size()));
    for (const std::uint64_t size : shape) tensors_ += bytes_of(size);
    tensors_ += bytes_of(type) + bytes_of(std::uint64_t{0});
    ++tensor_count_;
  }
  std::string bytes() const {
    return "GGUF" + bytes_of(3U) + bytes_of(tensor_count_) + bytes_of(setting_count_) + settings_ + tensors_;
  }

 private:
  template <class T>
  static std::string bytes_of(T value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
  }
  static std::string text_of(const std::string& text) { return bytes_of(std::uint64_t{text.size()}) + text; }
  void add_setting(const std::string& key, const std::string& value) {
    settings_ += text_of(key) + value;
    ++setting_count_;
  }

  std::string settings_, tensors_;
  std::uint64_t setting_count_ = 0, tensor_count_ = 0;
};

constexpr std::uint32_t kQ8 = 8, kIq2xxs = 16;  // 34 bytes for 32 weights, and 66 for 256.

TEST(PlanModels, AreSizedFromTheHeadersOfAGgufFileInParts) {
  HeaderOnly first, second;
  first.set("general.architecture", "novel");
  first.set("split.count", 2);
  for (const auto& [key, value] : {std::pair{"block_count", 4U},
                                   {"embedding_length", 1024U},
                                   {"attention.head_count", 8U},
                                   {"attention.head_count_kv", 2U},
                                   {"attention.sliding_window", 512U},
                                   {"attention.sliding_window_pattern", 2U},
                                   {"expert_count", 16U},
                                   {"expert_used_count", 2U},
                                   {"ssm.inner_size", 2048U},
                                   {"ssm.state_size", 16U}}) {
    first.set(fmt::format("novel.{}", key), value);
  }
  first.add("token_embd.weight", kQ8, {1024, 1000});
  for (int layer = 0; layer < 4; ++layer) {
    first.add(fmt::format("blk.{}.{}.weight", layer, layer < 3 ? "attn_output" : "ssm_out"), kQ8, {1024, 1024});
    second.add(fmt::format("blk.{}.ffn_up_exps.weight", layer), kIq2xxs, {1024, 512, 16});
  }
  const TemporaryFolder folder;
  const std::string path = folder.write("novel-00001-of-00002.gguf", first.bytes());
  expect_refused({"p40", "--model", path}, "novel-00002-of-00002.gguf");

  const io::Json model =
      plan_json({"p40", "--model", folder.write("novel-00002-of-00002.gguf", second.bytes())})["models"][0];
  constexpr int kDense = 1024 * (1000 + 4 * 1024), kExperts = 4 * 1024 * 512 * 16;
  EXPECT_EQ(model["model"], "novel");
  EXPECT_EQ(model["weights"], "iq2_xxs");
  EXPECT_EQ(model["parameters"], kDense + kExperts);
  EXPECT_EQ(model["active_parameters"], kDense + kExperts / 8);
  EXPECT_EQ(model["weight_bytes"], kDense / 32 * 34 + kExperts / 256 * 66);
  // Layers 0 and 2 keep their window and a batch, layer 1 all, and layer 3 its state.
  EXPECT_EQ(model["cache_bytes"], 1024 * (2 * 1024 + 8192) + 4 * 2048 * 16);

  expect_refused({"p40", "--model", folder.write("cut.gguf", first.bytes().substr(0, 200))}, "truncated");
  expect_refused({"p40", "--model", folder.write("renamed.gguf", first.bytes())}, "one part of several");
}

TEST(PlanModels, ComeFromAConfigOrALooseNameAndSayWhatWasAssumed) {
  const TemporaryFolder folder;
  const std::string path = folder.write("new.json",
                                        "\xEF\xBB\xBF"
                                        R"({"model_type": "novel", "hidden_size": 1024, "num_hidden_layers": 8,
                                                        "num_attention_heads": 8, "vocab_size": 1000})");
  EXPECT_CONTAINS(run_plan({"p40", "--model", path}).out, "Assumed of new: its MLPs are four times as wide");
  const io::Json models = plan_json({"p40", "--model", "Llama 3.3 70B", "--model", "google/gemma-3-27b-it", "--model",
                                     "gpt-oss-20b", "--weights", "Q8_0"})["models"];
  EXPECT_EQ(models[0]["model"], "llama3-70b");
  EXPECT_EQ(models[1]["weights"], "q8_0");
  EXPECT_EQ(models[2]["weights"], "mxfp4");
  expect_refused({"p40", "--model", "qwen3-31b"}, "did you mean");
  expect_refused({"p40", "--model", "qwen3-8b", "--weights", "q4_k_x"}, "did you mean");
  expect_refused({"p40", "--model", folder.write("bad.json", "{\"hidden_size\": 8}")}, "num_hidden_layers");
}

}  // namespace
}  // namespace gpubench::testing
