// How many cards a claimed figure amounts to.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cards/card.hpp"

namespace gpubench::cards {

// "10EFLOPS", "500 TOP/s" or "2 petaflops", in TFLOP/s. Anything else is BadInput.
double parse_tflops(std::string_view claim);

struct Equivalent {
  std::string unit;                     // The one that does the arithmetic.
  double dense_tflops = 0;              // Of one GPU.
  std::optional<double> sparse_tflops;  // As marketed, with half of the weights zero.
};

// A type that the card lacks is BadInput.
Equivalent peaks_for_claim(const Card& card, std::string_view dtype);

}  // namespace gpubench::cards
