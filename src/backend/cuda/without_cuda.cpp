// The whole CUDA backend of a build with -DGPUBENCH_CUDA=OFF.
#include "backend/nvidia/driver.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::cuda {
namespace {

constexpr const char* kProblem = "this gpubench was built without CUDA; build it again with -DGPUBENCH_CUDA=ON";

class MissingDriver final : public nvidia::CudaDriverBase {
  Survey survey_runtime() const override { return {.problem = kProblem}; }

  std::unique_ptr<Backend> open(const Platform& /*platform*/, const DeviceInfo& /*device*/,
                                int /*sharers*/) const override {
    throw UnusableDevice(kProblem);
  }
};

}  // namespace

const Driver& driver() {
  static const MissingDriver missing;
  return missing;
}

}  // namespace gpubench::cuda
