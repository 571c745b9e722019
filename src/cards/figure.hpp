// A rate, its range, and how it is known.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace gpubench::cards {

// `unverified` is another program's figure in the user's file. `rough` rests on a guess at the host's speed.
enum class Basis : std::uint8_t { measured, unverified, published, estimated, rough };

inline std::string_view name_of(Basis basis) {
  constexpr std::array<std::string_view, 5> kNames{"measured", "unverified", "published", "estimated", "rough"};
  return kNames.at(static_cast<std::size_t>(basis));
}

struct Figure {
  double value = 0, low = 0, high = 0;
  Basis basis = Basis::estimated;
  std::string origin;          // The software and the source.
  std::string warning;         // Why the card may fall outside the range.
  bool scaled_to_own = false;  // By the user's results for other models.

  bool is_estimate() const { return basis == Basis::estimated || basis == Basis::rough; }
};

// To two digits, which is all that an estimate has: "8.4", "1200".
std::string rounded_rate(double rate);
// "~1200" for an estimate, and "1213" for any other figure.
std::string figure_text(const Figure& figure);

}  // namespace gpubench::cards
