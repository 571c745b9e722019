# gpubench for every card from the M40 to the RTX 5090, and for other vendors' by Vulkan (docs/install.md).
ARG CUDA=12.9.1
# The last cuDNN that runs on Maxwell, Pascal and Volta.
ARG CUDNN=9.10.2.21-1

FROM nvidia/cuda:${CUDA}-devel-ubuntu24.04 AS build
ARG CUDNN
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      libcudnn9-cuda-12=${CUDNN} libcudnn9-headers-cuda-12=${CUDNN} libcudnn9-dev-cuda-12=${CUDNN} \
      g++ git cmake ninja-build libcli11-dev nlohmann-json3-dev libyaml-cpp-dev libfmt-dev libspdlog-dev libdnnl-dev \
      libpcre2-dev ca-certificates curl
COPY . /source
# The shaders need a newer glslc than Ubuntu's.
ENV XDG_CACHE_HOME=/cache
RUN bash -euo pipefail -c 'source /source/scripts/toolchain.sh; install_vulkan_sdk; \
      copy_licenses "$vulkan_prefix" /opt/gpubench/share/doc/gpubench/licenses libvulkan-headers vulkan-memory-allocator'
# Empty means every card.
ARG CUDAARCHS=
RUN cmake -S /source -B /build -G Ninja -DGPUBENCH_TESTS=OFF -DGPUBENCH_EVERY_CARD=ON -DVULKAN_SDK=/cache/gpubench/vulkan \
    && cmake --build /build --target gpubench \
    && cmake --install /build --prefix /opt/gpubench --strip

# This image has cuBLAS, NVRTC and NCCL.
FROM nvidia/cuda:${CUDA}-runtime-ubuntu24.04
ARG CUDNN
# NVIDIA's Vulkan driver needs EGL and X libraries even with no display.
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      libcudnn9-cuda-12=${CUDNN} libvulkan1 mesa-vulkan-drivers libegl1 libxext6 \
    && rm -rf /var/lib/apt/lists/*
# The Container Toolkit mounts that driver only for graphics.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics
COPY --from=build /opt/gpubench /opt/gpubench
ENV PATH=/opt/gpubench/bin:${PATH}
WORKDIR /data
ENTRYPOINT ["gpubench"]
CMD ["run"]
