// The whole Vulkan backend of a build with -DGPUBENCH_VULKAN=OFF.
#include "gpubench/driver.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::vulkan {
namespace {

constexpr const char* kProblem = "this gpubench was built without Vulkan; build it again with scripts/build";

class MissingDriver final : public Driver {
  std::string_view scheme() const override { return "vulkan"; }
  Survey survey(const Platform& /*platform*/) const override { return {}; }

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

}  // namespace gpubench::vulkan
