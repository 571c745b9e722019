#include "results/migration.hpp"

#include <algorithm>
#include <span>

#include "results/other_tools.hpp"
#include "results/user_metric.hpp"

namespace gpubench::results {
namespace {

template <class T>
using Phrase = std::pair<std::string_view, T>;

// A burn-in lists all its faults, so the gravest come first.
constexpr Phrase<Cause> kFailurePhrases[] = {{"in the memory test", Cause::bad_memory},
                                             {"uncorrectable", Cause::hardware_fault},
                                             {"corrupts data", Cause::bad_link},
                                             {"wrong word", Cause::wrong_answer},
                                             {"poor cooling", Cause::overheated},
                                             {"off the bus", Cause::device_lost},
                                             {"(timeout)", Cause::timeout},
                                             {"wrong answer", Cause::wrong_answer},
                                             {"product was wrong", Cause::wrong_answer},
                                             {"verified answer again", Cause::wrong_answer},
                                             {"NaN or infinity", Cause::wrong_answer},
                                             {"gradients are not finite", Cause::wrong_answer},
                                             {"cannot be trusted", Cause::bad_timing},
                                             {"impossible rate", Cause::bad_timing},
                                             {"out of memory", Cause::out_of_memory},
                                             {"the worker", Cause::fault},
                                             {" failed: ", Cause::fault}};
constexpr Phrase<Cause> kSkipPhrases[] = {{"poor cooling", Cause::overheated},
                                          {"does not fit", Cause::out_of_memory},
                                          {"out of memory", Cause::out_of_memory}};
constexpr Phrase<Warning::Kind> kWarningPhrases[] = {
    {kNotVerified, Warning::Kind::not_verified},         {"the samples vary widely", Warning::Kind::noisy},
    {"the processor was busy", Warning::Kind::cpu_wait}, {"the card throttle", Warning::Kind::throttled},
    {" using the card", Warning::Kind::shared_device},   {"be the speed of memory", Warning::Kind::cached},
    {"not the speed of memory", Warning::Kind::cached}};

template <class T>
T meaning_of(std::string_view text, std::span<const Phrase<std::type_identity_t<T>>> phrases, T otherwise) {
  for (const auto& [phrase, meaning] : phrases) {
    if (text.find(phrase) != std::string_view::npos) return meaning;
  }
  return otherwise;
}

// A file that lacks `headline` quotes the most specific rate that it has.
Metric usual_headline(const Result& result) {
  if (result.workload == "bandwidth") return metric::gbps;
  for (const Metric* rate : {&metric::tokens_per_s, &metric::examples_per_s, &metric::tflops, &metric::gbps}) {
    if (result.metrics.contains(*rate)) return *rate;
  }
  return {};
}

}  // namespace

void migrate(Result& result) {
  if (result.status == Status::ok) {
    result.cause = Cause::none;
  } else if (result.cause == Cause::none) {
    result.cause = result.status == Status::skipped ? meaning_of(result.reason, kSkipPhrases, Cause::unsupported)
                                                    : meaning_of(result.reason, kFailurePhrases, Cause::error);
  }

  Metric& headline = result.headline;
  if (headline.key.empty()) {
    if (result.status == Status::ok) headline = usual_headline(result);
  } else if (const Metric* own = result.tool.empty() ? declared_headline(headline.key) : nullptr) {
    headline = *own;
  } else if (headline.unit.empty()) {
    headline = metric_from_key(headline.key);
  }

  std::erase_if(result.warnings, [](const Warning& warning) { return warning.text.empty(); });
  for (Warning& warning : result.warnings) {
    if (warning.kind == Warning::Kind::other) warning.kind = meaning_of(warning.text, kWarningPhrases, warning.kind);
  }
}

}  // namespace gpubench::results
