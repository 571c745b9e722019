#include "io/units.hpp"

#include <fmt/format.h>

#include <initializer_list>
#include <string_view>

namespace gpubench::io {
namespace {

// Three significant digits, in the largest unit that leaves a figure of 1 or more.
std::string scaled(double value, double step, std::initializer_list<std::string_view> units) {
  const auto* unit = units.begin();
  for (; value >= step - 0.5 && unit + 1 != units.end(); ++unit) value /= step;
  const bool whole = unit == units.begin() && value == static_cast<double>(static_cast<long long>(value));
  const int decimals = whole || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f}{}", value, decimals, *unit);
}

}  // namespace

std::string human_bytes(double bytes) { return scaled(bytes, 1024, {" B", " KiB", " MiB", " GiB", " TiB", " PiB"}); }
std::string human_seconds(double seconds) { return scaled(seconds * 1e9, 1000, {" ns", " us", " ms", " s"}); }
std::string human_count(double count) { return scaled(count, 1000, {"", "K", "M", "B", "T"}); }

}  // namespace gpubench::io
