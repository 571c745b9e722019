// Card names as people type them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpubench {

// The runs of letters and digits, in lower case.
std::vector<std::string> name_words(std::string_view name);
bool has_word(std::string_view name, std::string_view word);

}  // namespace gpubench
