name: standard
description: The same cases on every card, meant to take five to ten minutes; an 8 GiB card skips the largest
defaults: {max_time: 4}
benchmarks:
  - {workload: gemm, size: 4096, dtype: [fp64, fp32]}
  - {workload: gemm, size: 8192, dtype: [tf32, bf16, fp8, int8]}
  - {workload: gemm, size: 8192, dtype: fp16, accumulate: [fp32, fp16]}
  - {workload: peak, dtype: [fp32, fp16, int8]}
  - {workload: latency, kind: [launch, graph]}
  - {workload: conv, dtype: [fp32, fp16], pass: [forward, data, filter]}
  - {workload: conv, batch: 256, channels: 256, filters: 256, dtype: fp16}
  - {workload: bandwidth, kind: [copy, read, write, triad], size: 1GiB}
  - {workload: bandwidth, kind: [h2d, d2h], size: 256MiB}
  - {workload: train, model: [resnet50, mobilenet_v2], batch: 64, dtype: [fp32, fp16]}
  - {workload: train, model: resnet50, batch: 256, dtype: [fp16, bf16]}
  - {workload: train, model: vit_b_16, batch: 64, dtype: fp16}
  # Bound by launches, so the pair shows what CUDA graphs save.
  - {workload: train, model: vae, batch: 64, dtype: fp32, graph: [true, false]}
  - {workload: infer, model: [resnet50, mobilenet_v2, vit_b_16], batch: 64, dtype: fp16}
  # The two cases of llama.cpp's scoreboard.
  - {workload: llm, model: llama2-7b, weights: q4_0, phase: prefill, prompt: 512}
  - {workload: llm, model: llama2-7b, weights: q4_0, phase: decode, prompt: 1, generate: 128}
  - {workload: llm, model: [llama3.2-1b, llama3-8b], weights: fp16, phase: [prefill, decode]}
  - {workload: whisper, model: large-v3}
