# The peer of scripts/llama-cpp-check.
name: gpubench-llama-cpp
channels:
  - conda-forge
  - nodefaults
dependencies:
  - llama.cpp=9222=cpu*
