#include "system/native_platform.hpp"
#include "tests/support/test_device.hpp"

int main(int argc, char** argv) {
  return gpubench::testing::run_device_tests(argc, argv, gpubench::system::native_platform());
}
