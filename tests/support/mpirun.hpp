// Starts a binary of this build as the ranks of an Open MPI job.
#pragma once

#include <string>
#include <vector>

#include "tests/support/paths.hpp"
#include "tests/support/process.hpp"

namespace gpubench::testing {

inline bool has_mpirun() {
  static const bool found = contains(run_program({"/usr/bin/env", "mpirun", "--version"}).out, "Open MPI");
  return found;
}

// For `Process`. `words` may start with more options of mpirun's.
inline std::vector<std::string> under_mpirun(int ranks, const std::vector<std::string>& words) {
  std::vector<std::string> all = {"/usr/bin/env",    "mpirun", "--allow-run-as-root",
                                  "--oversubscribe", "-n",     std::to_string(ranks)};
  for (const std::string& word : words)
    all.push_back(word == "gpubench" || word == "gpubench-virtual" ? std::string(binary_path(word)) : word);
  return all;
}

}  // namespace gpubench::testing
