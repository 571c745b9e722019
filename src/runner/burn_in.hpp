// A burn-in of several devices at once, as `burn` and `inspect` run it.
#pragma once

#include <functional>
#include <vector>

#include "results/result_file.hpp"
#include "runner/runner.hpp"

namespace gpubench::runner {

// Adds one result for each device of a new runner to the file: ok is sound so far, failed is a fault, and skipped is
// not tested. They are shown live, and `checkpoint` is called as they change. Ctrl-C ends it early.
void burn_in(Runner& runner, const Case& benchmark, results::ResultFile& file, const std::function<void()>& checkpoint);

}  // namespace gpubench::runner
