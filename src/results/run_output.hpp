// What `run` prints.
#pragma once

#include <string>
#include <string_view>

#include "io/log.hpp"
#include "results/result_file.hpp"

namespace gpubench::results {

// `format` is "table", "json", "csv" or "markdown". Unless `verbose`, a table leaves out what does not fit 80 columns.
std::string format_results(const ResultFile& file, std::string_view format, bool verbose = io::is_verbose());

// A row for each result, with unrounded figures.
std::string results_csv(const ResultFile& file);

// Half the width of the median's interval, as in "±0.4%", or "".
std::string spread_text(const Timing& time);

// A result's profile, by kind of op and by op. `format` is "table" or "markdown".
std::string format_profile(const Result& result, std::string_view format);

// Every profile, for chrome://tracing and Perfetto: one iteration per case, with like ops as one slice.
std::string chrome_trace(const ResultFile& file);

}  // namespace gpubench::results
