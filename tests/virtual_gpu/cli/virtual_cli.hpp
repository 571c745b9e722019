// Runs gpubench-virtual as a user would run gpubench.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "io/text.hpp"
#include "results/result_file.hpp"
#include "tests/support/process.hpp"

namespace gpubench::testing {

struct Reported : Outcome {
  results::ResultFile file;  // Empty if nothing was printed.

  const Result& only() const {
    EXPECT_EQ(file.results.size(), 1U) << err;
    return file.results.at(0);
  }
};

// `command` is split at its spaces.
inline Outcome run_on(const std::string& profile, const std::string& command,
                      std::vector<std::string> environment = {}) {
  environment.push_back("GPUBENCH_VIRTUAL=" + profile);
  return run_program(io::split("gpubench-virtual " + command, ' '), {environment});
}

inline Reported report_on(const std::string& profile, const std::string& command,
                          std::vector<std::string> environment = {}) {
  Reported reported{run_on(profile, command + " --format json", std::move(environment))};
  if (!reported.out.empty()) reported.file = results::parse_result_file(reported.out, "the output");
  return reported;
}

}  // namespace gpubench::testing
