// The device that the op and model tests run on.
#pragma once

#include "gpubench/backend.hpp"
#include "gpubench/platform.hpp"

namespace gpubench::testing {

// The whole of a device test program's main(). GPUBENCH_TEST_DEVICE is the id of a device, by default cuda:0.
int run_device_tests(int argc, char** argv, const Platform& platform);

Backend& test_backend();
const Platform& test_platform();
// A virtual card runs kernels thousands of times slower than a real one, so it gets only the small cases.
bool device_is_virtual();
// Neither that, nor a driver that computes on the processor: it has time for the sizes of real models.
bool device_is_real_gpu();
bool device_is_vulkan();

}  // namespace gpubench::testing
