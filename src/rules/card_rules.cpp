// The card's settings, heat, memory and company.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "io/text.hpp"
#include "rules/rules.hpp"

namespace gpubench::rules {
namespace {

constexpr const char* kCoolIt =
    "clear its dust, check its fans and renew old thermal paste; a server card has no fan and needs air forced through "
    "it";

Verdict power_limit(const Subject& subject) {
  const double limit = subject.needed_number("power_limit_w"), usual = subject.needed_number("default_power_limit_w");
  const std::string evidence = fmt::format("the limit is {:.0f} W and the default {:.0f} W", limit, usual);
  if (limit >= 0.97 * usual) return Passed{evidence};
  // The last watts buy the least speed.
  const double lost = shortfall_percent(limit, usual) / 2;
  return Finding{.severity = Severity::warning,
                 .summary = "The power limit is set below the card's default",
                 .evidence = evidence,
                 .cost = about_percent(lost, "the speed of heavy arithmetic"),
                 .cost_percent = lost,
                 .remedy = fmt::format("as root, {}, if the power supply and cooling allow",
                                       fmt::format(fmt::runtime(subject.vendor.set_power_limit), usual))};
}

// The readings of the probe with the lowest clock among those that were throttled for this cause.
const Telemetry* worst_throttled(const Subject& subject, Throttle cause) {
  const Telemetry* worst = nullptr;
  for (const Result* probe : subject.probes()) {
    if (!probe->telemetry || std::ranges::count(probe->telemetry->throttling, cause) == 0) continue;
    if (worst == nullptr || probe->telemetry->sm_clock_mhz < worst->sm_clock_mhz) worst = &*probe->telemetry;
  }
  return worst;
}

Verdict throttling(const Subject& subject) {
  struct Slowdown {
    Throttle name;
    const char *summary, *remedy;
  };
  constexpr std::array kCauses{
      Slowdown{Throttle::power_brake, "The power supply makes the card throttle",
               "check each power cable and the supply's rating; a server card needs an EPS plug, not a PCIe one"},
      Slowdown{Throttle::thermal, "The card throttles because it is too hot", kCoolIt},
      Slowdown{Throttle::hardware_slowdown, "The card's hardware protection slows it down",
               "check its cooling, its power cables and the supply's rating"}};
  for (const Slowdown& cause : kCauses) {
    const Telemetry* seen = worst_throttled(subject, cause.name);
    if (seen == nullptr) continue;
    const double clock = seen->sm_clock_mhz.value_or(subject.device.clock_mhz);
    const double lost = shortfall_percent(clock, subject.device.clock_mhz);
    const bool mild = cause.name == Throttle::thermal && lost < 25;
    return Finding{
        .severity = mild ? Severity::warning : Severity::fault,
        .summary = cause.summary,
        .evidence = fmt::format(
            "under load it ran at {:.0f} MHz{}{}", clock,
            subject.device.clock_mhz > 0 ? fmt::format(" against a rated {:.0f}", subject.device.clock_mhz) : "",
            seen->temperature_c ? fmt::format(", at {:.0f} C", *seen->temperature_c) : ""),
        .cost = lost > 0 ? about_percent(lost, "the card's speed, and more in a long job")
                         : "its boost now, and more in a long job",
        .cost_percent = lost,
        .remedy = cause.remedy};
  }
  if (std::ranges::none_of(subject.probes(),
                           [](const Result* probe) { return probe->status == Status::ok && probe->telemetry; })) {
    throw NotChecked{"no sensor was read under load"};
  }
  return Passed{worst_throttled(subject, Throttle::power_cap) != nullptr
                    ? "only its power limit held it back, which is normal"
                    : "none under load"};
}

Verdict temperature(const Subject& subject) {
  constexpr double kMarginC = 5;
  constexpr double kUsualC = 80;  // A P100 works at this, 2 C under its slowdown point.
  std::optional<double> hottest = subject.number("idle_temperature_c");
  const Result* stopped = nullptr;
  for (const Result* probe : subject.probes()) {
    if (probe->telemetry) hottest = std::max(hottest, probe->telemetry->temperature_c);
    if (probe->cause == Cause::overheated && stopped == nullptr) stopped = probe;
  }
  if (stopped != nullptr) {
    return Finding{.severity = Severity::fault,
                   .summary = "The card overheated, and its probes were stopped",
                   .evidence = stopped->telemetry && hottest
                                   ? fmt::format("it reached {:.0f} C, which is its limit or more", *hottest)
                                   : "it reached its temperature limit",
                   .cost = "it cannot sustain a load, and heat shortens its life",
                   .cost_percent = 100,
                   .remedy = kCoolIt};
  }
  if (!hottest) throw NotChecked{"no temperature is reported"};
  const std::optional<double> slowdown = subject.number("slowdown_temperature_c");
  const std::string evidence =
      fmt::format("{:.0f} C at most{}{}", *hottest, subject.probes().empty() ? ", with no load" : "",
                  slowdown ? fmt::format("; it slows down at {:.0f} C", *slowdown) : "");
  if (!slowdown || *hottest <= kUsualC || *hottest < *slowdown - kMarginC) return Passed{evidence};
  return Finding{.severity = Severity::warning,
                 .summary = "The card is close to overheating",
                 .evidence = evidence,
                 .cost = "a long job will throttle",
                 .cost_percent = 15,
                 .remedy = kCoolIt};
}

// Either setting is a choice, so this only tells its price.
Verdict ecc_mode(const Subject& subject) {
  if (!subject.text("ecc_enabled")) throw NotChecked{"the card has no ECC, or does not report it"};
  if (!subject.is("ecc_enabled")) return Passed{"off, so memory errors go unseen; `gpubench burn` looks for them"};
  const cards::Card* card = subject.card();
  if (card == nullptr) return Passed{"on"};
  if (card->memory_type.starts_with("HBM")) return Passed{"on, which costs nothing with HBM"};
  return Passed{
      fmt::format("on, which with GDDR costs about 6% of the memory and up to 15% of its bandwidth ({} turns it off)",
                  subject.vendor.disable_ecc)};
}

Verdict ecc_errors(const Subject& subject) {
  const double recent = subject.needed_number("ecc_uncorrected"),
               ever = subject.number("ecc_uncorrected_ever").value_or(recent);
  const double new_corrected = subject.number("new_ecc_corrected").value_or(0);
  std::string evidence = fmt::format("{:.0f} uncorrected since the driver loaded, {:.0f} ever", recent, ever);
  if (const auto corrected = subject.number("ecc_corrected_ever"))
    evidence += fmt::format("; {:.0f} corrected ever", *corrected);
  if (subject.number("new_ecc_corrected")) evidence += fmt::format(", {:.0f} during the probes", new_corrected);
  if (recent == 0 && ever == 0 && new_corrected == 0) return Passed{evidence};
  return Finding{
      .severity = recent > 0 ? Severity::fault : Severity::warning,
      .summary = recent > 0          ? "The memory has uncorrectable errors"
                 : new_corrected > 0 ? "The memory makes errors, which ECC corrects"
                                     : "The memory has had uncorrectable errors",
      .evidence = evidence + "; a sound card has none",
      .cost = recent > 0 ? "jobs crash or give wrong results" : "the memory may be wearing out",
      .cost_percent = recent > 0 ? 100 : 20,
      .remedy =
          "reboot, so that bad memory is set aside, and run `gpubench burn`; if errors come again, return the card"};
}

Verdict other_processes(const Subject& subject) {
  const auto others = static_cast<int>(subject.needed_number("other_processes"));
  if (others == 0) return Passed{"none computes on the card"};
  return Finding{.severity = Severity::warning,
                 .summary = "Other programs are on the card",
                 .evidence = fmt::format("{} other process{} before the probes began, where none was expected", others,
                                         others == 1 ? "" : "es"),
                 .cost = "busy programs share the card's time, and slow these probes too",
                 .cost_percent = shortfall_percent(1, others + 1),
                 .remedy = fmt::format("stop them; {} lists them. On a rented card, they may be another tenant's",
                                       subject.vendor.list_processes)};
}

Verdict memory_use(const Subject& subject) {
  const double used = subject.needed_number("memory_used_percent");
  const std::string evidence = fmt::format("{:.0f}% in use before the probes", used);
  if (used < 50) return Passed{evidence};
  return Finding{.severity = Severity::warning,
                 .summary = used < 80 ? "Much of the card's memory is taken" : "The card's memory is nearly full",
                 .evidence = evidence + "; an idle card has nearly all of it free",
                 .cost = "jobs need smaller batches, or do not fit",
                 .cost_percent = used / 2,
                 .remedy = fmt::format("stop the programs that hold it; {} lists them", subject.vendor.list_processes)};
}

}  // namespace

// A card that cannot be opened may still tell why: its memory and its users are looked at regardless.
std::span<const Rule> card_rules() {
  static constexpr std::array kRules{Rule{"power_limit", power_limit},
                                     Rule{"throttling", throttling},
                                     Rule{"temperature", temperature},
                                     Rule{"ecc_mode", ecc_mode},
                                     Rule{"ecc_errors", ecc_errors, Blame::card, false},
                                     Rule{"other_processes", other_processes, Blame::host, false},
                                     Rule{"memory_use", memory_use, Blame::host, false}};
  return kRules;
}

}  // namespace gpubench::rules
