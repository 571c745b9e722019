// Our GGUF files and commands in the real llama.cpp, whose programs are in the folder GPUBENCH_TEST_LLAMA_CPP.
#include <fcntl.h>
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>
#include <sstream>

#include "backend/cpu/cpu_backend.hpp"
#include "io/files.hpp"
#include "results/engines.hpp"
#include "results/other_tools.hpp"
#include "results/result_file.hpp"
#include "system/native_platform.hpp"
#include "tests/support/model_files.hpp"
#include "tests/support/paths.hpp"
#include "workloads/files/gguf_writer.hpp"
#include "workloads/llm_gguf.hpp"

namespace gpubench::testing {
namespace {

using Words = std::vector<std::string>;

// Root mean square differences, of logits whose own is about 1. llama.cpp rounds activations to the type of 16-bit
// weights, and to int8 for quantized ones. That gives up to 0.002 and 0.04, and a wrong row order 1.
constexpr double kFp16Tolerance = 0.005, kTolerance = 0.08;

constexpr std::string_view kSizes = R"("hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 2,
    "num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": 320)";
// With a scaling that shows within the prompt.
constexpr std::string_view kLlama = R"("rope_theta": 500, "rope_scaling": {"rope_type": "llama3", "factor": 8,
    "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 32})";
constexpr std::string_view kQwen2 = R"("model_type": "qwen2", "rope_theta": 1000, "tie_word_embeddings": true)";

std::string program(const std::string& name) { return folder_from("GPUBENCH_TEST_LLAMA_CPP") / name; }

class LlamaCpp : public ::testing::Test {
 protected:
  std::string config(std::string_view settings) const {
    return folder.write("config.json", fmt::format("{{{}, {}}}", kSizes, settings));
  }
  io::Descriptor create(const std::string& name) const {
    return io::Descriptor(open(folder.write(name, "").c_str(), O_WRONLY));
  }

  // Writes model.gguf, and keeps gpubench's prompt and logits.
  void prepare(const std::string& model, const std::string& weights) {
    const Words keys = {"model=" + model, "weights=" + weights, "dtype=fp32", "phase=prefill", "prompt=40", "seed=7"};
    workloads::LlmGguf(llm_case(keys)).write(create("model.gguf").get(), [] {});

    const auto backend = cpu::open_backend(system::native_platform());
    const Job job = llm_job(llm_case(keys), backend->device());
    const auto run = backend->compile(job.graph, {});
    job.load(*run, [] {});
    for (const Sequence& sequence : {job.setup, job.reset, job.steps.at(0)}) {
      for (const RoutineId routine : sequence) run->run(routine);
    }
    tokens.resize(job.generation.value().first);
    run->read(job.generation.value().tokens, 0, std::as_writable_bytes(std::span(tokens)));
    logits.resize(job.graph[job.answers.back()].columns());
    run->read(job.answers.back(), 0, std::as_writable_bytes(std::span(logits)));
  }

  // NaN if llama.cpp gives no logits.
  double difference(const std::string& file = "model.gguf") const {
    Words words = {program("llama-logits"), folder.path(file)};
    for (const std::int32_t token : tokens) words.push_back(std::to_string(token));
    const Outcome outcome = run_program(words);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    std::istringstream printed(outcome.out);
    double squares = 0;
    for (const float ours : logits) {
      double theirs = 0;
      if (!(printed >> theirs)) return NAN;
      squares += (theirs - ours) * (theirs - ours);
    }
    const double rms = std::sqrt(squares / static_cast<double>(logits.size()));
    fmt::print("differs by {:.2g}\n", rms);
    return rms;
  }

  TemporaryFolder folder;
  std::vector<std::int32_t> tokens;
  std::vector<float> logits;
};

TEST_F(LlamaCpp, AgreesOnTheLogitsOfSeededModels) {
  for (const std::string_view family : {kLlama, kQwen2}) {
    for (const std::string weights :
         {"fp16", "bf16", "q8_0", "q4_0", "q4_k_m", "q5_k_m", "q3_k_m", "iq4_xs", "mxfp4"}) {
      SCOPED_TRACE(fmt::format("{} {}", weights, family));
      prepare(config(family), weights);
      EXPECT_CONTAINS(folder.read("model.gguf"), family == kQwen2 ? "qwen2.block_count" : "llama.block_count");
      EXPECT_LE(difference(), weights == "fp16" ? kFp16Tolerance : kTolerance);
    }
  }
}

TEST_F(LlamaCpp, AgreesOnEveryFamily) {
  const std::string experts = R"("num_experts_per_tok": 2, "moe_intermediate_size": 256, "norm_topk_prob": true)";
  const std::string hybrid = R"("head_dim": 64, "full_attention_interval": 2, "linear_key_head_dim": 64,
      "linear_value_head_dim": 64, "linear_num_key_heads": 2, "linear_num_value_heads": 4)";
  for (const std::string& settings :
       Words{R"("model_type": "qwen3", "head_dim": 32)", R"("model_type": "qwen3_moe", "num_experts": 4, )" + experts,
             R"("model_type": "mixtral", "num_local_experts": 8)",
             R"("model_type": "phi3", "partial_rotary_factor": 0.125, "original_max_position_embeddings": 16,
              "rope_scaling": {"type": "longrope", "short_factor": [1, 1, 1, 1], "long_factor": [2, 3, 5, 7]})",
             R"("model_type": "gemma3_text", "head_dim": 64, "query_pre_attn_scalar": 64, "sliding_window": 8,
              "sliding_window_pattern": 2, "tie_word_embeddings": false, "rope_scaling": {"type": "linear", "factor": 8})",
             R"("model_type": "gpt_oss", "num_local_experts": 4, "num_experts_per_tok": 2, "sliding_window": 8,
              "rope_scaling": {"type": "yarn", "factor": 32, "original_max_position_embeddings": 64})",
             R"("model_type": "qwen3_5_text", )" + hybrid,
             fmt::format(R"("model_type": "qwen3_5_moe_text", "num_experts": 4, {}, {})", hybrid, experts)}) {
    for (const std::string weights : {"fp16", "q4_k_m"}) {
      prepare(config(settings), weights);
      EXPECT_LE(difference(), weights == "fp16" ? kFp16Tolerance : kTolerance) << weights << " " << settings;
    }
  }
}

// llama.cpp chooses the factors by the size of its cache, which is at least 256.
TEST_F(LlamaCpp, AgreesOnTheShortFactorsOfLongRope) {
  prepare(config(R"("model_type": "phi3", "partial_rotary_factor": 0.125, "max_position_embeddings": 1024,
      "original_max_position_embeddings": 256,
      "rope_scaling": {"type": "longrope", "short_factor": [1.5, 2, 3, 4], "long_factor": [5, 7, 11, 13]})"),
          "fp16");
  EXPECT_LE(difference(), kFp16Tolerance);
}

TEST_F(LlamaCpp, AgreesOnOptionsThatOnlyItsLlamaHas) {
  for (const std::string_view settings :
       {R"("model_type": "qwen2", "rope_scaling": {"type": "linear", "factor": 4})",
        R"("model_type": "qwen2", "head_dim": 32)", R"("attention_bias": true, "mlp_bias": true)"}) {
    prepare(config(settings), "fp16");
    EXPECT_LE(difference(), kFp16Tolerance) << settings;
  }
}

TEST_F(LlamaCpp, AgreesOnAFolderAndOnAFileThatIsQuantizedAnew) {
  const std::string settings = io::read_text_file(config(kLlama), 1 << 16);
  prepare(write_model_folder(folder, "hf", settings, seeded_tensors(settings, 3)), "fp16");
  EXPECT_LE(difference(), kFp16Tolerance);
  prepare(folder.write("real.gguf", folder.read("model.gguf")), "q4_0");
  EXPECT_LE(difference(), kTolerance);
}

TEST_F(LlamaCpp, DisagreesIfRowsAreInTheWrongOrder) {
  prepare(config(kLlama), "q4_0");
  workloads::Checkpoint misread = workloads::open_checkpoint(folder.path("model.gguf"));
  misread.config.gguf.pairs_adjacent = false;
  workloads::write_gguf(create("wrong.gguf").get(), misread, "q4_0", 0, [] {});
  EXPECT_GT(difference("wrong.gguf"), 4 * kTolerance);
}

TEST_F(LlamaCpp, TimesBothPhasesOfOneSequenceAndOfSeveral) {
  const Outcome outcome =
      run_program({"gpubench", "run", "llm", "model=" + config(kQwen2), "weights=q4_0", "phase=prefill,decode",
                   "prompt=8", "generate=4", "batch=1,3", "max_time=0.01", "engine=gpubench,llama.cpp", "-d", "cpu",
                   "--format", "json", "--llama-bench", program("llama-bench")},
                  {{"OMP_NUM_THREADS=1"}});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const results::ResultFile file = results::parse_result_file(outcome.out, "the output");
  const std::vector<results::EnginePair> pairs = results::engine_pairs(file.results);
  EXPECT_EQ(pairs.size(), 4U);
  for (const results::EnginePair& pair : pairs) {
    const Result &ours = file.results[pair.gpubench.value()], &theirs = file.results[pair.llama_cpp];
    ASSERT_EQ(theirs.status, Status::ok) << theirs.reason;
    EXPECT_EQ(theirs.work.tokens, ours.work.tokens);
    EXPECT_TRUE(theirs.metrics.contains(metric::gpubench_ratio));
    EXPECT_EQ(results::condition_of(theirs, "threads"), "1");
    EXPECT_EQ(results::condition_of(theirs, "fa"), "1");
    EXPECT_NE(results::condition_of(theirs, "version"), "");
    EXPECT_EQ(results::condition_of(theirs, "version"),
              results::condition_of(file.results[pairs.front().llama_cpp], "version"));
  }
}

}  // namespace
}  // namespace gpubench::testing
