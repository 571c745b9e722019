// Whether a whole job fits.
#pragma once

#include <cstdint>

#include "gpubench/workload.hpp"

namespace gpubench::graph {

// As require_memory, but with the job's own advice if it has any.
void require_room(const Job& job, std::int64_t needed, std::int64_t available);

}  // namespace gpubench::graph
