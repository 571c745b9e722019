// Models in parts, in folders and in other programs' caches.
#include "workloads/files/model_path.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "gpubench/errors.hpp"
#include "results/identity.hpp"
#include "results/wording.hpp"
#include "suite/suite.hpp"
#include "tests/support/model_files.hpp"
#include "tests/support/paths.hpp"
#include "workloads/files/checkpoint.hpp"

namespace gpubench::testing::model_paths {
namespace {

constexpr const char* kConfig = R"({"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1,
    "num_attention_heads": 2, "vocab_size": 3})";

class ModelPathTest : public ::testing::Test {
 protected:
  static std::string refusal(const std::string& path) {
    try {
      llm_case({"model=" + path});
    } catch (const BadInput& error) {
      return error.what();
    }
    return "accepted";
  }

  static std::string name_of_model(const std::string& path) {
    const Params params = llm_case({"model=" + path}).params;
    return params.text(params.has(kModelName) ? kModelName : "model");
  }

  // As llama-gguf-split does: only the first has the model's settings.
  std::string part(std::int64_t number) const {
    GgufFile file{number == 0 ? whole_.settings : decltype(whole_.settings){}};
    file.settings.insert(
        {{"split.no", number}, {"split.count", 3L}, {"split.tensors.count", std::ssize(whole_.tensors)}});
    for (std::size_t i = number; i < whole_.tensors.size(); i += 3) file.tensors.push_back(whole_.tensors[i]);
    return file.bytes();
  }

  std::string write_part(std::int64_t number, const std::string& bytes) const {
    return folder_.write(fmt::format("parts/m-0000{}-of-00003.gguf", number + 1), bytes);
  }

  TemporaryFolder folder_;
  GgufFile whole_ = seeded_gguf(kConfig, 1, "q4_0");
  std::string hash_ = std::string(56, 'a') + "0123cdef";
};

TEST_F(ModelPathTest, AnyPartOrItsFolderNamesTheWholeModel) {
  const std::string first = write_part(0, part(0)), second = write_part(1, part(1));
  EXPECT_CONTAINS(refusal(first), "'m-00003-of-00003.gguf': cannot be read");
  write_part(2, part(1));
  EXPECT_CONTAINS(refusal(first), "is part 2 of 3, but its name says otherwise");
  write_part(2, part(2).substr(0, part(2).size() - 1));
  EXPECT_CONTAINS(refusal(first), "'m-00003-of-00003.gguf': is truncated");
  EXPECT_CONTAINS(refusal(folder_.write("renamed.gguf", part(0))), "NAME-00001-of-00003.gguf");
  write_part(2, part(2));

  const workloads::Checkpoint one = workloads::open_checkpoint(folder_.write("one.gguf", whole_.bytes()));
  for (const std::string& path : {first, second, folder_.path("parts")})
    EXPECT_EQ(llm_case({"model=" + path}).path, first);
  const workloads::Checkpoint parts = workloads::open_checkpoint(first);
  EXPECT_EQ(parts.fingerprint, one.fingerprint);
  for (std::size_t i = 0; i < one.weights.size(); ++i) EXPECT_EQ(weight_rows(parts, i), weight_rows(one, i));

  std::filesystem::create_directory(folder_.path("repository"));
  std::filesystem::copy(folder_.path("parts"), folder_.path("repository/Q4_0"));
  EXPECT_EQ(name_of_model(folder_.path("repository")), "m-00001-of-00003.gguf");
  std::filesystem::remove(folder_.path("repository/Q4_0/m-00001-of-00003.gguf"));
  EXPECT_CONTAINS(refusal(folder_.path("repository/Q4_0")), "00001-of-00003.gguf");

  folder_.write("parts/other.gguf", whole_.bytes());
  EXPECT_CONTAINS(refusal(folder_.path("parts")), "holds 2 GGUF models");
}

TEST_F(ModelPathTest, TheHuggingFaceCacheGivesRealNames) {
  const std::string root = "hub/models--Qwen--Tiny-1B", commit(40, 'b');
  const std::string snapshot =
      write_model_folder(folder_, root + "/snapshots/" + commit, kConfig, seeded_tensors(kConfig, 1));
  folder_.write(root + "/refs/main", commit);
  EXPECT_EQ(name_of_model(snapshot + "/"), "Tiny-1B");
  EXPECT_EQ(name_of_model(folder_.path(root)), "Tiny-1B");
  const std::string blob = folder_.write(root + "/blobs/" + hash_, whole_.bytes());
  EXPECT_EQ(name_of_model(blob), "Tiny-1B");
  std::filesystem::create_symlink("../../blobs/" + hash_, snapshot + "/Tiny-Q4_0.gguf");
  EXPECT_EQ(name_of_model(blob), "Tiny-Q4_0.gguf");
}

TEST_F(ModelPathTest, AnOllamaBlobHasItsTagOrTheNameInItsHeader) {
  whole_.settings["general.name"] = "/home/someone/Tiny 1B";
  const std::string blob = folder_.write("models/blobs/sha256-" + hash_, whole_.bytes());
  EXPECT_EQ(name_of_model(blob), "Tiny 1B");
  const std::string library = "models/manifests/registry.ollama.ai/library/";
  folder_.write(library + "other/latest", R"({"layers": [{"digest": "sha256:0"}]})");
  folder_.write(library + "tiny/1b", fmt::format(R"({{"layers": [{{"digest": "sha256:{}"}}]}})", hash_));
  EXPECT_EQ(name_of_model(blob), "tiny:1b");

  const Case named = llm_case({"model=" + blob});
  EXPECT_EQ(results::case_title(named), "tiny:1b Q4_0 tg128");
  std::filesystem::remove_all(folder_.path("models/manifests"));
  const Case untagged = llm_case({"model=" + blob});
  EXPECT_TRUE(named.id.starts_with("llm/model=sha256-" + hash_ + ",")) << "as saved results have it";
  EXPECT_EQ(named.id, untagged.id);
  EXPECT_EQ(results::identity_of("llm", named.params), results::identity_of("llm", untagged.params));
}

TEST_F(ModelPathTest, AFileGoesBeforeABuiltInShapeButForThoseThatAlwaysCameFirst) {
  for (const auto& [name, is_file] : {std::pair{"Qwen3-8B", true}, {"gpt-oss-20b", true}, {"llama3-8b", false}}) {
    const std::string path = folder_.write(name, kConfig);
    const std::string suite =
        folder_.write("suite.yaml", fmt::format("benchmarks: [{{workload: llm, model: {}}}]", name));
    EXPECT_EQ(suite::load_suite({suite}).cases.at(0).path, is_file ? path : "") << name;
  }
  const Outcome builtin =
      run_program({"/bin/sh", "-c", R"(cd "$1" && "$0" run llm --filter gpt-oss --dry-run -d cpu --format json)",
                   binary_path("gpubench"), folder_.path()});
  EXPECT_CONTAINS(builtin.out, "model=gpt-oss-20b");
  EXPECT_FALSE(contains(builtin.out, "shape=")) << "a built-in suite takes no file";
}

TEST_F(ModelPathTest, AModelByItselfIsItsPrefillAndDecode) {
  const std::string file = folder_.write("a,b.GGUF", whole_.bytes());
  for (const std::string& path : {file, folder_.write("blob", whole_.bytes()),
                                  write_model_folder(folder_, "hf", kConfig, seeded_tensors(kConfig, 1)) + "/"}) {
    const std::vector<Case> cases = suite::load_suite({path}).cases;
    ASSERT_EQ(cases.size(), 2U);
    EXPECT_EQ(cases[0].id, llm_case({"model=" + path, "phase=prefill"}).id);
    EXPECT_EQ(cases[1].id, llm_case({"model=" + path}).id);
  }
  const std::vector<Case> cases = suite::load_suite({file, "phase=decode", "depth=0,9"}).cases;
  ASSERT_EQ(cases.size(), 2U);
  EXPECT_EQ(cases[1].id, llm_case({"model=" + file, "depth=9"}).id);
}

}  // namespace
}  // namespace gpubench::testing::model_paths
