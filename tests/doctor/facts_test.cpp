// Facts, from a folder that stands in for /proc, /sys and /dev.
#include "doctor/facts.hpp"

#include <gtest/gtest.h>

#include "gpubench/errors.hpp"
#include "tests/support/process.hpp"
#include "workloads/probe_file.hpp"

namespace gpubench {
namespace {

class Facts : public ::testing::Test {
 protected:
  testing::TemporaryFolder root;
  Platform platform{.system_root = root.path()};
};

TEST_F(Facts, WhatIsMissingIsLeftOut) {
  EXPECT_TRUE(doctor::host_facts(platform).entries().empty());
  EXPECT_TRUE(doctor::bus_facts(platform, {.id = "cuda:0", .pci_address = "0000:3b:00.0"}).entries().empty());
}

TEST_F(Facts, OnlyCostlyMitigationsAreNamed) {
  root.write("sys/devices/system/cpu/vulnerabilities/meltdown", "Mitigation: PTI\n");
  root.write("sys/devices/system/cpu/vulnerabilities/spectre_v2",
             "Mitigation: Enhanced / Automatic IBRS; IBPB: conditional\n");
  root.write("proc/meminfo", "SwapTotal: 100 kB\nSwapFree: 60 kB\n");
  const Params facts = doctor::host_facts(platform);
  EXPECT_EQ(facts.text("costly_mitigations"), "meltdown (PTI)");
  EXPECT_EQ(facts.integer("swap_used_bytes"), 40960);
}

TEST_F(Facts, StealIsAShareOfTheTimeAskedForDuringTheProbes) {
  const auto counters = [&](const char* ticks) {
    root.write("proc/stat", std::string("cpu  ") + ticks + "\ncpu0 1 1 1 1 1 1 1 1 0 0\n");
    return doctor::host_counters(platform);
  };
  const doctor::HostCounters before = counters("900 0 90 50000 7 0 0 10 0 0");
  Params facts;
  doctor::add_counter_facts(facts, before, counters("1500 0 240 99000 7 0 0 260 0 0"));
  EXPECT_EQ(facts.number("steal_percent"), 25);
  doctor::add_counter_facts(facts, before, before);
  EXPECT_EQ(facts.number("steal_percent"), 1) << "with no probe, since boot";
}

TEST_F(Facts, TheBusTellsSlotNodeAndIommuAndTheLogOnlyThisCardsXids) {
  const std::string bridge = "sys/devices/pci0000:3a/0000:3a:00.0/", card = bridge + "0000:3b:00.0/";
  root.write(bridge + "max_link_width", "4\n");
  for (const auto& [name, text] : {std::pair{"vendor", "0x10de"},
                                   {"class", "0x030200"},
                                   {"device", "0x1b38"},
                                   {"max_link_width", "16"},
                                   {"numa_node", "1"},
                                   {"local_cpulist", "8-15,24-31"},
                                   {"iommu_group/type", "DMA-FQ"}}) {
    root.write(card + name, text);
  }
  std::filesystem::create_directories(root.path("sys/bus/pci/devices"));
  std::filesystem::create_directory_symlink(root.path(card), root.path("sys/bus/pci/devices/0000:3b:00.0"));
  root.write("proc/self/status", "Cpus_allowed_list:\t0-7,16\nMems_allowed_list:\t0-1\n");
  root.write("dev/kmsg",
             "4,9,1,-;NVRM: Xid (PCI:0000:3b:00): 79, pid=12, name=someone, GPU has fallen off the bus.\n"
             "4,10,2,-;NVRM: Xid (PCI:0000:af:00): 48, pid=12\n4,11,3,-;NVRM: Xid (PCI:0000:3b:00): 13, Graphics\n");

  std::string all;
  const Params facts = doctor::bus_facts(platform, {.id = "cuda:0", .pci_address = "0000:3b:00.0"});
  for (const auto& [name, value] : facts.entries()) all += name + "=" + to_text(value) + ";";
  EXPECT_EQ(all,
            "pci_device_id=1b38;kernel_driver=none;slot_pcie_width=4;iommu=translating;numa_node=1;"
            "may_use_near_cpus=false;may_use_near_memory=true;logged_xids=13 79;");
}

TEST_F(Facts, AFolderWithNoRoomLendsItsLargestFileUnchanged) {
  constexpr std::int64_t kTooMuch = std::int64_t{1} << 60;
  root.write("small", "x");
  EXPECT_THROW(workloads::ProbeFile(root.path(), kTooMuch), Unsupported);
  const std::string data(17 << 20, 'x');
  root.write("shards/large", data);
  const workloads::ProbeFile file(root.path(), kTooMuch);
  file.fill(1, [] {});
  EXPECT_TRUE(file.is_borrowed());
  EXPECT_EQ(file.bytes(), std::ssize(data));
  EXPECT_TRUE(root.read("shards/large") == data);
}

}  // namespace
}  // namespace gpubench
