// Made-up nights of one runner, for the tests of the gate and of `history`.
#pragma once

#include <fmt/format.h>

#include <chrono>
#include <cmath>
#include <random>
#include <vector>

#include "samples.hpp"

namespace gpubench::testing {

inline std::string date_of_night(int night) {
  using namespace std::chrono;
  const year_month_day date{sys_days{2026y / January / 1} + days{night}};
  return fmt::format("{}-{:02}-{:02}", int{date.year()}, unsigned{date.month()}, unsigned{date.day()});
}

struct Nights {
  double noise = 0.01;
  int cases = 4, cards = 1;
  std::mt19937 random{14};
  std::vector<results::ResultFile> files;

  // The next night, on which the first case takes `seconds` on the last card, and all else one second.
  results::ResultFile next(double seconds) {
    results::ResultFile file = file_of({});
    file.started = date_of_night(static_cast<int>(files.size())) + "T03:00:00Z";
    file.devices.resize(cards, file.devices[0]);
    for (int card = 0; card < cards; ++card) {
      file.devices[card].id = fmt::format("cuda:{}", card);
      file.devices[card].pci_address = fmt::format("0000:0{}:00.0", card);
      for (int size = 1; size <= cases; ++size) {
        const double level = size == 1 && card == cards - 1 ? seconds : 1;
        file.results.push_back(gemm_result(size, level * std::exp(noise * std::normal_distribution<double>()(random))));
        file.results.back().device = file.devices[card].id;
      }
    }
    return file;
  }

  Nights& add(int count, double seconds) {
    for (int night = 0; night < count; ++night) files.push_back(next(seconds));
    return *this;
  }
};

}  // namespace gpubench::testing
