// What the first release read and wrote (tests/data/released) still opens, and today's output has all of its fields.
#include <nlohmann/json.hpp>
#include <set>

#include "io/files.hpp"
#include "io/json.hpp"
#include "tests/support/paths.hpp"
#include "tests/virtual_gpu/cli/virtual_cli.hpp"

namespace gpubench::testing {
namespace {

std::string released(const std::string& name) { return data_path("released/" + name); }
std::string text_of(const std::string& name) { return io::read_text_file(released(name), 1 << 20); }

// A word such as "@run.json" names a released file.
Outcome run_today(const std::string& profile, const std::string& command) {
  std::vector<std::string> words = io::split("gpubench-virtual " + command, ' ');
  for (std::string& word : words) {
    if (word.starts_with('@')) word = released(word.substr(1));
  }
  return run_program(words, {{"GPUBENCH_VIRTUAL=" + profile}});
}

// Each field under its path, with "[]" for any place in a list, and with its type.
void add_fields(std::set<std::string>& fields, const io::Json& value, const std::string& path) {
  fields.insert(path + " " + value.type_name());
  if (!value.is_structured()) return;
  for (const auto& item : value.items())
    add_fields(fields, item.value(), path + (value.is_array() ? "[]" : "." + item.key()));
}

std::set<std::string> fields_of(const std::string& text) {
  std::set<std::string> fields;
  add_fields(fields, io::parse_json(text), "");
  return fields;
}

TEST(Released, ResultsOpenWholeInEveryCommand) {
  for (const std::string name : {"run.json", "doctor.json", "burn.json"}) {
    const io::Json saved_again = io::parse_json(results::to_json_text(results::load_result_file(released(name))));
    for (const io::Json& change : io::Json::diff(io::parse_json(text_of(name)), saved_again))
      EXPECT_EQ(change["op"].get<std::string>(), "add") << name << ' ' << io::json_line(change);
  }
  for (const char* command : {"compare @run.json @burn.json p40", "doctor --probes none --against @doctor.json",
                              "report @run.json @doctor.json @burn.json -o /dev/null"}) {
    const Outcome run = run_today("pascal", command);
    EXPECT_EQ(run.status, 0) << command << ": " << run.err;
  }
}

TEST(Released, ASuiteGivesTheSameIds) {
  const io::Json plan = io::parse_json(run_today("pascal", "run @suite.yaml --dry-run --format json").out);
  std::string ids;
  for (const io::Json& benchmark : plan["cases"]) ids += benchmark["id"].get<std::string>() + '\n';
  EXPECT_EQ(ids, text_of("suite-ids.txt"));
}

TEST(Released, CommandsKeepTheirStatusAndEveryField) {
  const struct {
    const char *file, *profile, *command;
    int status;
  } commands[] = {{"run.json", "pascal+wrong-output=48", "run @run.yaml --profile --label old", 1},
                  {"doctor.json", "pascal+narrow-link+memory=64", "doctor --probes none", 0},
                  {"burn.json", "pascal+memory=16", "burn --duration 1s", 0},
                  {"check.json", "pascal", "check @run.json --baseline @run.json", 0}};
  for (const auto& [file, profile, command, status] : commands) {
    const Outcome run = run_today(profile, command + std::string(" --format json"));
    EXPECT_EQ(run.status, status) << command;
    const std::set<std::string> fields = fields_of(run.out);
    for (const std::string& field : fields_of(text_of(file))) EXPECT_TRUE(fields.contains(field)) << file << field;
  }
  const std::string columns = io::split(text_of("run.csv"), '\n').front();
  const Outcome csv = run_today("pascal+wrong-output=48", "run @run.yaml --label old --format csv");
  EXPECT_EQ(csv.out.substr(0, columns.size()), columns);
}

TEST(Released, AnOldResultIsStillABaseline) {
  const Outcome run = run_today("pascal", "run @run.yaml --baseline @run.json");
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_CONTAINS(run.out, "PASSED");
  EXPECT_CONTAINS(run.out, "2 ok");
  EXPECT_CONTAINS(run_today("pascal+wrong-output", "run @run.yaml --baseline @run.json").out, "1 newly failed");
}

}  // namespace
}  // namespace gpubench::testing
