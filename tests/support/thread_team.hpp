// A team whose ranks are threads of the test.
#pragma once

#include <functional>
#include <span>

#include "gpubench/team.hpp"

namespace gpubench::testing {

// Sees whatever a rank receives, and may change it. `from` is -1 for a sum.
using Tamper = std::function<void(int from, int to, std::span<std::byte> bytes)>;

// Calls `body` on `size` threads, named "rank N". One that waits for a rank that has ended gets TeamBroken, which
// fails the test, as does any other exception.
void run_as_team(int size, const std::function<void(Team&)>& body, const Tamper& tamper = {});

}  // namespace gpubench::testing
