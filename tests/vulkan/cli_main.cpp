// The whole command line behind the test loader. The worker that removes the file named by GPUBENCH_TEST_VULKAN_LOSS
// loses its device, so that happens once.
#include <cstdio>
#include <cstdlib>

#include "cli/cli.hpp"
#include "tests/vulkan/test_loader.hpp"

int main(int argc, char** argv) {
  gpubench::testing::TestLoader& loader = gpubench::testing::test_loader();
  loader.before_submission = [&loader] {
    constexpr int kWhileACaseRuns = 5;
    const char* file = std::getenv("GPUBENCH_TEST_VULKAN_LOSS");
    if (loader.submissions == kWhileACaseRuns && file != nullptr && std::remove(file) == 0) loader.device_lost = true;
  };
  return gpubench::cli::run_cli(argc, argv, gpubench::testing::vulkan_test_platform());
}
