#include "runner/concurrent.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/rates.hpp"

namespace gpubench::runner {

void compare_with_alone(std::vector<Result>& results, const std::string& alone_id, const std::vector<Result>& earlier) {
  const auto ran = std::ranges::count(results, Status::ok, &Result::status);
  double total = 0;
  for (const Result& result : results) total += result.status == Status::ok ? results::headline_of(result) : 0;
  for (Result& result : results) {
    if (result.status != Status::ok) continue;
    const bool is_time = results::is_better_lower(result.headline);
    if (!is_time) result.metrics[metric::total(result.headline)] = total;
    if (ran < std::ssize(results))
      result.warnings.push_back(fmt::format("only {} of the {} devices ran this to its end", ran, results.size()));
    const auto alone = std::find_if(earlier.rbegin(), earlier.rend(), [&](const Result& one) {
      return one.id == alone_id && one.device == result.device && one.status == Status::ok;
    });
    if (alone == earlier.rend()) continue;
    const double ratio = results::headline_of(result) / results::headline_of(*alone);
    result.metrics[metric::alone(result.headline)] = results::headline_of(*alone);
    result.metrics[metric::percent_of_alone] = 100 * (is_time ? 1 / ratio : ratio);
  }
}

}  // namespace gpubench::runner
