// Ctrl-C, SIGTERM and a closed terminal, as a request to stop that leaves time to save.
#pragma once

#include <stdexcept>

namespace gpubench::io {

// Exit status 130.
struct Interrupted : std::runtime_error {
  Interrupted() : runtime_error("interrupted") {}
};

// From now on, those signals only set `interrupted`.
void catch_interrupts();
bool interrupted();

}  // namespace gpubench::io
