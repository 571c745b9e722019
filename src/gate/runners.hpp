// Which runs are of one card over time. Result files name no host, so a runner is known by its parts.
#pragma once

#include <vector>

#include "gate/baselines.hpp"

namespace gpubench::gate {

// Whether it has a tag runner=NAME.
bool names_its_runner(const results::ResultFile& file);

// By the host's processor, cores and memory, and by the tag runner=NAME where both have one.
bool is_same_runner(const results::ResultFile& a, const results::ResultFile& b);

// The runs of each card. All lists, given and returned, are oldest first.
std::vector<CardRuns> runs_by_card(const CardRuns& runs);

// Of the baselines from its model of card, those that `now` is judged by: its own once it has enough.
CardRuns nearest_baselines(const CardRuns& matching, const CardRun& now);

}  // namespace gpubench::gate
