// The doubles refuse what NVIDIA's documentation forbids, and compute what it promises.
#include <cublasLt.h>
#include <cuda_fp16.h>
#include <cudnn.h>

#include <array>
#include <cmath>

#include "tests/virtual_gpu/doubles/fixture.hpp"

namespace gpubench::virtual_gpu {
namespace {

using Runtime = OnVirtualGpu;

TEST_F(Runtime, DeviceMemoryStartsAsGarbageThatTheHostCannotRead) {
  void* array = nullptr;
  ASSERT_EQ(cudaMalloc(&array, 64), cudaSuccess);
  EXPECT_TRUE(std::isnan(download(static_cast<float*>(array), 16)[15]));
  EXPECT_DEATH(std::printf("%d", *static_cast<volatile int*>(array)), "SEGV");
}

TEST_F(Runtime, CopiesStayWithinAllocationsAndGoTheStatedWay) {
  int* array = upload<int>({1, 2});
  std::array<int, 3> host{};
  EXPECT_EQ(cudaMemcpyAsync(host.data(), array, 12, cudaMemcpyDeviceToHost, stream), cudaErrorInvalidValue);
  EXPECT_EQ(cudaMemcpyAsync(host.data(), array, 8, cudaMemcpyHostToDevice, stream), cudaErrorInvalidValue);
  EXPECT_EQ(cudaMemsetAsync(array + 1, 0, 8, stream), cudaErrorInvalidValue);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidValue);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST_F(Runtime, WorkRunsOnlyWhenItsStreamIsWaitedFor) {
  int* array = upload<int>({7});
  cudaStream_t other = nullptr;
  cudaEvent_t uploaded = nullptr;
  cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&uploaded, cudaEventDisableTiming);
  int seen = 0;
  cudaMemcpyAsync(&seen, array, 4, cudaMemcpyDeviceToHost, other);
  EXPECT_EQ(seen, 0);
  cudaStreamSynchronize(other);
  EXPECT_GT(seen, 1000) << "the upload is on another stream";

  cudaEventRecord(uploaded, stream);
  cudaStreamWaitEvent(other, uploaded);
  cudaMemcpyAsync(&seen, array, 4, cudaMemcpyDeviceToHost, other);
  cudaStreamSynchronize(other);
  EXPECT_EQ(seen, 7);
  cudaEventDestroy(uploaded);
}

TEST_F(Runtime, EventsTimeTheirOwnStreamOnTheVirtualClock) {
  int* array = upload<int>({0});
  cudaDeviceSynchronize();
  cudaEvent_t start = nullptr, stop = nullptr;
  for (cudaEvent_t* event : {&start, &stop}) cudaEventCreateWithFlags(event, cudaEventDefault);
  const double before = machine().now();
  cudaEventRecord(start, stream);
  cudaMemsetAsync(array, 0, 4, stream);
  for (int stray = 0; stray < 3; ++stray) cudaMemsetAsync(array, 0, 4, nullptr);
  cudaEventRecord(stop, stream);
  float milliseconds = 0;
  EXPECT_EQ(cudaEventElapsedTime(&milliseconds, start, stop), cudaErrorNotReady);
  cudaEventSynchronize(stop);
  EXPECT_EQ(cudaEventElapsedTime(&milliseconds, start, stop), cudaSuccess);
  EXPECT_NEAR(milliseconds / 1e3, kLaunchSeconds, 1e-4);
  cudaDeviceSynchronize();
  EXPECT_NEAR(machine().now() - before, 3 * kLaunchSeconds, 1e-4);
  for (cudaEvent_t event : {start, stop}) cudaEventDestroy(event);
}

TEST_F(Runtime, AnIllegalCallOrAnUnjoinedForkSpoilsACapture) {
  int* array = upload<int>({0});
  cudaStream_t other = nullptr;
  cudaEvent_t fork = nullptr;
  cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&fork, cudaEventDisableTiming);
  const auto captured = [&](const std::function<void()>& calls) {
    cudaGraph_t graph = nullptr;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
    calls();
    const cudaError_t status = cudaStreamEndCapture(stream, &graph);
    if (graph != nullptr) cudaGraphDestroy(graph);
    return status;
  };
  const auto work_on_fork = [&] {
    cudaEventRecord(fork, stream);
    cudaStreamWaitEvent(other, fork);
    cudaMemsetAsync(array, 0, 4, other);
  };
  void* more = nullptr;
  EXPECT_EQ(captured([&] { cudaMalloc(&more, 4); }), cudaErrorStreamCaptureInvalidated);
  EXPECT_EQ(captured([&] { cudaStreamSynchronize(stream); }), cudaErrorStreamCaptureInvalidated);
  EXPECT_EQ(captured(work_on_fork), cudaErrorStreamCaptureUnjoined);
  EXPECT_EQ(captured([&] {
              work_on_fork();
              cudaEventRecord(fork, other);
              cudaStreamWaitEvent(stream, fork);
            }),
            cudaSuccess);
  cudaEventDestroy(fork);
}

TEST_F(Runtime, CardsAreNumberedFastestFirstAndNoDriverLeavesTheCountAlone) {
  use("pascal,hopper");
  cudaDeviceProp first{};
  ASSERT_EQ(cudaGetDeviceProperties(&first, 0), cudaSuccess);
  EXPECT_STREQ(first.name, "Virtual Hopper");
  install("hopper+no-driver");
  int count = 77;
  EXPECT_EQ(cudaGetDeviceCount(&count), cudaErrorInsufficientDriver);
  EXPECT_EQ(count, 77);
}

// D[m, n] = A[k, m]' * B[k, n]
class Lt : public OnVirtualGpu {
 protected:
  struct Call {
    cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
    cudaDataType scale = CUDA_R_32F, in = CUDA_R_32F, out = CUDA_R_32F;
    int m = 1, n = 1, k = 1;
    cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
    const void* bias = nullptr;
  };

  cublasStatus_t multiply(const Call& call, const void* alpha, const void* a, const void* b, void* d) {
    cublasLtHandle_t handle = nullptr;
    cublasLtMatmulDesc_t operation = nullptr;
    cublasLtMatrixLayout_t a_layout = nullptr, b_layout = nullptr, d_layout = nullptr;
    cublasLtCreate(&handle);
    cublasLtMatmulDescCreate(&operation, call.compute, call.scale);
    const std::int64_t transposed = CUBLAS_OP_T;
    EXPECT_EQ(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, &transposed, 8),
              CUBLAS_STATUS_INVALID_VALUE);
    cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, &transposed, 4);
    cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_EPILOGUE, &call.epilogue, 4);
    cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, static_cast<const void*>(&call.bias),
                                   8);
    cublasLtMatrixLayoutCreate(&a_layout, call.in, call.k, call.m, call.k);
    cublasLtMatrixLayoutCreate(&b_layout, call.in, call.k, call.n, call.k);
    cublasLtMatrixLayoutCreate(&d_layout, call.out, call.m, call.n, call.m);
    const double zero = 0;
    const cublasStatus_t status = cublasLtMatmul(handle, operation, alpha, a, a_layout, b, b_layout, &zero, d, d_layout,
                                                 d, d_layout, nullptr, nullptr, 0, stream);
    for (cublasLtMatrixLayout_t layout : {a_layout, b_layout, d_layout}) cublasLtMatrixLayoutDestroy(layout);
    cublasLtMatmulDescDestroy(operation);
    cublasLtDestroy(handle);
    return status;
  }

  const float one = 1;
};

TEST_F(Lt, StorageIsColumnMajor) {
  float* d = upload(std::vector<float>(6));
  multiply({.m = 3, .n = 2, .k = 2}, &one, upload<float>({1, 2, 3, 4, 5, 6}), upload<float>({1, 0, 10, 1}), d);
  EXPECT_EQ(download(d, 6), (std::vector<float>{1, 3, 5, 12, 34, 56}));
}

TEST_F(Lt, TheBiasRunsAlongRowsAndComesBeforeRelu) {
  float *a = upload<float>({1, 2}), *b = upload<float>({1, 10}), *bias = upload<float>({-5, 100, 0});
  float* d = upload(std::vector<float>(4));
  const auto with = [&](cublasLtEpilogue_t epilogue, const float* vector) {
    return multiply({.m = 2, .n = 2, .epilogue = epilogue, .bias = vector}, &one, a, b, d);
  };
  with(CUBLASLT_EPILOGUE_BIAS, bias);
  EXPECT_EQ(download(d, 4), (std::vector<float>{-4, 102, 5, 120}));
  with(CUBLASLT_EPILOGUE_RELU_BIAS, bias);
  EXPECT_EQ(download(d, 4), (std::vector<float>{0, 102, 5, 120}));
  EXPECT_EQ(with(CUBLASLT_EPILOGUE_BIAS, nullptr), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT_EQ(with(CUBLASLT_EPILOGUE_BIAS, bias + 1), CUBLAS_STATUS_INVALID_VALUE);
}

TEST_F(Lt, Tf32DropsBitsThatFp32Keeps) {
  float *a = upload<float>({1.0001F}), *b = upload<float>({1}), *d = upload<float>({0});
  multiply({}, &one, a, b, d);
  EXPECT_EQ(download(d, 1)[0], 1.0001F);
  multiply({.compute = CUBLAS_COMPUTE_32F_FAST_TF32}, &one, a, b, d);
  EXPECT_EQ(download(d, 1)[0], 1);
}

TEST_F(Lt, Fp16SumsRoundAndTakeAnFp16Alpha) {
  std::vector<__half> terms(64, __half(0.05F));
  terms[0] = __half(2048.0F);
  __half *a = upload(terms), *b = upload(std::vector<__half>(64, __half(1.0F))), *d = upload<__half>({__half(0.0F)});
  const auto result = [&](cublasComputeType_t compute, cudaDataType scale, const void* alpha) {
    EXPECT_EQ(multiply({compute, scale, CUDA_R_16F, CUDA_R_16F, 1, 1, 64}, alpha, a, b, d), CUBLAS_STATUS_SUCCESS);
    return __half2float(download(d, 1)[0]);
  };
  const __half half_one(1.0F);
  EXPECT_EQ(result(CUBLAS_COMPUTE_32F, CUDA_R_32F, &one), 2052);
  EXPECT_EQ(result(CUBLAS_COMPUTE_16F, CUDA_R_16F, &half_one), 2048);
  EXPECT_EQ(result(CUBLAS_COMPUTE_16F, CUDA_R_16F, &one), 0);
}

TEST_F(Lt, TypesShapesAndAlignmentAreChecked) {
  const auto status = [&](const char* card, const Call& call, int misalignment = 0) {
    use(card);
    char* memory = upload(std::vector<char>(4096));
    return multiply(call, &one, memory + misalignment, memory, memory + 1024);
  };
  const Call fp8{CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_8F_E4M3, CUDA_R_16BF, 16, 16, 16};
  EXPECT_EQ(status("hopper", fp8), CUBLAS_STATUS_SUCCESS);
  EXPECT_EQ(status("hopper", fp8, 8), CUBLAS_STATUS_NOT_SUPPORTED);
  EXPECT_EQ(status("volta", fp8), CUBLAS_STATUS_ARCH_MISMATCH);
  EXPECT_EQ(status("hopper", {CUBLAS_COMPUTE_32I, CUDA_R_32I, CUDA_R_8I, CUDA_R_32I, 4, 4, 6}),
            CUBLAS_STATUS_NOT_SUPPORTED);
  EXPECT_EQ(status("hopper", {CUBLAS_COMPUTE_64F, CUDA_R_32F, CUDA_R_64F, CUDA_R_64F}), CUBLAS_STATUS_NOT_SUPPORTED);
  EXPECT_EQ(status("maxwell", {CUBLAS_COMPUTE_16F, CUDA_R_16F, CUDA_R_16F, CUDA_R_16F}), CUBLAS_STATUS_ARCH_MISMATCH);
}

TEST_F(Lt, AnOperandPastItsAllocationIsAStickyError) {
  float* small = upload<float>({1});
  EXPECT_EQ(multiply({.k = 2}, &one, small, small, upload<float>({0})), CUBLAS_STATUS_SUCCESS);
  EXPECT_EQ(cudaStreamSynchronize(stream), cudaErrorIllegalAddress);
}

// A 2x2 filter over a 3x3 image.
class Dnn : public OnVirtualGpu {
 protected:
  using Handle = cudnnBackendDescriptor_t;

  void TearDown() override {
    for (Handle descriptor : created_) cudnnBackendDestroyDescriptor(descriptor);
  }
  Handle create(cudnnBackendDescriptorType_t type) {
    cudnnBackendCreateDescriptor(type, &created_.emplace_back());
    return created_.back();
  }
  template <class T>
  static cudnnStatus_t set(Handle on, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                           std::vector<T> values) {
    return cudnnBackendSetAttribute(on, name, type, std::ssize(values), static_cast<const void*>(values.data()));
  }
  static cudnnStatus_t set(Handle on, cudnnBackendAttributeName_t name, std::vector<std::int64_t> values) {
    return set(on, name, CUDNN_TYPE_INT64, std::move(values));
  }
  static void link(Handle parent, cudnnBackendAttributeName_t name, Handle child) {
    EXPECT_EQ(cudnnBackendFinalize(child), CUDNN_STATUS_SUCCESS);
    set<Handle>(parent, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, {child});
  }

  Handle tensor(std::int64_t id, std::int64_t side) {
    Handle made = create(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    set<cudnnDataType_t>(made, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, {CUDNN_DATA_FLOAT});
    set(made, CUDNN_ATTR_TENSOR_DIMENSIONS, {1, 1, side, side});
    set(made, CUDNN_ATTR_TENSOR_STRIDES, {side * side, side * side, side, 1});
    set(made, CUDNN_ATTR_TENSOR_UNIQUE_ID, {id});
    set(made, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {16});
    return made;
  }

  Handle forward(cudnnConvolutionMode_t mode, std::int64_t output_side) {
    Handle geometry = create(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    set<cudnnDataType_t>(geometry, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, {CUDNN_DATA_FLOAT});
    set<cudnnConvolutionMode_t>(geometry, CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, {mode});
    set(geometry, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {2});
    for (const auto name : {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS})
      set(geometry, name, {0, 0});
    for (const auto name : {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_ATTR_CONVOLUTION_DILATIONS})
      set(geometry, name, {1, 1});
    Handle operation = create(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR);
    link(operation, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, geometry);
    link(operation, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, tensor(1, 3));
    link(operation, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, tensor(2, 2));
    link(operation, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, tensor(3, output_side));
    set<float>(operation, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_TYPE_FLOAT, {1});
    set<float>(operation, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_TYPE_FLOAT, {0});
    return operation;
  }

  Handle first_plan(cudnnHandle_t handle, Handle operation, cudnnBackendHeurMode_t mode) {
    Handle graph = create(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR),
           heuristics = create(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    Handle config = create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR), plan = create(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    link(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, operation);
    set<cudnnHandle_t>(graph, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, {handle});
    link(heuristics, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
    set<cudnnBackendHeurMode_t>(heuristics, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, {mode});
    cudnnBackendFinalize(heuristics);
    cudnnBackendGetAttribute(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, nullptr,
                             static_cast<void*>(&config));
    set<Handle>(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_TYPE_BACKEND_DESCRIPTOR, {config});
    set<cudnnHandle_t>(plan, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, {handle});
    cudnnBackendFinalize(plan);
    return plan;
  }

  std::vector<float> convolve(cudnnConvolutionMode_t mode, cudnnBackendHeurMode_t heuristics) {
    cudnnHandle_t handle = nullptr;
    cudnnCreate(&handle);
    cudnnSetStream(handle, stream);
    float* y = upload(std::vector<float>(4));
    Handle pack = create(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    set(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, {3, 1, 2});
    set<void*>(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
               {y, upload<float>({1.0001F, 2, 3, 4, 5, 6, 7, 8, 9}), upload<float>({1, 0, 0, 0})});
    set<void*>(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, {upload(std::vector<char>(256))});
    cudnnBackendFinalize(pack);
    EXPECT_EQ(cudnnBackendExecute(handle, first_plan(handle, forward(mode, 2), heuristics), pack),
              CUDNN_STATUS_SUCCESS);
    cudnnDestroy(handle);
    return download(y, 4);
  }

 private:
  std::vector<Handle> created_;
};

TEST_F(Dnn, TheFavouriteFp32EngineIsTf32AndConvolutionModeFlipsTheFilter) {
  EXPECT_EQ(convolve(CUDNN_CROSS_CORRELATION, CUDNN_HEUR_MODE_FALLBACK), (std::vector<float>{1.0001F, 2, 4, 5}));
  EXPECT_EQ(convolve(CUDNN_CROSS_CORRELATION, CUDNN_HEUR_MODE_A), (std::vector<float>{1, 2, 4, 5}));
  EXPECT_EQ(convolve(CUDNN_CONVOLUTION, CUDNN_HEUR_MODE_FALLBACK), (std::vector<float>{5, 6, 8, 9}));
}

TEST_F(Dnn, DescriptorsAreChecked) {
  EXPECT_EQ(cudnnBackendFinalize(forward(CUDNN_CROSS_CORRELATION, 3)), CUDNN_STATUS_BAD_PARAM);
  EXPECT_EQ(cudnnBackendFinalize(create(CUDNN_BACKEND_TENSOR_DESCRIPTOR)), CUDNN_STATUS_BAD_PARAM);
  Handle image = tensor(1, 3);
  EXPECT_EQ(set<int>(image, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT32, {1}), CUDNN_STATUS_BAD_PARAM);
  EXPECT_EQ(cudnnBackendFinalize(image), CUDNN_STATUS_SUCCESS);
  EXPECT_EQ(set(image, CUDNN_ATTR_TENSOR_UNIQUE_ID, {2}), CUDNN_STATUS_BAD_PARAM);
}

}  // namespace
}  // namespace gpubench::virtual_gpu
