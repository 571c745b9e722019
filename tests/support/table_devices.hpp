// Devices as the driver would describe the cards in the table.
#pragma once

#include "cards/card_table.hpp"
#include "gpubench/device.hpp"

namespace gpubench::testing {

inline const cards::Card& card(std::string_view id) { return *cards::builtin_cards().find(id); }

inline DeviceInfo device_of(std::string_view id) {
  const cards::Card& row = card(id);
  return {.id = "cuda:0",
          .name = row.driver_names.at(0),
          .card = row.id,
          .memory_bytes = static_cast<std::int64_t>(row.memory_gib * 0.94 * (1 << 30)),
          .compute_capability = row.compute_capability,
          .sm_count = row.sm_count,
          .clock_mhz = row.boost_mhz,
          .max_clock_mhz = row.boost_mhz};
}

}  // namespace gpubench::testing
