// Every workload, from the command line through the CUDA backend, on sound cards.
#include <map>

#include "gpubench/workload.hpp"
#include "tests/virtual_gpu/cli/virtual_cli.hpp"

namespace gpubench::testing {
namespace {

constexpr const char* kTinyLlama = R"({"model_type": "llama", "hidden_size": 64, "intermediate_size": 96,
    "num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 1, "vocab_size": 101})";

constexpr const char* kTinyWhisper = R"({"model_type": "whisper", "d_model": 32, "encoder_layers": 1,
    "decoder_layers": 1, "encoder_attention_heads": 2, "decoder_attention_heads": 2, "encoder_ffn_dim": 48,
    "decoder_ffn_dim": 48, "num_mel_bins": 8, "max_source_positions": 11, "vocab_size": 101})";

// Entries of a suite, in YAML.
const std::map<std::string, std::vector<std::string>> kTinyCases = {
    {"allreduce", {"size: 4000, dtype: [fp32, fp16]"}},
    {"bandwidth", {"kind: [copy, read, write, triad, h2d, d2h], size: 300000"}},
    {"conv",
     {"batch: 2, channels: 8, height: 7, filters: 8, groups: [1, 8], dtype: [fp32, fp16], pass: [forward, data, "
      "filter]"}},
    {"gemm", {"m: 48, n: 80, k: 112, dtype: [fp32, fp64, fp16, int8]"}},
    {"gemm-search", {"max_size: 64, max_time: 5"}},
    {"host", {"kind: single_core"}},
    {"infer", {"model: mobilenet_v2, batch: 1, image: 32, classes: 10, dtype: fp16"}},
    {"latency", {"kind: [launch, graph, h2d, d2h]"}},
    {"llm",
     {"model: config.json, weights: [fp16, q4_0], phase: [prefill, decode, serve], prompt: 9, generate: 3, batch: 2"}},
    {"peak", {"dtype: fp32, repeats: 2"}},
    {"train", {"model: mobilenet_v2, batch: 2, image: 32, classes: 10, input: host"}},
    {"whisper", {"model: whisper.json, dtype: [fp16, fp32], prompt: 2, generate: 3"}},
};

class EveryWorkload : public ::testing::TestWithParam<const char*> {};

TEST_P(EveryWorkload, IsMeasuredWithNoBrokenRuleAndNoFallback) {
  std::string suite = "defaults: {max_time: 0.05}\nbenchmarks:\n";
  for (const Workload& workload : all_workloads()) {
    if (workload.name == "p2p") continue;       // It needs two cards: links_test.cpp.
    if (workload.name == "external") continue;  // It is never verified: see external_test.cpp.
    ASSERT_TRUE(kTinyCases.contains(workload.name)) << "give " << workload.name << " a tiny case";
    for (const std::string& entry : kTinyCases.at(workload.name))
      suite += "  - {workload: " + workload.name + ", " + entry + "}\n";
  }
  const TemporaryFolder folder;
  folder.write("config.json", kTinyLlama);
  folder.write("whisper.json", kTinyWhisper);
  const Reported run = report_on(GetParam(), "run " + folder.write("tiny.yaml", suite));
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_FALSE(contains(run.err, "virtual GPU:")) << run.err;
  EXPECT_GT(run.file.results.size(), all_workloads().size());
  for (const Result& result : run.file.results) {
    SCOPED_TRACE(result.id);
    ASSERT_EQ(result.status, Status::ok) << result.reason;
    EXPECT_TRUE(result.verification->passed);
    EXPECT_GT(result.metrics.at(result.headline), 0);
    for (const std::string& warning : texts_of(result.warnings)) {
      EXPECT_FALSE(contains(warning, "wrong answer") || contains(warning, "refused")) << warning;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Cards, EveryWorkload, ::testing::Values("pascal", "hopper+reverse"));

// A virtual copy takes as long as one launch, 100 ms, which is what the card would wait without the overlap.
TEST(Training, HidesTheCopyOfTheNextBatchAndLearnsTheSame) {
  const Reported run = report_on("pascal", "run train model=vae batch=2 input=device,host max_time=0.05");
  ASSERT_EQ(run.status, 0) << run.err;
  const Result &resident = run.file.results.at(0), &fed = run.file.results.at(1);
  EXPECT_FALSE(resident.metrics.contains("input_wait_ms"));
  EXPECT_NEAR(fed.metrics.at("input_wait_ms"), 0, 1);
  EXPECT_EQ(fed.verification->losses, resident.verification->losses);
}

TEST(Training, AGraphSavesTheAutoencoderPartOfEachLaunch) {
  const Reported run = report_on("hopper", "run train model=vae batch=2 graph=true,false max_time=0.05");
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_LT(run.file.results.at(0).time->median_s, 0.9 * run.file.results.at(1).time->median_s);
}

TEST(Types, EachCardRunsWhatItHasAndSkipsTheRestWithAReason) {
  const std::map<std::string, std::string> lacking = {{"maxwell", "tf32 bf16 fp8 int8"},
                                                      {"pascal60", "tf32 bf16 fp8 int8"},
                                                      {"pascal", "tf32 bf16 fp8"},
                                                      {"volta", "tf32 bf16 fp8"},
                                                      {"hopper", ""}};
  for (const auto& [card, types] : lacking) {
    const Reported run = report_on(card, "run gemm size=32 dtype=fp64,fp32,tf32,fp16,bf16,fp8,int8");
    EXPECT_EQ(run.status, 0) << run.err;
    std::vector<std::string> skipped;
    for (const Result& result : run.file.results) {
      if (result.status == Status::ok) continue;
      skipped.push_back(result.params.text("dtype"));
      EXPECT_CONTAINS(result.reason, skipped.back());
    }
    EXPECT_EQ(io::joined(skipped, " "), types) << card;
  }
}

TEST(Types, Fp16SumsPassWhereTheCardReallyRoundsThem) {
  for (const char* card : {"pascal60", "hopper"}) {
    EXPECT_EQ(report_on(card, "run gemm m=16 n=16 k=2048 dtype=fp16 accumulate=fp16").only().status, Status::ok)
        << card;
  }
}

TEST(Plans, TheFastestIsTimedButFp32NeverTakesATf32Engine) {
  EXPECT_CONTAINS(report_on("hopper", "run gemm size=32").only().plan, "66");
  const Reported run = report_on("hopper", "run conv batch=1 channels=8 height=6 filters=8 dtype=fp32,tf32");
  EXPECT_CONTAINS(run.file.results.at(0).plan, "28");
  EXPECT_CONTAINS(run.file.results.at(1).plan, "38");
}

}  // namespace
}  // namespace gpubench::testing
