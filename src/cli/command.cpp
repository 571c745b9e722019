#include "cli/command.hpp"

#include <fmt/format.h>

#include "gpubench/errors.hpp"
#include "io/text.hpp"

namespace gpubench::cli {

Option format_option(std::vector<std::string> formats) {
  return {.names = "--format", .value = "FORMAT", .help = "What to print", .choices = std::move(formats)};
}

std::optional<double> Arguments::number(const std::string& name, double min, double max, std::string_view unit) const {
  if (!has(name)) return std::nullopt;
  std::string digits = text(name);
  if (digits.ends_with(unit)) digits.resize(digits.size() - unit.size());
  const std::optional<double> value = io::parse_number(digits);
  if (value && *value >= min && *value <= max) return value;
  throw BadInput(fmt::format("{} must be a number from {} to {}{}, not '{}'", name, min, max,
                             text(name).find(',') == std::string::npos ? "" : " with a decimal point", text(name)));
}

}  // namespace gpubench::cli
