#include "gpubench/device.hpp"

#include <cctype>

namespace gpubench {

std::optional<DeviceId> DeviceId::parse(std::string_view text) {
  constexpr std::size_t kMostDigits = 5;
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const std::string digits(text.substr(colon + 1));
  if (digits.empty() || digits.size() > kMostDigits || digits.find_first_not_of("0123456789") != std::string::npos)
    return std::nullopt;
  return DeviceId{std::string(text.substr(0, colon)), std::stoi(digits)};
}

std::string DeviceInfo::api() const {
  std::string spelled = scheme();
  if (spelled == "cpu" || spelled == "gpu" || spelled == "pci") return "";
  if (spelled == "vulkan") return "Vulkan";
  for (char& letter : spelled) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return spelled;
}

bool DeviceInfo::is_twin_of(const DeviceInfo& other) const {
  return !pci_address.empty() && pci_address == other.pci_address && host == other.host && scheme() != other.scheme();
}

}  // namespace gpubench
