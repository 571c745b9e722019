#include "cards/figure.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "results/rates.hpp"

namespace gpubench::cards {

std::string rounded_rate(double rate) {
  const int decimals = 1 - static_cast<int>(std::floor(std::log10(std::max(rate, 1e-9))));
  const double step = std::pow(10.0, -decimals);
  return fmt::format("{:.{}f}", std::round(rate / step) * step, std::max(decimals, 0));
}

std::string figure_text(const Figure& figure) {
  return figure.is_estimate() ? "~" + rounded_rate(figure.value) : results::rate_text(figure.value);
}

}  // namespace gpubench::cards
