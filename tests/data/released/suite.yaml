# Every key that the first release knew, and defaults whose keys newer workloads have too.
name: released
description: Every old key
x-small: &small {batch: 2, image: 32, classes: 10}
defaults: {max_time: 1, timeout: 60, seed: 3, threshold: 7, prompt: 4, generate: 2, repeats: 16, graph: true}
benchmarks:
  - {workload: gemm, size: [32, 64], dtype: [fp32, half], floor: 0.001}
  - {workload: gemm, m: 8, n: 16, k: 24, dtype: fp16, accumulate: fp16}
  - {workload: gemm-search, dtype: bf16, accumulate: fp32, max_size: 64}
  - {workload: peak, dtype: fp16, accumulate: fp32, unit: tensor}
  - {workload: bandwidth, kind: [copy, h2d], size: 512 MB}
  - {workload: latency, kind: [launch, d2h], wait: false}
  - {workload: host, kind: memory_latency, size: 16MiB}
  - {workload: host, kind: disk_random, folder: current}
  - {workload: conv, batch: 2, channels: 8, height: 6, width: 7, filters: 8, kernel: 3, stride: 2, pad: 0, groups: 2, dtype: tf32, pass: filter}
  - {<<: *small, workload: train, model: [ResNet-50, mobilenet_v2], dtype: bf16, graph: false, input: host}
  - {<<: *small, workload: infer}
  - {workload: llm, model: llama3-8b, dtype: bf16, weights: q4_k_m, phase: [decode, prefill], depth: 8, batch: 2}
  - {workload: llm, phase: serve, requests: 6, graph: false}
  - {workload: [gemm, conv, train, infer, llm, bandwidth, latency, peak, host, gemm-search]}
