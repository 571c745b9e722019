#include "workloads/llm_case.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "gpubench/configs.hpp"
#include "gpubench/errors.hpp"
#include "results/engines.hpp"
#include "workloads/model_case.hpp"
#include "workloads/models/decoder_batch.hpp"
#include "workloads/models/decoder_storage.hpp"
#include "workloads/parameters.hpp"
#include "workloads/team_case.hpp"

namespace gpubench::workloads {
namespace {

constexpr std::int64_t kMostTokens = 1 << 20;
constexpr std::int64_t kLargestBatch = 256;
constexpr std::int64_t kMostRequests = 1 << 16;
// Past these, even building the list of routines would take long.
constexpr std::int64_t kMostCachedTokens = 1 << 26;
constexpr std::int64_t kMostServedPasses = 1 << 18;

constexpr std::int64_t kServedBatch = 16;
constexpr std::int64_t kServedWaves = 4;

Parameter model_parameter() {
  Parameter model{
      .name = "model",
      .kind = Parameter::Kind::choice_or_path,
      .fallback = std::string("smollm2-135m"),
      .help = "A built-in shape or a config.json, with generated weights; or a Hugging Face folder or a .gguf"};
  for (const ConfigFile& file : config_files()) {
    if (file.folder == "models") model.choices.emplace_back(file.name);
  }
  return model;
}

void set_default(Params& params, std::string_view name, Value value) {
  if (!params.has(name)) params.set(name, std::move(value));
}

// What a phase does not use is dropped, so that it is no part of the case's identity.
void settle_phase(Params& params) {
  const std::string phase = params.text("phase");
  set_default(params, "prompt", std::int64_t{phase == "decode" ? 1 : 512});
  if (phase == "prefill") params.erase("generate");
  if (phase != "serve") {
    params.erase("requests");
    set_default(params, "batch", std::int64_t{1});
    return;
  }
  set_default(params, "batch",
              std::min(kServedBatch, params.has("requests") ? params.integer("requests") : kServedBatch));
  set_default(params, "requests", kServedWaves * params.integer("batch"));
}

void check_sizes(const Params& params) {
  const std::int64_t batch = params.integer("batch");
  if (const std::int64_t cached = batch * llm_context(params); cached > kMostCachedTokens) {
    throw BadInput(fmt::format("the cache would hold {} tokens, and the limit is {}; lower batch, depth or prompt",
                               cached, kMostCachedTokens));
  }
  if (!params.has("requests")) return;
  const std::int64_t waves = (params.integer("requests") + batch - 1) / batch;
  const std::int64_t passes =
      waves * (params.integer("generate") + batch * params.integer("prompt") / DecoderBatch::kChunkRows);
  if (passes > kMostServedPasses) {
    throw BadInput(fmt::format("serving would take {} passes, and the limit is {}; lower requests, prompt or generate",
                               passes, kMostServedPasses));
  }
}

void check_model(const Params& params, const Checkpoint& model) {
  const std::string name = in_quotes(params.text("model"));
  if (model.is_quantized() && params.text("weights") != model.scheme) {
    throw BadInput(fmt::format("{} is quantized as {} and cannot become {}; leave out weights, or use a 16-bit file",
                               name, model.scheme, params.text("weights")));
  }
  if (results::is_llama_cpp(params) && model.is_gguf && params.text("weights") == model.scheme) return;
  if (const std::int64_t longest = model.config.longest_context; longest > 0 && llm_context(params) > longest) {
    throw BadInput(
        fmt::format("{} is supported up to a context of {} tokens, not {}; lower depth, prompt or generate, "
                    "or give its GGUF file with engine=llama.cpp",
                    name, longest, llm_context(params)));
  }
}

// Its file is passed on as it is.
void settle_foreign_model(Params& params, const GgufModel& model) {
  params.set("shape", model.fingerprint());
  set_default(params, "weights", model.scheme());
  if (params.text("weights") == model.scheme()) return;
  throw BadInput(fmt::format("{} holds {}, which gpubench cannot turn into {}; leave out weights",
                             in_quotes(params.text("model")), model.scheme(), params.text("weights")));
}

void settle_model(Case& benchmark) {
  Params& params = benchmark.params;
  const Checkpoint model = open_llm_model(benchmark);
  if (!benchmark.path.empty()) params.set("shape", model.fingerprint);
  const std::string& shipped = model.has_weights() ? model.scheme : model.config.shipped_weights;
  set_default(params, "weights", shipped.empty() ? params.text("dtype") : shipped);
  check_model(params, model);
}

}  // namespace

std::vector<Parameter> llm_parameters() {
  Parameter weights = choice_parameter(
      "weights",
      {"fp32", "fp16", "bf16", "q8_0", "q4_0", "q4_k", "q6_k", "q4_k_m", "q5_k_m", "q3_k_m", "iq4_xs", "mxfp4"},
      "How matrices are stored; by default as in the file, else as dtype");
  weights.fallback.reset();
  Parameter cache = choice_parameter("cache", {"fp16", "q8_0"}, "Type of the KV cache; by default as dtype");
  cache.fallback.reset();
  Parameter depth = integer_parameter("depth", 0, "Tokens already in the cache before the prompt", kMostTokens, 0);
  depth.quiet = true;
  return {model_parameter(),
          choice_parameter("dtype", {"fp16", "fp32", "bf16"}, "Type of the activations"),
          weights,
          cache,
          choice_parameter("phase", {"decode", "prefill", "serve"}, "Time new tokens, the prompt, or whole requests"),
          {.name = "prompt", .help = "Tokens in each prompt; by default 512, or 1 for decode", .max = kMostTokens},
          integer_parameter("generate", 128, "New tokens for each sequence; not used by prefill", kMostTokens),
          depth,
          {.name = "batch", .help = "Sequences at once; by default 1, or 16 for serve", .max = kLargestBatch},
          {.name = "requests", .help = "Requests to serve; by default four batches", .max = kMostRequests},
          kGraph,
          sharing_parameter("split", {"layer", "tensor"}, "Share one model among the devices"),
          kGpus,
          choice_parameter("engine", {"gpubench", std::string(results::kLlamaCpp)},
                           "Who runs the model; llama.cpp is your llama-bench, and is not verified")};
}

void resolve_llm(Case& benchmark) {
  Params& params = benchmark.params;
  settle_phase(params);
  settle_sharing(params, "split", "layer");
  check_sizes(params);
  if (!results::is_llama_cpp(params))
    params.erase("engine");  // So that ids and results are those of a case without the key.
  if (params.has("cache") && params.text("cache") == params.text("dtype")) params.erase("cache");
  set_path_aside(benchmark, "models");
  try {
    settle_model(benchmark);
  } catch (const BadInput& error) {
    const std::optional<GgufModel> foreign = open_foreign_model(benchmark);
    if (!foreign && dynamic_cast<const UnsupportedModel*>(&error) == nullptr) throw;
    if (!foreign) throw BadInput(fmt::format("{}. To run it, give its GGUF file with engine=llama.cpp", error.what()));
    if (!results::is_llama_cpp(params))
      throw BadInput(fmt::format("{}. To pass it to llama.cpp only, give engine=llama.cpp", error.what()));
    settle_foreign_model(params, *foreign);
  }
}

std::optional<GgufModel> open_foreign_model(const Case& benchmark) {
  std::optional<GgufModel> file;
  try {
    std::optional<GgufModel> opened = open_gguf(benchmark.path);
    if (!opened) return std::nullopt;
    opened->fingerprint();  // It must at least say what it is.
    file = std::move(opened);
    open_checkpoint(benchmark.path);
    return std::nullopt;
  } catch (const BadInput&) {
    return file;  // If there is none, opening it as a checkpoint says what is wrong.
  }
}

Checkpoint open_llm_model(const Case& benchmark) {
  if (!benchmark.path.empty()) return open_checkpoint(benchmark.path);
  return checkpoint_from_config(builtin_model(benchmark.params, "models").value());
}

Checkpoint prepare_llm_model(const Case& benchmark, std::vector<Warning>& notes) {
  const Params& params = benchmark.params;
  Checkpoint checkpoint = open_llm_model(benchmark);
  require_same_shape(params, checkpoint.fingerprint);
  if (!checkpoint.is_quantized()) {
    const auto note = choose_storage(checkpoint.weights, checkpoint.config, params.text("weights"));
    if (note) notes.emplace_back(*note);
  }
  const std::int64_t trained = checkpoint.config.trained_context;
  if (trained > 0 && llm_context(params) > trained) {
    notes.emplace_back(fmt::format("the context of {} tokens is longer than the {} that the model is made for",
                                   llm_context(params), trained));
  }
  return checkpoint;
}

std::int64_t llm_context(const Params& params) {
  return params.integer("depth") + params.integer("prompt") +
         (params.has("generate") ? params.integer("generate") - 1 : 0);
}

DType llm_cache_type(const Params& params) {
  return params.has("cache") ? dtype_named(params.text("cache")).value() : storage_of(params.precision());
}

}  // namespace gpubench::workloads
