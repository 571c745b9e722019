// The two dialects of regular expression that users write, translated to PCRE2's.
#pragma once

#include <string>
#include <string_view>

namespace gpubench::io {

// Both work on bytes, so text need not be valid UTF-8.
enum class RegexSyntax {
  posix,       // Extended, with glibc's escapes and back-references, in any letter case.
  ecmascript,  // As libstdc++ reads it. ^ and $ are the ends of a line, which ends in LF.
};

// The result has a callout wherever a match can start or resume. Throws std::invalid_argument with the cause.
std::string to_pcre2(std::string_view pattern, RegexSyntax syntax);

}  // namespace gpubench::io
