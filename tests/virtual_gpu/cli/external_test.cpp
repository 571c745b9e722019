// Other programs on a chosen card.
#include "tests/support/paths.hpp"
#include "tests/virtual_gpu/cli/virtual_cli.hpp"

namespace gpubench::testing {
namespace {

Reported run_script(const std::string& script, const std::string& keys, const std::string& options,
                    std::vector<std::string> environment = {}) {
  const TemporaryFolder folder;
  const std::string suite = folder.write("s.yaml", "benchmarks: [{workload: external, command: [sh, -c, '" + script +
                                                       "'], " + keys + "}, {workload: gemm, size: 32}]");
  return report_on("pascal,hopper,volta", "run " + suite + " --allow-external " + options, std::move(environment));
}

TEST(External, SeesOnlyTheChosenCardWhoseSensorsAreRead) {
  const Reported run = run_script("echo $CUDA_DEVICE_ORDER 1$CUDA_VISIBLE_DEVICES", "pattern: 'PCI_BUS_ID (.*)'",
                                  "--filter external --concurrent", {"CUDA_VISIBLE_DEVICES=2,0"});
  ASSERT_EQ(run.file.results.size(), 2U) << run.err;
  EXPECT_EQ(run.file.results[0].metrics.at("score"), 12);
  EXPECT_EQ(run.file.results[0].telemetry->temperature_c, 52);
  EXPECT_EQ(run.file.results[1].metrics.at("score"), 10);
  EXPECT_EQ(run.file.results[1].telemetry->temperature_c, 50);
}

TEST(External, IsStoppedAtTheTemperatureLimitAndTheCardIsLeftAlone) {
  const Reported run = run_script("sleep 600", "pointer: /a", "-d cuda:0 --max-temp 50");
  EXPECT_EQ(run.status, 1);
  EXPECT_CONTAINS(run.file.results.at(0).reason, "poor cooling");
  EXPECT_EQ(run.file.results.at(1).status, Status::skipped);
}

TEST(External, AFigureFromTheProcessorIsNotFiledUnderTheCard) {
  const Reported run = run_script("cat " + data_path("other_tools/real/llama-bench.jsonl").string(),
                                  "tool: llama-bench", "-d cuda:0 --filter external");
  EXPECT_EQ(run.only().status, Status::skipped);
  EXPECT_CONTAINS(run.only().reason, "ran on the processor");
}

}  // namespace
}  // namespace gpubench::testing
