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
  for (const DeviceInfo& device : devices)
    set_rank(file.results.emplace_back(burn::untested(benchmark, device)), device);
  const std::span<Result> own = std::span(file.results).last(devices.size());
  burn::LiveView view(devices, benchmark.params.number("max_time"));
  const Progress progress{.partial = [&](const std::map<int, Result>& by_rank) {
    for (const auto& [rank, result] : by_rank) own[rank] = result;
    view.show(own);
    checkpoint();
  }};
  const std::vector<std::vector<int>> turns = turns_of(devices);
  if (turns.size() > 1) io::log_info("A card that is named through two APIs is burnt through each in turn.");
  io::catch_interrupts();
  try {
    for (const std::vector<int>& ranks : turns) {
      auto rank = ranks.begin();
      for (Result& result : runner.run({benchmark, ranks}, progress)) own[*rank++] = std::move(result);
    }
  } catch (const io::Interrupted&) {
    io::log_debug("the burn-in was interrupted");
  }
  runner.release();
  io::show_status("");
}

}  // namespace gpubench::runner
