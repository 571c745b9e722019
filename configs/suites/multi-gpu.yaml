name: multi-gpu
description: What a second card buys; links, all-reduce, training and split models. Also for MPI ranks
defaults: {max_time: 2}
benchmarks:
  - {workload: p2p, max_time: 0.3}
  - {workload: allreduce, max_time: 0.5}
  # A usual step, and a short one with the same weights, where communication costs the most.
  - {workload: train, parallel: data, model: resnet50, batch: 64, dtype: fp16}
  - {workload: train, parallel: data, model: resnet50, batch: 16, image: 64, dtype: fp32}
  # A model that fits one card, on one and on all, and one that needs 40 GB between them.
  - {workload: llm, model: llama3-8b, weights: q4_0, phase: decode, prompt: 1, generate: 8, split: layer, gpus: 1}
  - {workload: llm, model: [llama3-8b, llama3-70b], weights: q4_0, phase: decode, prompt: 1, generate: 8, split: [layer, tensor]}
