// Numbering, recognising and choosing Vulkan's devices.
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "cards/peaks.hpp"
#include "devices/choice.hpp"
#include "devices/registry.hpp"
#include "gpubench/errors.hpp"
#include "io/text.hpp"
#include "results/wording.hpp"
#include "tests/vulkan_devices/machines.hpp"

namespace gpubench::testing {
namespace {

const Driver& vulkan_driver() { return *devices::find_driver({.id = "vulkan:0"}); }

Survey survey_of(const std::vector<Listed>& all, const StoredMachine& machine = StoredMachine()) {
  std::vector<vulkan::PhysicalDevice> listed;
  for (const Listed& one : all) listed.push_back(physical(one));
  Survey survey = vulkan::survey_devices(machine.platform(), listed);
  survey.scheme = "vulkan";
  vulkan_driver().scan(machine.platform(), survey);
  return survey;
}

TEST(VulkanNumbers, DoNotDependOnTheLoadersOrder) {
  std::vector<int> order = {0, 1, 2, 3};
  const Listed all[] = {kMi50, kA770, kUhd, kLavapipe};
  do {
    const Survey survey = survey_of({all[order[0]], all[order[1]], all[order[2]], all[order[3]]});
    for (int i = 0; i < 4; ++i) {
      EXPECT_EQ(survey.devices.at(i).info.name, all[i].name);
      EXPECT_EQ(survey.devices.at(i).info.id, "vulkan:" + std::to_string(i));
    }
  } while (std::ranges::next_permutation(order).found);
}

TEST(VulkanNumbers, ACardOfTwoDriversIsThereOnceWithTheBetter) {
  std::vector listed = {physical(kMi50), physical(kMi50)};
  listed[0].properties12.driverID = VK_DRIVER_ID_AMD_OPEN_SOURCE;
  EXPECT_EQ(vulkan::numbering_of(listed), std::vector<std::size_t>{1});
  listed[1].lacks = {"shaderInt64"};
  EXPECT_EQ(vulkan::numbering_of(listed), std::vector<std::size_t>{0});
  listed[1].pci_address = "0000:02:00.0";
  EXPECT_EQ(vulkan::numbering_of(listed), (std::vector<std::size_t>{1, 0}));
}

TEST(VulkanCards, AreRecognisedAsTheirDriversSpellThem) {
  constexpr auto kIntegrated = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  const std::pair<Listed, const char*> rows[] = {
      {kMi50, "mi50-32gb"},
      {{"AMD Instinct MI60 / MI50 (RADV VEGA20)", 0x1002, 0x66a1, 15.98, 60}, "mi50"},
      {{"AMD Instinct MI60 / MI50 (RADV VEGA20)", 0x1002, 0x66a1, 31.98, 64}, "mi60"},
      {{"AMD Radeon Pro VII (RADV VEGA20)", 0x1002, 0x66a1, 15.98, 60}, "radeon-pro-vii"},
      {{"AMD Radeon RX Vega (RADV VEGA10)", 0x1002, 0x687f, 7.75, 56}, "rx-vega-56"},
      {{"AMD Radeon RX 580 Series (RADV POLARIS10)", 0x1002, 0x67df, 7.75, 36}, "rx-580"},
      {{"Radeon RX 7900 XTX (RADV NAVI31)", 0x1002, 0x744c, 23.98, 96}, "rx-7900-xtx"},
      {{"AMD Radeon RX 9060 XT (RADV GFX1200)", 0x1002, 0x7590, 7.9, 32}, "rx-9060-xt-8gb"},
      {{"AMD Radeon PRO W6800 (RADV NAVI21)", 0x1002, 0x73a3, 30, 60}, "w6800"},
      {{"Radeon 8060S Graphics (RADV GFX1151)", 0x1002, 0x1586, 42, 40, "", kIntegrated}, "ryzen-ai-max-395"},
      {kA770, "arc-a770"},
      {kB580, "arc-b580"},
      {kM1Max, "apple-m1-max-32"},
      {kK80, "tesla-k80"},
      {{"NVIDIA GeForce RTX 3090 (NVK GA102)", 0x10de, 0x2204, 24, 82}, "rtx-3090"},
      {{"AMD Radeon RX 6800M (RADV NAVI22)", 0x1002, 0x73df, 12, 40}, ""},
      {{"AMD Radeon RX 6800 XT (RADV NAVI21)", 0x1002, 0x73bf, 16, 60}, ""},
      {{"AMD Radeon Graphics (RADV RENOIR)", 0x1002, 0x1636, 8, 7, "", kIntegrated}, ""},
      {kUhd, ""},
      {kLavapipe, ""}};
  for (const auto& [listed, row] : rows) {
    const DeviceInfo info = described(listed);
    EXPECT_EQ(info.card, row) << listed.name;
    EXPECT_GT(info.sm_count, 0) << listed.name;
    EXPECT_EQ(info.architecture(), "") << listed.name;
  }
}

TEST(VulkanCards, AGuessedCountIsNeverShown) {
  EXPECT_EQ(results::units_text(described(kMi50)), "60 compute units");
  EXPECT_EQ(results::units_text(described(kA770)), "32 Xe cores");
  for (const Listed& listed : {kUhd, kM1Max, kLavapipe}) EXPECT_EQ(results::units_text(described(listed)), "");
}

TEST(VulkanCards, InfinityCacheCounts) {
  const auto mib = [](const Listed& listed) { return described(listed).cache_bytes >> 20; };
  EXPECT_EQ(mib(kMi50), 4);
  EXPECT_GE(mib({"AMD Radeon RX 6800 (RADV NAVI21)", 0x1002, 0x73bf, 16, 60}), 128);
  EXPECT_GE(mib({"AMD Radeon RX 7900 XTX (RADV NAVI31)", 0x1002, 0x744c, 24, 96}), 96);
  EXPECT_GE(mib({"AMD Radeon RX 9999"}), 128);
}

TEST(VulkanCards, PeaksComeFromTheRowAndNeverFailACase) {
  const DeviceInfo mi50 = described(kMi50);
  EXPECT_EQ(cards::peak_of(mi50, "memory").value().rated, 1024);
  EXPECT_EQ(cards::peak_of(mi50, "fp16_acc16").value().rated, 26.82);
  EXPECT_FALSE(cards::peak_of(mi50, "fp32").value().certain);
  EXPECT_EQ(cards::peak_of(described(kP40), "fp16").value().unit, "fp32");
  DeviceInfo arc = described(kA770);
  arc.capabilities.tensor_cores = true;
  EXPECT_FALSE(cards::peak_of(arc, "fp16"));
  EXPECT_FALSE(cards::peak_of(described(kLavapipe), "memory"));
}

TEST(VulkanCards, AHeapOfHalfTheMemoryIsTold) {
  const StoredMachine machine{"amdgpu"};
  EXPECT_TRUE(results::warnings_about(described(kMi50, machine)).empty());
  Listed halved = kMi50;
  halved.gib = 16;
  const DeviceInfo info = described(halved, machine);
  EXPECT_EQ(info.card, "mi50-32gb");
  EXPECT_CONTAINS(results::warnings_about(info).at(0).text, "Vulkan shows only 16.0 GiB of the card's 32.0 GiB");
}

TEST(UnusableCards, EachCauseHasItsRemedy) {
  const StoredMachine machine{"amdgpu"};
  const auto problem = [&](const std::vector<Listed>& listed) {
    return survey_of(listed, machine).devices.back().problem;
  };
  EXPECT_EQ(survey_of({kMi50}, machine).devices.size(), 1U);
  EXPECT_EQ(survey_of({}, machine).devices.at(0).info.id, "vulkan:0000:03:00.0");
  EXPECT_CONTAINS(problem({kLavapipe}), "no Vulkan driver lists it; install mesa-vulkan-drivers");

  Survey no_loader = vulkan_driver().survey(machine.platform());
  vulkan_driver().scan(machine.platform(), no_loader);
  EXPECT_CONTAINS(no_loader.devices.at(0).problem, "install libvulkan1");

  const std::string node = machine.root.path("dev/dri/renderD128"), link = machine.card_file(kMi50Address, "driver");
  std::filesystem::permissions(node, std::filesystem::perms::none);
  if (geteuid() != 0) {
    EXPECT_CONTAINS(problem({}), "usermod -aG render");
  }
  std::filesystem::remove(node);
  EXPECT_CONTAINS(problem({}), "--device /dev/dri");
  std::filesystem::remove(link);
  EXPECT_CONTAINS(problem({}), "no kernel driver is loaded");
  std::filesystem::create_symlink("vfio-pci", link);
  EXPECT_CONTAINS(problem({}), "the vfio-pci driver holds it");
  machine.set(kMi50Address, "device", "0x515e");
  EXPECT_TRUE(survey_of({}, machine).devices.empty()) << "a server's console is no card";
}

// Lists a software driver and then two cards, all of Vulkan 1.1, of which only the properties are asked.
std::optional<SharedLibrary> old_loader(const std::string& /*soname*/) {
  static std::vector listed = {physical(kLavapipe), physical(kA770), physical(kMi50)};
  static const auto at = [](VkPhysicalDevice handle) { return reinterpret_cast<vulkan::PhysicalDevice*>(handle); };
  const auto any = [](auto* function) { return reinterpret_cast<void*>(function); };
  static const std::map<std::string, void*> calls = {
      {"vkEnumerateInstanceVersion", any(+[](std::uint32_t* version) { return *version = VK_API_VERSION_1_3, 0; })},
      {"vkCreateInstance", any(+[](const void*, const void*, void*) { return 0; })},
      {"vkDestroyInstance", any(+[](VkInstance, const void*) {})},
      {"vkEnumeratePhysicalDevices", any(+[](VkInstance, std::uint32_t* count, VkPhysicalDevice* handles) {
         *count = listed.size();
         for (std::size_t i = 0; handles != nullptr && i < *count; ++i)
           handles[i] = reinterpret_cast<VkPhysicalDevice>(&listed[i]);
         return 0;
       })},
      {"vkGetPhysicalDeviceProperties",
       any(+[](VkPhysicalDevice handle, VkPhysicalDeviceProperties* out) { *out = at(handle)->properties; })},
      {"vkGetPhysicalDeviceMemoryProperties",
       any(+[](VkPhysicalDevice handle, VkPhysicalDeviceMemoryProperties* out) { *out = at(handle)->memory; })},
      {"vkEnumerateDeviceExtensionProperties",
       any(+[](VkPhysicalDevice, const char*, std::uint32_t* count, void*) { return *count = 0, 0; })}};
  void* const find = any(+[](VkInstance, const char* name) { return calls.contains(name) ? calls.at(name) : nullptr; });
  return SharedLibrary{"old/libvulkan.so.1", [find](const char*) { return find; }};
}

TEST(VulkanDriver, SurveysOpensAndNamesDevicesByOneNumbering) {
  const StoredMachine machine;
  Platform platform = machine.platform();
  platform.open_library = old_loader;
  const Survey survey = vulkan_driver().survey(platform);
  EXPECT_EQ(survey.libraries.at(0).version, "1.3.0");
  EXPECT_EQ(survey.devices.at(0).info.name, kMi50.name);
  EXPECT_CONTAINS(survey.devices.at(0).problem, "lacks Vulkan 1.2");

  devices::set_visible_devices(platform, {survey.devices.at(0).info, survey.devices.at(2).info}, false);
  EXPECT_STREQ(std::getenv("GGML_VK_VISIBLE_DEVICES"), "2,0");
  unsetenv("GGML_VK_VISIBLE_DEVICES");
  unsetenv("CUDA_VISIBLE_DEVICES");

  const auto refusal = [&](const DeviceInfo& device) -> std::string {
    try {
      vulkan_driver().open(platform, device, 1);
    } catch (const UnusableDevice& error) {
      return error.what();
    }
    return "";
  };
  EXPECT_CONTAINS(refusal({.id = "vulkan:0"}), "lacks Vulkan 1.2");
  EXPECT_CONTAINS(refusal({.id = "vulkan:3"}), "Vulkan lists 3 devices");
  EXPECT_CONTAINS(refusal({.id = "vulkan:0", .name = kA770.name}), "no longer lists");
}

const Survey kNoCuda{.scheme = "cuda", .problem = "no NVIDIA driver"};
const Survey kCudaP40{.scheme = "cuda",
                      .devices = {{{.id = "cuda:0", .vendor = "NVIDIA", .pci_address = kP40.address}}}};

devices::Machine machine_of(const Survey& cuda, const Survey& vulkan) {
  devices::Machine machine{.surveys = {cuda, vulkan, {.scheme = "cpu", .devices = {{{.id = "cpu"}, "", true}}}}};
  machine.point_to_twins();
  return machine;
}

// The ids or the error, and then what was logged.
std::string taken(const devices::Machine& machine, const devices::DeviceChoice& choice = {}) {
  ::testing::internal::CaptureStderr();
  std::string text;
  try {
    for (const DeviceInfo& device : devices::select_devices(machine, choice)) text += device.id + ";";
  } catch (const UnusableDevice& error) {
    text = error.what();
  }
  return text + std::string(io::trimmed(::testing::internal::GetCapturedStderr()));
}

TEST(VulkanChoice, AnNvidiaCardOrDriverKeepsTheDefaultAndOneLineNamesTheOthers) {
  const devices::Machine both = machine_of(kCudaP40, survey_of({kP40, kK80, kMi50, kLavapipe}));
  const std::string expected = std::string("cuda:0;Left out: -d vulkan:0 runs the ") + kMi50.name + ".";
  EXPECT_EQ(taken(both), expected);
  EXPECT_EQ(taken(both, {{"all"}}), expected);
  EXPECT_EQ(taken(both, {{"cuda:0", "vulkan:1"}}), "cuda:0;vulkan:1;");
  EXPECT_EQ(taken(machine_of(kCudaP40, survey_of({kP40, kLavapipe}))), "cuda:0;");

  const std::string driver_alone = taken(machine_of({.scheme = "cuda", .driver_version = "580.1"}, survey_of({kMi50})));
  EXPECT_CONTAINS(driver_alone, "no usable GPU");
  EXPECT_CONTAINS(driver_alone, "-d vulkan:0");
}

TEST(VulkanChoice, ACardThatCudaCannotDriveIsPointedToItsNumber) {
  const Survey cuda{
      .scheme = "cuda",
      .devices = {{{.id = "pci:0000:42:00.0", .vendor = "NVIDIA", .pci_address = kK80.address}, "too old"}}};
  EXPECT_CONTAINS(taken(machine_of(cuda, survey_of({kK80, kMi50}))), "too old. -d vulkan:1 runs this card");
}

TEST(VulkanChoice, ElsewhereDiscreteCardsAndApplesGpuAreTheDefault) {
  EXPECT_TRUE(taken(machine_of(kNoCuda, survey_of({kMi50, kA770, kUhd, kLavapipe})))
                  .starts_with("vulkan:0;vulkan:1;Left out: -d vulkan:2 runs"));
  EXPECT_EQ(taken(machine_of(kNoCuda, survey_of({kM1Max, kLavapipe}))), "vulkan:0;");
  EXPECT_TRUE(taken(machine_of(kNoCuda, survey_of({kUhd}))).starts_with("cpu;Left out"));
  EXPECT_EQ(taken(machine_of(kNoCuda, survey_of({kLavapipe}))), taken(machine_of(kNoCuda, survey_of({}))));
  EXPECT_EQ(taken(machine_of(kNoCuda, survey_of({kLavapipe})), {{"vulkan:0"}}), "vulkan:0;");
  EXPECT_FALSE(contains(taken(machine_of(kNoCuda, survey_of({})), {{"all"}}), "Vulkan"));
  EXPECT_CONTAINS(taken(machine_of(kNoCuda, survey_of({})), {{"vulkan:0"}}), "install mesa-vulkan-drivers");
}

TEST(VulkanChoice, AJobWithBaselinesOfTheCpuStaysThere) {
  EXPECT_TRUE(taken(machine_of(kNoCuda, survey_of({kMi50})), {.first_driver_only = true}).starts_with("cpu;"));
  EXPECT_EQ(taken(machine_of(kCudaP40, survey_of({})), {.first_driver_only = true}), "cuda:0;");
}

TEST(VulkanChoice, ACardWithNoDriverLeavesRunOnTheCpuAndIsExaminedByDoctor) {
  const devices::Machine machine = machine_of(kNoCuda, survey_of({kLavapipe}, StoredMachine{"amdgpu"}));
  EXPECT_TRUE(taken(machine).starts_with("cpu;Left out: `gpubench devices` tells why the AMD device 66a1"));
  for (const char* text : {"", "all", "vulkan:1"}) {
    const std::vector<Survey::Device> chosen = devices::chosen_gpus(machine, devices::DeviceChoice::parse(text));
    ASSERT_EQ(chosen.size(), 1U) << text;
    EXPECT_EQ(chosen[0].info.pci_address, kMi50Address);
  }
  EXPECT_EQ(devices::chosen_gpus(machine, {{"vulkan:0"}}).at(0).info.name, kLavapipe.name);
}

TEST(VulkanChoice, AJobThatNamesWorkingCudaCardsNeedsNoFurtherSurvey) {
  const devices::Machine so_far{.surveys = {kCudaP40}};
  EXPECT_TRUE(devices::has_all_named(so_far, {{"cuda:0", "cpu"}}));
  for (const char* text : {"", "all", "cuda:1", "cuda:0,vulkan:0"})
    EXPECT_FALSE(devices::has_all_named(so_far, devices::DeviceChoice::parse(text))) << text;
}

TEST(VulkanChoice, AMisspellingIsNotSentToCuda) {
  for (const char* wrong : {"vulkan", "vulkan0", "vk:0", "vulcan:0"}) {
    try {
      devices::DeviceChoice::parse(wrong);
      ADD_FAILURE() << wrong;
    } catch (const BadInput& error) {
      EXPECT_CONTAINS(error.what(), "did you mean 'vulkan:0'?");
    }
  }
}

}  // namespace
}  // namespace gpubench::testing
