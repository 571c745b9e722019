#include <algorithm>
#include <limits>

#include "gpubench/workload.hpp"

namespace gpubench {
namespace {

std::vector<Workload>& registry() {
  static std::vector<Workload> all;
  return all;
}

}  // namespace

Registration::Registration(Workload workload) {
  constexpr std::int64_t kDay = 86400;
  const std::vector<Parameter> common = {{.name = "seed",
                                          .fallback = std::int64_t{1},
                                          .help = "Seed of the weights and inputs",
                                          .min = 0,
                                          .max = std::numeric_limits<std::int64_t>::max(),
                                          .defines_work = false},
                                         {.name = "max_time",
                                          .kind = Parameter::Kind::seconds,
                                          .fallback = 5.0,
                                          .help = "Seconds of sampling, at most",
                                          .max = kDay,
                                          .defines_work = false},
                                         {.name = "timeout",
                                          .kind = Parameter::Kind::seconds,
                                          .fallback = 300.0,
                                          .help = "Seconds without progress before the case is stopped",
                                          .max = kDay,
                                          .defines_work = false}};
  for (const Parameter& parameter : common) {
    const bool has_its_own = std::ranges::count(workload.parameters, parameter.name, &Parameter::name) != 0;
    if (!has_its_own) workload.parameters.push_back(parameter);
  }
  const auto place = std::ranges::upper_bound(registry(), workload.name, {}, &Workload::name);
  registry().insert(place, std::move(workload));
}

const std::vector<Workload>& all_workloads() { return registry(); }

const Workload* find_workload(std::string_view name) {
  const auto found = std::ranges::find(registry(), name, &Workload::name);
  return found == registry().end() ? nullptr : &*found;
}

}  // namespace gpubench
