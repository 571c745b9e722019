#include "system/host.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "backend/nvidia/libraries.hpp"
#include "system/native_platform.hpp"

namespace gpubench {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kMiB = 1 << 20, kGiB = 1 << 30;

class HostTest : public ::testing::Test {
 protected:
  HostTest() {
    std::string name = fs::temp_directory_path() / "gpubench-host-XXXXXX";
    root_ = mkdtemp(name.data());
    platform_.system_root = root_;
  }
  ~HostTest() override { fs::remove_all(root_); }

  void put(const std::string& name, const std::string& text) const {
    fs::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name) << text << '\n';
  }
  // Four cores of two threads, numbered n and n + 4; each pair of cores shares 32 MiB.
  void put_machine() const {
    put("proc/meminfo", "MemTotal:       67108864 kB\nMemFree: 1 kB\nMemAvailable:   33554432 kB");
    put("sys/devices/system/cpu/online", "0-7");
    for (int cpu = 0; cpu < 8; ++cpu) {
      const std::string folder = "sys/devices/system/cpu/cpu" + std::to_string(cpu);
      const std::string siblings = std::to_string(cpu % 4) + "," + std::to_string(cpu % 4 + 4);
      put(folder + "/topology/thread_siblings_list", siblings);
      put(folder + "/cache/index2/level", "2");
      put(folder + "/cache/index2/size", "512K");
      put(folder + "/cache/index2/shared_cpu_list", siblings);
      put(folder + "/cache/index3/level", "3");
      put(folder + "/cache/index3/size", "32768K");
      put(folder + "/cache/index3/shared_cpu_list", cpu % 4 < 2 ? "0-1,4-5" : "2-3,6-7");
    }
  }

  fs::path root_;
  Platform platform_;
};

TEST_F(HostTest, AnEmptyRootIsUnknownAndNoError) {
  const results::HostInfo host = system::host_info(platform_);
  EXPECT_EQ(host.cpu + host.kernel + host.virtualisation + host.driver, "");
  EXPECT_EQ(host.memory_bytes, 0);
  EXPECT_GE(host.cores, 1);
  EXPECT_EQ(system::last_level_cache_bytes(platform_), 0);
  EXPECT_TRUE(system::pci_gpus(platform_).empty());
}

TEST_F(HostTest, DescribesTheMachineAndItsLayers) {
  put_machine();
  put("proc/cpuinfo", "model\t\t: 49\nmodel name\t: AMD EPYC 7302\nflags\t\t: fpu avx2");
  put("proc/sys/kernel/osrelease", "6.8.0");
  put("sys/module/nvidia/version", "580.65.06");
  const results::HostInfo host = system::host_info(platform_);
  EXPECT_EQ(host.cpu, "AMD EPYC 7302");
  EXPECT_EQ(host.cores, 4);
  EXPECT_EQ(host.memory_bytes, 64 * kGiB);
  EXPECT_EQ(host.kernel, "6.8.0");

  EXPECT_EQ(host.virtualisation, "none");
  put("proc/cpuinfo", "flags\t\t: fpu hypervisor");
  put(".dockerenv", "");
  EXPECT_EQ(system::host_info(platform_).virtualisation, "vm+container");
  put("proc/sys/kernel/osrelease", "5.15.167.4-microsoft-standard-WSL2");
  EXPECT_EQ(system::host_info(platform_).virtualisation, "wsl+container");
}

TEST_F(HostTest, CoresAndCacheFollowTheAffinity) {
  put_machine();
  put("proc/self/status", "Cpus_allowed:\tff\nCpus_allowed_list:\t0-127");
  EXPECT_EQ(system::usable_cores(platform_), 4);
  EXPECT_EQ(system::last_level_cache_bytes(platform_), 64 * kMiB);
  put("proc/self/status", "Cpus_allowed_list:\t0-1,4");
  EXPECT_EQ(system::usable_cores(platform_), 2);
  EXPECT_EQ(system::last_level_cache_bytes(platform_), 32 * kMiB);
}

TEST_F(HostTest, AParentCgroupV2Binds) {
  put_machine();
  put("proc/self/cgroup", "0::/jobs/one");
  put("sys/fs/cgroup/jobs/one/memory.max", "max");
  put("sys/fs/cgroup/jobs/one/cpu.max", "max 100000");
  EXPECT_EQ(system::available_memory_bytes(platform_), 32 * kGiB);
  EXPECT_FALSE(system::cgroup_cpu_limit(platform_));
  put("sys/fs/cgroup/jobs/memory.max", std::to_string(8 * kGiB));
  put("sys/fs/cgroup/jobs/memory.current", std::to_string(7 * kGiB));
  put("sys/fs/cgroup/jobs/memory.stat", "inactive_file 1073741824\nactive_file 2147483648");
  put("sys/fs/cgroup/jobs/cpu.max", "250000 100000");
  EXPECT_EQ(system::available_memory_bytes(platform_), 4 * kGiB);
  EXPECT_EQ(system::cgroup_memory_limit_bytes(platform_), 8 * kGiB);
  EXPECT_EQ(system::usable_cores(platform_), 2);
}

TEST_F(HostTest, ACgroupV1ContainerSeesItsLimitsAtTheRoot) {
  put_machine();
  put("proc/self/cgroup", "5:cpuset:/docker/a\n4:cpu,cpuacct:/docker/a\n3:memory:/docker/a");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  EXPECT_FALSE(system::cgroup_memory_limit_bytes(platform_));
  EXPECT_EQ(system::usable_cores(platform_), 4);
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", std::to_string(3 * kGiB));
  put("sys/fs/cgroup/memory/memory.usage_in_bytes", std::to_string(2 * kGiB));
  put("sys/fs/cgroup/memory/memory.stat", "inactive_file 5\ntotal_inactive_file 1073741824");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000");
  EXPECT_EQ(system::available_memory_bytes(platform_), 2 * kGiB);
  EXPECT_EQ(system::usable_cores(platform_), 1);
}

TEST_F(HostTest, FindsNvidiaGpusOnTheBusButNotTheirAudio) {
  const auto put_device = [&](const std::string& address, const char* vendor, const char* kind) {
    put("sys/bus/pci/devices/" + address + "/vendor", vendor);
    put("sys/bus/pci/devices/" + address + "/class", kind);
    put("sys/bus/pci/devices/" + address + "/device", "0x1b38");
  };
  put_device("0000:00:02.0", "0x8086", "0x030000");
  put_device("0000:01:00.0", "0x10de", "0x030000");
  put_device("0000:01:00.1", "0x10de", "0x040300");
  put_device("0000:41:00.0", "0x10de", "0x030200");
  fs::create_symlink("../../drivers/nouveau", root_ / "sys/bus/pci/devices/0000:01:00.0/driver");
  const std::vector<system::PciGpu> gpus = system::pci_gpus(platform_);
  ASSERT_EQ(gpus.size(), 3U);
  EXPECT_EQ(gpus[0].vendor_id, 0x8086);
  EXPECT_EQ(gpus[1].driver, "nouveau");
  EXPECT_EQ(gpus[2].address, "0000:41:00.0");
  EXPECT_EQ(gpus[2].device_id, 0x1B38);
  EXPECT_EQ(gpus[2].driver, "");
}

TEST_F(HostTest, OpensLibrariesFromTheLoadersPathAndFromWheels) {
  const Platform native = system::native_platform();
  const SharedLibrary math = native.open_library("libm.so.6").value();
  EXPECT_NE(math.symbol("cos"), nullptr);
  EXPECT_EQ(math.symbol("no_such_symbol"), nullptr);

  const fs::path wheel = root_ / "lib/python3.12/site-packages/nvidia/cudnn/lib";
  fs::create_directories(wheel);
  fs::create_symlink(math.path, wheel / "libonly-in-a-wheel.so.9");
  EXPECT_FALSE(nvidia::open_library(native, "libonly-in-a-wheel.so.9"));
  setenv("VIRTUAL_ENV", root_.c_str(), 1);
  EXPECT_TRUE(nvidia::open_library(native, "libonly-in-a-wheel.so.9"));
  setenv("VIRTUAL_ENV", fs::relative(root_).c_str(), 1);
  EXPECT_EQ(std::ranges::count_if(nvidia::library_folders(), &fs::path::is_relative), 0);
  unsetenv("VIRTUAL_ENV");

  fs::create_symlink(math.path, root_ / "lib/libonly-in-conda.so.1");
  const auto open_in_conda = [&] {
    setenv("CONDA_PREFIX", root_.c_str(), 1);
    std::_Exit(native.open_library("libonly-in-conda.so.1") ? 0 : 1);
  };
  EXPECT_EXIT(open_in_conda(), ::testing::ExitedWithCode(0), "");
}

TEST_F(HostTest, LooksForLibrariesInToolkitsThenInWheels) {
  const std::vector<std::string> expected = {"cuda home/lib64",
                                             "cuda-path/lib",
                                             "module/lib64",
                                             "home/.cache/gpubench/env/lib",
                                             "usr/local/cuda/lib64",
                                             "usr/local/cuda-12.10/lib64",
                                             "usr/local/cuda-12.9/lib64",
                                             "opt/cuda/lib64",
                                             "target/nvidia/nccl/lib",
                                             "venv/lib/python3.12/site-packages/nvidia/cublas/lib",
                                             "venv/lib/python3.12/site-packages/nvidia/cudnn/lib",
                                             "conda/lib/python3.11/site-packages/nvidia/cu13/lib",
                                             "home/.local/lib/python3.13/site-packages/nvidia/cu13/lib",
                                             "home/.local/lib/python3.9/site-packages/nvidia/cu13/lib",
                                             "usr/local/lib/python3.11/dist-packages/nvidia/cudnn/lib"};
  for (const std::string& folder : expected) fs::create_directories(root_ / folder);
  put("module/bin/nvcc", "");
  const auto search = [&] {
    for (const auto& [name, folder] : {std::pair{"CONDA_PREFIX", "conda"},
                                       {"CUDA_HOME", "cuda home"},
                                       {"CUDA_PATH", "cuda-path"},
                                       {"HOME", "home"},
                                       {"PYTHONPATH", "target"},
                                       {"VIRTUAL_ENV", "venv"}}) {
      setenv(name, (root_ / folder).c_str(), 1);
    }
    setenv("PATH", (root_.string() + "/module/bin:" + root_.string() + "/usr/local/bin/").c_str(), 1);
    std::vector<std::string> found;
    for (const fs::path& folder : nvidia::library_folders(root_)) {
      if (folder.string().starts_with(root_.string())) found.push_back(folder.lexically_relative(root_));
    }
    std::cerr << ::testing::PrintToString(found);
    std::_Exit(found == expected ? 0 : 1);
  };
  EXPECT_EXIT(search(), ::testing::ExitedWithCode(0), "");  // A process of its own keeps this one's environment.
}

}  // namespace
}  // namespace gpubench
