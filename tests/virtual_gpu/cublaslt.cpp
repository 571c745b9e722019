// cuBLASLt: descriptors, heuristics and the product.
#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "tests/virtual_gpu/blas_rules.hpp"

using namespace gpubench::virtual_gpu;

struct cublasLtContext {
  const Device* device = nullptr;
};

namespace {

struct Operation {
  cublasComputeType_t compute;
  cudaDataType scale_type;
  cublasOperation_t op_a = CUBLAS_OP_N, op_b = CUBLAS_OP_N;
  std::uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
};

struct Preference {
  std::uint64_t workspace_bytes = 0;
  std::array<std::uint32_t, 4> alignment{256, 256, 256, 256};
  std::uint32_t reduction_schemes = CUBLASLT_REDUCTION_SCHEME_MASK;
};

struct Algorithm {
  int id, rank;
  std::size_t workspace_bytes;
  std::uint32_t alignment;  // Of every pointer and leading dimension. 0 for that of one element.
};

// The heuristic's favourite is not the fastest.
constexpr std::array<Algorithm, 2> kAlgorithms{{{21, 1, 0, 0}, {66, 0, 4099, 16}}};

template <class Opaque, class Contents>
cublasStatus_t create(Opaque* handle, const Contents& contents) {
  *handle = reinterpret_cast<Opaque>(new Contents(contents));
  return CUBLAS_STATUS_SUCCESS;
}

template <class Contents>
cublasStatus_t destroy(void* handle) {
  delete static_cast<Contents*>(handle);
  return CUBLAS_STATUS_SUCCESS;
}

template <class Passed, class Field>
cublasStatus_t assign(Field& field, const void* value, std::size_t bytes) {
  if (value == nullptr || bytes != sizeof(Passed))
    return refuse(CUBLAS_STATUS_INVALID_VALUE, "an attribute has the wrong size");
  field = static_cast<Field>(*static_cast<const Passed*>(value));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t unknown_attribute() { return refuse(CUBLAS_STATUS_INVALID_VALUE, "this attribute has no double"); }

BlasProblem problem_of(cublasLtMatmulDesc_t descriptor, const std::array<cublasLtMatrixLayout_t, 4>& layouts) {
  const auto& operation = *reinterpret_cast<const Operation*>(descriptor);
  const auto layout = [&](int i) { return *reinterpret_cast<const BlasLayout*>(layouts[i]); };
  return {operation.compute,
          operation.scale_type,
          operation.op_a,
          operation.op_b,
          layout(0),
          layout(1),
          layout(2),
          layout(3),
          (operation.epilogue & CUBLASLT_EPILOGUE_BIAS) != 0,
          (operation.epilogue & CUBLASLT_EPILOGUE_RELU) != 0};
}

const void* bias_of(cublasLtMatmulDesc_t descriptor) { return reinterpret_cast<const Operation*>(descriptor)->bias; }

// Before Volta, only cuBLAS is counted on for the narrow types, and no epilogue is. Nor is one for int8.
cublasStatus_t check_for_lt(const BlasProblem& problem, const Card& card) {
  const cublasStatus_t status = check_problem(problem, card.compute_capability);
  const bool has_epilogue = problem.has_bias || problem.relu;
  const bool missing = card.compute_capability < 70 ? has_epilogue || bytes_of(problem.a.type) < 4
                                                    : has_epilogue && problem.a.type == CUDA_R_8I;
  return status == CUBLAS_STATUS_SUCCESS && missing ? CUBLAS_STATUS_NOT_SUPPORTED : status;
}

// `starts` are the operands' addresses, or numbers that are known to divide them.
bool can_run(const Algorithm& algorithm, const BlasProblem& problem, const std::array<std::uintptr_t, 4>& starts) {
  const std::array layouts{problem.a, problem.b, problem.c, problem.d};
  for (int i = 0; i < 4; ++i) {
    const std::size_t element = bytes_of(layouts[i].type);
    const std::size_t least = problem.a.type == CUDA_R_8F_E4M3 ? 16 : problem.a.type == CUDA_R_8I ? 4 : element;
    const std::size_t unit = std::max<std::size_t>(algorithm.alignment, least);
    if (starts[i] % unit != 0 || layouts[i].leading * element % unit != 0 ||
        layouts[i].batch_stride * element % unit != 0)
      return false;
  }
  return true;
}

const Algorithm* algorithm_of(const cublasLtMatmulAlgo_t* opaque) {
  if (opaque == nullptr) return &kAlgorithms.front();
  const auto found = std::ranges::find(kAlgorithms, static_cast<int>(opaque->data[0]), &Algorithm::id);
  return found != kAlgorithms.end() ? &*found : nullptr;
}

}  // namespace

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  const Device* device = device_for_new_handle();
  return device != nullptr ? create(handle, cublasLtContext{device}) : CUBLAS_STATUS_NOT_INITIALIZED;
}
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) { return destroy<cublasLtContext>(handle); }
size_t cublasLtGetVersion() { return profile().needs_cuda_12() ? 120901 : CUBLAS_VERSION; }
const char* cublasLtGetStatusName(cublasStatus_t status) { return status_name(status); }

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* descriptor, cublasComputeType_t compute,
                                        cudaDataType_t scale_type) {
  return create(descriptor, Operation{compute, scale_type});
}
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t descriptor) { return destroy<Operation>(descriptor); }

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t descriptor, cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t bytes) {
  auto& operation = *reinterpret_cast<Operation*>(descriptor);
  switch (attribute) {
    case CUBLASLT_MATMUL_DESC_TRANSA: return assign<std::int32_t>(operation.op_a, value, bytes);
    case CUBLASLT_MATMUL_DESC_TRANSB: return assign<std::int32_t>(operation.op_b, value, bytes);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return assign<const void*>(operation.bias, value, bytes);
    case CUBLASLT_MATMUL_DESC_EPILOGUE: {
      const cublasStatus_t status = assign<std::uint32_t>(operation.epilogue, value, bytes);
      return operation.epilogue <= CUBLASLT_EPILOGUE_RELU_BIAS ? status : unknown_attribute();
    }
    default: return unknown_attribute();
  }
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t leading) {
  return create(layout, BlasLayout{type, static_cast<std::int64_t>(rows), static_cast<std::int64_t>(columns), leading});
}
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) { return destroy<BlasLayout>(layout); }

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t descriptor,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void* value,
                                                size_t bytes) {
  auto& layout = *reinterpret_cast<BlasLayout*>(descriptor);
  switch (attribute) {
    case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT: return assign<std::int32_t>(layout.batch, value, bytes);
    case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET: return assign<std::int64_t>(layout.batch_stride, value, bytes);
    default: return unknown_attribute();
  }
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return create(preference, Preference{});
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return destroy<Preference>(preference);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t descriptor,
                                                    cublasLtMatmulPreferenceAttributes_t attribute, const void* value,
                                                    size_t bytes) {
  auto& preference = *reinterpret_cast<Preference*>(descriptor);
  switch (attribute) {
    case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES:
      return assign<std::uint64_t>(preference.workspace_bytes, value, bytes);
    case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK:
      return assign<std::uint32_t>(preference.reduction_schemes, value, bytes);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES:
      return assign<std::uint32_t>(preference.alignment[0], value, bytes);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES:
      return assign<std::uint32_t>(preference.alignment[1], value, bytes);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES:
      return assign<std::uint32_t>(preference.alignment[2], value, bytes);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES:
      return assign<std::uint32_t>(preference.alignment[3], value, bytes);
    default: return unknown_attribute();
  }
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t descriptor, int most,
                                              cublasLtMatmulHeuristicResult_t results[], int* count) {
  if (most <= 0) return refuse(CUBLAS_STATUS_INVALID_VALUE, "no algorithm is asked for");
  *count = 0;
  const BlasProblem problem = problem_of(operation, {a, b, c, d});
  if (const cublasStatus_t status = check_for_lt(problem, handle->device->card); status != CUBLAS_STATUS_SUCCESS)
    return status;
  const auto& preference = *reinterpret_cast<const Preference*>(descriptor);
  const auto& known = preference.alignment;
  for (const Algorithm& algorithm : kAlgorithms) {
    if (*count == most || algorithm.workspace_bytes > preference.workspace_bytes ||
        !can_run(algorithm, problem, {known[0], known[1], known[2], known[3]}))
      continue;
    results[(*count)++] = {.algo = {{static_cast<std::uint64_t>(algorithm.id)}},
                           .workspaceSize = algorithm.workspace_bytes,
                           .state = CUBLAS_STATUS_SUCCESS,
                           .wavesCount = 1};
  }
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoConfigGetAttribute(const cublasLtMatmulAlgo_t* algorithm,
                                                    cublasLtMatmulAlgoConfigAttributes_t attribute, void* value,
                                                    size_t bytes, size_t* written) {
  if (attribute != CUBLASLT_ALGO_CONFIG_ID) return unknown_attribute();
  if (bytes != sizeof(std::int32_t)) return refuse(CUBLAS_STATUS_INVALID_VALUE, "an attribute has the wrong size");
  std::memcpy(value, &algorithm_of(algorithm)->id, bytes);
  if (written != nullptr) *written = bytes;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void* alpha, const void* a,
                              cublasLtMatrixLayout_t a_layout, const void* b, cublasLtMatrixLayout_t b_layout,
                              const void* beta, const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* chosen, void* workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
  const BlasProblem problem = problem_of(operation, {a_layout, b_layout, c_layout, d_layout});
  if (const cublasStatus_t status = check_for_lt(problem, handle->device->card); status != CUBLAS_STATUS_SUCCESS)
    return status;
  const Algorithm* algorithm = algorithm_of(chosen);
  if (algorithm == nullptr) return refuse(CUBLAS_STATUS_INVALID_VALUE, "the heuristic gave no such algorithm");
  if (workspace_bytes < algorithm->workspace_bytes || !is_aligned(workspace, 256)) {
    return refuse(CUBLAS_STATUS_INVALID_VALUE, "the workspace is too small or misaligned");
  }
  const auto address = [](const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
  if (!can_run(*algorithm, problem, {address(a), address(b), address(c), address(d)})) {
    return refuse(CUBLAS_STATUS_NOT_SUPPORTED, "an operand is less aligned than the heuristic was told");
  }
  if (problem.has_bias && (bias_of(operation) == nullptr || !is_aligned(bias_of(operation), 16))) {
    return refuse(CUBLAS_STATUS_INVALID_VALUE, "the epilogue's bias is missing or misaligned");
  }
  return queue_product(
      handle->device, stream, problem, {alpha, a, b, beta, c, d, bias_of(operation)},
      {.rank = algorithm->rank, .workspace = workspace, .workspace_bytes = algorithm->workspace_bytes});
}

const Symbols& gpubench::virtual_gpu::cublaslt_symbols() {
  static const Symbols symbols = {
      GPUBENCH_SYMBOL(cublasLtCreate),
      GPUBENCH_SYMBOL(cublasLtDestroy),
      GPUBENCH_SYMBOL(cublasLtGetVersion),
      GPUBENCH_SYMBOL(cublasLtGetStatusName),
      GPUBENCH_SYMBOL(cublasLtMatmulDescCreate),
      GPUBENCH_SYMBOL(cublasLtMatmulDescDestroy),
      GPUBENCH_SYMBOL(cublasLtMatmulDescSetAttribute),
      GPUBENCH_SYMBOL(cublasLtMatrixLayoutCreate),
      GPUBENCH_SYMBOL(cublasLtMatrixLayoutDestroy),
      GPUBENCH_SYMBOL(cublasLtMatrixLayoutSetAttribute),
      GPUBENCH_SYMBOL(cublasLtMatmulPreferenceCreate),
      GPUBENCH_SYMBOL(cublasLtMatmulPreferenceDestroy),
      GPUBENCH_SYMBOL(cublasLtMatmulPreferenceSetAttribute),
      GPUBENCH_SYMBOL(cublasLtMatmulAlgoGetHeuristic),
      GPUBENCH_SYMBOL(cublasLtMatmulAlgoConfigGetAttribute),
      GPUBENCH_SYMBOL(cublasLtMatmul),
  };
  return symbols;
}
