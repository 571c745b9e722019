// Runs another program, and sees to it that nothing of it is left afterwards.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace gpubench::tools {

// A name with a slash is a file, from `folder` if it is relative. Any other is looked for on the PATH.
std::optional<std::filesystem::path> find_program(const std::string& name, const std::filesystem::path& folder);

struct ChildOutput {
  std::string out, err;
  double seconds = 0;
  std::string problem;   // Unless it exited with 0: "exited with status 3".
  bool stopped = false;  // We ended it.
};

// The first word is the program's path. It runs in `folder`, unless that is empty, with nothing to read. `why_stop` is
// asked many times a second, with the output and seconds so far: the first answer that is not empty ends it, and is the
// problem. Every descendant of the caller is killed at the end, so this is for a process that has no other children.
ChildOutput run_child(const std::vector<std::string>& words, const std::filesystem::path& folder,
                      const std::function<std::string(const ChildOutput&)>& why_stop);

}  // namespace gpubench::tools
