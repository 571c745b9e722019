#include "runner/interrupt.hpp"

#include <csignal>

namespace gpubench {
namespace {

volatile std::sig_atomic_t signalled = 0;

void note_signal(int /*signal*/) { signalled = 1; }

}  // namespace

void catch_interrupts() {
  std::signal(SIGINT, note_signal);
  std::signal(SIGTERM, note_signal);
  if (std::signal(SIGHUP, note_signal) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // Under nohup.
}

bool interrupted() { return signalled != 0; }

}  // namespace gpubench
