#include "cli/command.hpp"

#include <fmt/format.h>

#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/text.hpp"

namespace gpubench {

Option format_option(std::vector<std::string> formats) {
  return {.names = "--format", .value = "FORMAT", .help = "What to print", .choices = std::move(formats)};
}

std::optional<double> Arguments::number(const std::string& name, double min, double max, std::string_view unit) const {
  if (!has(name)) return std::nullopt;
  std::string digits = text(name);
  if (digits.ends_with(unit)) digits.resize(digits.size() - unit.size());
  const std::optional<double> value = parse_number(digits);
  if (value && *value >= min && *value <= max) return value;
  throw BadInput(fmt::format("{} must be a number from {} to {}{}, not '{}'", name, min, max,
                             text(name).find(',') == std::string::npos ? "" : " with a decimal point", text(name)));
}

void Arguments::require_outputs(const std::vector<std::string>& names, std::vector<std::string> inputs) const {
  for (const std::string& name : names) {
    if (!has(name)) continue;
    if (text(name) == "-") throw BadInput(name + " needs a file; --format chooses what goes to standard output");
    require_writable(text(name));
    for (const std::string& input : inputs) {
      if (is_same_file(text(name), input))
        throw BadInput(fmt::format("{} would overwrite '{}', which this command also uses", name, input));
    }
    inputs.push_back(text(name));
  }
}

}  // namespace gpubench
