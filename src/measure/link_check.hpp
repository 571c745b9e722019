// Tries the links of a team one at a time, so that a bad one is named and not just met inside a collective.
#pragma once

#include "measure/consensus.hpp"
#include "measure/measure.hpp"

namespace gpubench::measure {

// Sends a pattern both ways between each pair, or between neighbours in a large team. Throws CaseFailed if it arrives
// changed. If a link hangs, the stage last reported names it.
void check_links(Backend& backend, Consensus& consensus, const MeasureHooks& hooks);

}  // namespace gpubench::measure
