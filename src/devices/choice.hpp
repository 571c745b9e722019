// Which of a machine's devices a command uses.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "devices/machine.hpp"

namespace gpubench::devices {

// How much of the machine to survey. Only `everything` opens libraries that no card here needs.
enum class Look : std::uint8_t { cpu_only, gpus, everything };

// The value of --device.
struct DeviceChoice {
  std::vector<std::string> ids;  // Of devices, or "all". Empty asks for every GPU, or else the CPU.
  // The default and `all` then take no later driver's cards, so a job that has always run on the CPU stays there.
  bool first_driver_only = false;

  static DeviceChoice parse(std::string_view text);  // Throws BadInput.
  Look look() const { return ids == std::vector<std::string>{"cpu"} ? Look::cpu_only : Look::gpus; }
};

// Logs why a GPU is left out, or that the CPU stands in. Throws UnusableDevice if that leaves none.
std::vector<DeviceInfo> select_devices(const Machine& machine, const DeviceChoice& choice);
// Whether the default and `all` take it, if it is usable.
bool is_default(const Machine& machine, const DeviceInfo& device);
// Whether the drivers surveyed so far have a usable device for every id. Never for the default or `all`.
bool has_all_named(const Machine& machine, const DeviceChoice& choice);
// The GPUs that were chosen, usable or not.
std::vector<Survey::Device> chosen_gpus(const Machine& machine, const DeviceChoice& choice);
// For the end of a command: throws UnusableDevice if a device was named, and is not among those that ran.
void require_named(const DeviceChoice& choice, const std::vector<DeviceInfo>& ran);

// For help and completion: the id of the first driver's Nth card, every driver's first id, and the forms that --device
// takes for cards.
std::vector<std::string> first_ids();
std::string example_id(int index);
std::string id_syntax();

}  // namespace gpubench::devices
