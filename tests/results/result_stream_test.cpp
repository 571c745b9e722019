// The quick reader of many files gives what the ordinary one does.
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <random>

#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "results/result_json.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/process.hpp"

namespace gpubench::testing {
namespace {

std::string released_text(const std::string& name) {
  return io::read_text_file(data_path("released/" + name), 1 << 24);
}

bool is_plain_file(const std::string& text) {
  return results::decode_plain_file(text, "gpubench-result", 1, results::Detail::all).has_value();
}

template <class Load>
std::string file_or_error(const Load& load) {
  try {
    return results::to_json_text(load());
  } catch (const BadInput& error) {
    return error.what();
  }
}

void expect_both_readers_agree(const TemporaryFolder& folder, const std::string& text) {
  const std::string path = folder.write("r.json", text);
  EXPECT_EQ(file_or_error([&] { return results::load_result_files({path}, results::Detail::all).front(); }),
            file_or_error([&] { return results::load_result_file(path); }));
}

TEST(ResultStream, ReadsFilesOfEachCommandInAnyLayout) {
  const TemporaryFolder folder;
  for (const char* name : {"run.json", "burn.json", "doctor.json"}) {
    const std::string released = released_text(name);
    results::ResultFile file = results::parse_result_file(released, name);
    file.label = "caf\u00e9 \"]},\\";
    file.tags = {file.label};
    nlohmann::json sorted = nlohmann::json::parse(released);
    sorted["later"] = {{"key", {1, "]"}}};
    for (const std::string& text : {released, results::to_json_text(file), sorted.dump()}) {
      EXPECT_TRUE(is_plain_file(text)) << name;
      expect_both_readers_agree(folder, text);
    }
  }
}

TEST(ResultStream, LeavesOutOnlyTheSensorSeries) {
  const std::string path = data_path("released/run.json");
  results::ResultFile file = results::load_result_file(path);
  ASSERT_FALSE(file.results.at(0).telemetry.value().series.empty());
  for (Result& result : file.results) {
    if (result.telemetry) result.telemetry->series.clear();
  }
  EXPECT_EQ(results::to_json_text(results::load_result_files({path}, results::Detail::figures).at(0)),
            results::to_json_text(file));
}

TEST(ResultStream, ADamagedFileGivesTheSameError) {
  const TemporaryFolder folder;
  const std::string text = io::json_line(io::parse_json(released_text("run.json")));
  constexpr std::string_view kPieces[] = {"", ",", "\"", "]", "}", "\\", "null", "-", "0", ".", "\xff", "/**/", "e9"};
  std::mt19937 random(14);
  for (int trial = 0; trial < 400; ++trial) {
    const std::size_t place = random() % text.size(), length = trial % 40 == 0 ? text.size() : random() % 3;
    expect_both_readers_agree(folder, std::string(text).replace(place, length, kPieces[trial % std::size(kPieces)]));
  }
  for (const char* key : {"\"seed\":", "\"tflops\":", "\"median_s\":"})
    expect_both_readers_agree(folder, std::string(text).insert(text.find(key), key + std::string("1,")));
}

TEST(ResultStream, ManyFilesKeepTheirOrderAndTheFirstBadOneIsNamed) {
  const TemporaryFolder folder;
  std::vector<std::string> paths;
  for (int i = 0; i < 40; ++i)
    paths.push_back(folder.write(std::to_string(i), results::to_json_text({.label = std::to_string(i)})));
  const std::vector<results::ResultFile> files = results::load_result_files(paths, results::Detail::figures);
  for (std::size_t i = 0; i < paths.size(); ++i) EXPECT_EQ(files.at(i).label, std::to_string(i));
  folder.write("20", "{");
  folder.write("21", "");
  EXPECT_CONTAINS(file_or_error([&] { return results::load_result_files(paths, results::Detail::all).front(); }),
                  "20: ");
}

}  // namespace
}  // namespace gpubench::testing
