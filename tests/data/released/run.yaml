benchmarks:
 - {workload: gemm, size: [32, 48], max_time: 0.5}
 - {workload: gemm, size: 32, dtype: fp8}
 - {workload: bandwidth, size: 64KiB, max_time: 0.5}
