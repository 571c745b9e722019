// `gpubench inspect`: doctor's checks, a burn-in and the quick suite in one result file, with a verdict.
#pragma once

#include "doctor/examine.hpp"
#include "runner/saver.hpp"

namespace gpubench::inspect {

struct Options {
  doctor::Examination examination;
  Case burn_in;
  std::string label;
};

// The saver gets the verdict so far every few seconds of the burn-in. After Ctrl-C the file is not `complete`. Throws
// UnusableDevice if there is nothing to inspect.
results::ResultFile run(const Platform& platform, Options options, runner::ResultSaver& saver);

}  // namespace gpubench::inspect
