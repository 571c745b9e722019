# What builds the Vulkan backend, with either toolchain (docs/install.md).
name: gpubench-vulkan
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libvulkan-headers=1.4.341.0
  - shaderc=2026.3
  - glslang=16.6.0
  - spirv-tools=2026.4
  - vulkan-memory-allocator=3.3.0
