#include "tests/support/whisper_files.hpp"

#include "graph/builder.hpp"
#include "workloads/files/whisper_checkpoint.hpp"

namespace gpubench::testing {

std::vector<FileTensor> seeded_whisper_tensors(const std::string& config, std::uint64_t seed) {
  std::vector<FileTensor> tensors;
  for (const workloads::WhisperWeight& weight : workloads::whisper_checkpoint_from_config(config).weights) {
    const Seeded values = graph::seeded_parameter(seed, weight.name, weight.shape);
    const float gain = weight.name.ends_with("q_proj.weight") ? 4 : 1;
    const std::int64_t count = Tensor{.shape = weight.shape}.elements();
    FileTensor& tensor = tensors.emplace_back(FileTensor{.name = weight.name, .shape = weight.shape});
    for (std::int64_t i = 0; i < count; ++i) {
      const float value = gain * values.real(i);
      tensor.bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    }
  }
  return tensors;
}

}  // namespace gpubench::testing
