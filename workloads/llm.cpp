// Greedy generation with a Llama model: the prompt, the new tokens, or whole requests (docs/workloads.md).
#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "gpubench/errors.hpp"
#include "io/units.hpp"
#include "results/engines.hpp"
#include "workloads/files/upload.hpp"
#include "workloads/llm_case.hpp"
#include "workloads/models/llama_batch.hpp"
#include "workloads/parameters.hpp"
#include "workloads/serving.hpp"
#include "workloads/team_case.hpp"

namespace gpubench::workloads::llm {
namespace {

constexpr std::int64_t kFewRows = 8;

// Adds the routines of one phase to a job that holds the model.
class Phases {
 public:
  Phases(Job& job, const Case& benchmark, const graph::Builder& setup, const Llama& model)
      : job_(job),
        setup_(setup),
        reset_(job.graph, "reset"),
        model_(model),
        seed_(seed_of(benchmark)),
        batch_(benchmark.params.integer("batch")),
        depth_(benchmark.params.integer("depth")),
        prompt_(benchmark.params.integer("prompt")),
        prompt_end_(depth_ + prompt_),
        generate_(llm_context(benchmark.params) + 1 - prompt_end_),
        step_{.replay = benchmark.params.flag("graph")} {
    job_.setup = {setup.routine()};
    job_.reset = {reset_.routine()};
    job_.headline = "tokens_per_s";
  }

  void prefill() {
    LlamaBatch sequences = add_batch(batch_, 0, depth_);
    sequences.prefill(step_, depth_, prompt_, true);
    finish(sequences.state().tokens, batch_ * prompt_, batch_ * prompt_);
  }

  // The first decode step takes in the prompt's last token, so that each of them gives a new one.
  void decode(std::int64_t cache_bytes) {
    LlamaBatch sequences = add_batch(batch_, 0, prompt_end_ - 1);
    sequences.seek(step_, prompt_end_ - 1);
    sequences.decode(step_, prompt_end_ - 1, generate_);
    finish(sequences.state().tokens, batch_ * generate_, batch_);

    const double per_pass = step_.cost.bytes / static_cast<double>(generate_);
    const auto cache = static_cast<double>(cache_bytes);
    job_.memory_bound = per_pass >= kCacheMultiple * cache;
    if (job_.memory_bound) return;
    job_.notes.push_back(
        fmt::format("a pass reads {}, under {} times the {} cache, so GB/s may not be the speed of memory",
                    io::human_bytes(per_pass), kCacheMultiple, io::human_bytes(cache)));
  }

  // Shapes are static, so requests that do not fill a last wave get a smaller batch with caches of its own.
  void serve(std::int64_t requests) {
    const std::int64_t size = std::min(batch_, requests), left_over = requests % size;
    Serving serving{.prompt = prompt_, .generate = generate_};
    LlamaBatch full = add_batch(size, 0, depth_);
    serving.waves.push_back(wave(full, 0));
    const TensorId first_answers = keep(full.state().tokens);
    for (std::int64_t first = size; first < requests - left_over; first += size) {
      serving.waves.push_back(wave(full, first));
    }
    if (left_over > 0) {
      LlamaBatch rest = add_batch(left_over, requests - left_over, depth_);
      serving.waves.push_back(wave(rest, requests - left_over));
    }
    finish(first_answers, requests * generate_, size);
    job_.headline = "output_tokens_per_s";
    job_.needs_timeline = true;
    job_.extra_metrics = std::move(serving);
  }

 private:
  // Set-up puts the first `cached` tokens of each sequence into the caches. Reset wipes the answers.
  LlamaBatch add_batch(std::int64_t sequences, std::int64_t first_sequence, std::int64_t cached) {
    LlamaBatch batch(setup_, model_, sequences, prompt_end_ + generate_);
    setup_.emit(batch.prompts(seed_, first_sequence));
    Schedule context;
    batch.prefill(context, 0, cached, false);
    job_.setup.insert(job_.setup.end(), context.routines.begin(), context.routines.end());

    reset_.emit(batch.prompts(seed_, first_sequence));
    reset_.emit(Fill{batch.state().logits, Seeded::constant(0)});
    job_.answers.insert(job_.answers.end(), {batch.state().tokens, batch.state().logits});
    return batch;
  }

  Serving::Wave wave(LlamaBatch& batch, std::int64_t first_request) {
    step_once("admit", batch.prompts(seed_, first_request));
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
  const Llama& model_;
  std::uint64_t seed_;
  std::int64_t batch_, depth_, prompt_, prompt_end_, generate_;
  Schedule step_;
};

LlamaShare share_of(const Checkpoint& checkpoint, const Params& params, const Target& target) {
  const LlamaConfig& config = checkpoint.config;
  if (!params.has("split") || target.team.size() < 2) return LlamaShare::whole(config);
  if (params.text("split") == "tensor") {
    return LlamaShare::by_tensor(config, checkpoint.weights, static_cast<int>(target.team.size()), target.rank);
  }
  std::vector<std::int64_t> available;
  available.reserve(target.team.size());
  for (const Member& member : target.team) available.push_back(member.available_bytes);
  return LlamaShare::by_layer(config, checkpoint.weights, llm_layer_cache_bytes(params, config), available,
                              target.rank);
}

Job build(const Case& benchmark, const Target& target) {
  const Params& params = benchmark.params;
  if (results::is_llama_cpp(params)) throw Unsupported("another program has no graph");
  Job job{.shared = params.has("split")};
  const auto checkpoint = std::make_shared<const Checkpoint>(prepare_llm_model(benchmark, job.notes));
  const graph::Builder setup(job.graph, "setup");
  const Llama model(setup, checkpoint->config, checkpoint->weights, storage_of(params.precision()),
                    checkpoint->has_weights() ? std::nullopt : std::optional(seed_of(benchmark)),
                    share_of(*checkpoint, params, target));
  job.load = [checkpoint, model](Program& program, const Heartbeat& heartbeat) {
    program.write(model.frequencies(), 0, std::as_bytes(std::span(model.config().frequencies)));
    for (std::size_t index = 0; index < checkpoint->stored.size(); ++index) {
      const LlamaWeight& weight = checkpoint->weights[index];
      const auto part = model.share().part_of(weight, model.config());
      if (!part) continue;
      const Llama::Placement& place = model.placement(weight.name);
      upload_weight(*checkpoint, index, *part, {&program, place.tensor, weight.dtype, place.first_row}, heartbeat);
    }
  };

  Phases phases(job, benchmark, setup, model);
  if (params.text("phase") == "prefill") {
    phases.prefill();
  } else if (params.text("phase") == "decode") {
    phases.decode(target.device.cache_bytes * model.share().members);
  } else {
    phases.serve(params.integer("requests"));
  }
  return job;
}

std::vector<Case> spread(const Case& benchmark, const Fleet& fleet) {
  if (fleet.mpi && results::is_llama_cpp(benchmark.params)) throw Unsupported("llama.cpp is not started under MPI");
  return spread_if_set("split")(benchmark, fleet);
}

const Registration registration{Workload{.name = "llm",
                                         .summary = "Prefill, decode or serving with a Llama, Mistral or Qwen2 model",
                                         .parameters = llm_parameters(),
                                         .resolve = resolve_llm,
                                         .build = build,
                                         .spread = spread}};

}  // namespace
}  // namespace gpubench::workloads::llm
