#include "tests/support/test_device.hpp"
#include "tests/virtual_gpu/platform.hpp"

int main(int argc, char** argv) {
  return gpubench::testing::run_device_tests(argc, argv, gpubench::virtual_gpu::virtual_platform());
}
