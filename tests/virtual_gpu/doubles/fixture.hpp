// A fresh virtual machine for each test, with one stream.
#pragma once

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <vector>

#include "tests/virtual_gpu/machine.hpp"

namespace gpubench::virtual_gpu {

class OnVirtualGpu : public ::testing::Test {
 protected:
  void SetUp() override { use("hopper"); }

  void use(std::string_view profile_text) {
    install(profile_text);
    cudaGetLastError();
    ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  }

  template <class T>
  T* upload(const std::vector<T>& values) {
    void* array = nullptr;
    const std::size_t bytes = values.size() * sizeof(T);
    EXPECT_EQ(cudaMalloc(&array, bytes), cudaSuccess);
    EXPECT_EQ(cudaMemcpyAsync(array, values.data(), bytes, cudaMemcpyHostToDevice, stream), cudaSuccess);
    return static_cast<T*>(array);
  }

  template <class T>
  std::vector<T> download(const T* array, std::size_t count) {
    std::vector<T> values(count);
    EXPECT_EQ(cudaMemcpyAsync(values.data(), array, count * sizeof(T), cudaMemcpyDeviceToHost, stream), cudaSuccess);
    EXPECT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
    return values;
  }

  cudaStream_t stream = nullptr;
};

}  // namespace gpubench::virtual_gpu
