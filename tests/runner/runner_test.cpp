#include "runner/runner.hpp"

#include <gtest/gtest.h>

#include "gpubench/errors.hpp"
#include "runner/hide_folders.hpp"
#include "runner/machine.hpp"
#include "runner/saver.hpp"
#include "tests/results/samples.hpp"
#include "tests/support/process.hpp"

namespace gpubench::testing {
namespace {

TEST(Saver, FailuresAreSavedAndSkipsNeverReplaceFindings) {
  const TemporaryFolder folder;
  const results::ResultFile good = file_of({gemm_result(8, 1)});
  const results::ResultFile failed = file_of({without_rate(gemm_result(8, 1), Status::failed)});
  const results::ResultFile nothing = file_of({without_rate(gemm_result(8, 1), Status::skipped)});
  const auto saves = [&](const results::ResultFile& file) {
    runner::ResultSaver saver(folder.path("r.json"));
    saver.update(file);
    const bool at_once = folder.read("r.json") == results::to_json_text(file);
    EXPECT_TRUE(saver.finish(file));
    EXPECT_EQ(folder.read("r.json") == results::to_json_text(file), at_once);
    return at_once;
  };
  EXPECT_TRUE(saves(nothing));
  EXPECT_TRUE(saves(file_of({without_rate(gemm_result(9, 1), Status::skipped)})));
  EXPECT_TRUE(saves(good));
  EXPECT_FALSE(saves(nothing));
  EXPECT_TRUE(saves(failed));
  EXPECT_FALSE(saves(nothing));
  EXPECT_EQ(folder.read("r.json"), results::to_json_text(failed));
}

TEST(Reasons, LoseTheFoldersOfPaths) {
  EXPECT_EQ(runner::without_folders("cannot read '/home/jo ann/m/a.gguf' or /home/jo ann/m/b", "/home/jo ann/m/a.gguf"),
            "cannot read 'a.gguf' or b");
  EXPECT_EQ(runner::without_folders("/home/jo/lib/libcudnn.so.9: 5 GB/s (/opt/x/y), 1 / 2"),
            "libcudnn.so.9: 5 GB/s (y), 1 / 2");
  EXPECT_EQ(runner::without_folders("see https://example.org/a/b"), "see https://example.org/a/b");
}

}  // namespace
}  // namespace gpubench::testing
