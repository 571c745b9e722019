#include <gtest/gtest.h>

#include "results/rates.hpp"
#include "results/result_file.hpp"
#include "tests/support/process.hpp"

namespace gpubench::testing {
namespace {

// The program is the child of a worker, so both must have been set free.
TEST(Affinity, AProcessThatWeStartIsNotBoundToOurFirstCore) {
  const auto processors = [](const std::string& binding) {
    const Outcome outcome = run_program({"gpubench", "run", "external", "command=env,-u,OMP_NUM_THREADS,nproc",
                                         "pattern=(\\d+)", "-d", "cpu", "--allow-external", "--format", "json"},
                                        {{"OMP_PROC_BIND=" + binding}});
    return results::headline_of(results::parse_result_file(outcome.out, outcome.err).results.at(0));
  };
  EXPECT_EQ(processors("true"), processors("false"));
}

}  // namespace
}  // namespace gpubench::testing
