// Whole Whisper models on the test device, against transformers.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "reference/device_tensor.hpp"
#include "tests/support/jobs.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/test_device.hpp"
#include "tests/support/whisper_files.hpp"

namespace gpubench::testing {
namespace {

using nlohmann::json;

constexpr double kWhisperFp32Tolerance = 1e-4;
constexpr double kWhisper16BitTolerance = 0.15;

json whisper_goldens(const std::string& file) { return json::parse(std::ifstream(data_path(file))).at("whisper"); }

struct Transcript {
  std::vector<std::int64_t> tokens;
  std::vector<double> top_logits;
};

Transcript iterate(const Job& job, Program& program) {
  Transcript transcript;
  for (const RoutineId routine : job.reset) program.run(routine);
  for (const RoutineId routine : job.steps.at(0)) {
    program.run(routine);
    const auto* pick = std::get_if<PickToken>(&job.graph.routines[routine].ops.back());
    if (pick == nullptr) continue;
    const std::int64_t place = job.generation->first + std::ssize(transcript.tokens);
    transcript.tokens.push_back(reference::DeviceTensor(job.graph, program, job.generation->tokens).integer(place));
    transcript.top_logits.push_back(
        reference::DeviceTensor(job.graph, program, pick->logits)[transcript.tokens.back()]);
  }
  EXPECT_EQ(std::ssize(transcript.tokens), job.generation->count);
  return transcript;
}

// What the last of some iterations gives.
Transcript transcribe(const json& golden, const std::string& words, int iterations = 1) {
  const json& args = golden.at("args");
  const Job job = job_of(fmt::format("whisper prompt={} generate={} seed={} {}", args.at("prompt").dump(),
                                     args.at("generate").dump(), args.at("seed").dump(), words),
                         &test_backend());
  const std::unique_ptr<Program> program = test_backend().compile(job.graph, {});
  job.load(*program, [] {});
  for (const RoutineId routine : job.setup) program->run(routine);
  while (--iterations > 0) iterate(job, *program);
  return iterate(job, *program);
}

void expect_golden(const Transcript& transcript, const json& golden) {
  SCOPED_TRACE(golden.at("name").dump());
  ASSERT_EQ(json(transcript.tokens), golden.at("tokens"));
  for (std::size_t i = 0; i < transcript.tokens.size(); ++i) {
    EXPECT_NEAR(transcript.top_logits[i], golden.at("top_logits")[i].get<double>(), kWhisperFp32Tolerance)
        << "token " << i;
  }
}

class WhisperModelTest : public ::testing::Test {
 protected:
  void SetUp() override {
    if (device_is_vulkan()) GTEST_SKIP() << "not for Vulkan";
  }

  std::string shape_of(const json& golden) const {
    return "model=" + folder_.write("config.json", golden.at("args").at("config").dump());
  }

  std::string folder_of(const json& golden, std::size_t shards) const {
    const std::string config = golden.at("args").at("config").dump();
    const std::vector<FileTensor> tensors = seeded_whisper_tensors(config, golden.at("args").at("seed"));
    return "model=" + write_model_folder(folder_, golden.at("name"), config, tensors, shards);
  }

  TemporaryFolder folder_;
  const json variants_ = whisper_goldens("whisper_variants.json");
};

TEST_F(WhisperModelTest, MatchesTransformers) {
  for (const json& golden : whisper_goldens("goldens.json")) {
    expect_golden(transcribe(golden, "dtype=fp32 " + shape_of(golden)), golden);
  }
}

// The second iteration meets used caches, and on a GPU replays graphs.
TEST_F(WhisperModelTest, OddShapesMatchTransformersAgainAndAgain) {
  for (const json& golden : variants_) expect_golden(transcribe(golden, "dtype=fp32 " + shape_of(golden), 2), golden);
}

TEST_F(WhisperModelTest, FoldersGiveTheTokensOfTheirWeights) {
  expect_golden(transcribe(variants_[0], "dtype=fp32 " + folder_of(variants_[0], 1)), variants_[0]);
  expect_golden(transcribe(variants_[1], "dtype=fp32 " + folder_of(variants_[1], 3)), variants_[1]);
}

// Seeded values do not depend on how many rows follow, so one second of a longer window is the golden model.
TEST_F(WhisperModelTest, LessAudioTakesTheFirstPositions) {
  json golden = variants_[1];
  golden["args"]["config"]["max_source_positions"] = 120;
  for (const std::string& model : {shape_of(golden), folder_of(golden, 1)}) {
    expect_golden(transcribe(golden, "dtype=fp32 audio=1 " + model), golden);
  }
}

TEST_F(WhisperModelTest, SixteenBitTypesStayNearFp32) {
  const DeviceInfo& device = test_backend().device();
  const json& golden = variants_[1];
  for (const std::string& words : {"dtype=fp16 " + folder_of(golden, 1), "dtype=bf16 " + shape_of(golden)}) {
    if (words.starts_with("dtype=bf16") && device.is_gpu() && device.compute_capability < 80) continue;
    const Transcript transcript = transcribe(golden, words);
    for (std::size_t i = 0; i < transcript.tokens.size(); ++i) {
      EXPECT_NEAR(transcript.top_logits[i], golden.at("top_logits")[i].get<double>(), kWhisper16BitTolerance) << words;
      if (transcript.tokens[i] == golden.at("tokens")[i]) continue;
      EXPECT_LT(golden.at("margins")[i].get<double>(), 2 * kWhisper16BitTolerance) << words;
      break;
    }
  }
}

}  // namespace
}  // namespace gpubench::testing
