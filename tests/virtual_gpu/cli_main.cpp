#include "cli/cli.hpp"
#include "tests/virtual_gpu/platform.hpp"

int main(int argc, char** argv) {
  return gpubench::cli::run_cli(argc, argv, gpubench::virtual_gpu::virtual_platform());
}
