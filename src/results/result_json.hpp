// The parts of a result file as JSON, for other outputs and for messages between processes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/json.hpp"
#include "results/result_file.hpp"

namespace gpubench::results {

// T is ResultFile, Result, Params, PlanId, Telemetry, DeviceInfo, HostInfo or BuildInfo.
template <class T>
io::Json encode(const T& value);

// Throws BadInput that names the place. Keys that it does not know are left alone, as later versions may add some.
template <class T>
T decode(const io::Json& json);

// The file, if the text is plainly one of this format and version. Much faster than parsing and decoding it.
std::optional<ResultFile> decode_plain_file(const std::string& text, std::string_view format, int version,
                                            Detail detail);

}  // namespace gpubench::results
