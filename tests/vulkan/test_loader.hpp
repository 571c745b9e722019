// Stands between the product and the real Vulkan loader. It turns on Khronos's validation layers, watches the calls,
// and can make the device poorer or faulty.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "gpubench/platform.hpp"

namespace gpubench::testing {

// The loader's calls are plain functions, so there is one of these.
struct TestLoader {
  enum class Validation : std::uint8_t { off, api, shaders };  // `shaders` also checks their every access.

  // Read when a device is opened.
  Validation validation = Validation::api;
  std::set<std::string> hidden;  // Of "matrices", "dot_product", "fp16" and "fp64".
  float clock_factor = 1;        // The device seems so many times slower.
  bool keeps_statistics = false;

  bool drops_barriers = false;
  bool device_lost = false;
  std::function<void()> before_submission;
  bool expects_errors = false;  // Else each of validation's fails the running test.

  std::vector<std::string> error_ids;
  int submissions = 0, buffers_begun = 0;
  std::string commands;                             // 'D' for each dispatch with work, and '|' for each barrier.
  std::map<std::string, std::uint64_t> statistics;  // Of the last pipeline, by the driver's names.
};

TestLoader& test_loader();
Platform vulkan_test_platform();

}  // namespace gpubench::testing
