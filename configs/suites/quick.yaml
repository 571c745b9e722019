name: quick
description: The headline cases, for a GPU with 8 GiB; meant to take about a minute
defaults: {max_time: 2}
benchmarks:
  - {workload: gemm, size: 4096, dtype: fp32}
  - {workload: gemm, size: 8192, dtype: fp16}
  - {workload: bandwidth, kind: [copy, read], size: 1GiB}
  - {workload: bandwidth, kind: h2d, size: 256MiB}
  - {workload: conv, dtype: fp16}
  # Sixteen times the work: the one above is over too soon to fill the largest cards.
  - {workload: conv, batch: 256, channels: 256, filters: 256, dtype: fp16}
  - {workload: train, model: resnet50, batch: 64, dtype: [fp16, fp32]}
  # The two cases of llama.cpp's scoreboard.
  - {workload: llm, model: llama2-7b, weights: q4_0, phase: prefill, prompt: 512}
  - {workload: llm, model: llama2-7b, weights: q4_0, phase: decode, prompt: 1, generate: 128}
