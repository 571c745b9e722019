name: homelab
description: What a box of older cards is used for, and with --allow-external the other benchmarks that are installed
defaults: {max_time: 4}
benchmarks:
  # The models are in fp32, which is the fastest type of Maxwell and of most Pascal cards.
  - {workload: gemm, size: 4096, dtype: [fp32, fp16, fp64]}
  - {workload: bandwidth, kind: [copy, read], size: 1GiB}
  - {workload: bandwidth, kind: h2d, size: 256MiB}
  - {workload: [train, infer], model: [resnet50, vit_b_16], batch: 32, dtype: fp32}
  - {workload: train, model: vae, dtype: fp32}
  - {workload: whisper, model: base, dtype: fp32}
  - {workload: llm, model: llama2-7b, weights: q4_0, phase: prefill, prompt: 512}
  - {workload: llm, model: llama2-7b, weights: q4_0, phase: decode, prompt: 1, generate: 128}
  - {workload: external, tool: [llama-bench, ik-llama-bench, blender, fahbench, tf-cnn-benchmarks, mmapeak, gpu-burn]}
  - {workload: external, tool: mamf-finder, name: fp16, args: [--dtype, float16]}
  - {workload: external, tool: sysbench}
  - {workload: external, tool: sysbench, name: memory, args: [memory]}
