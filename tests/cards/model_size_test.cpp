#include "cards/model_size.hpp"

#include <gtest/gtest.h>

#include "gpubench/errors.hpp"

namespace gpubench::testing {
namespace {

// The counts are those that the models' makers give.
TEST(ModelSize, CountsTheParametersOfFamiliesThatRunDoesNotTake) {
  const struct {
    const char* config;
    double billions, active, cache_per_token;
  } models[] = {
      {R"({"model_type": "deepseek_v3", "hidden_size": 7168, "intermediate_size": 18432, "moe_intermediate_size": 2048,
          "num_hidden_layers": 61, "first_k_dense_replace": 3, "moe_layer_freq": 1, "n_routed_experts": 256,
          "n_shared_experts": 1, "num_experts_per_tok": 8, "num_attention_heads": 128, "num_key_value_heads": 128,
          "kv_lora_rank": 512, "q_lora_rank": 1536, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128,
          "vocab_size": 129280, "tie_word_embeddings": false})",
       671, 37, 61 * 576 * 2},
      {R"({"model_type": "mixtral", "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32,
          "num_attention_heads": 32, "num_key_value_heads": 8, "num_local_experts": 8, "num_experts_per_tok": 2,
          "sliding_window": null, "vocab_size": 32000})",
       46.7, 12.9, 32 * 4096},
      {R"({"model_type": "gemma3", "vision_config": {"hidden_size": 1152}, "text_config": {"model_type": "gemma3_text",
          "hidden_size": 2560, "intermediate_size": 10240, "num_hidden_layers": 34, "sliding_window": 1024}})",
       3.88, 3.88, 5 * 4096},
      {R"({"model_type": "llama4", "text_config": {"model_type": "llama4_text", "hidden_size": 5120, "head_dim": 128,
          "intermediate_size": 8192, "intermediate_size_mlp": 16384, "num_hidden_layers": 48, "num_attention_heads": 40,
          "num_key_value_heads": 8, "num_local_experts": 16, "num_experts_per_tok": 1, "interleave_moe_layer_step": 1,
          "attention_chunk_size": 8192, "vocab_size": 202048}})",
       108, 16.2, 12 * 4096},
      {R"({"model_type": "dbrx", "d_model": 6144, "n_heads": 48, "n_layers": 40, "vocab_size": 100352,
          "attn_config": {"kv_n_heads": 8},
          "ffn_config": {"ffn_hidden_size": 10752, "moe_num_experts": 16, "moe_top_k": 4}})",
       132, 36, 40 * 4096},
      {R"({"model_type": "qwen", "hidden_size": 4096, "intermediate_size": 22016, "kv_channels": 128,
          "num_attention_heads": 32, "num_hidden_layers": 32, "vocab_size": 151936})",
       7.72, 7.1, 32 * 16384},
      {R"({"model_type": "gpt2", "n_embd": 768, "n_layer": 12, "n_head": 12, "vocab_size": 50257})", 0.124, 0.124,
       12 * 3072},
      {R"({"model_type": "nemotron_h", "hidden_size": 4480, "intermediate_size": 15680, "num_hidden_layers": 56,
          "hybrid_override_pattern": "M-M-M-MM-M-M-M*-M-M-M*-M-M-M-M*-M-M-M-M*-M-MM-M-M-M-M-M-", "head_dim": 128,
          "num_attention_heads": 40, "num_key_value_heads": 8, "mamba_num_heads": 128, "mamba_head_dim": 80,
          "n_groups": 8, "ssm_state_size": 128, "time_step_limit": [0.0, Infinity], "vocab_size": 131072})",
       8.89, 8.3, 4 * 4096}};
  for (const auto& expected : models) {
    const cards::ModelSize model = cards::size_from_config("", expected.config);
    EXPECT_NEAR(model.parameters() / 1e9 / expected.billions, 1, 0.01) << expected.config;
    EXPECT_NEAR(model.active_parameters() / 1e9 / expected.active, 1, 0.02) << expected.config;
    EXPECT_EQ(model.cache_bytes(65537) - model.cache_bytes(65536), expected.cache_per_token) << expected.config;
  }
}

TEST(ModelSize, RefusesWhatGivesNoSize) {
  for (
      const char* config :
      {"[]", "{}", R"({"hidden_size": 64, "num_hidden_layers": 2, "vocab_size": 9})",
       R"({"hidden_size": "64", "num_hidden_layers": 2, "vocab_size": 9, "n_head": 2})",
       R"({"hidden_size": 64, "num_hidden_layers": 1e7, "vocab_size": 9, "n_head": 2})",
       R"({"hidden_size": 64, "n_layer": 2, "vocab_size": 9, "n_head": 2, "num_experts": 4, "num_experts_per_tok": 8})",
       R"({"hidden_size": 64, "n_layer": 2, "vocab_size": 9, "n_head": 2, "moe_primary_experts": 4})",
       R"({"model_type": "bert", "hidden_size": 64, "num_hidden_layers": 2, "vocab_size": 9, "n_head": 2})"}) {
    EXPECT_THROW(cards::size_from_config("", config), BadInput) << config;
  }
}

}  // namespace
}  // namespace gpubench::testing
