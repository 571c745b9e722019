// One result from those of a team's ranks.
#pragma once

#include <string>
#include <vector>

#include "gpubench/result.hpp"

namespace gpubench::measure {

// Each part is ok and has itself as its one rank. `names` are the ranks' for warnings, and `shared` is Job::shared.
Result merge_ranks(const std::vector<Result>& parts, const std::vector<std::string>& names, bool shared);

}  // namespace gpubench::measure
