// The pages of a plan and of a comparison, from what those commands print with --format json.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpubench::report {

// Nothing if the text is neither. One that is damaged is BadInput, without the file's name.
std::optional<std::string> buying_page(std::string_view json, const std::string& title);

}  // namespace gpubench::report
