// The rows of llama-bench and llama-sweep-bench, from any of their formats, under the keys of llama-bench's JSON.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/output.hpp"
#include "tools/records.hpp"

namespace gpubench::tools {

// The key of a column that is a further figure, and no setting, starts with this.
inline constexpr std::string_view kFigureColumn = "figure/";

struct LlamaRows : Records {
  std::string unread;  // The columns of a table of rates that is neither program's.
};

// For each run. Throws BadInput for a cell or a row that could be read in more than one way.
std::vector<LlamaRows> llama_rows(const std::vector<Output>& runs);

}  // namespace gpubench::tools
