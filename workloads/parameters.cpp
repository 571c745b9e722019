#include "workloads/parameters.hpp"

namespace gpubench::workloads {

Parameter integer_parameter(std::string name, std::int64_t fallback, std::string help, std::int64_t max,
                            std::int64_t min) {
  return {.name = std::move(name), .fallback = fallback, .help = std::move(help), .min = min, .max = max};
}

Parameter choice_parameter(std::string name, std::vector<std::string> choices, std::string help) {
  return {.name = std::move(name),
          .kind = Parameter::Kind::choice,
          .fallback = choices.front(),
          .help = std::move(help),
          .choices = std::move(choices)};
}

Parameter graph_parameter() {
  return {.name = "graph",
          .kind = Parameter::Kind::flag,
          .fallback = true,
          .help = "Replay each step as a CUDA graph; false launches op by op",
          .quiet = true};
}

std::uint64_t seed_of(const Case& benchmark) { return static_cast<std::uint64_t>(benchmark.params.integer("seed")); }

}  // namespace gpubench::workloads
