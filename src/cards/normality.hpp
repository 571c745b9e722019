// Whether a card is normal for its model. Only GEMM and bandwidth decide: software alone doubles a model's rate.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "results/result_file.hpp"

namespace gpubench::cards {

struct Normality {
  enum class Verdict : std::uint8_t { normal, slow, unknown };
  struct Evidence {
    std::string what, unit;  // "fp16 GEMM", "TFLOP/s"
    double rate = 0, expected = 0;
    double floor = 0;  // A healthy card reaches at least this.
  };
  Verdict verdict = Verdict::unknown;
  std::vector<Evidence> evidence;
  std::string line;  // One sentence for the user; empty for a CPU.
  std::string why_unknown;
};

// Looks at this device's results of a large GEMM (each side at least 4096; fp32, fp16 or bf16, summed in fp32) and
// of a copy or read of at least 256 MiB. Where gpubench's own shaders may limit a GEMM, only at the latter.
Normality judge_normality(const DeviceInfo& device, std::span<const Result> results);

// For each card that the subject stands for and that ran a case by itself. Of the MPI ranks that have the same card,
// each slow one is named, and one speaks for the others with its verdict.
std::vector<Normality> judge_cards(const results::ResultFile& file, const DeviceInfo& subject);

}  // namespace gpubench::cards
