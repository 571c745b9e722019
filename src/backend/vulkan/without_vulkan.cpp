// The whole Vulkan backend of a build with -DGPUBENCH_VULKAN=OFF.
#include <array>

#include "gpubench/driver.hpp"
#include "gpubench/errors.hpp"
#include "rules/rules.hpp"
#include "system/pci_cards.hpp"

namespace gpubench::vulkan {
namespace {

constexpr const char* kProblem = "this gpubench was built without Vulkan; build it again with scripts/build";

class MissingDriver final : public Driver {
  std::string_view scheme() const override { return "vulkan"; }
  Survey survey(const Platform& /*platform*/) const override { return {.problem = kProblem}; }
  void scan(const Platform& platform, Survey& survey) const override { system::add_unlisted_gpus(platform, survey); }

  const rules::Vendor* vendor_rules() const override {
    static constexpr std::array kRules{rules::Rule{"usable", rules::judge_usable, rules::Blame::host, false}};
    static const rules::Vendor any{.card_rules = kRules};
    return &any;
  }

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
