#include "backend/cuda/cublaslt.hpp"

#include <fmt/format.h>

#include <utility>

#include "backend/cuda/gemm_call.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::cuda {
namespace {

constexpr std::uint64_t kMaxWorkspaceBytes = 32 << 20;  // What Hopper's and Blackwell's best kernels ask for.

std::string key_of(const GemmProblem& problem, int most) {
  std::string key = fmt::format("{} {} {} {} {} {} {} {} {} {} {}", problem.m, problem.n, problem.k, problem.batch,
                                name_of(problem.in_type), name_of(problem.out_type), static_cast<int>(problem.math),
                                problem.alpha, problem.has_add, static_cast<int>(problem.epilogue), most);
  for (const GemmProblem::Matrix& matrix : {problem.a, problem.b, problem.out}) {
    key += fmt::format(" {} {} {} {}", matrix.row_stride, matrix.batch_stride, matrix.transposed, matrix.alignment);
  }
  return key;
}

std::string name_of(const CublasLtApi& api, const cublasLtMatmulAlgo_t& algorithm, int rank, DType inputs) {
  std::int32_t id = 0;
  std::size_t written = 0;
  api.check(api.cublasLtMatmulAlgoConfigGetAttribute(&algorithm, CUBLASLT_ALGO_CONFIG_ID, &id, sizeof id, &written),
            "cublasLtMatmulAlgoConfigGetAttribute");
  return fmt::format("cuBLASLt choice {} (algorithm {}{})", rank + 1, id,
                     inputs == DType::f8 ? ", without fast accumulation" : "");
}

// Before Volta, cuBLASLt has few algorithms for 16-bit and 8-bit types.
std::optional<ClassicGemm> open_classic(const Platform& platform, const DeviceInfo& card) {
  if (card.compute_capability >= 70) return std::nullopt;
  try {
    return ClassicGemm(platform);
  } catch (const Unsupported&) {
    return std::nullopt;
  }
}

}  // namespace

CublasLt::CublasLt(const Platform& platform, const DeviceInfo& card)
    : api_(platform), classic_(open_classic(platform, card)) {
  cublasLtHandle_t handle = nullptr;
  api_.check(api_.cublasLtCreate(&handle), "cublasLtCreate");
  handle_.reset(handle, api_.cublasLtDestroy);
}

const std::vector<GemmAlgorithm>& CublasLt::algorithms(const GemmProblem& problem, int most) {
  std::string key = key_of(problem, most);
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  std::vector<GemmAlgorithm> list = from_heuristic(problem, most);
  if (classic_ && ClassicGemm::covers(problem)) {
    if (most > 1 && std::ssize(list) == most) list.pop_back();
    if (std::ssize(list) < most) list.push_back(classic_->algorithm(problem));
  }
  return known_.emplace(std::move(key), std::move(list)).first->second;
}

std::vector<GemmAlgorithm> CublasLt::from_heuristic(const GemmProblem& problem, int most) const {
  const GemmCall call(problem);
  const GemmDescriptors layouts(api_, call, kMaxWorkspaceBytes);
  std::vector<cublasLtMatmulHeuristicResult_t> results(most);
  int count = 0;
  const cublasStatus_t found = api_.cublasLtMatmulAlgoGetHeuristic(
      handle_.get(), layouts.operation.get(), layouts.first.get(), layouts.second.get(), layouts.result.get(),
      layouts.result.get(), layouts.preference.get(), most, results.data(), &count);
  if (found == CUBLAS_STATUS_NOT_SUPPORTED || found == CUBLAS_STATUS_ARCH_MISMATCH) return {};
  api_.check(found, "cublasLtMatmulAlgoGetHeuristic");

  std::vector<GemmAlgorithm> list;
  for (int rank = 0; rank < count; ++rank) {
    const cublasLtMatmulHeuristicResult_t& result = results[rank];
    if (result.state != CUBLAS_STATUS_SUCCESS) continue;
    auto launch = [this, call, layouts, result](const kernels::Queue& queue, const GemmPointers& at) {
      if (at.bias != nullptr) layouts.set_bias(api_, at.bias);
      const cublasStatus_t status = api_.cublasLtMatmul(
          handle_.get(), layouts.operation.get(), &call.alpha, at.b, layouts.first.get(), at.a, layouts.second.get(),
          &call.beta, at.add != nullptr ? at.add : at.out, layouts.result.get(), at.out, layouts.result.get(),
          &result.algo, result.workspaceSize > 0 ? at.workspace : nullptr, result.workspaceSize, queue.stream);
      if (status == CUBLAS_STATUS_SUCCESS) return;
      throw PlanRefused(fmt::format("cublasLtMatmul gave {}", api_.cublasLtGetStatusName(status)),
                        status == CUBLAS_STATUS_ALLOC_FAILED);
    };
    list.push_back({name_of(api_, result.algo, rank, problem.in_type), static_cast<std::int64_t>(result.workspaceSize),
                    std::move(launch)});
  }
  return list;
}

}  // namespace gpubench::cuda
