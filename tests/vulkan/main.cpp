// The op and model tests and the backend's own, on a Vulkan driver under validation.
#include <cstdlib>

#include "io/text.hpp"
#include "tests/support/test_device.hpp"
#include "tests/vulkan/test_loader.hpp"

int main(int argc, char** argv) {
  gpubench::testing::TestLoader& loader = gpubench::testing::test_loader();
  if (const char* hidden = std::getenv("GPUBENCH_TEST_VULKAN_HIDE")) {
    for (const std::string& feature : gpubench::io::split(hidden, ',')) loader.hidden.insert(feature);
  }
  const int status = gpubench::testing::run_device_tests(argc, argv, gpubench::testing::vulkan_test_platform());
  return loader.error_ids.empty() ? status : 1;  // Closing the device can give some too.
}
