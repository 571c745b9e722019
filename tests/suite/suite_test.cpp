#include "suite/suite.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <random>

#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/text.hpp"
#include "results/table.hpp"
#include "suite/reference.hpp"
#include "suite/schema.hpp"
#include "suite/values.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/process.hpp"

namespace gpubench::testing {
namespace {

using Texts = std::vector<std::string>;

Texts ids_of(const suite::Suite& suite) {
  Texts ids;
  ids.reserve(suite.cases.size());
  for (const Case& benchmark : suite.cases) ids.push_back(benchmark.id);
  return ids;
}

std::string refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const BadInput& error) {
    return error.what();
  }
  return "accepted";
}

std::string refusal(const std::string& text, const std::string& file = "s.yaml") {
  return refusal([&] { suite::parse_suite(text, file); });
}

std::string refusal_of_words(const Texts& words) {
  return refusal([&] { suite::load_suite(words); });
}

std::string repeated(const std::string& piece, int times) { return io::joined(Texts(times, piece), ""); }

std::string numbers_up_to(int last) {
  std::string list = "[1";
  for (int number = 2; number <= last; ++number) list += fmt::format(", {}", number);
  return list += ']';
}

TEST(Suite, AListIsASweepWithTheLastKeyFastest) {
  const suite::Suite suite =
      suite::parse_suite("name: box\nbenchmarks:\n- {workload: gemm, size: [8, 16], dtype: [fp32, fp16]}", "s.yaml");
  EXPECT_EQ(suite.name, "box");
  EXPECT_EQ(ids_of(suite), (Texts{"gemm/m=8,n=8,k=8,dtype=fp32", "gemm/m=8,n=8,k=8,dtype=fp16",
                                  "gemm/m=16,n=16,k=16,dtype=fp32", "gemm/m=16,n=16,k=16,dtype=fp16"}));
  EXPECT_EQ(ids_of(suite::load_suite({"gemm", "size=8,16", "dtype=[fp32, fp16]"})), ids_of(suite));
}

TEST(Suite, EverySweepIsItsCartesianProduct) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 50; ++trial) {
    std::vector<std::vector<unsigned>> sides(3);
    for (auto& side : sides) {
      for (unsigned count = 1 + random() % 4, value = 0; count > 0; --count) side.push_back(value += 1 + random() % 50);
    }
    Texts expected;
    for (const unsigned k : sides[2]) {
      for (const unsigned m : sides[0]) {
        for (const unsigned n : sides[1]) expected.push_back(fmt::format("gemm/m={},n={},k={},dtype=fp32", m, n, k));
      }
    }
    const std::string text =
        fmt::format(R"({{"defaults": {{"n": {}}}, "benchmarks": [{{"k": {}, "workload": "gemm", "m": {}}}]}})",
                    sides[1], sides[2], sides[0]);
    EXPECT_EQ(ids_of(suite::parse_suite(text, "s.json")), expected) << text;
    EXPECT_EQ(ids_of(suite::parse_suite(text, "s.yaml")), expected) << text;
  }
}

TEST(Suite, DefaultsReachTheWorkloadsThatHaveTheKeyAndAnEntryOverridesThem) {
  const suite::Suite suite = suite::parse_suite(R"(
defaults: {dtype: bf16, max_time: 250ms, threshold: 10%}
benchmarks:
  - {workload: gemm, size: 8}
  - {workload: gemm, size: 8, dtype: fp64, floor: 1.5}
  - {workload: bandwidth, size: 512 MB})",
                                                "s.yaml");
  EXPECT_EQ(suite.cases[0].id, "gemm/m=8,n=8,k=8,dtype=bf16");
  EXPECT_EQ(suite.cases[1].params.text("dtype"), "fp64");
  EXPECT_EQ(suite.cases[1].params.number("floor"), 1.5);
  EXPECT_EQ(suite.cases[2].id, "bandwidth/kind=copy,size=512MB");
  EXPECT_EQ(suite.cases[2].params.integer("size"), 512'000'000);
  EXPECT_EQ(suite.cases[2].params.number("max_time"), 0.25);
  EXPECT_EQ(suite.cases[2].params.number("threshold"), 10);
  EXPECT_FALSE(suite.cases[2].params.has("dtype"));
}

TEST(Suite, AnIdHoldsOnlyWhatDefinesTheWork) {
  const suite::Suite suite =
      suite::load_suite({"gemm", "size=8,8", "dtype=fp16", "accumulate=fp32,fp16", "seed=1,9223372036854775807"});
  const std::string plain = "gemm/m=8,n=8,k=8,dtype=fp16";
  EXPECT_EQ(ids_of(suite), (Texts{plain, plain, plain + ",accumulate=fp16", plain + ",accumulate=fp16"}));
  EXPECT_EQ(suite.duplicates, 4U);
  EXPECT_EQ(suite.cases[1].params.integer("seed"), INT64_MAX);
}

TEST(Suite, FilesAsPeopleSaveThemGiveTheSameCase) {
  const std::string json = R"({"benchmarks": [{"workload": "gemm", "size": 1000, "dtype": "fp16"}]})";
  std::string utf16 = "\xFF\xFE";
  for (const char letter : json) utf16 += {letter, '\0'};
  const std::pair<std::string, std::string> files[] = {
      {"bom.json", "\xEF\xBB\xBF" + json},
      {"utf16.JSON", utf16},
      {"no extension", "// Mine\n" + json},
      {"comments.json", R"({/* a */ "benchmarks": [{"workload": "GEMM", "size": 1e3, "dtype": "half"}]} // b)"},
      {"text.json", R"({"Benchmarks": [{"Workload": "gemm", "SIZE": " 1000", "dtype": "Float16", "max-time": "1"}]})"},
      {"real.json", R"({"benchmarks": [{"workload": "gemm", "size": 1000.0, "dtype": ["FP-16"]}]})"},
      {"caf\xC3\xA9 2/crlf.yml",
       "---\r\nbenchmarks:\r\n\r\n  - workload: gemm # c\r\n    size: 1e3\r\n    dtype: f16\r\n"},
      {"flow", "{benchmarks: [{workload: gemm, size: '1000', dtype: fp16}]}"},
      {"merge.yaml",
       "x-a: &a {size: &s 1000, dtype: fp32}\nx-b: &b {workload: gemm, size: 2}\nbenchmarks:\n- {dtype: fp16, <<: [*a, "
       "*b], m: *s}"}};
  const TemporaryFolder folder;
  for (const auto& [name, text] : files) {
    EXPECT_EQ(ids_of(suite::load_suite({folder.write(name, text)})), Texts{"gemm/m=1000,n=1000,k=1000,dtype=fp16"})
        << name;
  }
  EXPECT_EQ(suite::load_suite({"Train", "model=ResNet-50", "graph=No"}).cases[0].id,
            suite::load_suite({"train", "model=resnet50", "graph=false"}).cases[0].id);
}

TEST(Suite, ModelsAndTeamsMayBeSpelledAsInTheirPapers) {
  const auto ids = [](const std::string& entry) {
    return ids_of(suite::parse_suite("benchmarks: [{" + entry + "}]", "s.yml"));
  };
  EXPECT_EQ(ids("workload: Train, model: [ViT-B/16, VAE], Parallel: DATA, GPUs: 2.0"),
            ids("workload: train, model: [vit_b_16, vae], parallel: data, gpus: 2"));
  EXPECT_EQ(ids("workload: LLM, model: Llama-3-8B, split: Tensor, gpus: '4'"),
            ids("workload: llm, model: llama3-8b, split: tensor, gpus: 4"));
  EXPECT_EQ(ids("workload: Whisper, model: Whisper-Tiny, audio: 1e1, dtype: Float16"),
            ids("workload: whisper, model: tiny, audio: 10, dtype: fp16"));
  EXPECT_EQ(ids("workload: All-Reduce, size: 1 MiB"), ids("workload: allreduce, size: 1048576"));
}

TEST(Suite, QuantitiesHaveUnits) {
  EXPECT_EQ(suite::parse_bytes("1GiB"), 1073741824);
  EXPECT_EQ(suite::parse_bytes("1.5 kib"), 1536);
  EXPECT_EQ(suite::parse_bytes("1e3"), 1000);
  EXPECT_EQ(suite::parse_bytes("1G"), std::nullopt);  // Either 10^9 or 2^30.
  EXPECT_EQ(suite::parse_bytes("GiB"), std::nullopt);
  EXPECT_EQ(suite::parse_seconds("10m"), 600);
  EXPECT_EQ(suite::parse_seconds("0,5"), std::nullopt);
}

TEST(Suite, AModelFileIsRelativeToTheSuiteAndItsFolderIsNotPublished) {
  const TemporaryFolder folder;
  const std::string config =
      folder.write("my models/tiny.json", R"({"model_type": "llama", "hidden_size": 64, "intermediate_size": 128,
      "num_attention_heads": 4, "num_hidden_layers": 1, "vocab_size": 256})");
  const suite::Suite suite = suite::load_suite(
      {folder.write("suites/s.yaml", "benchmarks: [{workload: llm, model: ../my models/tiny.json}]")});
  EXPECT_EQ(suite.cases[0].path, config);
  EXPECT_EQ(suite.cases[0].params.text("model"), "tiny.json");
  EXPECT_CONTAINS(suite.cases[0].id, "llm/model=tiny.json,");
  EXPECT_CONTAINS(suite.cases[0].id, "shape=");
}

TEST(Suite, ErrorsNameTheFileTheEntryAndTheNearestSpelling) {
  const std::pair<std::string, std::string> entries[] = {
      {"{workload: gem}", "unknown workload 'gem'; did you mean 'gemm'?"},
      {"{workload: gemm, dtpye: fp16}", "gemm has no key 'dtpye'; did you mean 'dtype'?"},
      {"{workload: gemm, dtype: fp61}", "dtype cannot be 'fp61'; did you mean"},
      {"{workload: train, model: resnet5}", "model cannot be 'resnet5'; did you mean 'resnet50'?"},
      {"{workload: llm, model: llama3-8}", "model 'llama3-8' is no built-in name"},
      {"{size: 8}", "the key 'workload' is missing"},
      {"{workload: gemm, size: 0}", "size must be a whole number, 1 to"},
      {"{workload: gemm, size: -8}", "size must be a whole number"},
      {"{workload: gemm, size: 8.5}", "size must be a whole number"},
      {"{workload: gemm, size: 18446744073709551624}", "size must be a whole number"},
      {"{workload: gemm, max_time: nan}", "max_time must be seconds"},
      {"{workload: gemm, threshold: -1}", "threshold must be a number above 0"},
      {"{workload: gemm, size: []}", "'size' is an empty list"},
      {"{workload: gemm, size: [[8]]}", "'size' takes plain values"},
      {"{workload: gemm, size: }", "'size' has no value"},
      {"{workload: gemm, size: 8, Size: 9}", "duplicate key 'Size'"},
      {"{workload: gemm, accumulate: fp16}", "dtype fp32 cannot accumulate in fp16"},
      {"gemm", "expected keys with values"}};
  for (const auto& [entry, message] : entries) {
    EXPECT_CONTAINS(refusal(fmt::format("benchmarks: [{{workload: gemm}}, {}]", entry)),
                    "s.yaml: benchmarks[1]: " + message);
  }
}

TEST(Suite, AFileThatIsNoSuiteIsRefusedWithTheCause) {
  EXPECT_EQ(refusal(""), "s.yaml: the suite is empty");
  EXPECT_CONTAINS(refusal("benchmark: []"), "did you mean 'benchmarks'?");
  EXPECT_CONTAINS(refusal("benchmarks: []"), "missing or empty");
  EXPECT_CONTAINS(refusal("defaults: {max_tme: 1}"),
                  "defaults: no workload has the key 'max_tme'; did you mean 'max_time'?");
  EXPECT_CONTAINS(refusal("defaults: {size: 1GiB}\nbenchmarks: [{workload: gemm}]"),
                  "benchmarks[0]: from defaults, size");
  EXPECT_CONTAINS(refusal("benchmarks:\n- size: 8\n  size: 9"), "line 3: duplicate key 'size'");
  EXPECT_CONTAINS(refusal("name: a\n---\nname: b"), "a second document");
  EXPECT_CONTAINS(refusal("benchmarks: [{"), "not valid YAML: line 1");
  EXPECT_CONTAINS(refusal(","), "not valid YAML");
  EXPECT_CONTAINS(refusal(R"({"benchmarks": [{}, {"m": 1, "m": 2}]})", "s.json"), "benchmarks[1]: duplicate key 'm'");
  EXPECT_CONTAINS(refusal("{\n\"benchmarks\": [,]}", "s.json"), "line 2");
}

TEST(Suite, WordsThatMakeNoCaseAreRefused) {
  EXPECT_CONTAINS(refusal_of_words({"smok"}), "did you mean 'smoke'?");
  EXPECT_CONTAINS(refusal_of_words({"absent.yaml"}), "cannot read absent.yaml: No such file");
  EXPECT_CONTAINS(refusal_of_words({"smoke", "size=8"}), "cannot follow the suite");
  EXPECT_CONTAINS(refusal_of_words({"gemm", "size"}), "expected key=value");
  EXPECT_CONTAINS(refusal_of_words({"gemm", "size=8", "size=9"}), "duplicate key");
  EXPECT_CONTAINS(refusal_of_words({"gemm", "size=4,096"}), "without separators");
  EXPECT_CONTAINS(refusal("benchmarks: [{workload: gemm, size: [1,024, 4,096]}]"), "the comma before 024");
  EXPECT_EQ(refusal("benchmarks: [{workload: gemm, size: [64,128, 256]}]"), "accepted");
  EXPECT_CONTAINS(refusal_of_words({"gemm", "max_time=1,5"}), "decimal point");
}

TEST(Suite, LimitsAreExact) {
  const std::string square = fmt::format("benchmarks:\n- {{workload: gemm, m: {0}, n: {0}}}\n", numbers_up_to(100));
  EXPECT_EQ(suite::parse_suite(square, "s.yaml").cases.size(), 10'000U);
  EXPECT_CONTAINS(refusal(square + "- {workload: gemm}"), "benchmarks[1]: more cases than the limit of 10000");
  EXPECT_CONTAINS(refusal(fmt::format("benchmarks: [{{workload: gemm, m: &a {}, n: *a, k: *a, size: *a, seed: *a}}]",
                                      numbers_up_to(8192))),
                  "limit of 10000");

  for (const char* file : {"s.yaml", "s.json"}) {
    const auto nested = [](int depth) {
      return fmt::format(R"({{"x-a": {}{}, "benchmarks": [{{"workload": "gemm"}}]}})", repeated("[", depth - 1),
                         repeated("]", depth - 1));
    };
    EXPECT_EQ(refusal(nested(32), file), "accepted");
    EXPECT_CONTAINS(refusal(nested(33), file), "nested deeper than the limit of 32");
  }

  const TemporaryFolder folder;
  std::string padded = "benchmarks: [{workload: gemm}] #";
  padded.resize(1 << 20, 'x');
  EXPECT_EQ(refusal_of_words({folder.write("s.yaml", padded)}), "accepted");
  EXPECT_CONTAINS(refusal_of_words({folder.write("s.yaml", padded + "x")}), "larger than the limit of 1.00 MiB");
}

TEST(Suite, AliasesCannotGrowWithoutBound) {
  std::string bomb = "x-0: &a0 [x]\n";
  for (int level = 1; level < 20; ++level) {
    bomb += fmt::format("x-{0}: &a{0} [{1}]\n", level, repeated(fmt::format("*a{}, ", level - 1), 9));
  }
  EXPECT_CONTAINS(refusal(bomb), "aliases expand to more than the limit");
  EXPECT_CONTAINS(refusal("benchmarks: &a [*a]"), "inside its own anchor");
  EXPECT_CONTAINS(refusal(fmt::format("x-a: &a {0}{1}\nx-b: {0}*a{1}", repeated("[", 20), repeated("]", 20))),
                  "nested deeper");
}

TEST(Suite, ASweepCannotMultiplyALongCommandWithoutBound) {
  const auto swept = [](const std::string& keys, int cases) {
    return refusal(fmt::format("benchmarks: [{{workload: external, {}, seed: {}}}]", keys, numbers_up_to(cases)));
  };
  const std::string many_words = "pointer: /a, command: " + numbers_up_to(1000);
  EXPECT_EQ(swept(many_words, 10), "accepted");
  EXPECT_CONTAINS(swept(many_words, 1000), "benchmarks[0]: the cases' commands and texts pass the limit of 16 MiB");
  EXPECT_CONTAINS(swept("command: a, pointer: /" + repeated("a", 20'000), 1000), "limit of 16 MiB");
}

TEST(Suite, EveryBuiltInSuiteLoadsWithoutDuplicates) {
  ASSERT_FALSE(suite::builtin_suite_names().empty());
  for (const std::string& name : suite::builtin_suite_names()) {
    const suite::Suite suite = suite::load_suite({name});
    EXPECT_EQ(suite.name, name);
    EXPECT_NE(suite.description, "") << name;
    EXPECT_EQ(suite.duplicates, 0U) << name;
  }
}

TEST(Suite, TheSchemaInTheDocsIsCurrent) {
  const std::filesystem::path file = data_path("../../docs/suite.schema.json");
  if (std::getenv("GPUBENCH_UPDATE_DOCS") != nullptr) io::write_file(file, suite::suite_schema());
  EXPECT_TRUE(io::read_text_file(file, 1 << 20) == suite::suite_schema())
      << "To update: GPUBENCH_UPDATE_DOCS=1 ctest --test-dir build -R suite";
}

}  // namespace
}  // namespace gpubench::testing
