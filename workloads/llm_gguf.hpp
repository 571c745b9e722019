// The model of a case with engine=llama.cpp, as the GGUF file that llama.cpp loads.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "gpubench/params.hpp"
#include "workloads/files/checkpoint.hpp"

namespace gpubench::workloads {

class LlmGguf {
 public:
  // Reads headers only. Throws BadInput if a file has changed since the case was resolved.
  explicit LlmGguf(const Case& benchmark);

  // Otherwise the case's own file is passed on.
  bool must_be_written() const { return !key_.empty(); }
  // The same for all cases that can share one written file.
  const std::string& key() const { return key_; }
  std::int64_t bytes() const;
  // As write_gguf does.
  void write(int file, const std::function<void()>& heartbeat) const;

  // These two are not known of a model that only llama.cpp can read.
  std::optional<double> parameters() const;
  // The least that the devices must hold together: the weights that a pass reads whole, and the KV cache.
  std::optional<std::int64_t> memory_bytes() const;
  const std::vector<Warning>& notes() const { return notes_; }

 private:
  Params params_;
  std::vector<Warning> notes_;
  std::optional<Checkpoint> model_;
  std::string key_;
};

}  // namespace gpubench::workloads
