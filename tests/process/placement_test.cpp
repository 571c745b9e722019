#include "process/placement.hpp"

#include <gtest/gtest.h>

#include "io/text.hpp"
#include "results/teams.hpp"
#include "tests/support/process.hpp"

namespace gpubench::testing {
namespace {

using process::RankView;

DeviceInfo card(int number, int bus) {
  return {.id = "cuda:" + std::to_string(number), .pci_address = std::to_string(bus)};
}

// The ranks' names, or the error.
std::string placed(const std::vector<RankView>& views) {
  try {
    std::vector<std::string> names;
    for (const DeviceInfo& device : process::assign_devices(views)) names.push_back(results::rank_name(device));
    return io::joined(names);
  } catch (const UnusableDevice& error) {
    return error.what();
  }
}

RankView seeing(std::vector<DeviceInfo> devices, int first_on_host = 0) {
  return {.first_on_host = first_on_host, .devices = std::move(devices)};
}

TEST(Placement, EachRankTakesACardOfItsOwn) {
  const std::vector<DeviceInfo> both = {card(0, 1), card(1, 2)};
  EXPECT_EQ(
      placed({seeing(both), seeing(both, 1), seeing(both), seeing(both, 1)}),
      "rank 0 (cuda:0 on host 0), rank 1 (cuda:0 on host 1), rank 2 (cuda:1 on host 0), rank 3 (cuda:1 on host 1)");
  EXPECT_EQ(placed({seeing({card(0, 1)}), seeing({card(0, 2)})}),
            "rank 0 (cuda:0 on host 0), rank 1 (cuda:0 on host 0)");
  EXPECT_CONTAINS(placed({seeing(both), seeing(both), seeing(both)}), "rank 2: 3 ranks of its host have only 2 cards");
  EXPECT_CONTAINS(placed({seeing(both), seeing({card(0, 1)})}), "ranks 0 and 1 would both take the card");
  EXPECT_CONTAINS(placed({seeing(both), seeing({{.id = "cpu"}}, 1)}),
                  "rank 0 would run on a GPU and rank 1 on the CPU");
  EXPECT_EQ(placed({seeing(both), {.problem = "no driver"}}), "rank 1: no driver");
  EXPECT_THROW(process::require_same_build({"8", "9"}), UnusableDevice);
}

TEST(Placement, RanksOnTheSameProcessorsDivideThem) {
  const auto threads = [](const std::vector<RankView>& views) {
    return process::assign_devices(views).front().threads;
  };
  const RankView free{.devices = {{.id = "cpu", .threads = 8}}, .processors = "0-7"};
  RankView bound = free, limited = free, told = free;
  bound.processors = "8-15";
  limited.cpu_quota = 6;
  told.threads_given = true;
  EXPECT_EQ(threads({free, free, free}), 2);
  EXPECT_EQ(threads({free, bound}), 8);
  EXPECT_EQ(threads({limited, bound}), 3);
  EXPECT_EQ(threads({told, told}), 8);
  EXPECT_EQ(threads(std::vector(9, free)), 1);
}

}  // namespace
}  // namespace gpubench::testing
