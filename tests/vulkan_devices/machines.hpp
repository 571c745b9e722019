// Machines for the tests of Vulkan's devices: stored sysfs trees, and devices as a loader would list them.
#pragma once

#include <gtest/gtest.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <string>

#include "backend/vulkan/survey.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/process.hpp"

namespace gpubench::testing {

inline constexpr const char *kMi50Address = "0000:03:00.0", *kA770Address = "0000:07:00.0",
                            *kB580Address = "0000:0b:00.0";

// The trees of tests/data/sysfs, laid out in a temporary folder. It has no library, and its clock stands still.
class StoredMachine {
 public:
  explicit StoredMachine(std::initializer_list<const char*> trees = {}) {
    for (const char* tree : trees) lay_out(data_path(std::string("sysfs/") + tree + ".txt"));
  }

  Platform platform() const {
    return {.open_library = [](const std::string&) { return std::optional<SharedLibrary>(); },
            .now = [this] { return now_s; },
            .system_root = root.path()};
  }
  std::string card_file(const std::string& address, const std::string& name) const {
    return root.path("sys/bus/pci/devices/" + address + "/" + name);
  }
  void set(const std::string& address, const std::string& name, const std::string& text) const {
    std::ofstream(card_file(address, name)) << text;
  }

  TemporaryFolder root;
  double now_s = 100;

 private:
  void lay_out(const std::filesystem::path& listing) const {
    std::ifstream lines(listing);
    std::string folder;
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with('[')) {
        folder = line.substr(1, line.size() - 2) + '/';
        std::filesystem::create_directories(root.path(folder));
      } else if (const std::size_t arrow = line.find(" -> "); arrow != std::string::npos) {
        std::filesystem::create_symlink(line.substr(arrow + 4), root.path(folder + line.substr(0, arrow)));
      } else if (const std::size_t equals = line.find(" ="); equals != std::string::npos) {
        std::string text = line.substr(std::min(equals + 3, line.size()));
        if (const std::size_t at = text.find("\\n"); at != std::string::npos) text.replace(at, 2, "\n");
        root.write(folder + line.substr(0, equals), text + '\n');
      }
    }
  }
};

struct Listed {
  const char* name = "";
  std::uint32_t vendor = 0x1002, id = 0;
  double gib = 8;
  int units = 0;
  const char* address = "";
  VkPhysicalDeviceType type = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  VkDriverId driver = VK_DRIVER_ID_MESA_RADV;
};

inline vulkan::PhysicalDevice physical(const Listed& listed) {
  vulkan::PhysicalDevice device{.pci_address = listed.address, .compute_units = listed.units};
  std::snprintf(device.properties.deviceName, sizeof device.properties.deviceName, "%s", listed.name);
  device.properties.vendorID = listed.vendor;
  device.properties.deviceID = listed.id;
  device.properties.deviceType = listed.type;
  device.properties12.driverID = listed.driver;
  device.memory.memoryHeapCount = 1;
  device.memory.memoryHeaps[0] = {static_cast<VkDeviceSize>(listed.gib * (1 << 30)), VK_MEMORY_HEAP_DEVICE_LOCAL_BIT};
  return device;
}

inline DeviceInfo described(const Listed& listed, const StoredMachine& machine = StoredMachine()) {
  return vulkan::survey_device(machine.platform(), physical(listed), 0).info;
}

inline constexpr Listed kMi50{"AMD Radeon Graphics (RADV VEGA20)", 0x1002, 0x66a1, 31.98, 60, kMi50Address};
inline constexpr Listed kA770{"Intel(R) Arc(tm) A770 Graphics (DG2)", 0x8086, 0x56a0, 15.9, 0, kA770Address};
inline constexpr Listed kB580{"Intel(R) Graphics (BMG G21)", 0x8086, 0xe20b, 11.9, 0, kB580Address};
inline constexpr Listed kP40{"Tesla P40", 0x10de, 0x1b38, 24, 30, "0000:41:00.0"};
inline constexpr Listed kK80{"Tesla K80", 0x10de, 0x102d, 11.2, 13, "0000:42:00.0"};
inline constexpr Listed kUhd{"Intel(R) UHD Graphics 630 (CFL GT2)", 0x8086, 0x3e92, 12, 0, "0000:00:02.0",
                             VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU};
inline constexpr Listed kM1Max{.name = "Apple M1 Max (G13C C0)",
                               .vendor = VK_VENDOR_ID_MESA,
                               .gib = 16,
                               .type = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
                               .driver = VK_DRIVER_ID_MESA_HONEYKRISP};
inline constexpr Listed kLavapipe{.name = "llvmpipe (LLVM 15.0.6, 256 bits)",
                                  .vendor = VK_VENDOR_ID_MESA,
                                  .type = VK_PHYSICAL_DEVICE_TYPE_CPU,
                                  .driver = VK_DRIVER_ID_MESA_LLVMPIPE};

}  // namespace gpubench::testing
