// The families beyond Llama: their sizes, counts, caches and splits. Nothing runs here.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "gpubench/configs.hpp"
#include "gpubench/errors.hpp"
#include "graph/cost.hpp"
#include "graph/memory_plan.hpp"
#include "tests/support/family_goldens.hpp"
#include "workloads/llm_case.hpp"
#include "workloads/models/decoder_cost.hpp"

namespace gpubench::testing::families {
namespace {

using Words = std::vector<std::string>;

Job job_with(const Words& words) { return llm_job(llm_case(words)); }

workloads::Checkpoint model_with(const Words& words) {
  decltype(Job::notes) notes;
  return workloads::prepare_llm_model(llm_case(words), notes);
}

std::string type_in(const workloads::Checkpoint& model, const std::string& gguf_name) {
  const auto found = std::ranges::find(model.weights, gguf_name + ".weight", &workloads::DecoderWeight::gguf_name);
  return std::string(name_of(model.weights.at(found - model.weights.begin()).dtype));
}

const Tensor& tensor_in(const Job& job, const std::string& name) {
  return job.graph.tensors.at(std::ranges::find(job.graph.tensors, name, &Tensor::name) - job.graph.tensors.begin());
}

// As llama-bench prints them, in tables that llama.cpp's benches/ folder and its users have published.
TEST(Families, BuiltInShapesHaveThePublishedSizes) {
  struct Published {
    std::string model, weights;
    double billions = 0, gib = 0;
  };
  const std::vector<Published> sizes = {
      {"qwen3-8b", "q4_k_m", 8.19, 4.68},       {"qwen3-14b", "q4_k_m", 14.77, 8.38},
      {"qwen3-32b", "q4_k_m", 32.76, 18.40},    {"qwen3-30b-a3b", "q4_k_m", 30.53, 17.28},
      {"qwen3-30b-a3b", "q8_0", 30.53, 30.25},  {"gpt-oss-20b", "mxfp4", 20.91, 11.27},
      {"gpt-oss-120b", "mxfp4", 116.83, 59.02}, {"gemma3-27b", "q4_k_m", 27.01, 15.40},
      {"qwen3.6-27b", "q4_k_m", 26.90, 15.40},  {"qwen3.6-35b-a3b", "q4_k_m", 34.66, 19.70}};
  for (const Published& published : sizes) {
    const workloads::Checkpoint model = model_with({"model=" + published.model, "weights=" + published.weights});
    EXPECT_NEAR(workloads::parameter_count(model.weights) / 1e9, published.billions, 0.005) << published.model;
    EXPECT_NEAR(static_cast<double>(workloads::weight_bytes(model.weights)) / 0x1p30, published.gib, 0.01)
        << published.model;
  }
  EXPECT_EQ(llm_case({"model=gpt-oss-20b"}).params.text("weights"), "mxfp4");
}

TEST(Families, TheMixesFollowLlamaCpp) {
  const auto types = [](const Words& words, const Words& names) {
    const workloads::Checkpoint model = model_with(words);
    std::string all;
    for (const std::string& name : names) all += type_in(model, name) + " ";
    return all;
  };
  const Words dense = {"blk.0.attn_q",   "blk.0.attn_v",   "blk.4.attn_v", "blk.4.attn_output",
                       "blk.0.ffn_down", "blk.4.ffn_down", "output"};
  EXPECT_EQ(types({"model=llama3-8b", "weights=q5_k_m"}, dense), "q5_k q6_k q5_k q5_k q6_k q5_k q6_k ");
  EXPECT_EQ(types({"model=llama3-8b", "weights=q3_k_m"}, dense), "q3_k q5_k q4_k q4_k q5_k q4_k q6_k ");
  EXPECT_EQ(types({"model=llama3-8b", "weights=iq4_xs"}, dense), "iq4_xs q5_k q5_k iq4_xs q5_k iq4_xs q6_k ");
  EXPECT_EQ(types({"model=llama3-8b", "weights=mxfp4"}, dense), "q8_0 q8_0 q8_0 q8_0 mxfp4 mxfp4 q8_0 ");
  EXPECT_EQ(types({"model=qwen3.6-35b-a3b", "weights=mxfp4"},
                  {"blk.0.ffn_up_exps", "blk.0.ffn_up_shexp", "blk.0.ffn_gate_inp", "blk.0.ssm_conv1d"}),
            "mxfp4 q8_0 fp32 fp32 ");
  for (const auto& [mix, fallback] : {std::pair{"q5_k_m", "q5_1"}, {"q3_k_m", "q4_0"}, {"iq4_xs", "iq4_nl"}}) {
    EXPECT_EQ(type_in(model_with({"model=smollm2-135m", fmt::format("weights={}", mix)}), "blk.0.attn_q"), fallback);
  }
}

TEST(Families, OnlyTheChosenExpertsCount) {
  constexpr double kExpert = 48 * 3 * 2048.0 * 768, kAttention = 48 * 2048.0 * (2 * 4096 + 2 * 512);
  constexpr double kRouters = 48 * 128 * 2048.0, kHead = 151936 * 2048.0, kNorms = 97 * 2048 + 96 * 128;
  const Job token = job_with({"model=qwen3-30b-a3b", "generate=1"});
  EXPECT_EQ(token.work.flops, 2 * (8 * kExpert + kAttention + kRouters + kHead) + 48 * 4 * 4096);
  const double others = 2 * (kAttention + kHead) + 4 * (kRouters + kNorms), own = 2 * (2048 + 48 * 2 * 512);
  EXPECT_DOUBLE_EQ(*token.work.bytes, 2 * 8 * kExpert + others + own);
  // Two tokens share half an expert on average, and a prompt reads them all.
  EXPECT_DOUBLE_EQ(*job_with({"model=qwen3-30b-a3b", "generate=1", "batch=2"}).work.bytes,
                   2 * 15.5 * kExpert + others + 2 * own);
  EXPECT_NEAR(*job_with({"model=qwen3-30b-a3b", "phase=prefill"}).work.bytes, 2 * 128 * kExpert + others + 512 * own,
              1);
}

TEST(Families, WorkIsWhatTheOpsCount) {
  for (const ConfigFile& file : config_files()) {
    if (file.folder != "models") continue;
    const Job job = job_with({fmt::format("model={}", file.name), "weights=q4_k_m", "depth=2000", "generate=1"});
    const graph::Cost ops = graph::cost_of(job.graph, job.steps[0].back());
    EXPECT_NEAR(*job.work.flops / ops.flops, 1, 0.001) << file.name;
    EXPECT_NEAR(*job.work.bytes / ops.bytes, 1, 0.02) << file.name;
  }
}

TEST(Families, AWindowBoundsItsCacheAndItsWork) {
  const Job near = job_with({"model=gpt-oss-20b", "depth=30000"}), far = job_with({"model=gpt-oss-20b", "depth=60000"});
  EXPECT_EQ(tensor_in(far, "model.layers.0.keys").shape[2], 128 + 2048);
  EXPECT_EQ(tensor_in(far, "model.layers.1.keys").shape[2], 60128);
  EXPECT_EQ(*far.work.bytes - *near.work.bytes, 128.0 * 30000 * 12 * 2 * 512 * 2);
  EXPECT_GT(far.max_iterations, 1);  // Nothing has to be saved while the new tokens fit in the ring.
  EXPECT_EQ(job_with({"model=gpt-oss-20b", "depth=30000", "generate=3000"}).max_iterations, 1);
}

TEST(Families, TheCacheHasATypeOfItsOwn) {
  const Words words = {"model=llama3-8b", "depth=1000", "generate=1"},
              quantized = {words[0], words[1], words[2], "cache=q8_0"};
  EXPECT_EQ(*job_with(words).work.bytes - *job_with(quantized).work.bytes, 1001 * 32 * 2 * 1024 * (2 - 34.0 / 32));
  EXPECT_EQ(llm_case({"cache=fp16"}).id, llm_case({}).id);
  EXPECT_NE(llm_case({"cache=q8_0"}).id, llm_case({}).id);
  EXPECT_THROW(job_with({"cache=fp16", "dtype=fp32"}), Unsupported);
  const TemporaryFolder folder;
  EXPECT_THROW(job_with({"model=" + folder.write("c.json", family_golden("phi3").config), "cache=q8_0"}), Unsupported);
}

TEST(Families, WhatDoesNotFitIsToldWhatWould) {
  const auto advice = [](const Words& words, std::int64_t gib, bool works_alone = false) {
    const Job job = llm_job(llm_case(words), {.id = "cuda:0", .capabilities = {.works_alone = works_alone}});
    const std::int64_t needed = graph::plan_memory(job.graph).device_bytes;
    return job.what_would_fit(needed, needed - (gib << 30));
  };
  EXPECT_EQ(advice({"model=llama3-70b"}, 24), "weights=q4_k_m with gpus=2, or gpus=6");
  EXPECT_EQ(advice({"model=llama3-70b", "weights=q4_k_m"}, 24, true), "gpus=2 engine=llama.cpp");
  EXPECT_EQ(advice({"model=qwen3-32b", "weights=q8_0"}, 24), "weights=q5_k_m, or gpus=2");
  EXPECT_EQ(advice({"model=qwen3-32b", "weights=q4_k_m", "depth=12000", "batch=2"}, 24),
            "weights=iq4_xs, or cache=q8_0, or a context (depth + prompt + generate) of 8192, or batch=1, or gpus=2");
}

// Gemma's published config leaves out all that has its default, and in transformers 4 it had other keys.
TEST(Families, APublishedConfigGivesTheBuiltInShape) {
  const workloads::DecoderConfig config = workloads::checkpoint_from_config(R"({"model_type": "gemma3", "text_config": {
      "head_dim": 128, "hidden_size": 5376, "intermediate_size": 21504, "model_type": "gemma3_text",
      "num_attention_heads": 32, "num_hidden_layers": 62, "num_key_value_heads": 16, "query_pre_attn_scalar": 168,
      "rope_scaling": {"factor": 8.0, "rope_type": "linear"}, "sliding_window": 1024}})")
                                              .config;
  const workloads::DecoderConfig builtin = model_with({"model=gemma3-27b"}).config;
  EXPECT_EQ(config.mixers, builtin.mixers);
  EXPECT_EQ(std::ranges::count(config.mixers, workloads::Mixer::attention), 10);
  EXPECT_EQ(config.vocabulary, builtin.vocabulary);
  EXPECT_TRUE(config.tied);
  EXPECT_EQ(config.rope.frequencies, builtin.rope.frequencies);
  EXPECT_EQ(config.rope.frequencies.at(32), 1e-3F / 8);
  EXPECT_EQ(config.sliding_rope.frequencies.at(32), 1e-2F);
}

}  // namespace
}  // namespace gpubench::testing::families
