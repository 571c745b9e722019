// p2p and `devices --topology`, on virtual machines of mixed cards.
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "io/json.hpp"
#include "tests/virtual_gpu/cli/virtual_cli.hpp"

namespace gpubench::testing {
namespace {

// "0>1 ok, 1>0 failed"
std::string outcomes(const Reported& run) {
  EXPECT_FALSE(contains(run.err, "virtual GPU:")) << run.err;
  std::vector<std::string> all;
  all.reserve(run.file.results.size());
  for (const Result& pair : run.file.results)
    all.push_back(
        fmt::format("{}>{} {}", pair.params.integer("from"), pair.params.integer("to"), results::name_of(pair.status)));
  std::ranges::sort(all);
  return io::joined(all);
}

const std::string kDirect = "run p2p kind=bandwidth route=direct size=400000 max_time=0.05";

TEST(P2p, EveryPairIsMeasuredByBothRoutesAndNothingIsLeftOnTheFarCard) {
  const Reported run = report_on("pascal,volta+narrow-link", "run p2p size=4MiB max_time=0.05");
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_EQ(outcomes(run), "0>1 ok, 0>1 ok, 0>1 ok, 0>1 ok, 1>0 ok, 1>0 ok, 1>0 ok, 1>0 ok");
  for (const Result& pair : run.file.results) {
    SCOPED_TRACE(pair.id);
    const bool latency = pair.params.text("kind") == "latency";
    // What the virtual runtime charges for a copy over one lane.
    const double seconds = (0.1 + (latency ? 4 : 4 << 20) / 0.8e9) * (pair.params.text("route") == "host" ? 2 : 1);
    const double expected = latency ? seconds * 1e6 : (4 << 20) / 1e9 / seconds;
    EXPECT_NEAR(pair.metrics.at(pair.headline), expected, expected * 1e-3);
    EXPECT_EQ(pair.device, fmt::format("cuda:{}", pair.params.integer("from")));
    EXPECT_TRUE(pair.warnings.empty()) << io::joined(texts_of(pair.warnings));
  }
}

TEST(P2p, ABadLinkCostsOnlyItsPairAndTheHostGetsAroundIt) {
  for (const std::string fault : {"corrupt-link=2", "corrupt-link=2+good-transfers=2", "hung-link=2"}) {
    const std::string machine = fmt::format("pascal+{},pascal60,volta", fault);
    const Reported run = report_on(machine, kDirect + (fault.starts_with("hung") ? " timeout=5" : ""));
    EXPECT_EQ(run.status, 1);
    EXPECT_EQ(outcomes(run), "0>1 ok, 0>2 failed, 1>0 ok, 1>2 ok, 2>0 failed, 2>1 ok") << fault;
    for (const Result& pair : run.file.results) {
      EXPECT_EQ(contains(pair.reason, "cuda:0") && contains(pair.reason, "cuda:2"), pair.status == Status::failed)
          << pair.reason;
    }
  }
  const std::string pair = " from=0 to=1";
  EXPECT_CONTAINS(report_on("pascal+corrupt-link=1,volta", kDirect + pair).only().reason,
                  "from cuda:0 to cuda:1, direct): the link corrupts data, first at byte 133333");
  const Reported both = report_on("pascal+corrupt-link=1,volta", "run p2p kind=latency route=direct,host" + pair);
  EXPECT_EQ(outcomes(both), "0>1 failed, 0>1 ok");
}

TEST(P2p, WhatCannotRunIsSkippedWithTheReason) {
  const auto reason = [](const std::string& machine, const std::string& words) {
    const Reported run = report_on(machine, kDirect + words);
    EXPECT_EQ(run.only().status, Status::skipped);
    return run.only().reason;
  };
  EXPECT_CONTAINS(reason("pascal", ""), "needs 2 cards and has 1");
  EXPECT_CONTAINS(reason("pascal", " -d cpu"), "mpirun -n 2");
  EXPECT_CONTAINS(reason("pascal,volta+no-peer-access", " from=0"), "no peer access");
  EXPECT_CONTAINS(reason("pascal,volta", " to=2"), "cuda:2 is not among the run's devices");
  EXPECT_CONTAINS(reason("pascal,volta", " from=1 to=1"), "the same device");
  EXPECT_CONTAINS(
      report_on("pascal,volta+memory=64", "run p2p kind=bandwidth route=host size=65MiB from=0").only().reason,
      "needs 65.0 MiB on cuda:1");
}

TEST(P2p, NumbersAreCudasWhicheverCardsAreChosen) {
  EXPECT_EQ(outcomes(report_on("pascal,pascal60,volta", kDirect + " -d cuda:2,cuda:1")), "1>2 ok, 2>1 ok");
}

// What joins the first card to each of the others.
std::string links_of(const std::string& machine) {
  const Outcome outcome = run_on(machine, "devices --topology --format json");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  const io::Json topology = io::parse_json(outcome.out).at("topology");
  std::vector<std::string> links;
  for (const io::Json& link : topology.at("links")) {
    if (link["from"] != topology["cards"][0]["device"]) continue;
    links.push_back(fmt::format("{}{}{}", link.value("path", "?"),
                                link.contains("nvlinks") ? " x" + link["nvlinks"].dump() : "",
                                link.value("peer_access", false) ? "" : " apart"));
  }
  return io::joined(links);
}

TEST(Topology, NvmlTellsBoardsAndNvLinksAndSysfsTheRest) {
  const std::string others = ",volta+board=0+numa=0,volta+nvlink=0+numa=0,pascal+numa=1+no-peer-access";
  EXPECT_EQ(links_of("volta+board=0+nvlink=2+numa=0" + others), "board, host_bridge x2, sockets apart");
  EXPECT_EQ(links_of("volta+board=0+nvlink=2+numa=0+no-nvml" + others), "switch, host_bridge, sockets apart");
  EXPECT_EQ(links_of("hopper+nvswitch+pcie-switch=1,hopper+nvswitch+pcie-switch=1,hopper"), "switch x12, host_bridge");
  EXPECT_EQ(links_of("hopper+no-driver,hopper"), "host_bridge apart");
}

TEST(Topology, TheTableSuitsAnyNumberOfCards) {
  const std::string two = run_on("volta+nvlink=1+narrow-link,volta+nvlink=0", "devices --topology").out;
  EXPECT_CONTAINS(two, "Gen 3 x1 of x16");
  EXPECT_CONTAINS(two, "cuda:1     NVLink x2  -");
  EXPECT_CONTAINS(run_on("volta", "devices --topology").out, "With one card");
  EXPECT_CONTAINS(run_on("", "devices --topology").out, "No GPU");
}

}  // namespace
}  // namespace gpubench::testing
