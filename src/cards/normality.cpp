#include "cards/normality.hpp"

#include <fmt/format.h>

#include <map>
#include <ranges>

#include "cards/estimates.hpp"
#include "cards/peaks.hpp"
#include "io/text.hpp"
#include "results/rates.hpp"
#include "results/teams.hpp"
#include "results/wording.hpp"

namespace gpubench::cards {
namespace {

constexpr double kSmallestSide = 4096;
constexpr double kSmallestBuffer = 256 << 20;
// Published rows are best cases, and mostly short bursts, so a healthy card may fall this far below their range.
constexpr double kAllowance = 0.85;
// A range that is wide for lack of rows must not make half speed normal.
constexpr double kLeastShare = 0.65;
// Our shaders may lose some of the bandwidth, and the estimates are fitted to NVIDIA's cards under CUDA.
constexpr double kLeastShareWithShaders = 0.5;

struct Yardstick {
  std::string_view what, estimated_case;
};
constexpr std::array<Yardstick, 4> kYardsticks{
    {{"16-bit GEMM", kGemmFp16Case}, {"fp32 GEMM", kGemmFp32Case}, {"copy", kCopyCase}, {"read", kReadCase}}};

std::string text_of(const Result& result, std::string_view name) {
  const Value* value = result.params.find(name);
  return value != nullptr ? to_text(*value) : "";
}

double number_of(const Result& result, std::string_view name) {
  return io::parse_number(text_of(result, name)).value_or(0);
}

// The estimated case that the result can be compared with, or "".
std::string_view yardstick_for(const Result& result, const Card& card) {
  if (text_of(result, "concurrent") == "true") return "";  // Its neighbours' heat and power draw are not its fault.
  if (result.workload == "bandwidth" && number_of(result, "size") >= kSmallestBuffer) {
    const std::string kind = text_of(result, "kind");
    if (kind == "copy") return kCopyCase;
    return kind == "read" ? kReadCase : "";
  }
  const double side = std::min({number_of(result, "m"), number_of(result, "n"), number_of(result, "k")});
  if (result.workload != "gemm" || side < kSmallestSide || text_of(result, "accumulate") == "fp16") return "";
  // Odd sizes miss the library's fast kernels.
  for (const char* name : {"m", "n", "k"}) {
    if (static_cast<std::int64_t>(number_of(result, name)) % 128 != 0) return "";
  }
  const std::string dtype = text_of(result, "dtype");
  if (dtype == "fp32") return kGemmFp32Case;
  return (dtype == "fp16" || dtype == "bf16") && card.peak(dtype) > 0 ? kGemmFp16Case : "";
}

double stock_watts(const Card& card) { return 0.9 * card.tdp_w / card.gpus_per_board; }

// A card that its own stock power limit holds back is healthy, so less is asked of it.
double share_of_clock(const Result& result, const Card& card) {
  if (!result.telemetry || !result.telemetry->sm_clock_mhz) return 1;
  const Telemetry& seen = *result.telemetry;
  const bool only_capped = seen.throttling == std::vector{Throttle::power_cap};
  if (!only_capped || seen.power_limit_w.value_or(seen.power_w.value_or(0)) < stock_watts(card)) return 1;
  return std::min(1.0, *seen.sm_clock_mhz / card.boost_mhz);
}

std::string likely_cause(const Result& result, const Card& card) {
  if (std::ranges::count(result.warnings, Warning::Kind::spilled, &Warning::kind) > 0)
    return " Its memory had spilled into the host's.";
  if (!result.telemetry) return "";
  const Telemetry& seen = *result.telemetry;
  if (seen.other_processes.value_or(0) > 0) return " Another process was using it.";
  if (seen.power_limit_w && *seen.power_limit_w < stock_watts(card)) {
    return fmt::format(" Its power limit is set to {:.0f} W.", *seen.power_limit_w);
  }
  return seen.throttling.empty() ? "" : fmt::format(" It was throttled ({}).", results::throttling_text(seen));
}

const Result* fastest(std::span<const Result> results, const DeviceInfo& device, const Card& card,
                      std::string_view yardstick) {
  const Result* best = nullptr;
  for (const Result& result : results) {
    if (result.device != device.id || result.status != Status::ok || yardstick_for(result, card) != yardstick) continue;
    if (best == nullptr || results::headline_of(result) > results::headline_of(*best)) best = &result;
  }
  return best;
}

// Why the table cannot judge this device, or "".
std::string obstacle(const DeviceInfo& device, const Card* card, std::span<const Result> results) {
  if (device.mig) return "it is a MIG slice";
  if (device.capabilities.own_shaders && device.integrated)
    return "it shares the host's memory, and gpubench's own shaders may limit its rates";
  if (card == nullptr) {
    const bool claims_a_row = !cards_with_driver_name(device.name).empty();
    return claims_a_row ? "its SM count or memory differs from the card table's for that name"
                        : "it is not in the card table";
  }
  if (card->restricted) return "a mining card's arithmetic is cut down by an unknown amount";
  if (lists(card->unconfirmed, "bandwidth_gbs")) return "the card table's figures for it are unconfirmed";
  const auto failed = [&](const Result& result) {
    return result.device == device.id && result.status == Status::failed && !yardstick_for(result, *card).empty();
  };
  return std::ranges::any_of(results, failed) ? "a GEMM or bandwidth case failed" : "";
}

}  // namespace

Normality judge_normality(const DeviceInfo& device, std::span<const Result> all) {
  if (!device.is_gpu()) return {};
  const bool own_shaders = device.capabilities.own_shaders;
  const std::vector<Result> results = results::own_results(device, all);
  const std::string name = results::rank_name(device);
  const Card* card = builtin_cards().find(identify_card(device));
  const auto no_verdict = [&](std::string_view why) {
    return Normality{.line = fmt::format("{}: cannot tell whether this {} is normal: {}.", name, device.name, why),
                     .why_unknown = std::string(why)};
  };
  if (const std::string why = obstacle(device, card, results); !why.empty()) return no_verdict(why);

  const Estimator estimator(builtin_cards());
  Normality normality;
  std::vector<std::string> fine, slow;
  std::string cause;
  for (const Yardstick& yardstick : kYardsticks) {
    const Result* result = fastest(results, device, *card, yardstick.estimated_case);
    const std::optional<Figure> expected = estimator.estimate(estimated_case(yardstick.estimated_case), *card);
    if (result == nullptr || !expected || (own_shaders && result->workload != "bandwidth")) continue;
    const double floor = own_shaders ? expected->value * kLeastShareWithShaders
                                     : std::max(expected->low * kAllowance, expected->value * kLeastShare);
    const Normality::Evidence& seen =
        normality.evidence.emplace_back(Normality::Evidence{.what = std::string(yardstick.what),
                                                            .unit = result->headline.unit,
                                                            .rate = results::headline_of(*result),
                                                            .expected = expected->value,
                                                            .floor = floor * share_of_clock(*result, *card)});
    (seen.rate >= seen.floor ? fine : slow)
        .push_back(fmt::format("{} {} {} (about {} expected)", seen.what, results::rate_text(seen.rate), seen.unit,
                               results::rate_text(seen.expected)));
    if (seen.rate < seen.floor && cause.empty()) cause = likely_cause(*result, *card);
  }
  if (normality.evidence.empty()) {
    return no_verdict(own_shaders ? "only bandwidth is judged, and no large case of it ran (the quick suite has them)"
                                  : "no large GEMM or bandwidth case ran (the quick suite has them)");
  }

  normality.verdict = slow.empty() ? Normality::Verdict::normal : Normality::Verdict::slow;
  normality.line = slow.empty() ? fmt::format("{} is normal for the {}: {}.", name, card->name, io::joined(fine))
                                : fmt::format(
                                      "{} is slower than normal for the {}: {}.{} `gpubench doctor` looks for "
                                      "the cause.",
                                      name, card->name, io::joined(slow), cause);
  if (own_shaders) {
    normality.line += fmt::format(
        " Only bandwidth is judged, by a wide margin: this ran gpubench's own {} shaders, and the expected rates "
        "come from CUDA programs.",
        device.api());
  }
  return normality;
}

std::vector<Normality> judge_cards(const results::ResultFile& file, const DeviceInfo& subject) {
  std::vector<Normality> judged;
  std::map<std::pair<std::string, Normality::Verdict>, std::pair<std::size_t, std::size_t>> alike;  // First, and count.
  for (const DeviceInfo* device : results::devices_behind(file, subject)) {
    if (!device->is_gpu() || device->software || results::own_results(*device, file.results).empty()) continue;
    Normality normality = judge_normality(*device, file.results);
    const bool is_slow = normality.verdict == Normality::Verdict::slow;
    if (is_slow || ++alike.try_emplace({device->name, normality.verdict}, judged.size(), 0).first->second.second == 1)
      judged.push_back(std::move(normality));
  }
  for (const auto& [first, count] : std::views::values(alike)) {
    if (count > 1) judged[first].line += fmt::format(" The same goes for {}.", io::counted(count - 1, "other rank"));
  }
  return judged;
}

}  // namespace gpubench::cards
