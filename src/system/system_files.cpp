#include "system/system_files.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>

namespace gpubench::system {
namespace {

namespace fs = std::filesystem;

std::string trimmed(std::string_view text, std::string_view leading = " \t\r\n") {
  const std::size_t first = text.find_first_not_of(leading);
  if (first == std::string_view::npos) return "";
  return std::string(text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1));
}

}  // namespace

fs::path system_path(const Platform& platform, std::string_view relative) {
  return fs::path(platform.system_root) / relative;
}

std::string file_text(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return trimmed(text.str());
}

std::vector<fs::path> folder_entries(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    entries.push_back(entry->path());
  }
  std::ranges::sort(entries);
  return entries;
}

std::vector<fs::path> split_path(const std::string& list) {
  std::vector<fs::path> folders;
  std::istringstream entries(list);
  for (std::string entry; std::getline(entries, entry, ':');) {
    if (entry.starts_with('/')) folders.emplace_back(entry);
  }
  return folders;
}

std::optional<std::int64_t> leading_integer(const std::string& text, int base) {
  char* end = nullptr;
  errno = 0;
  const std::int64_t value = std::strtoll(text.c_str(), &end, base);
  if (end == text.c_str() || errno != 0) return std::nullopt;
  return value;
}

std::string field_of(const std::string& text, std::string_view key) {
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(key) && line.find_first_of(" \t:", key.size()) == key.size()) {
      return trimmed(std::string_view(line).substr(key.size()), " \t:");
    }
  }
  return "";
}

std::vector<fs::path> cgroup_folders(const Platform& platform, std::string_view controller) {
  const fs::path mount = system_path(platform, "sys/fs/cgroup");
  const std::string wanted = "," + std::string(controller) + ",";
  std::vector<fs::path> folders;
  std::istringstream lines(file_text(system_path(platform, "proc/self/cgroup")));
  // Lines are "id:controllers:path", with no controllers in v2.
  for (std::string id, controllers, group;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, group);) {
    if (!controllers.empty() && ("," + controllers + ",").find(wanted) == std::string::npos) continue;
    const fs::path root = controllers.empty() ? mount : mount / controller;
    for (fs::path part = fs::path(group).relative_path(); !part.empty(); part = part.parent_path()) {
      folders.push_back(root / part);
    }
    folders.push_back(root);
  }
  return folders;
}

}  // namespace gpubench::system
