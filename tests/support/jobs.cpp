#include "tests/support/jobs.hpp"

#include <iterator>
#include <sstream>

#include "suite/suite.hpp"

namespace gpubench::testing {

Case case_of(const std::string& words) {
  std::istringstream stream(words);
  return suite::load_suite({std::istream_iterator<std::string>(stream), {}}).cases.at(0);
}

Job job_of(const std::string& words, const Backend* backend) {
  const Case benchmark = case_of(words);
  const Target target{.device = backend != nullptr ? backend->device() : DeviceInfo{.id = "cuda:0"},
                      .image_layout = [backend](Precision precision) {
                        return backend != nullptr ? backend->image_layout(precision) : Layout::channels_last;
                      }};
  return find_workload(benchmark.workload)->build(benchmark, target);
}

}  // namespace gpubench::testing
