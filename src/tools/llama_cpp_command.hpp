// The command with which llama.cpp times a case of `llm`: llama-bench for one sequence, and for more the
// llama-batched-bench beside it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "gpubench/device.hpp"
#include "gpubench/params.hpp"
#include "tools/tool.hpp"

namespace gpubench::tools {

// The value of --llama-bench, which may also be its folder, as an absolute path. Throws BadInput.
std::filesystem::path named_llama_bench(const std::string& typed);

struct LlamaCppCommand {
  // `llama_bench` is empty for the one on the PATH. Throws Unsupported if llama.cpp cannot time the case, or the
  // program is not installed.
  LlamaCppCommand(const Params& params, const std::vector<DeviceInfo>& devices, const std::string& llama_bench);

  // The cards must be the first that their driver shows. llama-batched-bench prints a row for each repetition, after
  // one more that warms it up.
  Words words(const std::string& model, std::int64_t repetitions) const;

  bool is_batched() const { return batch > 1; }
  std::string name() const { return is_batched() ? "llama-batched-bench" : "llama-bench"; }

  std::filesystem::path program;
  bool names_devices = true;  // llama-bench has had -dev since September 2025.

  // For each sequence, `tokens` are timed, after `depth` that are not.
  bool decodes = false;
  std::int64_t batch = 1, tokens = 0, depth = 0;
  std::string cache_type, split_mode;
  std::string api;  // Of the devices.
  // What it must list them as, where they are chosen by an order that its own Vulkan loader may not share.
  std::vector<std::string> card_names;
  std::size_t cards = 0;
  int threads = 0;  // On the CPU.
};

}  // namespace gpubench::tools
