#include "system/affinity.hpp"

#include <omp.h>

#include <vector>

namespace gpubench::system {

OpenMpPlaces::OpenMpPlaces() {
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> ids(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, ids.data());
    for (const int id : ids) CPU_SET(id, &processors_);
  }
}

void OpenMpPlaces::unbind() const {
  if (CPU_COUNT(&processors_) > 0) sched_setaffinity(0, sizeof processors_, &processors_);
}

}  // namespace gpubench::system
