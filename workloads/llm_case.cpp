#include "workloads/llm_case.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "gpubench/errors.hpp"
#include "results/engines.hpp"
#include "workloads/llm_parameters.hpp"
#include "workloads/model_case.hpp"
#include "workloads/models/decoder_batch.hpp"
#include "workloads/models/decoder_storage.hpp"

namespace gpubench::workloads {
namespace {

// Past these, even building the list of routines would take long.
constexpr std::int64_t kMostCachedTokens = 1 << 26;
constexpr std::int64_t kMostServedPasses = 1 << 18;

constexpr std::int64_t kServedBatch = 16;
constexpr std::int64_t kServedWaves = 4;

void set_default(Params& params, std::string_view name, Value value) {
  if (!params.has(name)) params.set(name, std::move(value));
}

// What a phase does not use is dropped, so that it is no part of the case's identity.
void settle_phase(Params& params) {
  const llm::Phase phase = params[llm::kPhase];
  set_default(params, llm::kPrompt, std::int64_t{phase == llm::Phase::decode ? 1 : 512});
  if (phase == llm::Phase::prefill) params.erase(llm::kGenerate);
  if (phase != llm::Phase::serve) {
    params.erase(llm::kRequests);
    set_default(params, llm::kBatch, std::int64_t{1});
    return;
  }
  set_default(params, llm::kBatch,
              std::min(kServedBatch, params.has(llm::kRequests) ? params[llm::kRequests] : kServedBatch));
  set_default(params, llm::kRequests, kServedWaves * params[llm::kBatch]);
}

void check_sizes(const Params& params) {
  const std::int64_t batch = params[llm::kBatch];
  if (const std::int64_t cached = batch * llm_context(params); cached > kMostCachedTokens) {
    throw BadInput(fmt::format("the cache would hold {} tokens, and the limit is {}; lower batch, depth or prompt",
                               cached, kMostCachedTokens));
  }
  if (!params.has(llm::kRequests)) return;
  const std::int64_t waves = (params[llm::kRequests] + batch - 1) / batch;
  const std::int64_t passes =
      waves * (params[llm::kGenerate] + batch * params[llm::kPrompt] / DecoderBatch::kChunkRows);
  if (passes > kMostServedPasses) {
    throw BadInput(fmt::format("serving would take {} passes, and the limit is {}; lower requests, prompt or generate",
                               passes, kMostServedPasses));
  }
}

void check_model(const Params& params, const Checkpoint& model) {
  const std::string name = quoted_model(params);
  if (model.is_quantized() && params[llm::kWeights] != model.scheme) {
    throw BadInput(fmt::format("{} is quantized as {} and cannot become {}; leave out weights, or use a 16-bit file",
                               name, model.scheme, params[llm::kWeights]));
  }
  if (results::is_llama_cpp(params) && model.is_gguf && params[llm::kWeights] == model.scheme) return;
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
  set_default(params, llm::kWeights, model.scheme());
  if (params[llm::kWeights] == model.scheme()) return;
  throw BadInput(fmt::format("{} holds {}, which gpubench cannot turn into {}; leave out weights", quoted_model(params),
                             model.scheme(), params[llm::kWeights]));
}

void settle_model(Case& benchmark) {
  Params& params = benchmark.params;
  const Checkpoint model = open_llm_model(benchmark);
  if (!benchmark.path.empty()) params.set("shape", model.fingerprint);
  const std::string& shipped = model.has_weights() ? model.scheme : model.config.shipped_weights;
  set_default(params, llm::kWeights, shipped.empty() ? std::string(name_of(params[llm::kDtype])) : shipped);
  check_model(params, model);
}

}  // namespace

void resolve_llm(Case& benchmark) {
  Params& params = benchmark.params;
  settle_phase(params);
  settle_sharing(params, llm::kSplit, "layer");
  check_sizes(params);
  if (!results::is_llama_cpp(params))
    params.erase(llm::kEngine);  // So that ids and results are those of a case without the key.
  if (params.has(llm::kCache) && llm_cache_type(params) == storage_of(params[llm::kDtype])) params.erase(llm::kCache);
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
    const auto note = choose_storage(checkpoint.weights, checkpoint.config, params[llm::kWeights]);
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
  return params[llm::kDepth] + params[llm::kPrompt] + (params.has(llm::kGenerate) ? params[llm::kGenerate] - 1 : 0);
}

DType llm_cache_type(const Params& params) {
  return params.has(llm::kCache) ? dtype_named(params[llm::kCache]).value() : storage_of(params[llm::kDtype]);
}

}  // namespace gpubench::workloads
