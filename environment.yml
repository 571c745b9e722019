# The default toolchain (docs/install.md). CUDA 12.9 and cuDNN 9.10 are the last that run on Maxwell, Pascal and Volta.
name: gpubench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cuda-version=12.9
  - cuda-nvcc=12.9.86
  - cuda-cudart-dev=12.9.79
  - cuda-cuobjdump=12.9.82
  - cuda-nvml-dev=12.9.79
  - cuda-nvtx-dev=12.9.79
  - libcublas-dev=12.9.2.10
  - cudnn=9.10.2.21
  - nccl=2.32.3.1

  - gxx=14.4.0
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14

  - cli11=2.7.2
  - fmt=12.1.0
  - nlohmann_json=3.12.0
  - onednn=3.13.4=omp_*
  - pcre2=10.47
  - spdlog=1.17.0
  - yaml-cpp=0.8.0

  - cutlass=4.3.5
  - gtest=1.18.0
  - libboost-devel=1.91.0
