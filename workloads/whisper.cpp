// Speech recognition: Whisper's encoder over a window of audio, then greedy decoding (docs/workloads.md).
#include "workloads/models/whisper.hpp"

#include <fmt/format.h>

#include <memory>

#include "gpubench/errors.hpp"
#include "graph/cost.hpp"
#include "workloads/model_case.hpp"
#include "workloads/parameters.hpp"

namespace gpubench::workloads::whisper {
namespace {

const auto kModel = model_parameter(
    "whisper", "tiny", "A built-in shape or a config.json, with generated weights; or a Hugging Face folder");
const auto kDtype = choice_parameter<Precision>("dtype", {"fp16", "fp32", "bf16"},
                                                "Type of the matrices, the activations and the caches");
const auto kAudio =
    integer_parameter("audio", {}, "Seconds of audio to encode; by default the model's whole window, usually 30");
const auto kPrompt = integer_parameter("prompt", 4, "Tokens that the decoder starts from").as_implied();
const auto kGenerate = integer_parameter("generate", 128, "New tokens").as_implied();

WhisperCheckpoint open_model(const Case& benchmark) {
  if (!benchmark.path.empty()) return open_whisper_checkpoint(benchmark.path);
  return whisper_checkpoint_from_config(builtin_model(benchmark.params, "whisper").value());
}

double window_seconds(const WhisperConfig& config) {
  return static_cast<double>(config.encoder.positions) / WhisperConfig::kPositionsPerSecond;
}

// The whole window is the same case whether or not `audio` spells it out.
void settle_audio(Params& params, const WhisperConfig& config) {
  if (!params.has(kAudio)) return;
  if (params.number(kAudio) > window_seconds(config)) {
    throw BadInput(fmt::format("audio is {} s, and {} takes at most {} s", params[kAudio], quoted_model(params),
                               window_seconds(config)));
  }
  if (params.number(kAudio) == window_seconds(config)) params.erase(kAudio);
}

// It reads a folder's headers, so that a bad one is found before anything runs.
void resolve(Case& benchmark) {
  Params& params = benchmark.params;
  set_path_aside(benchmark, "whisper");
  const WhisperCheckpoint model = open_model(benchmark);
  if (!benchmark.path.empty()) params.set("shape", model.fingerprint());
  settle_audio(params, model.config);
  const std::int64_t length = params[kPrompt] + params[kGenerate];
  if (length <= model.config.decoder.positions) return;
  throw BadInput(fmt::format("prompt + generate is {}, and {} has room for {} tokens (max_target_positions); lower one",
                             length, quoted_model(params), model.config.decoder.positions));
}

// Adds a routine to the step `count` times, one position further each time, and counts its work.
void append_to_step(Job& job, const graph::Builder& routine, std::int64_t count = 1) {
  job.steps.front().insert(job.steps.front().end(), count, routine.routine());
  const double half = static_cast<double>(count) / 2;
  for (const Op& last : job.graph.routines[routine.routine()].ops) {
    Op first = last;
    if (auto* attention = std::get_if<Attention>(&first); attention != nullptr && attention->positions) {
      attention->max_position -= count - 1;
    }
    *job.work.flops += half * (graph::cost_of(job.graph, first).flops + graph::cost_of(job.graph, last).flops);
    *job.work.bytes += half * (graph::cost_of(job.graph, first).bytes + graph::cost_of(job.graph, last).bytes);
  }
}

void add_step(Job& job, const Params& params, const WhisperWeights& weights, const WhisperState& state, TensorId mel) {
  const std::int64_t prompt = params[kPrompt], generate = params[kGenerate];
  const bool replay = params[kGraph];
  job.steps.emplace_back();

  const graph::Builder encoder(job.graph, "encoder", replay);
  emit_encoder(encoder, weights, state, mel);
  append_to_step(job, encoder);

  const graph::Builder prefill(job.graph, "prefill", replay);
  emit_cross_caches(prefill, weights, state);
  emit_decoder(prefill, weights, state, prompt, 0);
  append_to_step(job, prefill);

  if (generate == 1) return;  // The prompt's pass gives the first token.
  const graph::Builder decode(job.graph, "decode", replay);
  emit_decoder(decode, weights, state, 1, prompt + generate - 2);
  append_to_step(job, decode, generate - 1);
}

// The median is divided as the timeline of one more iteration is, so that the parts add up to it.
void add_metrics(Job& job, double audio_s) {
  job.headline = metric::audio_s_per_s;
  job.needs_timeline = true;
  job.extra_metrics = [audio_s, tokens = *job.work.tokens](Metrics& metrics, const Timing& time,
                                                           const std::vector<double>& ends_s) {
    const double encoder_s = time.median_s * ends_s.front() / ends_s.back();
    metrics[metric::audio_s_per_s] = audio_s / time.median_s;
    metrics[metric::encoder_ms] = 1e3 * encoder_s;
    metrics[metric::decoder_tokens_per_s] = tokens / (time.median_s - encoder_s);
  };
}

Job build(const Case& benchmark, const Target& /*target*/) {
  const Params& params = benchmark.params;
  WhisperCheckpoint checkpoint = open_model(benchmark);
  require_same_shape(params, checkpoint.fingerprint());
  Job job{.work = {.flops = 0, .bytes = 0, .tokens = params.number(kGenerate), .parameters = checkpoint.parameters()}};
  if (params.has(kAudio)) checkpoint.shorten_window(params[kAudio] * WhisperConfig::kPositionsPerSecond);

  const std::uint64_t seed = seed_of(benchmark);
  const graph::Builder setup(job.graph, "setup");
  const auto weights =
      std::make_shared<const WhisperWeights>(setup, std::move(checkpoint), storage_of(params[kDtype]), seed);
  const WhisperConfig& config = weights->config();
  const WhisperState state = add_whisper_state(setup, *weights, params[kPrompt] + params[kGenerate]);
  const TensorId mel = setup.filled("input", weights->dtype(), {1, config.mel_bins, 1, 2 * config.encoder.positions},
                                    graph::seeded_unit_variance(seed, "input"));
  job.load = [weights](Program& program, const Heartbeat& heartbeat) { weights->load(program, heartbeat); };
  job.setup = {setup.routine()};

  const graph::Builder reset(job.graph, "reset");
  reset.emit(Fill{state.tokens, graph::seeded_integers(seed, "prompt", config.vocabulary)});
  job.reset = {reset.routine()};

  add_step(job, params, *weights, state, mel);
  job.answers = {state.encoded, state.tokens, state.logits};
  job.generation = {state.tokens, params[kPrompt], params[kGenerate]};
  add_metrics(job, window_seconds(config));
  return job;
}

std::string title(Params& params) {
  std::string text = fmt::format("whisper {} {}", params[kModel], params.text(kDtype));
  for (const char* name : {"model", "dtype", "shape"}) params.erase(name);
  return text;
}

const Registration registration{
    Workload{.name = "whisper",
             .summary = "Speech recognition: Whisper's encoder, then cached greedy decoding",
             .parameters = {kModel, kDtype, kAudio, kPrompt, kGenerate, kGraph},
             .resolve = resolve,
             .build = build,
             .title = title}};

}  // namespace
}  // namespace gpubench::workloads::whisper
