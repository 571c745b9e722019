#include "runner/burn_in.hpp"

#include <algorithm>
#include <span>

#include "burn/burn.hpp"
#include "burn/burn_output.hpp"
#include "io/interrupt.hpp"
#include "io/log.hpp"

namespace gpubench::runner {

void burn_in(Runner& runner, const Case& benchmark, results::ResultFile& file,
             const std::function<void()>& checkpoint) {
  const std::vector<DeviceInfo> devices = runner.usable_devices();
  std::vector<int> ranks;
  for (const DeviceInfo& device : devices) {
    ranks.push_back(static_cast<int>(ranks.size()));
    set_rank(file.results.emplace_back(burn::untested(benchmark, device)), device);
  }
  const std::span<Result> own = std::span(file.results).last(ranks.size());
  burn::LiveView view(devices, benchmark.params.number("max_time"));
  const Progress progress{.partial = [&](const std::map<int, Result>& by_rank) {
    for (const auto& [rank, result] : by_rank) own[rank] = result;
    view.show(own);
    checkpoint();
  }};
  io::catch_interrupts();
  try {
    std::ranges::copy(runner.run({benchmark, ranks}, progress), own.begin());
  } catch (const io::Interrupted&) {
    io::log_debug("the burn-in was interrupted");
  }
  runner.release();
  io::show_status("");
}

}  // namespace gpubench::runner
