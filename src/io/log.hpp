// Everything that goes to standard error. Text is made printable, line by line.
#pragma once

#include <string_view>

namespace gpubench::io {

void log_error(std::string_view message);    // "error: ..."
void log_warning(std::string_view message);  // "warning: ..."
void log_info(std::string_view message);
void log_debug(std::string_view message);  // Only with --verbose.

enum class Verbosity { quiet, normal, verbose };
void set_verbosity(Verbosity verbosity);
bool is_verbose();

// On a terminal, lines that the next status or message replaces; "" clears them. Elsewhere, nothing.
void show_status(std::string_view status);

}  // namespace gpubench::io
