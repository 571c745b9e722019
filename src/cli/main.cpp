#include "cli/cli.hpp"
#include "system/native_platform.hpp"

int main(int argc, char** argv) { return gpubench::cli::run_cli(argc, argv, gpubench::system::native_platform()); }
