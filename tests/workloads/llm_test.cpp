// The `llm` workload's parameters, graphs and counts. Nothing runs here.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "gpubench/errors.hpp"
#include "graph/cost.hpp"
#include "graph/describe.hpp"
#include "graph/memory_plan.hpp"
#include "tests/support/model_files.hpp"
#include "tests/support/paths.hpp"
#include "workloads/llm_case.hpp"
#include "workloads/serving.hpp"

namespace gpubench::testing {
namespace {

using Words = std::vector<std::string>;

// Llama-2-7B
constexpr double kLayerMatrices = 32 * (4 * 4096.0 * 4096 + 3 * 4096.0 * 11008);
constexpr double kTable = 32000 * 4096.0;
constexpr double kNormBytes = 65 * 4096 * 4;
constexpr double kCacheRowBytes = 32 * 2 * 4096 * 2;

Job llm_job_of(const Words& words, const DeviceInfo& device = {}) { return llm_job(llm_case(words), device); }

DType type_of(const Words& words, const std::string& name) {
  std::vector<Warning> notes;
  const std::vector<workloads::DecoderWeight> weights = workloads::prepare_llm_model(llm_case(words), notes).weights;
  return weights.at(std::ranges::find(weights, name + ".weight", &workloads::DecoderWeight::name) - weights.begin())
      .dtype;
}

int count_ops(const Job& job, std::string_view kind) {
  const std::vector<Op>& ops = job.graph.routines[job.steps[0].back()].ops;
  return static_cast<int>(std::ranges::count(ops, kind, [](const Op& op) { return graph::kind_of(op); }));
}

std::string refusal(const Words& words) {
  try {
    llm_case(words);
  } catch (const BadInput& error) {
    return error.what();
  }
  return "accepted";
}

TEST(LlmTest, BuiltInShapesAreThePublishedOnes) {
  const auto goldens = nlohmann::json::parse(std::ifstream(data_path("goldens.json")));
  for (const auto& fact : goldens.at("facts").at("llm")) {
    const Case benchmark = llm_case({"model=" + fact.at("name").get<std::string>()});
    EXPECT_EQ(llm_job(benchmark).work.parameters, fact.at("parameters").get<double>());
    EXPECT_EQ(workloads::open_llm_model(benchmark).fingerprint,
              workloads::checkpoint_from_config(fact.at("config").dump()).fingerprint);
  }
  EXPECT_EQ(llm_job_of({"model=llama3-70b"}).work.parameters, 70553706496);
}

TEST(LlmTest, DecodeCountsWeightsAndTheCacheAtItsRealLengths) {
  const Job job = llm_job_of({"model=llama2-7b", "depth=90", "prompt=10", "generate=3", "batch=2"});
  const double keys = 100 + 101 + 102;
  EXPECT_EQ(job.work.tokens, 6);
  EXPECT_EQ(job.work.bytes,
            3 * (2 * (kLayerMatrices + kTable) + kNormBytes) + 6 * 4096 * 2 + 2 * keys * kCacheRowBytes);
  EXPECT_EQ(job.work.flops, 6 * 2 * (kLayerMatrices + kTable) + 2 * keys * 32 * 4 * 4096);
  EXPECT_TRUE(job.memory_bound);
}

TEST(LlmTest, ATiedTableIsReadAsTheHead) {
  const Job job = llm_job_of({"model=smollm2-135m", "generate=1", "dtype=fp32"});
  EXPECT_EQ(job.work.bytes, 4 * (134515008.0 + 576 + 30 * 2 * 192));
}

TEST(LlmTest, TheScoreboardCaseHasTheSizeOfLlamaCppsFile) {
  const Job job = llm_job_of({"model=llama2-7b", "weights=q4_0"});
  const double weights = kLayerMatrices * 18 / 32 + kTable * 210 / 256 + kNormBytes + 4096.0 * 18 / 32;
  EXPECT_EQ(job.work.tokens, 128);
  EXPECT_EQ(job.work.bytes, 128 * weights + 128.0 * 129 / 2 * kCacheRowBytes);
  EXPECT_TRUE(job.notes.empty());
}

TEST(LlmTest, PrefillCountsCausalAttentionAndOneRowOfLogits) {
  for (const int prompt : {512, 40000}) {
    const Job job = llm_job_of({"model=llama2-7b", "phase=prefill", fmt::format("prompt={}", prompt)});
    EXPECT_EQ(job.work.tokens, prompt);
    EXPECT_DOUBLE_EQ(*job.work.flops,
                     2 * (prompt * kLayerMatrices + kTable) + 32 * 4 * 4096.0 * prompt * (prompt + 1) / 2);
    EXPECT_FALSE(job.memory_bound);
    EXPECT_EQ(job.compute_unit, "fp16");
  }
  const Job job = llm_job_of({"model=llama3.2-1b", "phase=prefill", "depth=100", "batch=3"});
  EXPECT_DOUBLE_EQ(*job.work.flops, graph::cost_of(job.graph, job.steps[0].back()).flops);
}

TEST(LlmTest, ALayerIsFourProductsAndAttentionAtAnyBatch) {
  for (const char* batch : {"batch=1", "batch=9"}) {
    const Job job = llm_job_of({"model=llama2-7b", "weights=q4_k_m", batch});
    EXPECT_EQ(count_ops(job, "Linear"), 4 * 32 + 1);
    EXPECT_EQ(job.graph.routines[job.steps[0].back()].ops.size(), 5 * 32 + 3);
    EXPECT_TRUE(job.graph.routines[job.steps[0].back()].replay);
  }
  EXPECT_TRUE(std::ranges::none_of(llm_job_of({"graph=false"}).graph.routines, &Routine::replay));
}

TEST(LlmTest, ActivationsStayBoundedAndEveryChunkIsWithinItsPlan) {
  for (const Words& size : std::vector<Words>{{"prompt=100000", "batch=1"}, {"prompt=1001", "batch=256"}}) {
    const Job job = llm_job_of({"model=llama3-8b", "weights=q4_0", "phase=prefill", size[0], size[1]});
    std::int64_t temporary = graph::plan_memory(job.graph).device_bytes;
    for (const Tensor& tensor : job.graph.tensors)
      temporary -= tensor.storage == Storage::persistent ? tensor.bytes() : 0;
    EXPECT_LT(temporary, std::int64_t{128} << 20);
    double position = -1;
    for (const RoutineId routine : job.steps[0]) {
      for (const Op& op : job.graph.routines[routine].ops) {
        if (const auto* seek = std::get_if<Fill>(&op)) position = seek->values.shift;
        const auto* attention = std::get_if<Attention>(&op);
        if (attention == nullptr) continue;
        const graph::AttentionSize sizes = graph::size_of(job.graph, *attention);
        ASSERT_LE(position, attention->max_position);
        ASSERT_LE(attention->max_position + sizes.queries, sizes.capacity);
      }
    }
  }
}

TEST(LlmTest, TheMixFollowsLlamaCpp) {
  const Words mix = {"model=llama3-8b", "weights=q4_k_m"};
  std::string wider;
  for (int layer = 0; layer < 32; ++layer) {
    const DType down = type_of(mix, fmt::format("model.layers.{}.mlp.down_proj", layer));
    EXPECT_EQ(type_of(mix, fmt::format("model.layers.{}.self_attn.v_proj", layer)), down);
    EXPECT_EQ(type_of(mix, fmt::format("model.layers.{}.self_attn.k_proj", layer)), DType::q4_k);
    wider += down == DType::q6_k ? '6' : '.';
  }
  EXPECT_EQ(wider, "6666..6..6..6..6..6..6..6..66666");
  EXPECT_EQ(type_of(mix, "model.embed_tokens"), DType::q4_k);
  EXPECT_EQ(type_of(mix, "lm_head"), DType::q6_k);
  EXPECT_EQ(type_of({"model=llama3-70b", "weights=q4_k_m"}, "model.layers.10.self_attn.v_proj"), DType::q5_k);
  EXPECT_EQ(type_of({"model=llama3-8b", "weights=q8_0"}, "lm_head"), DType::q8_0);
}

TEST(LlmTest, WidthsThatBlocksDoNotDivideFallBackWithANote) {
  const Words mix = {"model=smollm2-135m", "weights=q4_k_m"};
  EXPECT_EQ(type_of(mix, "model.embed_tokens"), DType::q8_0);
  EXPECT_EQ(type_of(mix, "model.layers.0.self_attn.q_proj"), DType::q5_0);
  EXPECT_EQ(type_of(mix, "model.layers.0.mlp.down_proj"), DType::q6_k);
  EXPECT_CONTAINS(llm_job_of(mix).notes.at(0).text, "q5_0 or q8_0 is used for 181 of the 211 matrices");

  const TemporaryFolder folder;
  const std::string odd = folder.write("odd.json", R"({"hidden_size": 64, "intermediate_size": 176,
      "num_hidden_layers": 1, "num_attention_heads": 4, "vocab_size": 9})");
  EXPECT_EQ(type_of({"model=" + odd, "weights=q4_0"}, "model.layers.0.mlp.down_proj"), DType::f16);
}

TEST(LlmTest, NotesSayWhenTheCacheOrTheContextMisleads) {
  const Job cached = llm_job_of({"model=smollm2-135m", "weights=q4_0"}, {.cache_bytes = 96 << 20});
  EXPECT_FALSE(cached.memory_bound);
  EXPECT_CONTAINS(cached.notes.back().text, "96.0 MiB cache");
  EXPECT_TRUE(llm_job_of({"model=llama2-7b", "depth=3968"}).notes.empty());
  EXPECT_CONTAINS(llm_job_of({"model=llama2-7b", "depth=3969"}).notes.at(0).text,
                  "4097 tokens is longer than the 4096");
}

TEST(LlmTest, OnlyWhatAPhaseUsesIsPartOfItsIdentity) {
  EXPECT_EQ(llm_case({"phase=prefill", "generate=5", "requests=3"}).id, llm_case({"phase=prefill"}).id);
  EXPECT_EQ(llm_case({"requests=3", "weights=fp16", "prompt=1", "batch=1"}).id, llm_case({}).id);
  EXPECT_NE(llm_case({"depth=1"}).id, llm_case({}).id);
  EXPECT_NE(llm_case({"phase=serve", "requests=65"}).id, llm_case({"phase=serve"}).id);
  EXPECT_EQ(llm_case({"dtype=bf16"}).params.text("weights"), "bf16");
}

TEST(LlmTest, AFileIsKnownByItsNameAndShapeButNotItsFolder) {
  const TemporaryFolder folder;
  const auto case_in = [&](const std::string& where, const std::string& more) {
    return llm_case({"model=" + folder.write(where + "/config.json", R"({"hidden_size": 64, "intermediate_size": 96,
        "num_hidden_layers": 1, "num_attention_heads": 4, "vocab_size": 9)" +
                                                                         more + "}")});
  };
  const Case first = case_in("a", "");
  EXPECT_EQ(first.params.text("model"), "config.json");
  for (const auto& [name, value] : first.params.entries()) EXPECT_FALSE(contains(to_text(value), "/")) << name;
  EXPECT_EQ(case_in("b", R"(, "bos_token_id": 1)").id, first.id);
  for (const std::string change : {R"(, "num_key_value_heads": 2)", R"(, "rope_theta": 5)", R"(, "rms_norm_eps": 0.1)",
                                   R"(, "tie_word_embeddings": true)", R"(, "mlp_bias": true)", R"(, "head_dim": 8)"}) {
    EXPECT_NE(case_in("a", change).id, first.id) << change;
  }
  EXPECT_THROW(llm_job(first), BadInput);  // Its file is no longer the same.
}

TEST(LlmTest, SizesPastTheLimitsAreRefused) {
  EXPECT_CONTAINS(refusal({"batch=257"}), "256");
  EXPECT_CONTAINS(refusal({"batch=256", "depth=1000000"}), "lower batch");
  EXPECT_CONTAINS(refusal({"phase=serve", "batch=1", "requests=60000"}), "lower requests");
}

TEST(LlmTest, ServingKeepsPromptAndOutputTokensApart) {
  const Job job = llm_job_of({"phase=serve", "requests=200", "batch=64", "prompt=1024", "generate=128"});
  EXPECT_EQ(job.work.tokens, 200 * 128);
  EXPECT_EQ(job.headline.key, "output_tokens_per_s");
  EXPECT_TRUE(job.needs_timeline);

  // A clock that ticks only when a token is picked.
  std::vector<double> ends_s;
  double now = 0;
  for (const RoutineId routine : job.steps[0]) {
    now += std::holds_alternative<PickToken>(job.graph.routines[routine].ops.back()) ? 0.5 : 0;
    ends_s.push_back(now);
  }
  Metrics metrics;
  job.extra_metrics(metrics, {.median_s = 48}, ends_s);
  EXPECT_DOUBLE_EQ(metrics.at("total_tokens_per_s"), 4800);
  EXPECT_NEAR(metrics.at("output_tokens_per_s"), 533.3, 0.05);
  EXPECT_DOUBLE_EQ(metrics.at("requests_per_s"), 200.0 / 48);
  EXPECT_DOUBLE_EQ(metrics.at("ttft_median_ms"), 500 * (128 + 1));
  EXPECT_DOUBLE_EQ(metrics.at("ttft_p99_ms"), 500 * (3 * 128 + 1));
  EXPECT_DOUBLE_EQ(metrics.at("itl_p99_ms"), 500);

  const Job one = llm_job_of({"phase=serve", "requests=1", "prompt=1024", "generate=128"});
  EXPECT_DOUBLE_EQ(*job.work.flops, 200 * *one.work.flops);
}

TEST(LlmTest, EachRequestHasAPromptOfItsOwn) {
  const Job job = llm_job_of({"phase=serve", "requests=5", "batch=1", "prompt=8", "generate=2"});
  std::set<std::int32_t> first_tokens;
  for (const RoutineId routine : job.steps[0]) {
    const Routine& step = job.graph.routines[routine];
    if (step.name == "admit") first_tokens.insert(std::get<Fill>(step.ops.at(0)).values.integer(0));
  }
  EXPECT_EQ(first_tokens.size(), 5U);
}

TEST(LlmTest, LatenciesArePercentilesOverRequests) {
  const std::vector<double> ends_s = {1, 1.1, 1.3, 5, 5.4, 6.2};
  Metrics metrics;
  workloads::Serving{.waves = {{2, 0}, {1, 3}}, .prompt = 4, .generate = 3}(metrics, {.median_s = 6}, ends_s);
  EXPECT_NEAR(metrics.at("ttft_median_ms"), 1000, 1e-6);  // Of 1, 1 and 5 s.
  EXPECT_NEAR(metrics.at("ttft_p99_ms"), 4920, 1e-6);
  EXPECT_NEAR(metrics.at("itl_median_ms"), 200, 1e-6);  // Of 0.1, 0.1, 0.2, 0.2, 0.4 and 0.8 s.
  EXPECT_NEAR(metrics.at("itl_p99_ms"), 780, 1e-6);

  Metrics single;
  workloads::Serving{.waves = {{2, 0}}, .prompt = 4, .generate = 1}(single, {.median_s = 1}, ends_s);
  EXPECT_FALSE(single.contains("itl_median_ms"));
}

}  // namespace
}  // namespace gpubench::testing
