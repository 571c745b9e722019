# What the Vulkan tests run on. It stays out of every RPATH, so that gpubench itself opens the system's drivers.
name: gpubench-vulkan-tests
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libvulkan-loader=1.4.341.0
  - mesa-lavapipe=26.2.3
  - vulkan-validation-layers=1.4.341.0
