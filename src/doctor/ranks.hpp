// `doctor` under MPI: each rank examines its own card and host, and rank 0 gathers all into one file.
#pragma once

#include <optional>

#include "doctor/examine.hpp"
#include "process/transport.hpp"

namespace gpubench::doctor {

// A rank's part: its diagnosed file, or Unusable.
process::Reply examine_rank(const Platform& platform, const process::Examine& request);

// Fills the file, which has the job's devices. With `saved`, each rank's differences from that are added.
// False if the loss of a rank ended the job.
bool examine_ranks(process::Transport& transport, const Examination& examination,
                   const std::optional<results::ResultFile>& saved, results::ResultFile& file);

}  // namespace gpubench::doctor
