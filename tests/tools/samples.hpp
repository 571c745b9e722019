// Other tools' output from tests/data/other_tools, and what `import` makes of it.
#pragma once

#include <gtest/gtest.h>

#include <string>

#include "io/files.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/process.hpp"
#include "tools/import.hpp"

namespace gpubench::testing {

inline std::string sample_path(const std::string& name) {
  return data_path(std::string(contains(name, "/") ? "other_tools/" : "other_tools/made_up/") + name);
}
inline std::string sample(const std::string& name) { return io::read_text_file(sample_path(name), 1 << 20); }

inline std::string replaced(std::string text, const std::string& from, const std::string& to) {
  EXPECT_CONTAINS(text, from);
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}
inline std::string up_to(const std::string& name, const std::string& part) {
  const std::string text = sample(name);
  EXPECT_CONTAINS(text, part);
  return text.substr(0, text.rfind(part));
}

// As it would be read back from its file.
inline results::ResultFile imported(const std::string& text) {
  results::ResultFile file;
  tools::import_output(file, text);
  return results::parse_result_file(results::to_json_text(file), "the import");
}
inline Result first_of(const std::string& text) { return imported(text).results.at(0); }

}  // namespace gpubench::testing
