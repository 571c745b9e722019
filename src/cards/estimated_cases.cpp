#include "cards/estimated_cases.hpp"

#include <fmt/format.h>

namespace gpubench::cards {
namespace {

using namespace std::string_literals;
using Terms = std::vector<double>;

Params params_of(std::initializer_list<Params::Entry> entries) {
  Params params;
  for (const auto& [name, value] : entries) params.set(name, value);
  return params;
}

// A model waits for memory, for its products, for the rest of its arithmetic, and for launches.
Terms model_terms(const Card& card, std::string_view unit) {
  const double fp32 = card.peak("fp32");
  double products = std::max(card.peak(unit), fp32);
  if (unit == "int8") products = std::max(products, card.peak("fp16_acc16"));  // The P100 has no dp4a.
  if (products == 0 && unit != "fp32") products = card.peak("bf16");           // A TPU has no other float.
  if (products == 0) return {};
  return {1 / card.bandwidth_gbs, 1 / products, 1 / (fp32 > 0 ? fp32 : products), 1};
}

// A card whose tensor cores are held to half rate has the power to keep them busy; the others fall short.
Terms tensor_gemm_terms(const Card& card, std::string_view unit) {
  const double peak = card.peak(unit);
  if (peak == 0) return {};
  return {1 / peak, card.rate_variant.empty() ? 1 / peak : 0, 1 / card.bandwidth_gbs};
}

// Since the RTX 30 series, half of the fp32 lanes of all but the biggest chips also do the integer work.
Terms fp32_gemm_terms(const Card& card, std::string_view unit) {
  const double peak = card.peak(unit);
  if (peak == 0) return {};
  const int capability = card.compute_capability;
  const bool shares_lanes = (capability > 80 && capability < 90) || capability >= 120;
  return {1 / peak, shares_lanes ? 1 / peak : 0};
}

EstimatedCase llama(const std::string& phase, const std::string& metric, const std::string& test, Params params) {
  params.set("model", "llama2-7b"s);
  params.set("weights", "q4_0"s);
  params.set("dtype", "fp16"s);
  params.set("phase", phase);
  params.set("batch", 1);
  const auto is_same_case = [=](const Published& row) {
    return row.metric == metric && row.unit == "tokens/s" && row.condition("model") == "Llama 2 7B" &&
           row.condition("quant") == "Q4_0" && row.condition("test") == test;
  };
  return {.name = "llama2-7b-q4_0-" + phase,
          .workload = "llm",
          .params = std::move(params),
          .headline = metric::tokens_per_s,
          .software = "llama.cpp, " + test,
          .needs_gib = 4.2,
          .unit = "int8",
          .learns_from = [=](const Published& row) { return is_same_case(row) ? "int8" : ""; },
          .is_same_case = is_same_case,
          .terms = model_terms};
}

// Only plain PyTorch informs the fit: tuned containers train up to twice as fast on the same card.
EstimatedCase resnet(const std::string& precision, const std::string& dtype, double needs_gib) {
  const auto is_training = [](const Published& row) {
    return row.metric == "resnet50_train" && row.unit == "images/s";
  };
  const auto learns_from = [=](const Published& row) -> std::string {
    if (!is_training(row) || (row.source != "lambda" && row.source != "gpu-box")) return "";
    const std::string published = row.condition("precision");
    // Newer cards have no true fp32 rows. Their tf32 rows move the same bytes.
    if (dtype == "fp32" && published == "tf32") return "tf32";
    return published == precision ? dtype : "";
  };
  return {
      .name = "resnet50-train-" + precision,
      .workload = "train",
      .params = params_of({{"model", "resnet50"s}, {"batch", 64}, {"image", 224}, {"classes", 1000}, {"dtype", dtype}}),
      .headline = metric::examples_per_s,
      .software = "PyTorch eager, mostly at the largest batch that fits, which flatters big cards",
      .needs_gib = needs_gib,
      .unit = dtype,
      .learns_from = learns_from,
      .is_same_case =
          [=](const Published& row) {
            return is_training(row) && row.condition("precision") == precision && row.condition("batch") == "64";
          },
      .terms = model_terms};
}

EstimatedCase gemm(std::string_view name, std::int64_t size, const std::string& dtype) {
  const auto type_of = [](const Published& row) {
    const bool plain = row.metric == "matmul" && row.unit == "TFLOP/s" && row.condition("storage").empty();
    return plain ? row.condition("dtype") : "";
  };
  return {.name = std::string(name),
          .workload = "gemm",
          .params = params_of({{"m", size}, {"n", size}, {"k", size}, {"dtype", dtype}, {"accumulate", "fp32"s}}),
          .headline = metric::tflops,
          .software = "cuBLAS, mostly at each card's best shape",
          .needs_gib = 1,
          .unit = dtype,
          .learns_from =
              [=](const Published& row) {
                const std::string type = type_of(row);
                return type == dtype || (dtype == "fp16" && type == "bf16") ? dtype : "";
              },
          .is_same_case =
              [=](const Published& row) {
                return type_of(row) == dtype && row.condition("shape_mnk") == fmt::format("{0}x{0}x{0}", size);
              },
          .terms = dtype == "fp32" ? fp32_gemm_terms : tensor_gemm_terms};
}

EstimatedCase bandwidth(std::string_view name, const std::string& kind, const std::vector<std::string>& kernels) {
  return {.name = std::string(name),
          .workload = "bandwidth",
          .params = params_of({{"kind", kind}, {"size", std::int64_t{1} << 30}}),
          .headline = metric::gbps,
          .software = "several streaming benchmarks",
          .needs_gib = 2.5,
          .unit = "memory",
          .learns_from =
              [=](const Published& row) {
                const bool streams = row.metric == "memory_bandwidth" && row.unit == "GB/s";
                return streams && lists(kernels, row.condition("kernel")) ? "memory" : "";
              },
          .is_same_case = [](const Published&) { return false; },  // No row gives its buffer's size.
          .terms = [](const Card& card, std::string_view) { return Terms{1 / card.bandwidth_gbs}; }};
}

}  // namespace

const std::vector<EstimatedCase>& estimated_cases() {
  static const std::vector<EstimatedCase> cases{
      llama("decode", "llama_decode", "tg128", params_of({{"prompt", 1}, {"generate", 128}})),
      llama("prefill", "llama_prompt", "pp512", params_of({{"prompt", 512}})),
      resnet("amp", "fp16", 3.5),
      resnet("fp32", "fp32", 6),
      gemm(kGemmFp16Case, 8192, "fp16"),
      gemm(kGemmFp32Case, 4096, "fp32"),
      bandwidth(kCopyCase, "copy", {"copy", "scale"}),
      bandwidth(kReadCase, "read", {"read"})};
  return cases;
}

const EstimatedCase& estimated_case(std::string_view name) {
  return *std::ranges::find(estimated_cases(), name, &EstimatedCase::name);
}

}  // namespace gpubench::cards
