// With OMP_PROC_BIND or OMP_PLACES, OpenMP binds this program's first thread to one core as it starts. A process that
// it starts would inherit that, and run all its threads there.
#pragma once

#include <sched.h>

namespace gpubench::system {

// The processors of all of OpenMP's places.
class OpenMpPlaces {
 public:
  OpenMpPlaces();
  // Lets the calling thread use them all, if there are any. Only a system call, so it may run between fork and exec.
  void unbind() const;

 private:
  cpu_set_t processors_{};
};

}  // namespace gpubench::system
