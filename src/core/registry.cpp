#include <algorithm>
#include <map>

#include "gpubench/workload.hpp"

namespace gpubench {
namespace {

std::vector<Workload>& registry() {
  static std::vector<Workload> all;
  return all;
}

// Each has a command of its own, so no suite names one and `list` shows none.
std::vector<Workload>& loops() {
  static std::vector<Workload> all;
  return all;
}

std::map<std::string, Schema, std::less<>>& schemas() {
  static std::map<std::string, Schema, std::less<>> all;
  return all;
}

}  // namespace

Registration::Registration(Workload workload) {
  if (workload.kind == Workload::Kind::loop) {
    loops().push_back(std::move(workload));
    return;
  }
  for (const Parameter& parameter : std::initializer_list<Parameter>{kSeed, kMaxTime, kTimeout}) {
    const bool has_its_own = std::ranges::count(workload.parameters, parameter.name, &Parameter::name) != 0;
    if (!has_its_own) workload.parameters.push_back(parameter);
  }
  schemas()[workload.name] = {workload.parameters, workload.title};
  const auto place = std::ranges::upper_bound(registry(), workload.name, {}, &Workload::name);
  registry().insert(place, std::move(workload));
}

const std::vector<Workload>& all_workloads() { return registry(); }

const Schema& schema_of(std::string_view workload) {
  static const Schema none;
  const auto found = schemas().find(workload);
  return found == schemas().end() ? none : found->second;
}

const Workload* find_workload(std::string_view name) {
  for (const std::vector<Workload>* all : {&registry(), &loops()}) {
    if (const auto found = std::ranges::find(*all, name, &Workload::name); found != all->end()) return &*found;
  }
  return nullptr;
}

}  // namespace gpubench
