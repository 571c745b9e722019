#include "system/cpu_wait.hpp"

#include <algorithm>
#include <sstream>

#include "system/system_files.hpp"

namespace gpubench::system {

CpuWait::Totals CpuWait::read() {
  Totals totals;
  for (const std::filesystem::path& thread : folder_entries("/proc/self/task")) {
    Totals one;
    std::istringstream(file_text(thread / "schedstat")) >> one.running_ns >> one.waiting_ns;
    totals = {totals.running_ns + one.running_ns, totals.waiting_ns + one.waiting_ns};
  }
  return totals;
}

std::optional<double> CpuWait::percent() const {
  const Totals now = read();
  const double running = now.running_ns - start_.running_ns;
  const double waiting = std::max(now.waiting_ns - start_.waiting_ns, 0.0);
  if (running <= 0) return std::nullopt;
  return 100 * waiting / (running + waiting);
}

}  // namespace gpubench::system
