name: smoke
description: Every workload at a small size in fp32; under 30 seconds on two CPU cores
defaults: {max_time: 0.3, dtype: fp32}
benchmarks:
  - {workload: gemm, size: 512}
  - {workload: gemm-search, max_size: 512}
  - {workload: conv, batch: 8, channels: 64, height: 28, filters: 64, pass: [forward, data, filter]}
  - {workload: bandwidth, kind: [copy, read, write, triad], size: 64MiB}
  - {workload: train, model: [resnet50, mobilenet_v2], batch: 4, image: 64, classes: 10}
  - {workload: infer, model: [resnet50, mobilenet_v2], batch: 4, image: 64, classes: 10}
  - {workload: train, model: vae, batch: 64}
  - {workload: llm, model: smollm2-135m, phase: prefill, prompt: 16}
  - {workload: llm, model: smollm2-135m, phase: decode, generate: 4}
  - {workload: whisper, model: tiny, audio: 2, generate: 4}
  - {workload: peak}
  - {workload: latency, kind: launch}
  - {workload: allreduce, size: 1MiB}
  - {workload: host, kind: single_core}
