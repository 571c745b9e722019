// How long this process's threads were ready to run while others had the processors.
#pragma once

#include <optional>

namespace gpubench::system {

class CpuWait {
 public:
  CpuWait() : start_(read()) {}

  // Of the time that they ran or waited since this was made. Absent where the kernel does not count it.
  std::optional<double> percent() const;

 private:
  struct Totals {
    double running_ns = 0, waiting_ns = 0;
  };
  static Totals read();

  Totals start_;
};

}  // namespace gpubench::system
