// Cases that start another program. Each has a worker of its own, which opens no device, watches the cards, and
// ends the program and all that it started if the parent goes.
#pragma once

#include <string>
#include <vector>

#include "io/filter.hpp"
#include "process/parent.hpp"
#include "runner/scratch_models.hpp"

namespace gpubench::runner {

// Without --allow-external. Throws BadInput, showing the commands, if a case that passes the filter is external.
void refuse_external(const std::vector<Case>& cases, const io::IdFilter& filter);

// Throws Unsupported if an external case cannot be kept from the cards that were not chosen.
void require_confinable(const Case& benchmark, const DeviceInfo& device);

// Before the worker starts. Throws Unsupported if the command cannot or may not run.
void prepare_command(process::RunCase& request, bool allow_external, ScratchModels& models);

// In the worker, which is of no use afterwards.
process::Finished run_command(const process::RunCase& request, process::Parent& parent, const Platform& platform);

}  // namespace gpubench::runner
