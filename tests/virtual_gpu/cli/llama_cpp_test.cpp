// engine=llama.cpp on chosen cards.
#include "tests/support/fake_llama_cpp.hpp"
#include "tests/virtual_gpu/cli/virtual_cli.hpp"

namespace gpubench::testing {
namespace {

class EngineOnCards : public ::testing::Test {
 protected:
  Reported run(const std::string& keys, std::vector<std::string> environment) const {
    return report_on(
        "pascal,hopper,volta",
        "run llm engine=llama.cpp max_time=0.01 model=" + model + " " + keys + " --llama-bench " + fake.folder(),
        std::move(environment));
  }

  TemporaryFolder folder;
  FakeLlamaCpp fake;
  std::string model = folder.write("tiny.json", R"({"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2,
      "num_attention_heads": 2, "vocab_size": 40})");
  std::vector<std::string> with_cuda = {"FAKE_DEVICES=  CUDA0: a\n  CUDA1: b", "FAKE_BACKEND=CUDA,Vulkan"};
};

TEST_F(EngineOnCards, SeesOnlyTheChosenCardsWithAllLayersOnThem) {
  const Reported one = run("-d cuda:2", with_cuda);
  ASSERT_EQ(one.only().status, Status::ok) << one.only().reason;
  EXPECT_CONTAINS(fake.calls().back(), "-ctv f16 -ngl 999 -sm none -dev CUDA0 cards=2");
  EXPECT_EQ(one.only().telemetry.value().temperature_c, 52);
  EXPECT_FALSE(one.only().telemetry.value().power_w) << "it would be a mean over loading the model too";

  with_cuda.emplace_back("FAKE_BEFORE=[ $GGML_CUDA_DISABLE_GRAPHS ] || exit 1");
  EXPECT_EQ(run("-d cuda:1,cuda:2 split=tensor graph=false", with_cuda).only().status, Status::ok);
  EXPECT_CONTAINS(fake.calls().back(), "-sm tensor -dev CUDA0/CUDA1 cards=1,2");
  EXPECT_EQ(run("-d all gpus=2 batch=2 graph=false", with_cuda).only().status, Status::ok);
  EXPECT_CONTAINS(fake.calls().back(), "-sm layer -dev CUDA0,CUDA1 cards=0,1");
}

TEST_F(EngineOnCards, ABuildWithoutCudaFailsBeforeAModelIsWritten) {
  for (const char* keys : {"-d cuda:0", "-d cuda:0 batch=2"}) {
    const Reported reported = run(keys, {"FAKE_DEVICES=  Vulkan0: a"});
    EXPECT_EQ(reported.status, 1);
    EXPECT_EQ(reported.only().status, Status::failed);
    EXPECT_CONTAINS(reported.only().reason, "needs a build for CUDA");
  }
  EXPECT_CONTAINS(run("-d all gpus=3", with_cuda).only().reason, "cannot use 3 cards");
  EXPECT_TRUE(fake.calls().empty());
}

TEST_F(EngineOnCards, AnOldBuildIsJudgedByWhereItSaysItRan) {
  EXPECT_EQ(run("-d cuda:1", {"FAKE_DEVICES=old", "FAKE_BACKEND=CUDA"}).only().status, Status::ok);
  EXPECT_CONTAINS(fake.calls().back(), "-sm none cards=1");
  for (const char* backend : {"FAKE_BACKEND=", "FAKE_BACKEND=Vulkan"})
    EXPECT_CONTAINS(run("-d cuda:1", {"FAKE_DEVICES=old", backend}).only().reason, "needs a build for CUDA");
}

TEST_F(EngineOnCards, AnyCardOfATeamStopsItAtTheTemperatureLimit) {
  with_cuda.emplace_back("FAKE_BEFORE=sleep 600");
  EXPECT_CONTAINS(run("-d cuda:0,cuda:2 split=layer --max-temp 52", with_cuda).only().reason, "poor cooling");
}

}  // namespace
}  // namespace gpubench::testing
