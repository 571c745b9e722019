// What each kind of device has to support. It is stated here, apart from the backends, so that a backend that starts
// to refuse something fails the tests rather than skipping them.
#pragma once

#include <cstdint>

#include "gpubench/device.hpp"
#include "gpubench/graph.hpp"

namespace gpubench::testing {

enum class Support : std::uint8_t {
  required,
  optional,  // Where it depends on a CPU's instruction set, or on a Vulkan driver.
  refused,   // Running it would measure other arithmetic than was asked for.
};

// The least support of any op in the graph. Whatever the table does not name is required.
Support expected_support(const DeviceInfo& device, const Graph& graph);

}  // namespace gpubench::testing
