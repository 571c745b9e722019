#include "cli/cli.hpp"
#include "system/native_platform.hpp"

int main(int argc, char** argv) { return gpubench::run_cli(argc, argv, gpubench::native_platform()); }
