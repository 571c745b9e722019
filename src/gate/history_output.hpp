// What `gpubench history` prints.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gate/history.hpp"

namespace gpubench::gate {

// `format` is "table", "json", "csv" or "markdown". There is at least one card.
std::string format_history(const std::vector<CardHistory>& cards, std::string_view format);

}  // namespace gpubench::gate
