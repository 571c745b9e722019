// A file as people post it holds several runs, maybe of several tools. Readers see one run at a time.
#pragma once

#include <vector>

#include "tools/output.hpp"
#include "tools/tool.hpp"

namespace gpubench::tools {

struct ToolRun {
  const Tool* tool = nullptr;
  Output output;
};

// In order, by the tools' Markers. Every line is in one run, and what marks none goes with the line before it.
std::vector<ToolRun> cut_into_runs(const Output& output, const std::vector<const Tool*>& tools);

}  // namespace gpubench::tools
