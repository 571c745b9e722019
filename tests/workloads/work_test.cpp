// The work that each case declares, and the cases that are refused.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <bit>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "gpubench/errors.hpp"
#include "graph/builder.hpp"
#include "graph/memory_plan.hpp"
#include "suite/suite.hpp"
#include "tests/support/jobs.hpp"
#include "tests/support/paths.hpp"

namespace gpubench::testing {
namespace {

nlohmann::json goldens() { return nlohmann::json::parse(std::ifstream(data_path("goldens.json"))); }

TEST(Generator, MatchesTheGoldenStreams) {
  const nlohmann::json streams = goldens()["generator"]["streams"];
  for (const auto& stream : streams) {
    const std::uint64_t seed = stream["args"]["seed"];
    const std::string name = stream["args"]["name"];
    for (int i = 0; i < 4; ++i) {
      EXPECT_EQ(fmt::format("{:016x}", seeded_bits(stream_key(seed, name), i)), stream["bits"][i].get<std::string>());
      EXPECT_EQ(graph::seeded_unit_variance(seed, name).real(i), stream["unit_variance"][i].get<float>());
      EXPECT_EQ(graph::seeded_integers(seed, name, stream["args"]["bound"]).integer(i),
                stream["integers"][i].get<int>());
    }
  }
}

TEST(Work, NetworksHavePyTorchsParametersAndMultiplyAdds) {
  const nlohmann::json facts = goldens()["facts"]["train"];
  for (const auto& fact : facts) {
    const auto& args = fact["args"];
    const Job job = job_of(fmt::format("infer batch=3 model={} image={} classes={}", args["model"].get<std::string>(),
                                       args.value("image", 224), args.value("classes", 1000)));
    EXPECT_EQ(job.work.parameters, fact["parameters"].get<double>());
    EXPECT_EQ(job.work.flops, 2 * 3 * fact["forward_macs"].get<double>());
    EXPECT_EQ(job.work.examples, 3);
  }
}

TEST(Work, TrainingIsThreePassesLessTheImagesGradient) {
  const double stem = 2.0 * 112 * 112 * 64 * 3 * 7 * 7;
  EXPECT_EQ(job_of("train batch=2").work.flops, 2 * (3 * 2 * 4089184256.0 - stem));
  EXPECT_EQ(job_of("train batch=2 dtype=fp16").work.parameters, 25557032);
  const double patches = 2.0 * 196 * 768 * 768;
  EXPECT_EQ(job_of("train model=vit_b_16 batch=2").work.flops, 2 * (3 * 2 * 17563828224.0 - patches));
  EXPECT_EQ(job_of("train model=vae batch=2").work.flops, 2 * (3 * 2 * 453600 - 2 * 784 * 200));
}

TEST(Work, GradientsAreSummedByTheOpsThatWriteThem) {
  for (const std::string model : {"vit_b_16", "vae"}) {
    const Job job = job_of("train model=" + model);
    for (const Op& op : job.graph.routines[job.steps[0][0]].ops) EXPECT_FALSE(std::holds_alternative<Add>(op)) << model;
  }
}

TEST(Work, TheAutoencoderHasNoImageSizeAndNoClasses) {
  const Case benchmark = case_of("train model=vae batch=1 image=17 classes=3");
  EXPECT_EQ(benchmark.id, "train/model=vae,batch=1,dtype=fp32");
  EXPECT_FALSE(benchmark.params.has("image") || benchmark.params.has("classes"));
  EXPECT_EQ(case_of("infer model=vae graph=false").id, "infer/model=vae,batch=64,dtype=fp32,graph=false");
}

TEST(Work, TheWaitForInputIsWhatFollowsTheStep) {
  Metrics metrics;
  job_of("train model=vae input=host").extra_metrics(metrics, {}, {0.25, 1.5, 2});
  EXPECT_EQ(metrics, (Metrics{{"input_wait_ms", 500}, {"input_wait_percent", 25}}));
}

TEST(Work, CountsPast32Bits) {
  EXPECT_EQ(job_of("gemm size=8192").work.flops, 1099511627776.0);
  EXPECT_EQ(job_of("gemm m=2 n=3 k=5 dtype=int8").work.bytes, 10 + 15 + 4 * 6);
  EXPECT_EQ(job_of("bandwidth kind=triad size=8GiB").work.bytes, 25769803776.0);
  EXPECT_EQ(job_of("bandwidth kind=copy size=1MB").work.bytes, 2e6);
  EXPECT_EQ(job_of("bandwidth kind=h2d size=1MB").work.bytes, 1e6);
  for (const std::string pass : {"forward", "data", "filter"}) {
    EXPECT_EQ(job_of("conv batch=2 channels=8 height=9 width=5 filters=6 stride=2 groups=2 pass=" + pass).work.flops,
              2.0 * (2 * 6 * 5 * 3) * (4 * 3 * 3));
  }
}

TEST(Work, InputsAreNeitherConstantsNorWholeNumbers) {
  for (const char* words : {"gemm size=64", "conv", "bandwidth kind=copy", "bandwidth kind=triad"}) {
    const Job job = job_of(words);
    ASSERT_FALSE(job.graph.routines[job.setup.at(0)].ops.empty());
    for (const Op& op : job.graph.routines[job.setup.at(0)].ops) {
      std::set<std::uint32_t> low_bytes;
      for (int i = 0; i < 4096; ++i)
        low_bytes.insert(std::bit_cast<std::uint32_t>(std::get<Fill>(op).values.real(i)) & 0xFFU);
      EXPECT_GE(low_bytes.size(), 120U) << words;
    }
  }
}

TEST(Work, SenselessCasesAreBadInput) {
  for (const char* words :
       {"train classes=1", "infer classes=1", "train batch=1 image=32", "train batch=2 image=8",
        "train model=mobilenet_v2 batch=1 image=16", "train model=vit_b_16 image=40", "infer model=vit_b_16 image=8",
        "gemm accumulate=fp16", "gemm dtype=fp16 accumulate=int32", "conv groups=3", "conv height=2 kernel=5 pad=0",
        "conv pad=3", "conv batch=65536 channels=65536 height=16384", "bandwidth size=1001"}) {
    EXPECT_THROW(case_of(words), BadInput) << words;
  }
  for (const char* words : {"train batch=1 image=33", "train batch=2 image=17", "train batch=3 image=1",
                            "train model=mobilenet_v2 batch=2 image=16"})
    EXPECT_NO_THROW(case_of(words)) << words;
  for (const char* words :
       {"train batch=3 image=32 dtype=fp16", "train model=mobilenet_v2 batch=15 image=1 dtype=fp16"})
    EXPECT_THROW(find_workload("train")->build(case_of(words), {}), Unsupported) << words;
  EXPECT_NO_THROW(case_of("train model=vit_b_16 batch=1 image=16"));
  EXPECT_NO_THROW(case_of("infer batch=1 image=32"));
}

TEST(Work, SmallIterationsTakeTurnsUntilTheyOutgrowTheCache) {
  const auto job_for = [](const std::string& size) {
    return find_workload("bandwidth")
        ->build(case_of("bandwidth size=" + size), {{.id = "cuda:0", .cache_bytes = 8 << 20}});
  };
  EXPECT_EQ(job_for("1GiB").steps.size(), 1);
  EXPECT_EQ(job_for("4MiB").steps.size(), 4);
  EXPECT_TRUE(job_for("4MiB").memory_bound);
  EXPECT_FALSE(job_for("4KiB").memory_bound);
  EXPECT_EQ(job_for("4KiB").notes.size(), 1);
}

TEST(BuiltInSuites, SmokeHasEveryWorkloadThatOneDeviceCanRun) {
  std::set<std::string> seen = {"p2p", "external"};  // They need a second card, and another program.
  for (const Case& benchmark : suite::load_suite({"smoke"}).cases) seen.insert(benchmark.workload);
  for (const Workload& workload : all_workloads()) EXPECT_TRUE(seen.contains(workload.name)) << workload.name;
}

TEST(BuiltInSuites, QuickFitsAn8GiBCardAndIsPartOfStandard) {
  std::set<std::string> standard;
  for (const Case& benchmark : suite::load_suite({"standard"}).cases) standard.insert(benchmark.id);
  const Target target{.device = {.id = "cuda:0"}, .image_layout = [](Precision) { return Layout::channels_last; }};
  for (const Case& benchmark : suite::load_suite({"quick"}).cases) {
    EXPECT_TRUE(standard.contains(benchmark.id)) << benchmark.id;
    const Job job = find_workload(benchmark.workload)->build(benchmark, target);
    EXPECT_LT(graph::plan_memory(job.graph).device_bytes, std::int64_t{6} << 30) << benchmark.id;
  }
}

}  // namespace
}  // namespace gpubench::testing
