// The whole CUDA backend of a build with -DGPUBENCH_CUDA=OFF.
#include "backend/cuda/cuda_backend.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::cuda {
namespace {

constexpr const char* kProblem = "this gpubench was built without CUDA; build it again with -DGPUBENCH_CUDA=ON";

}  // namespace

Survey survey(const Platform& /*platform*/) { return {.problem = kProblem}; }

std::unique_ptr<Backend> open_backend(const Platform& /*platform*/, int /*index*/) { throw UnusableDevice(kProblem); }

std::vector<LibraryInfo> libraries(const Platform& /*platform*/) { return {}; }

}  // namespace gpubench::cuda
