// Finds a command's devices and the way to them: local workers, or the ranks of an MPI job. Under MPI only rank 0 reads
// the command's inputs, prints and saves.
#pragma once

#include <functional>

#include "devices/choice.hpp"
#include "gpubench/workload.hpp"
#include "process/parent.hpp"
#include "process/transport.hpp"

namespace gpubench::cli {

struct Launch {
  devices::DeviceChoice choice;
  bool collectives = false;    // Its cases may need MPI. If not, each rank works by itself, and should have a card.
  bool with_unusable = false;  // A rank may take a card that cannot be opened.
};

// 0 without a launcher.
int mpi_rank();
int mpi_ranks();

// On rank 0, returns the status of `lead`, which gets a file with the devices. The other ranks serve its requests.
int launch(const Platform& platform, const Launch& how,
           const std::function<int(results::ResultFile, process::Transport&)>& lead);

// For a dry run, which starts no MPI.
Fleet presumed_fleet(const Platform& platform, const devices::DeviceChoice& choice);

// A worker's main loop.
void serve_requests(process::Parent& parent, const Platform& platform);

}  // namespace gpubench::cli
