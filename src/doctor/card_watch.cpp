#include "doctor/card_watch.hpp"

#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "doctor/facts.hpp"
#include "io/text.hpp"
#include "results/result_json.hpp"
#include "runner/worker.hpp"

namespace gpubench::doctor {
namespace {

using system::nvml::Api;
using system::nvml::Counter;

constexpr int kMostXidEvents = 1000;

std::optional<bool> switched_on(std::optional<unsigned> state) {
  return state ? std::optional(*state != 0) : std::nullopt;
}

void add_settings(Params& facts, const system::NvmlCard& card) {
  set_if_known(facts, "power_limit_w", card.power_limit_w());
  if (const auto mw = card.read<unsigned>(&Api::nvmlDeviceGetPowerManagementDefaultLimit))
    facts.set("default_power_limit_w", *mw / 1e3);
  for (const auto& [name, clock] :
       {std::pair{"sm_clock_mhz", system::nvml::kClockGraphics}, {"memory_clock_mhz", system::nvml::kClockMemory}}) {
    set_if_known(facts, std::string("application_") + name,
                 card.read<unsigned>(&Api::nvmlDeviceGetApplicationsClock, clock));
    set_if_known(facts, std::string("default_") + name,
                 card.read<unsigned>(&Api::nvmlDeviceGetDefaultApplicationsClock, clock));
  }
  set_if_known(facts, "slowdown_temperature_c", card.slowdown_temperature_c());
  set_if_known(facts, "persistence_mode", switched_on(card.read<unsigned>(&Api::nvmlDeviceGetPersistenceMode)));
  if (const auto mode = card.read<unsigned>(&Api::nvmlDeviceGetComputeMode)) {
    facts.set("compute_mode", std::string(mode == system::nvml::kComputeDefault      ? "default"
                                          : mode == system::nvml::kComputeProhibited ? "prohibited"
                                                                                     : "exclusive"));
  }
  if (const auto mode = card.read<unsigned>(&Api::nvmlDeviceGetVirtualizationMode))
    facts.set("vgpu", mode == system::nvml::kVirtualGpu);
  if (unsigned now = 0, after_reboot = 0;
      card.call(&Api::nvmlDeviceGetEccMode, &now, &after_reboot) == system::nvml::kSuccess) {
    facts.set("ecc_enabled", now != 0);
  }
  set_if_known(facts, "card_pcie_generation", card.read<unsigned>(&Api::nvmlDeviceGetGpuMaxPcieLinkGeneration));
  set_if_known(facts, "max_pcie_generation", card.read<unsigned>(&Api::nvmlDeviceGetMaxPcieLinkGeneration));
  set_if_known(facts, "max_pcie_width", card.read<unsigned>(&Api::nvmlDeviceGetMaxPcieLinkWidth));
}

void add_idle_state(Params& facts, const system::NvmlCard& card) {
  set_if_known(facts, "idle_temperature_c", card.temperature_c());
  set_if_known(facts, "other_processes", card.compute_processes());
  if (const auto memory = card.read<system::nvml::Memory>(&Api::nvmlDeviceGetMemoryInfo); memory && memory->total > 0) {
    facts.set("memory_used_percent", static_cast<std::int64_t>(100 * memory->used / memory->total));
  }
}

// Asked with no room for their addresses, the driver only counts them.
std::optional<unsigned> retired_pages(const system::NvmlCard& card) {
  unsigned total = 0;
  for (const unsigned cause : {system::nvml::kRetiredForSingleBits, system::nvml::kRetiredForDoubleBit}) {
    unsigned count = 0;
    Counter no_room = 0;
    const system::nvml::Status status = card.call(&Api::nvmlDeviceGetRetiredPages, cause, &count, &no_room);
    if (status != system::nvml::kSuccess && status != system::nvml::kInsufficientSize) return std::nullopt;
    total += count;
  }
  return total;
}

void add_health(Params& facts, const system::NvmlCard& card) {
  const auto errors = [&](unsigned kind, unsigned period) {
    return card.read<Counter>(&Api::nvmlDeviceGetTotalEccErrors, kind, period);
  };
  set_if_known(facts, "ecc_corrected_ever", errors(system::nvml::kErrorsCorrected, system::nvml::kCounterAggregate));
  set_if_known(facts, "ecc_uncorrected_ever",
               errors(system::nvml::kErrorsUncorrected, system::nvml::kCounterAggregate));
  set_if_known(facts, "ecc_corrected", errors(system::nvml::kErrorsCorrected, system::nvml::kCounterVolatile));
  set_if_known(facts, "ecc_uncorrected", errors(system::nvml::kErrorsUncorrected, system::nvml::kCounterVolatile));
  set_if_known(facts, "retired_pages", retired_pages(card));
  set_if_known(facts, "repair_pending", switched_on(card.read<unsigned>(&Api::nvmlDeviceGetRetiredPagesPendingStatus)));
  unsigned correctable = 0, uncorrectable = 0, pending = 0, failed = 0;
  if (card.call(&Api::nvmlDeviceGetRemappedRows, &correctable, &uncorrectable, &pending, &failed) ==
      system::nvml::kSuccess) {
    facts.set("remapped_rows", std::int64_t{correctable} + uncorrectable);
    facts.set("repair_pending", pending != 0);
    facts.set("remapping_failed", failed != 0);
  }
  set_if_known(facts, "pcie_replays", card.read<unsigned>(&Api::nvmlDeviceGetPcieReplayCounter));
  facts.set("lost", card.lost());
}

std::string drain_xids(const Api& api, system::nvml::EventSet events) {
  std::set<std::string> seen;
  system::nvml::Event event;
  for (int i = 0;
       i < kMostXidEvents && system::nvml::call(api.nvmlEventSetWait_v2, events, &event, 1U) == system::nvml::kSuccess;
       ++i) {
    seen.insert(std::to_string(event.xid));
  }
  return io::joined({seen.begin(), seen.end()}, " ");
}

std::string state_of(const system::Nvml& nvml) {
  const std::optional<system::nvml::Status> status = nvml.start_status();
  if (!status) return "missing";
  if (status == system::nvml::kVersionMismatch) return "version mismatch";
  return status == system::nvml::kSuccess           ? "working"
         : status == system::nvml::kDriverNotLoaded ? "driver not loaded"
                                                    : "error " + std::to_string(*status);
}

}  // namespace

CardWatch::CardWatch(system::NvmlCard card) : card_(std::move(card)) {
  add_settings(before_, card_);
  add_idle_state(before_, card_);
  add_health(before_, card_);
  system::nvml::EventSet events = nullptr;
  if (system::nvml::call(card_.api().nvmlEventSetCreate, &events) != system::nvml::kSuccess) return;
  xid_events_.reset(events, [release = card_.api().nvmlEventSetFree](system::nvml::EventSet set) {
    system::nvml::call(release, set);
  });
  if (card_.call(&Api::nvmlDeviceRegisterEvents, system::nvml::kXidEvents, events) != system::nvml::kSuccess)
    xid_events_.reset();
}

Params CardWatch::facts_after() const {
  Params facts = before_;
  add_health(facts, card_);
  for (const std::string name : {"ecc_corrected", "ecc_uncorrected", "pcie_replays"}) {
    if (before_.has(name))
      facts.set("new_" + name, std::max<std::int64_t>(facts.integer(name) - before_.integer(name), 0));
  }
  if (xid_events_) facts.set("new_xids", drain_xids(card_.api(), xid_events_.get()));
  return facts;
}

void serve_watch(runner::Channel& parent, const Platform& platform) {
  const std::optional<io::Json> addresses = parent.receive();
  if (!addresses) return;
  const system::Nvml nvml(platform);
  io::Json reply = {{"software", {{"nvml", state_of(nvml)}}}};
  std::map<std::string, CardWatch> watches;
  for (const auto& [id, address] : addresses->items()) {
    if (const auto card = nvml.card(address.get<std::string>()))
      reply[id] = results::encode(watches.emplace(id, *card).first->second.facts_before());
  }
  parent.send(reply);
  if (!parent.receive()) return;
  for (const auto& [id, watch] : watches) reply[id] = results::encode(watch.facts_after());
  parent.send(reply);
}

}  // namespace gpubench::doctor
