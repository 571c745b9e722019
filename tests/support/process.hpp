// Runs a program as a user would, and a folder for the files that it reads and writes.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace gpubench::testing {

// Removed, with all that it holds, at the end of its scope.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  std::string path(const std::string& name = "") const { return root_ / name; }
  // Creates the folders on the way, and returns the path.
  std::string write(const std::string& name, std::string_view text) const;
  std::string read(const std::string& name) const;  // "" if it is not there.

 private:
  std::filesystem::path root_;
};

struct Outcome {
  int status = 0;  // The exit status, or minus the signal that ended the program.
  std::string out, err;
};

struct Launch {
  std::vector<std::string> environment;  // "NAME=value", beside the test's own.
  std::string input;
};

// A running program. The first word is a binary of this build, such as "gpubench", or an absolute path.
class Process {
 public:
  explicit Process(const std::vector<std::string>& words, const Launch& launch = {});
  ~Process();  // Kills it if it still runs.

  pid_t id() const { return id_; }
  // False if the program ends, or a minute passes, before its standard error holds the text.
  bool wait_for_log(std::string_view text) const;
  Outcome wait();

 private:
  TemporaryFolder folder_;
  pid_t id_ = 0;
};

inline Outcome run_program(const std::vector<std::string>& words, const Launch& launch = {}) {
  return Process(words, launch).wait();
}

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

inline std::string single_spaced(std::string text) {
  text.erase(std::ranges::unique(text, [](char a, char b) { return a == ' ' && b == ' '; }).begin(), text.end());
  return text;
}

}  // namespace gpubench::testing

// Shows both texts when it fails.
#define EXPECT_CONTAINS(text, part) EXPECT_PRED2(::gpubench::testing::contains, text, part)
