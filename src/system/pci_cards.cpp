#include "system/pci_cards.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "system/host.hpp"
#include "system/system_files.hpp"

namespace gpubench::system {
namespace {

namespace fs = std::filesystem;

constexpr int kAmdId = 0x1002, kIntelId = 0x8086;

std::int64_t pci_id_in(const fs::path& file) { return leading_integer(file_text(file), 16).value_or(0); }

bool is_port_of_card(const fs::path& bridge, std::int64_t card_vendor) {
  constexpr int kAmdProcessorsId = 0x1022;  // Which Vega 10's two ports have, as do the chipsets' ports.
  const std::int64_t vendor = pci_id_in(bridge / "vendor"), device = pci_id_in(bridge / "device");
  if (card_vendor == kAmdId && vendor == kAmdProcessorsId) return device == 0x1470 || device == 0x1471;
  return vendor == card_vendor;
}

// Processors put their graphics at fixed places.
bool is_in_the_processor(const Platform& platform, const PciGpu& gpu) {
  if (gpu.vendor_id == kIntelId) return gpu.address.ends_with(":00:02.0");
  std::error_code ignored;
  const std::string bridge = fs::canonical(pci_folder(platform, gpu.address), ignored).parent_path().filename();
  return gpu.address.ends_with(":00:01.0") || bridge.ends_with(":00:08.1");
}

// ATI's old chips, which servers still have for their consoles.
bool predates_vulkan(const PciGpu& gpu) {
  return gpu.vendor_id == kAmdId && gpu.device_id >= 0x3000 && gpu.device_id < 0x6600;
}

std::string render_node_problem(const Platform& platform, const PciGpu& gpu) {
  for (const fs::path& entry : folder_entries(pci_folder(platform, gpu.address) / "drm")) {
    if (!entry.filename().string().starts_with("renderD")) continue;
    const std::string node = "dev/dri/" + entry.filename().string();
    const fs::path path = system_path(platform, node);
    if (access(path.c_str(), F_OK) != 0)
      return fmt::format("/{} is missing; give a container the card (docker run --device /dev/dri)", node);
    if (access(path.c_str(), R_OK | W_OK) == 0) break;
    return fmt::format("you may not open /{}; join its group (sudo usermod -aG render $USER), and log in again", node);
  }
  return "";
}

std::string why_unlisted(const Platform& platform, const PciGpu& gpu, const Survey& survey) {
  const bool amd = gpu.vendor_id == kAmdId;
  const char* wanted = amd ? "amdgpu" : "i915 or xe";
  if (gpu.driver.empty()) {
    return fmt::format("no kernel driver is loaded for it; it needs {} and its firmware, and `dmesg` tells what failed",
                       wanted);
  }
  if (amd ? gpu.driver != "amdgpu" : gpu.driver != "i915" && gpu.driver != "xe")
    return fmt::format("the {} driver holds it, and Vulkan needs {}", gpu.driver, wanted);
  if (std::string problem = render_node_problem(platform, gpu); !problem.empty()) return problem;
  if (!survey.problem.empty()) return survey.problem;
  return "no Vulkan driver lists it; install mesa-vulkan-drivers, from a release that knows the card, and see that "
         "VK_DRIVER_FILES hides none";
}

}  // namespace

std::string pci_vendor_name(int vendor_id) {
  switch (vendor_id) {
    case kAmdId: return "AMD";
    case kIntelId: return "Intel";
    case 0x10DE: return "NVIDIA";
    case 0x106B: return "Apple";
    default: return "";
  }
}

fs::path pci_folder(const Platform& platform, const std::string& address) {
  return system_path(platform, "sys/bus/pci/devices") / address;
}

fs::path pcie_link_folder(const Platform& platform, const std::string& address) {
  fs::path card = pci_folder(platform, address);
  const std::int64_t vendor = pci_id_in(card / "vendor");
  if (vendor != kAmdId && vendor != kIntelId) return card;
  std::error_code ignored;
  const fs::path downstream = fs::canonical(card, ignored).parent_path();
  fs::path upstream = downstream.parent_path();
  if (ignored || !is_port_of_card(downstream, vendor) || !is_port_of_card(upstream, vendor)) return card;
  return upstream;
}

void add_unlisted_gpus(const Platform& platform, Survey& survey) {
  for (const PciGpu& gpu : pci_gpus(platform)) {
    if ((gpu.vendor_id != kAmdId && gpu.vendor_id != kIntelId) || predates_vulkan(gpu)) continue;
    const std::string vendor = pci_vendor_name(gpu.vendor_id);
    // An old driver does not say where its card is.
    const auto may_be_it = [&](const Survey::Device& listed) {
      return listed.info.pci_address.empty() ? listed.info.vendor == vendor : listed.info.pci_address == gpu.address;
    };
    if (std::ranges::any_of(survey.devices, may_be_it)) continue;
    const DeviceInfo info{.id = "vulkan:" + gpu.address,
                          .name = fmt::format("{} device {:04x}", vendor, gpu.device_id),
                          .vendor = vendor,
                          .pci_address = gpu.address,
                          .integrated = is_in_the_processor(platform, gpu)};
    survey.devices.push_back({info, why_unlisted(platform, gpu, survey), true});
  }
}

}  // namespace gpubench::system
