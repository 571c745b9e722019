// Tiny model files for tests, and checked cases of the `llm` workload.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "gpubench/workload.hpp"
#include "tests/support/process.hpp"
#include "workloads/files/checkpoint.hpp"

namespace gpubench::testing {

// Words as on the command line, such as "phase=prefill". Throws BadInput.
Case llm_case(const std::vector<std::string>& words);
Job llm_job(const Case& benchmark, const DeviceInfo& device = {});
// All the rows of a stored weight, one after another.
std::string weight_rows(const workloads::Checkpoint& model, std::size_t index);
// Writes the GGUF file that engine=llama.cpp would load for this case, and returns its path.
std::string write_case_gguf(const TemporaryFolder& folder, const std::string& name,
                            const std::vector<std::string>& words);

struct FileTensor {
  std::string name;
  std::uint32_t gguf_type = 0;
  Shape shape;
  std::string bytes;
  std::string safetensors_type;  // If it is not that of the others.
};

// A GGUF file's contents, for a test to change before it is written.
struct GgufFile {
  std::map<std::string, Value> settings;
  std::vector<FileTensor> tensors;

  FileTensor& tensor(const std::string& name);
  std::string bytes() const;
};

// The model of a config.json with the weights that `seed` generates, as llama.cpp would convert it. `scheme` is
// fp32 or a quantized value of `weights`.
GgufFile seeded_gguf(const std::string& config, std::uint64_t seed, const std::string& scheme = "fp32");

// The same weights under transformers' names, in fp32.
std::vector<FileTensor> seeded_tensors(const std::string& config, std::uint64_t seed);
std::string safetensors_bytes(const std::vector<FileTensor>& tensors, const std::string& dtype = "F32");
// Writes a Hugging Face folder and returns its path.
std::string write_model_folder(const TemporaryFolder& folder, const std::string& name, const std::string& config,
                               const std::vector<FileTensor>& tensors, std::size_t shards = 1);

}  // namespace gpubench::testing
