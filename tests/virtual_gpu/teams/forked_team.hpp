// Runs a test's body in one process for each virtual card, as NCCL has one card in each.
#pragma once

#include <functional>
#include <string>

#include "gpubench/team.hpp"

namespace gpubench::virtual_gpu {

// Rank N has card N selected. The test fails if any of them fails, dies or hangs.
void on_each_card(const std::string& profile_text, const std::function<void(Team&)>& body);

}  // namespace gpubench::virtual_gpu
