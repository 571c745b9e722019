#include "gpubench/device.hpp"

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

}  // namespace gpubench
