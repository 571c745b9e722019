// Greedy generation with a language model: the prompt, the new tokens, or whole requests (docs/workloads.md).
#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "gpubench/errors.hpp"
#include "gpubench/quantized.hpp"
#include "io/units.hpp"
#include "results/engines.hpp"
#include "workloads/files/upload.hpp"
#include "workloads/llm_case.hpp"
#include "workloads/llm_fit.hpp"
#include "workloads/llm_parameters.hpp"
#include "workloads/llm_title.hpp"
#include "workloads/models/decoder_batch.hpp"
#include "workloads/parameters.hpp"
#include "workloads/serving.hpp"
#include "workloads/team_case.hpp"

namespace gpubench::workloads::llm {
namespace {

constexpr std::int64_t kFewRows = 8;

// Adds the routines of one phase to a job that holds the model.
class Phases {
 public:
  Phases(Job& job, const Case& benchmark, const graph::Builder& setup, const Decoder& model)
      : job_(job),
        setup_(setup),
        reset_(job.graph, "reset"),
        model_(model),
        seed_(seed_of(benchmark)),
        batch_(benchmark.params[kBatch]),
        depth_(benchmark.params[kDepth]),
        prompt_(benchmark.params[kPrompt]),
        prompt_end_(depth_ + prompt_),
        generate_(llm_context(benchmark.params) + 1 - prompt_end_),
        step_{.replay = benchmark.params[kGraph]} {
    job_.setup = {setup.routine()};
    job_.reset = {reset_.routine()};
    job_.headline = metric::tokens_per_s;
  }

  void prefill() {
    DecoderBatch sequences = add_batch(batch_, 0, depth_);
    restore_on_reset();
    sequences.prefill(step_, depth_, prompt_, true);
    finish(sequences.state().tokens, batch_ * prompt_, batch_ * prompt_);
  }

  // The first decode step takes in the prompt's last token, so that each of them gives a new one.
  void decode(std::int64_t cache_bytes, bool is_trained) {
    DecoderBatch sequences = add_batch(batch_, 0, prompt_end_ - 1);
    restore_on_reset();
    sequences.seek(step_, prompt_end_ - 1);
    sequences.decode(step_, prompt_end_ - 1, generate_);
    finish(sequences.state().tokens, batch_ * generate_, batch_);

    if (is_trained && model_.config().experts.count > 0 && batch_ > 1) {
      job_.notes.emplace_back("GB/s takes all experts to be equally likely; a trained router may choose fewer of them");
      return;
    }
    const double per_pass = step_.cost.bytes / static_cast<double>(generate_);
    const auto cache = static_cast<double>(cache_bytes);
    job_.memory_bound = per_pass >= kCacheMultiple * cache;
    if (job_.memory_bound) return;
    job_.notes.emplace_back(
        fmt::format("a pass reads {}, under {} times the {} cache, so GB/s may not be the speed of memory",
                    io::human_bytes(per_pass), kCacheMultiple, io::human_bytes(cache)),
        Warning::Kind::cached);
  }

  // Shapes are static, so requests that do not fill a last wave get a smaller batch with caches of its own.
  void serve(std::int64_t requests) {
    const std::int64_t size = std::min(batch_, requests), left_over = requests % size;
    Serving serving{.prompt = prompt_, .generate = generate_};
    DecoderBatch full = add_batch(size, 0, depth_);
    serving.waves.push_back(wave(full, 0));
    const TensorId first_answers = keep(full.state().tokens);
    for (std::int64_t first = size; first < requests - left_over; first += size) {
      serving.waves.push_back(wave(full, first));
    }
    if (left_over > 0) {
      DecoderBatch rest = add_batch(left_over, requests - left_over, depth_);
      serving.waves.push_back(wave(rest, requests - left_over));
    }
    finish(first_answers, requests * generate_, size);
    job_.headline = metric::output_tokens_per_s;
    job_.needs_timeline = true;
    job_.extra_metrics = std::move(serving);
  }

 private:
  // Set-up puts the first `cached` tokens of each sequence into the caches. Reset wipes the answers.
  DecoderBatch add_batch(std::int64_t sequences, std::int64_t first_sequence, std::int64_t cached) {
    DecoderBatch batch(setup_, model_, sequences, prompt_end_, prompt_end_ + generate_);
    setup_.emit(batch.prompts(seed_, first_sequence));
    Schedule context;
    batch.prefill(context, 0, cached, false);
    restores_ = batch.save(context, cached);
    job_.setup.insert(job_.setup.end(), context.routines.begin(), context.routines.end());

    reset_.emit(batch.prompts(seed_, first_sequence));
    reset_.emit(Fill{batch.state().logits, Seeded::constant(0)});
    job_.answers.insert(job_.answers.end(), {batch.state().tokens, batch.state().logits});
    return batch;
  }

  // Outside the timing, so each iteration needs a reset of its own.
  void restore_on_reset() {
    for (const Copy& restore : restores_) reset_.emit(restore);
    if (!restores_.empty()) job_.max_iterations = 1;
  }

  // Of the batch that was added last. It is timed from the saved state on, as a server's prefix cache would be.
  Serving::Wave wave(DecoderBatch& batch, std::int64_t first_request) {
    step_once("admit", batch.prompts(seed_, first_request));
    for (const Copy& restore : restores_) job_.graph.append(step_.routines.back(), restore);
    batch.prefill(step_, depth_, prompt_, true);
    const std::size_t first_token = step_.routines.size() - 1;
    batch.decode(step_, prompt_end_, generate_ - 1);
    return {batch.state().sequences, first_token};
  }

  // A copy of the tokens as they are at this point of the step, since the next wave overwrites them.
  TensorId keep(TensorId tokens) {
    const TensorId kept = reset_.filled("first_wave", DType::i32, job_.graph[tokens].shape, Seeded::constant(0));
    step_once("keep", Copy{tokens, kept});
    job_.answers.push_back(kept);
    return kept;
  }

  void step_once(std::string name, Op op) {
    const graph::Builder builder(job_.graph, std::move(name));
    builder.emit(std::move(op));
    step_.routines.push_back(builder.routine());
  }

  // `rows` is how many tokens a pass has. A few use units that no one peak describes, such as dp4a.
  void finish(TensorId tokens, std::int64_t counted_tokens, std::int64_t rows) {
    job_.steps = {step_.routines};
    if (job_.shared) job_.replicated = {tokens};
    job_.generation = {tokens, prompt_end_, generate_};
    job_.work = {.flops = step_.cost.flops,
                 .bytes = step_.cost.bytes,
                 .tokens = static_cast<double>(counted_tokens),
                 .parameters = model_.parameters()};
    if (rows > kFewRows) job_.compute_unit = name_of(model_.dtype());
  }

  Job& job_;
  graph::Builder setup_, reset_;
  const Decoder& model_;
  std::uint64_t seed_;
  std::int64_t batch_, depth_, prompt_, prompt_end_, generate_;
  Schedule step_;
  std::vector<Copy> restores_;  // Of the last batch: they undo what a step does to its cached tokens.
};

DecoderShare share_of(const Checkpoint& checkpoint, const Params& params, const Target& target) {
  const DecoderConfig& config = checkpoint.config;
  if (!params.has(kSplit) || target.ranks.size() < 2) return DecoderShare::whole(config);
  if (params[kSplit] == "tensor") {
    return DecoderShare::by_tensor(config, checkpoint.weights, static_cast<int>(target.ranks.size()), target.rank);
  }
  std::vector<std::int64_t> available;
  available.reserve(target.ranks.size());
  for (const RankInfo& rank : target.ranks) available.push_back(rank.available_bytes);
  std::vector<std::int64_t> caches(config.layers, params[kBatch]);
  for (std::int64_t layer = 0; layer < config.layers; ++layer)
    caches[layer] *= layer_cache_bytes(config, layer, llm_context(params), llm_cache_type(params));
  return DecoderShare::by_layer(config, checkpoint.weights, caches, available, target.rank);
}

Decoder::Types types_of(const Params& params, const DecoderConfig& config) {
  const Decoder::Types types{storage_of(params[kDtype]), llm_cache_type(params)};
  if (!is_quantized(types.cache) && types.cache != types.activations)
    throw Unsupported("cache=fp16 goes only with dtype=fp16; leave out cache");
  if (const int block = block_format(types.cache).weights; config.head_dim % block != 0) {
    throw Unsupported(fmt::format("cache={} needs heads that are a multiple of {} wide, and this model's are {}",
                                  name_of(types.cache), block, config.head_dim));
  }
  return types;
}

Job build(const Case& benchmark, const Target& target) {
  const Params& params = benchmark.params;
  if (results::is_llama_cpp(params)) throw Unsupported("another program has no graph");
  Job job{.shared = params.has(kSplit)};
  const auto checkpoint = std::make_shared<const Checkpoint>(prepare_llm_model(benchmark, job.notes));
  const graph::Builder setup(job.graph, "setup");
  const Decoder model(setup, checkpoint->config, checkpoint->weights, types_of(params, checkpoint->config),
                      checkpoint->has_weights() ? std::nullopt : std::optional(seed_of(benchmark)),
                      share_of(*checkpoint, params, target));
  job.what_would_fit = llm_what_would_fit(params, checkpoint, target.device, model.share().world_size);
  job.load = [checkpoint, model, context = llm_context(params)](Program& program, const Heartbeat& heartbeat) {
    for (const auto& [mixer, tensor] : model.frequencies())
      program.write(tensor, 0, std::as_bytes(std::span(model.rope(mixer).frequencies_for(context))));
    for (std::size_t index = 0; index < checkpoint->stored.size(); ++index) {
      const DecoderWeight& weight = checkpoint->weights[index];
      const auto part = model.share().part_of(weight, model.config());
      if (!part) continue;
      const Decoder::Placement& place = model.placement(weight.name);
      upload_weight(checkpoint->stored[index], *part, {&program, place.tensor, weight.dtype, place.first_row},
                    heartbeat);
    }
  };

  Phases phases(job, benchmark, setup, model);
  if (params[kPhase] == Phase::prefill) {
    phases.prefill();
  } else if (params[kPhase] == Phase::decode) {
    phases.decode(target.device.cache_bytes * model.share().world_size, checkpoint->has_weights());
  } else {
    phases.serve(params[kRequests]);
  }
  return job;
}

std::vector<Case> spread(const Case& benchmark, const Fleet& fleet) {
  if (fleet.mpi && results::is_llama_cpp(benchmark.params)) throw Unsupported("llama.cpp is not started under MPI");
  return spread_if_set(kSplit.name)(benchmark, fleet);
}

const Registration registration{Workload{.name = "llm",
                                         .summary = "Prefill, decode or serving with a language model",
                                         .parameters = {kModel, kDtype, kWeights, kCache, kPhase, kPrompt, kGenerate,
                                                        kDepth, kBatch, kRequests, kGraph, kSplit, kGpus, kEngine},
                                         .resolve = resolve_llm,
                                         .build = build,
                                         .spread = spread,
                                         .title = llm_title}};

}  // namespace
}  // namespace gpubench::workloads::llm
