// The small text files of /proc and /sys. One that is missing or unreadable reads as empty.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gpubench/platform.hpp"

namespace gpubench::system {

// `relative` has no leading slash: "proc/meminfo".
std::filesystem::path system_path(const Platform& platform, std::string_view relative);

// Without the white space around it.
std::string file_text(const std::filesystem::path& path);
// Sorted by name.
std::vector<std::filesystem::path> folder_entries(const std::filesystem::path& folder);

// The folders of a list such as PATH. Relative ones are dropped, so that no library is loaded from wherever the command
// happens to run.
std::vector<std::filesystem::path> split_path(const std::string& list);

// The number that the text starts with, so "64 kB" is 64 and "max" is none. Base 16 allows "0x".
std::optional<std::int64_t> leading_integer(const std::string& text, int base = 10);
// What follows `key` on the first line of the form "key: value" or "key value".
std::string field_of(const std::string& text, std::string_view key);

// This process's folder for a cgroup controller ("memory", "cpu"), then its parents, whose limits also bind.
// Works for cgroup v1 and v2.
std::vector<std::filesystem::path> cgroup_folders(const Platform& platform, std::string_view controller);

}  // namespace gpubench::system
