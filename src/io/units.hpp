// Quantities as people read them.
#pragma once

#include <string>

namespace gpubench::io {

std::string human_bytes(double bytes);      // "1.50 GiB"
std::string human_seconds(double seconds);  // "12.3 ms"
std::string human_count(double count);      // "25.6M"

}  // namespace gpubench::io
