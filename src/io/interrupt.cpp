#include "io/interrupt.hpp"

#include <atomic>
#include <csignal>

namespace gpubench::io {
namespace {

std::atomic<bool> signalled = false;  // Any thread may get the signal.

void note_signal(int /*signal*/) { signalled = true; }

}  // namespace

void catch_interrupts() {
  std::signal(SIGINT, note_signal);
  std::signal(SIGTERM, note_signal);
  if (std::signal(SIGHUP, note_signal) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // Under nohup.
}

bool interrupted() { return signalled; }

}  // namespace gpubench::io
