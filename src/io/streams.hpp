// Outputs that cannot be replaced as a file can: pipes, devices, and descriptors such as /dev/stdout or /dev/fd/3.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace gpubench::io {

// Where the path's links end, which need not exist. A descriptor of this process counts as an end.
std::filesystem::path link_target(const std::filesystem::path& path);

std::optional<int> descriptor_named(const std::filesystem::path& path);

// Waits for a reader and for room, until Ctrl-C. False, with errno set, if not all of it could be written.
bool write_stream(const std::filesystem::path& path, std::string_view text);

// If the stream is standard output, it is kept for that text alone: `print` goes to standard error from now on.
void reserve_stream(const std::filesystem::path& path);

}  // namespace gpubench::io
