// Running the command line, for the tests of `plan`.
#pragma once

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "io/json.hpp"
#include "tests/support/process.hpp"

namespace gpubench::testing {

using Words = std::vector<std::string>;

inline Outcome run_plan(Words words) {
  words.insert(words.begin(), {"gpubench", "plan"});
  return run_program(words);
}

inline io::Json plan_json(Words words) {
  words.insert(words.end(), {"--format", "json"});
  const Outcome outcome = run_plan(words);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return io::parse_json(outcome.out);
}

inline void expect_refused(const Words& words, std::string_view cause) {
  const Outcome outcome = run_plan(words);
  EXPECT_EQ(outcome.status, 2) << cause;
  EXPECT_CONTAINS(outcome.err, cause);
  EXPECT_EQ(outcome.out, "");
}

}  // namespace gpubench::testing
