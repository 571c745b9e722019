#include "devices/choice.hpp"

#include <gtest/gtest.h>

#include <cstdlib>

#include "devices/registry.hpp"
#include "gpubench/errors.hpp"
#include "tests/support/process.hpp"

namespace gpubench::devices {
namespace {

const Survey::Device kBroken{{.id = "cuda:1", .name = "K80"}, "needs CUDA 11"};
const Survey kThree{.scheme = "cuda", .devices = {{{.id = "cuda:0"}}, kBroken, {{.id = "cuda:2"}}}};
const Survey kNone{.scheme = "cuda", .problem = "too old"};
const Survey kOnlyTheDriver{.scheme = "cuda", .problem = "too old", .driver_version = "470.1"};

Machine machine_with(std::vector<Survey> surveys) {
  surveys.push_back({.scheme = "cpu", .devices = {{.info = {.id = "cpu"}, .named_only = true}}});
  return {.surveys = surveys};
}

std::string selection(const std::vector<Survey>& surveys, const DeviceChoice& choice) {
  try {
    std::string ids;
    for (const DeviceInfo& device : select_devices(machine_with(surveys), choice)) ids += device.id + ";";
    return ids;
  } catch (const UnusableDevice& error) {
    return error.what();
  }
}

std::string selection(const Survey& survey, const char* text) { return selection({survey}, DeviceChoice::parse(text)); }

TEST(DeviceChoice, TheCpuStandsInOnlyWhereThereIsNoGpuAtAll) {
  EXPECT_EQ(selection(kNone, ""), "cpu;");
  EXPECT_EQ(selection(kThree, ""), "cuda:0;cuda:2;");
  EXPECT_EQ(selection(kThree, "ALL"), "cuda:0;cuda:2;");
  EXPECT_EQ(selection(kThree, "CUDA:2, cpu,cuda:1,cuda:02"), "cuda:2;cpu;");
  EXPECT_CONTAINS(selection({.scheme = "cuda", .devices = {kBroken}}, ""),
                  "cuda:1 (K80) cannot be used: needs CUDA 11");
  EXPECT_CONTAINS(selection(kOnlyTheDriver, ""), "there is no GPU: too old");
  EXPECT_CONTAINS(selection(kNone, "all"), "there is no GPU");
  EXPECT_CONTAINS(selection(kThree, "cuda:3"), "there is no cuda:3: this machine has cuda:0, cuda:1, cuda:2");
}

TEST(DeviceChoice, TheDefaultStaysWithTheFirstDriverThatIsThere) {
  const Survey other{.scheme = "other", .devices = {{{.id = "other:0"}, "", true}, {{.id = "other:1"}}}};
  EXPECT_EQ(selection({kThree, other}, DeviceChoice{}), "cuda:0;cuda:2;");
  EXPECT_EQ(selection({kNone, other}, DeviceChoice{}), "other:1;");
  EXPECT_CONTAINS(selection({kOnlyTheDriver, other}, DeviceChoice{{"all"}}), "no usable GPU");
  EXPECT_EQ(selection({kThree, other}, DeviceChoice{{"other:0", "cuda:0"}}), "other:0;cuda:0;");
  EXPECT_EQ(selection({kNone, {.scheme = "other", .devices = {other.devices[0]}}}, DeviceChoice{}), "cpu;");
}

TEST(DeviceChoice, AWordForACardNeverSuggestsTheCpu) {
  const std::pair<const char*, const char*> guesses[] = {
      {"gpu", "all"},       {"GPUs", "all"},  {"cuda", "all"},  {"cuda:", "all"},    {"gpu0", "cuda:0"},
      {"gpu:1", "cuda:1"},  {"2", "cuda:2"},  {"cpu:0", "cpu"}, {"cuda1", "cuda:1"}, {"cuda:-1", "cuda:1"},
      {"cdua:3", "cuda:3"}, {"tpu", nullptr}, {",", nullptr},   {"cuda:0x", "all"},  {"cuda:99999999999", "all"}};
  for (const auto& [wrong, guess] : guesses) {
    try {
      DeviceChoice::parse(wrong);
      ADD_FAILURE() << wrong;
    } catch (const BadInput& error) {
      EXPECT_CONTAINS(error.what(), guess != nullptr ? std::string("did you mean '") + guess + "'?" : "'; (valid");
    }
  }
}

TEST(DeviceChoice, OnlyADeviceThatWasAskedForIsMissed) {
  const std::vector<DeviceInfo> ran = {{.id = "cuda:0"}};
  for (const char* text : {"", "all", "cuda:0", "cuda:0,all"})
    EXPECT_NO_THROW(require_named(DeviceChoice::parse(text), ran));
  EXPECT_THROW(require_named(DeviceChoice::parse("cuda:0,cuda:1"), ran), UnusableDevice);
  EXPECT_THROW(require_named(DeviceChoice::parse("all,cpu"), {{.id = "cpu"}}), UnusableDevice);
}

TEST(VisibleDevices, AChildsCardsAreTakenFromTheUsersOwnList) {
  const auto shown = [](const std::vector<DeviceInfo>& devices, const char* ours, bool with_others) {
    ours != nullptr ? setenv("CUDA_VISIBLE_DEVICES", ours, 1) : unsetenv("CUDA_VISIBLE_DEVICES");
    set_visible_devices({}, devices, with_others);
    return visible_devices();
  };
  EXPECT_EQ(shown({{.id = "cuda:1"}, {.id = "cuda:40"}}, nullptr, false), "1,40");
  EXPECT_EQ(shown({{.id = "cuda:1"}}, "3, GPU-ab,0", false), "GPU-ab");
  EXPECT_EQ(shown({{.id = "cuda:2"}}, "3,1,0", true), "0,3,1");
  EXPECT_EQ(shown({{.id = "cpu"}}, "0", true), "");
  unsetenv("CUDA_VISIBLE_DEVICES");
}

TEST(DeviceChoice, DoctorTakesUnusableCardsToo) {
  const auto count = [](const Survey& survey, const char* text) {
    return chosen_gpus(machine_with({survey}), DeviceChoice::parse(text)).size();
  };
  EXPECT_EQ(count(kThree, ""), 3U);
  EXPECT_EQ(count(kThree, "cuda:1,cuda:5"), 1U);
  const Survey unnumbered{.scheme = "cuda", .devices = {{{.id = "pci:0000:01:00.0"}, "no driver"}}};
  EXPECT_EQ(count(unnumbered, "cuda:0"), 1U);
  EXPECT_EQ(count(unnumbered, "cpu"), 0U);
}

}  // namespace
}  // namespace gpubench::devices
