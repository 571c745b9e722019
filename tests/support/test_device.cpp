#include "tests/support/test_device.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <memory>
#include <string>
#include "devices/registry.hpp"

namespace gpubench::testing {
namespace {

const Platform* current_platform = nullptr;
Backend* current_backend = nullptr;

}  // namespace

int run_device_tests(int argc, char** argv, const Platform& platform) {
  ::testing::InitGoogleTest(&argc, argv);
  if (GTEST_FLAG_GET(list_tests)) return RUN_ALL_TESTS();
  const char* chosen = std::getenv("GPUBENCH_TEST_DEVICE");
  const std::string id = chosen != nullptr ? chosen : "cuda:0";
  const std::unique_ptr<Backend> backend = devices::open_device(platform, {.id = id}).backend;
  current_platform = &platform;
  current_backend = backend.get();
  return RUN_ALL_TESTS();
}

Backend& test_backend() { return *current_backend; }
const Platform& test_platform() { return *current_platform; }
bool device_is_virtual() { return test_backend().device().name.starts_with("Virtual"); }
bool device_is_vulkan() { return test_backend().device().scheme() == "vulkan"; }

bool device_is_real_gpu() {
  return test_backend().device().is_gpu() && !test_backend().device().software && !device_is_virtual();
}

}  // namespace gpubench::testing
