// Whether the host can feed a card. Its limits are rules of thumb, far below any sound machine of the last ten years.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "io/units.hpp"
#include "results/rates.hpp"
#include "results/wording.hpp"
#include "rules/rules.hpp"

namespace gpubench::rules {
namespace {

// A job waits for its host only part of the time.
constexpr double kShareOfJob = 0.5;
constexpr const char* kAnotherHost = "on a rented machine, ask for another host";

constexpr double kBusyPercent = 20;

// How much of its time a probe was ready to run, but had no processor.
double waited_percent(const Result& probe) {
  const auto found = probe.metrics.find(metric::cpu_wait_percent);
  return found != probe.metrics.end() ? found->second : 0;
}

struct Yardstick {
  double usual, limit;  // In the unit of the probe's headline.
  std::string summary, slows, remedy;
};

Verdict hold_against(const Result& probe, const Yardstick& yardstick) {
  if (waited_percent(probe) >= kBusyPercent) throw NotChecked{"other programs kept the processor busy"};
  const double seen = results::headline_of(probe);
  const bool better_lower = results::is_better_lower(probe.headline);
  const std::string evidence = results::metric_text(probe.headline, seen);
  if (better_lower ? seen <= yardstick.limit : seen >= yardstick.limit) return Passed{evidence};
  const double lost =
      better_lower ? shortfall_percent(yardstick.usual, seen) : shortfall_percent(seen, yardstick.usual);
  return Finding{.severity = Severity::warning,
                 .summary = yardstick.summary,
                 .evidence = fmt::format("{}, where {} or better is usual", evidence,
                                         results::metric_text(probe.headline, yardstick.usual)),
                 .cost = about_percent(lost, "the speed of " + yardstick.slows),
                 .cost_percent = lost * kShareOfJob,
                 .remedy = yardstick.remedy};
}

Verdict virtualisation(const Subject& subject) {
  const std::string& layers = subject.file.host.virtualisation;
  if (layers.empty()) throw NotChecked{"this processor does not tell of a hypervisor"};
  if (!layers.starts_with("wsl"))
    return Passed{layers == "none" ? "bare metal" : layers + ", which in itself costs little"};
  return Finding{
      .severity = Severity::note,
      .summary = "This is WSL, where every launch passes through Windows",
      .evidence = "the kernel is Microsoft's",
      .cost = "small kernels are slower, and a job that outgrows the card spills to host memory without an error",
      .cost_percent = 10,
      .remedy = "use large batches or graph capture, and keep data out of /mnt/c; or run Linux itself"};
}

Verdict cpu_steal(const Subject& subject) {
  const double stolen = subject.needed_number("steal_percent");
  const std::string evidence = fmt::format("the hypervisor withheld {:.1f}% of the time that was asked for", stolen);
  if (stolen < 5) return Passed{evidence};
  return Finding{.severity = Severity::warning,
                 .summary = "Other tenants take this machine's processor time",
                 .evidence = evidence + "; under 1% is usual",
                 .cost = about_percent(stolen, "the processor's time, during which the card gets no work"),
                 .cost_percent = std::round(stolen),
                 .remedy = "ask for dedicated cores, or for another host"};
}

Verdict cpu_load(const Subject& subject) {
  const Result& probe = subject.probe("host", {"kind=single_core"});
  if (!probe.metrics.contains(metric::cpu_wait_percent))
    throw NotChecked{"the kernel does not tell how long programs wait"};
  const double waited = std::round(waited_percent(probe));
  const std::string evidence = fmt::format("one thread waited for a processor {:.0f}% of the time", waited);
  if (waited_percent(probe) < kBusyPercent) return Passed{evidence};
  return Finding{.severity = Severity::warning,
                 .summary = "Other programs keep every processor busy",
                 .evidence = evidence + "; it should not wait at all",
                 .cost = about_percent(waited, "the speed of launching kernels and loading data"),
                 .cost_percent = waited * kShareOfJob,
                 .remedy = "stop them (`top` lists them), and run this again"};
}

Verdict cpu_limit(const Subject& subject) {
  constexpr double kPerCard = 4;
  const std::optional<double> limit = subject.number("cpu_limit");
  if (!limit) return Passed{"no cgroup limits it"};
  const double wanted = kPerCard * card_count(subject.file);
  const std::string evidence = fmt::format("a cgroup allows {:.3g} processors' time", *limit);
  if (*limit >= wanted) return Passed{evidence};
  return Finding{.severity = Severity::warning,
                 .summary = "A quota leaves too little processor time to feed the cards",
                 .evidence = fmt::format("{}; {:g} for each card is usual", evidence, kPerCard),
                 .cost = "data loaders use up the quota, and then every thread is stopped",
                 .cost_percent = shortfall_percent(*limit, wanted) * kShareOfJob,
                 .remedy = "raise it (`docker run --cpus`), or use no more loader threads than it allows"};
}

Verdict memory_limit(const Subject& subject) {
  const std::optional<double> limit = subject.number("memory_limit_bytes");
  if (!limit) return Passed{"no cgroup limits it"};
  double largest_card = 0;
  for (const DeviceInfo& device : subject.file.devices) {
    if (device.is_gpu() && !device.integrated)
      largest_card = std::max(largest_card, static_cast<double>(device.memory_bytes));
  }
  const std::string evidence = "a cgroup allows " + io::human_bytes(*limit);
  if (*limit >= largest_card / 2) return Passed{evidence};
  return Finding{.severity = Severity::warning,
                 .summary = "A limit leaves the host far less memory than the card has",
                 .evidence = fmt::format("{}, and the card has {}", evidence, io::human_bytes(largest_card)),
                 .cost = "data cannot stay in the page cache, and loading a large model may be killed",
                 .cost_percent = 10,
                 .remedy = "raise it (`docker run --memory`)"};
}

// With a driver that picks the clock itself, "powersave" is the usual name of "on demand".
Verdict governor(const Subject& subject) {
  const std::string name = subject.needed_text("governor"), driver = subject.text("frequency_driver").value_or("");
  const bool picks_itself = driver == "intel_pstate" || driver.ends_with("-epp");
  const bool frugal = subject.text("energy_preference") == "power";
  const std::string evidence = fmt::format("{}, with {}{}", name, driver, frugal ? " set to save power" : "");
  if (!frugal && (picks_itself || (name != "powersave" && name != "conservative"))) return Passed{evidence};
  return Finding{.severity = Severity::warning,
                 .summary = "The processor is set to stay slow",
                 .evidence = fmt::format("the governor is {}; performance or schedutil was expected", evidence),
                 .cost = "launches and data loading run at a low clock",
                 .cost_percent = 20,
                 .remedy = "as root, run `cpupower frequency-set -g performance`"};
}

Verdict mitigations(const Subject& subject) {
  const std::string costly = subject.needed_text("costly_mitigations");
  if (costly.empty()) return Passed{"none of the costly ones is on"};
  return Finding{.severity = Severity::note,
                 .summary = "The kernel's defences against this processor's flaws slow system calls",
                 .evidence = costly + "; newer processors need none of these",
                 .cost = "a few percent where a job reads many small files",
                 .cost_percent = 2,
                 .remedy = "leave them on, and pack data into large files"};
}

Verdict swap(const Subject& subject) {
  constexpr double kHarmlessBytes = 64 << 20;
  const double moved = subject.needed_number("new_swapped_bytes");
  const std::string evidence =
      fmt::format("{} in use, and {} moved during the probes",
                  io::human_bytes(subject.needed_number("swap_used_bytes")), io::human_bytes(moved));
  if (moved < kHarmlessBytes) return Passed{evidence};
  return Finding{.severity = Severity::warning,
                 .summary = "The host is short of memory and is swapping",
                 .evidence = evidence + "; none should move",
                 .cost = "programs stall while they wait for the disk",
                 .cost_percent = 40,
                 .remedy = "stop other programs, use fewer loader processes, or add memory"};
}

Verdict single_core(const Subject& subject) {
  return hold_against(
      subject.probe("host", {"kind=single_core"}),
      {15, 8, "One core is slow", "Python, and so of launching kernels",
       fmt::format("check the governor and the processor's cooling, and use graph capture; {}", kAnotherHost)});
}

// Lower clocks under load, slow cores among fast ones, and two threads on one core all stay above the limit.
Verdict all_cores(const Subject& subject) {
  const double ideal = results::headline_of(subject.probe("host", {"kind=single_core"})) * subject.device.threads;
  return hold_against(
      subject.probe("host", {"kind=all_cores"}),
      {0.75 * ideal, 0.4 * ideal, "The cores slow each other down, or are busy with other work", "loading data",
       fmt::format("stop other programs, and check the processor's cooling; {}", kAnotherHost)});
}

Verdict memory_bandwidth(const Subject& subject) {
  const double usual = std::min(25.0, 8.0 * std::max(subject.device.threads, 1));
  return hold_against(subject.probe("host", {"kind=memory_bandwidth"}),
                      {usual, usual / 2, "The host's memory is slow", "preparing batches and copying them to the card",
                       fmt::format("put a module in every memory channel, at its rated speed; {}", kAnotherHost)});
}

Verdict memory_latency(const Subject& subject) {
  return hold_against(subject.probe("host", {"kind=memory_latency"}),
                      {130, 260, "The host's memory is slow to answer", "Python and of loading data",
                       fmt::format("keep jobs on one NUMA node, and back a VM with huge pages; {}", kAnotherHost)});
}

const Result& disk_probe(const Subject& subject, std::string_view kind) {
  if (!subject.is("data_dir_given")) throw NotChecked{"--data-dir names a folder to read"};
  return subject.probe("host", {kind});
}

Verdict disk_sequential(const Subject& subject) {
  return hold_against(
      disk_probe(subject, "kind=disk_sequential"),
      {0.5, 0.25, "The data folder reads slowly", "loading models and packed data", "copy the data to a local SSD"});
}

Verdict disk_random(const Subject& subject) {
  return hold_against(disk_probe(subject, "kind=disk_random"),
                      {2000, 500, "The data folder is slow to seek", "loading small files in random order",
                       "copy the data to a local SSD, pack it into large files, or use more loader processes"});
}

void require_vendors_launches(const Subject& subject) {
  if (subject.device.capabilities.own_shaders)
    throw NotChecked{fmt::format("gpubench's own use of {} may be what limits launches", subject.device.api())};
}

Verdict launch_latency(const Subject& subject) {
  require_vendors_launches(subject);
  return hold_against(
      subject.probe("latency", {"kind=launch"}),
      {5, 15, "Launching a kernel is slow", "small batches and of generating tokens",
       fmt::format("mend the host's findings, and use graph capture or larger batches; {}", kAnotherHost)});
}

// A graph hides a slow host, which an ordinary PyTorch job feels in full.
Verdict host_bound(const Subject& subject) {
  require_vendors_launches(subject);
  const double replayed = results::headline_of(subject.probe("train", {"graph=true"})),
               plain = results::headline_of(subject.probe("train", {"graph=false"}));
  const std::string evidence =
      fmt::format("a small training step does {} examples/s as one captured graph and {} with plain launches",
                  results::rate_text(replayed), results::rate_text(plain));
  if (plain >= replayed / 2) return Passed{evidence};
  const double lost = shortfall_percent(plain, replayed);
  return Finding{
      .severity = Severity::warning,
      .summary = "The host cannot launch work as fast as the card does it",
      .evidence = evidence + "; the two should be close",
      .cost = about_percent(lost, "the speed of small training steps, and more in PyTorch"),
      .cost_percent = lost * kShareOfJob,
      .remedy = "use larger batches, or torch.compile(mode=\"reduce-overhead\"); or a host with faster cores"};
}

}  // namespace

std::span<const Rule> feeding_rules() {
  static constexpr std::array kRules{Rule{"launch_latency", launch_latency}, Rule{"host_bound", host_bound}};
  return kRules;
}

std::span<const Rule> host_rules() {
  static constexpr std::array kRules{Rule{"virtualisation", virtualisation},
                                     Rule{"cpu_steal", cpu_steal},
                                     Rule{"cpu_load", cpu_load},
                                     Rule{"cpu_limit", cpu_limit},
                                     Rule{"memory_limit", memory_limit},
                                     Rule{"governor", governor},
                                     Rule{"mitigations", mitigations},
                                     Rule{"swap", swap},
                                     Rule{"host_probes", judge_probes},
                                     Rule{"single_core", single_core},
                                     Rule{"all_cores", all_cores},
                                     Rule{"memory_bandwidth", memory_bandwidth},
                                     Rule{"memory_latency", memory_latency},
                                     Rule{"disk_sequential", disk_sequential},
                                     Rule{"disk_random", disk_random}};
  return kRules;
}

}  // namespace gpubench::rules
