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
  if (products == 0 && unit != "fp32") products = card.peak("bf16");  // A TPU has no other float.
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
      .title = "ResNet-50 train " + dtype,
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
          .title = fmt::format("GEMM {} {}", size, dtype),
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
          .title = "Memory " + kind,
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

EstimatedCase llm_case(const ModelSize& model, const LlmTest& test) {
  const bool decode = test.phase == Phase::decode;
  const std::string phase = decode ? "decode" : "prefill";
  const auto tokens = static_cast<std::int64_t>(test.tokens);
  Params params = params_of({{"model", model.name},
                             {"weights", model.weights},
                             {"dtype", "fp16"s},
                             {"phase", phase},
                             {"batch", 1},
                             {"prompt", decode ? 1 : tokens}});
  if (decode) params.set("generate", tokens);
  if (test.depth > 0) params.set("depth", static_cast<std::int64_t>(test.depth));
  return {.name = fmt::format("{}-{}-{}{}", model.name, model.weights, phase,
                              test.depth > 0 ? fmt::format("-d{}", test.depth) : ""),
          .workload = "llm",
          .params = std::move(params),
          .headline = metric::tokens_per_s,
          .phase = test.phase};
}

const ModelSize& scoreboard_model() {
  static const ModelSize model = [] {
    ModelSize llama = *std::ranges::find(builtin_models(), "llama2-7b", &ModelSize::name);
    set_weights(llama, "q4_0");
    return llama;
  }();
  return model;
}

const std::vector<EstimatedCase>& estimated_cases() {
  static const std::vector<EstimatedCase> cases{llm_case(scoreboard_model(), {Phase::decode}),
                                                llm_case(scoreboard_model(), {Phase::prefill}),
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
