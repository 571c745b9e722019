#include "io/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <memory>
#include <string>

#include "io/files.hpp"
#include "io/text.hpp"

namespace gpubench::io {
namespace {

std::atomic<std::size_t> status_lines = 0;

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("gpubench", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%v");
    return made;
  }();
  return instance;
}

void log(spdlog::level::level_enum level, std::string_view prefix, std::string_view message) {
  if (!logger().should_log(level)) return;
  show_status("");
  std::string text(prefix);
  for (std::size_t end = message.find('\n'); end != std::string_view::npos; end = message.find('\n')) {
    text += printable(message.substr(0, end)) + "\n  ";
    message.remove_prefix(end + 1);
  }
  text += printable(message);
  logger().log(level, spdlog::string_view_t(text));
}

// 0 if standard error cannot redraw a line.
std::size_t terminal_columns() {
  const char* kind = std::getenv("TERM");
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || (kind != nullptr && std::string_view(kind) == "dumb")) return 0;
  return size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

void log_error(std::string_view message) { log(spdlog::level::err, "error: ", message); }
void log_warning(std::string_view message) { log(spdlog::level::warn, "warning: ", message); }
void log_info(std::string_view message) { log(spdlog::level::info, "", message); }
void log_debug(std::string_view message) { log(spdlog::level::debug, "debug: ", message); }

void set_verbosity(Verbosity verbosity) {
  using spdlog::level::level_enum;
  logger().set_level(verbosity == Verbosity::quiet     ? level_enum::warn
                     : verbosity == Verbosity::verbose ? level_enum::debug
                                                       : level_enum::info);
}

bool is_verbose() { return logger().should_log(spdlog::level::debug); }

void show_status(std::string_view status) {
  if (status.empty() && status_lines == 0) return;
  const std::size_t columns = terminal_columns();
  if (columns == 0 || !logger().should_log(spdlog::level::info)) return;
  std::string erase = "\r\x1b[K";
  for (std::size_t line = 1; line < status_lines; ++line) erase += "\x1b[A\x1b[K";
  std::vector<std::string> lines = split(status, '\n');
  for (std::string& line : lines) line = printable(line).substr(0, columns - 1);
  write_all(STDERR_FILENO, erase + joined(lines, "\n"));
  status_lines = status.empty() ? 0 : lines.size();
}

}  // namespace gpubench::io
