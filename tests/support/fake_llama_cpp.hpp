// Stand-ins for llama-bench and llama-batched-bench, which take a quarter of a second for any test, by their account.
#pragma once

#include <string>
#include <vector>

#include "tests/support/process.hpp"

namespace gpubench::testing {

// Their environment steers them:
//   FAKE_DEVICES   what --list-devices prints, as in " CUDA0: card"; or "old", for a build that lacks the option
//   FAKE_BACKEND   the result's `backends`; by default CPU, with no card
//   FAKE_BEFORE    shell code that runs before a result is printed
class FakeLlamaCpp {
 public:
  FakeLlamaCpp();

  std::string folder() const { return folder_.path("bin"); }
  // The arguments of each timed run but the model's, and then "cards=" with CUDA_VISIBLE_DEVICES.
  std::vector<std::string> calls() const;
  // The path that each was given, and the contents of the last.
  std::vector<std::string> model_paths() const;
  std::string model() const { return folder_.read("bin/model"); }

 private:
  TemporaryFolder folder_;
};

}  // namespace gpubench::testing
