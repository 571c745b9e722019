name: llm
description: Language models as people run them, quantized, with experts, at depth, in batches and served
defaults: {max_time: 4}
benchmarks:
  # The two cases of llama.cpp's scoreboard.
  - {workload: llm, model: llama2-7b, weights: q4_0, phase: prefill, prompt: 512}
  - {workload: llm, model: llama2-7b, weights: q4_0, phase: decode, prompt: 1, generate: 128}
  - {workload: llm, model: llama3-8b, weights: [q4_k_m, q6_k, q8_0, fp16], phase: decode}
  - {workload: llm, model: llama3-8b, weights: q4_k_m, phase: prefill, prompt: [512, 4096]}
  - {workload: llm, model: llama3-8b, weights: q4_k_m, phase: decode, depth: 4096}
  - {workload: llm, model: llama3-8b, weights: q4_k_m, phase: decode, batch: [8, 64], generate: 32}
  # Experts read few bytes in many small kernels, which ranks cards differently.
  - {workload: llm, model: gpt-oss-20b, weights: mxfp4, phase: [prefill, decode]}
  - {workload: llm, model: [llama3.2-1b, llama3-8b], weights: fp16, phase: serve, batch: 16, requests: 32}
