// Cases that start another program. Each has a worker of its own, which opens no device, watches the cards, and
// ends the program and all that it started if the parent goes.
#pragma once

#include <string>
#include <vector>

#include "gpubench/platform.hpp"
#include "runner/runner.hpp"
#include "runner/scratch_models.hpp"
#include "runner/worker.hpp"

namespace gpubench::runner {

// Without --allow-external. Throws BadInput, showing the commands, if a case that passes the filter is external.
void refuse_external(const std::vector<Case>& cases, const io::IdFilter& filter);

// Whether its figure is another program's, so that an ExternalRunner takes it.
bool starts_program(const Case& benchmark);

struct ExternalRun {
  Result result;
  bool overheated = false;
};

class ExternalRunner {
 public:
  // Several devices share one case. A suite's own command starts only if the options allow it. Throws Interrupted on
  // Ctrl-C.
  ExternalRun run(const Case& benchmark, const std::vector<DeviceInfo>& devices, const RunOptions& options,
                  const Progress& progress);

 private:
  ScratchModels models_;
};

// The task "external". Its messages, where > goes to the worker:
//   > {devices, max_temp, workload, params, path, id, words, llama_bench, scratch_model}
//   < {stage} any number of times, then {result, overheated, log}
// Any further message asks it to stop.
void serve_external(Channel& parent, const Platform& platform);

}  // namespace gpubench::runner
