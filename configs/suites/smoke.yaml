name: smoke
description: Every workload at a small size in fp32; under 30 seconds on two CPU cores
defaults: {max_time: 0.5, dtype: fp32}
benchmarks:
  - {workload: gemm, size: 512}
