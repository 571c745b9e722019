// What a backend shows the rest of gpubench: how to find its devices, open one and read its sensors.
// A line in cmake/layers.cmake registers it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gpubench/backend.hpp"
#include "gpubench/params.hpp"
#include "gpubench/platform.hpp"

namespace gpubench {

namespace rules {
struct Vendor;
}

// What holds a working card's clock back.
struct Throttling {
  bool power_cap = false, thermal = false, power_brake = false;
  bool hardware_slowdown = false;  // For a cause that the card does not name.
};

// One card's sensors, which any thread may read. A reading that it lacks is absent, never zero.
class Sensors {
 public:
  virtual ~Sensors() = default;

  virtual std::optional<double> sm_clock_mhz() const { return {}; }
  virtual std::optional<double> memory_clock_mhz() const { return {}; }
  virtual std::optional<double> temperature_c() const { return {}; }
  virtual std::optional<double> slowdown_temperature_c() const { return {}; }  // It may move.
  virtual std::optional<double> power_w() const { return {}; }
  virtual std::optional<double> power_limit_w() const { return {}; }
  virtual std::optional<double> energy_j() const { return {}; }  // Since the driver was loaded.
  virtual std::optional<Throttling> throttling() const { return {}; }
  virtual std::optional<int> pcie_generation() const { return {}; }  // Now: an idle link slows down.
  virtual std::optional<int> pcie_width() const { return {}; }
  // Those that compute and draw nothing. Ours is one, once it has opened the card.
  virtual std::optional<int> compute_processes() const { return {}; }
  virtual std::optional<std::int64_t> uncorrected_ecc_errors() const { return {}; }  // Since the driver was loaded.
  // The host's memory that all programs have mapped for the card. It grows when device memory spills.
  virtual std::optional<std::int64_t> host_memory_bytes() const { return {}; }
  virtual bool lost() const { return false; }  // It has fallen off the bus.

  // Further facts for `doctor`, by the names that its rules read. Settings are read once, while the card is idle.
  // Health is read before the probes and after them, when it also holds the driver's events in between.
  virtual Params settings() const { return {}; }
  virtual Params health() { return {}; }
};

// What one driver finds in this machine.
struct Survey {
  struct Device {
    DeviceInfo info;
    std::string problem;      // Why it is unusable and what to do about it. Empty if it is usable.
    bool named_only = false;  // Neither the default nor `all` takes it.
  };
  struct Library {
    std::string name;
    std::string version, path;  // Empty if it was not found.
    std::string problem;
  };

  std::string scheme;
  std::vector<Device> devices;
  std::string problem;         // Why it can open none, and what to do about it.
  std::string driver_version;  // Of the vendor's driver, if that is installed even with no card.
  std::string api_version;     // The newest that the vendor's driver runs.
  std::vector<Library> libraries;
  Params facts;  // About the software, for `doctor`.
};

// The farthest thing that PCIe traffic between two cards has to cross, nearest first.
enum class PciePath : std::uint8_t { board, one_switch, switches, host_bridge, host_bridges, sockets };

// How the cards of one host are joined. What is not known is absent.
struct Topology {
  struct Card {
    DeviceInfo device;
    std::optional<int> numa_node;
    std::optional<int> pcie_generation;  // The newest that both card and slot have: an idle link runs slower.
    std::optional<int> pcie_width, max_pcie_width;  // Now, and the card's own.
  };
  struct Link {
    std::optional<PciePath> path;
    int nvlinks = 0;
    std::optional<bool> peer_access;  // As the driver claims it.
  };
  std::vector<Card> cards;
  std::vector<std::vector<Link>> links;  // By sender and receiver, as indices into `cards`.
};

// A driver holds no state. Only the first three functions must be written.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual std::string_view scheme() const = 0;  // Its devices are "scheme:N".
  // May start the vendor's runtime, which may hang, so a worker calls it. It leaves no card open.
  virtual Survey survey(const Platform& platform) const = 0;
  // `sharers` is how many processes share the host's memory. Throws UnusableDevice.
  virtual std::unique_ptr<Backend> open(const Platform& platform, const DeviceInfo& device, int sharers) const = 0;

  // Adds what files tell, even to a survey that hung: the driver's version, and cards that only the PCI bus shows.
  virtual void scan(const Platform& /*platform*/, Survey& /*survey*/) const {}
  // Those that are slow to open. A worker calls it.
  virtual std::vector<Survey::Library> optional_libraries(const Platform& /*platform*/) const { return {}; }
  virtual bool owns(const DeviceInfo& device) const { return device.scheme() == scheme(); }
  // Null if there are none. The device need not be open.
  virtual std::shared_ptr<Sensors> sensors(const Platform& /*platform*/, const DeviceInfo& /*device*/) const {
    return nullptr;
  }
  // Corrects and completes what sysfs told.
  virtual void add_topology(const Platform& /*platform*/, Topology& /*topology*/) const {}
  // What `doctor` checks beyond the rules that hold for any card, or null.
  virtual const rules::Vendor* vendor_rules() const { return nullptr; }
  // The same for one card, where the driver serves several vendors.
  virtual const rules::Vendor* rules_for(const DeviceInfo& /*device*/) const { return vendor_rules(); }

  // The environment's choice among the cards, or "".
  virtual std::string visible_devices() const { return ""; }
  // Sets the environment so that a child program numbers these from 0, and sees no others unless `with_others`.
  // A worker calls it. Throws UnusableDevice.
  virtual void set_visible_devices(const Platform& /*platform*/, const std::vector<DeviceInfo>& /*devices*/,
                                   bool /*with_others*/) const {}
};

}  // namespace gpubench
