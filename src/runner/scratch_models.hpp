// The GGUF files that a run writes for llama.cpp. They have no names, so they go with this process however it ends.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "io/files.hpp"
#include "workloads/llm_gguf.hpp"

namespace gpubench::runner {

// Throws Unsupported if the folder for them, TMPDIR or else /var/tmp, lacks the room.
void require_scratch_room(std::int64_t bytes);

class ScratchModels {
 public:
  // A path by which the user's other processes can open the model's file, which is empty until one has filled it.
  // Earlier files are dropped if room is short. Throws Unsupported if there is still none.
  std::string path_for(const workloads::LlmGguf& model);

 private:
  std::map<std::string, io::Descriptor> files_;
};

// Writes the model to such a path, unless that was done for an earlier case.
void fill_scratch_model(const std::string& path, const workloads::LlmGguf& model,
                        const std::function<void()>& heartbeat);

// The same kind of path for any open file.
std::string path_of(const io::Descriptor& file);

}  // namespace gpubench::runner
