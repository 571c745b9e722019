#include "doctor/card_watch.hpp"

#include <algorithm>

#include "devices/registry.hpp"
#include "rules/facts.hpp"

namespace gpubench::doctor {
namespace {

void add_health(Params& facts, Sensors& sensors) {
  rules::set_if_known(facts, "ecc_uncorrected", sensors.uncorrected_ecc_errors());
  rules::merge(facts, sensors.health());
  facts.set("lost", sensors.lost());
}

}  // namespace

CardWatch::CardWatch(const Platform& platform, const std::vector<DeviceInfo>& cards) {
  for (const DeviceInfo& card : cards) {
    const std::shared_ptr<Sensors> sensors = devices::open_sensors(platform, card);
    if (!sensors) continue;
    sensors_[card.id] = sensors;
    Params& facts = before_[card.id] = sensors->settings();
    rules::set_if_known(facts, "power_limit_w", sensors->power_limit_w());
    rules::set_if_known(facts, "slowdown_temperature_c", sensors->slowdown_temperature_c());
    rules::set_if_known(facts, "idle_temperature_c", sensors->temperature_c());
    rules::set_if_known(facts, "other_processes", sensors->compute_processes());
    add_health(facts, *sensors);
  }
}

CardFacts CardWatch::facts_after() {
  CardFacts after = before_;
  for (auto& [id, facts] : after) {
    const Params& before = before_.at(id);
    add_health(facts, *sensors_.at(id));
    for (const std::string name : {"ecc_corrected", "ecc_uncorrected", "pcie_replays"}) {
      if (before.has(name))
        facts.set("new_" + name, std::max<std::int64_t>(facts.integer(name) - before.integer(name), 0));
    }
  }
  return after;
}

}  // namespace gpubench::doctor
