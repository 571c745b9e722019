#include "backend/cuda/cuda_backend.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "backend/common/host_memory.hpp"
#include "backend/cuda/arithmetic.hpp"
#include "backend/cuda/collectives.hpp"
#include "backend/cuda/cublaslt.hpp"
#include "backend/cuda/cuda_program.hpp"
#include "backend/cuda/cudnn.hpp"
#include "backend/cuda/survey.hpp"
#include "backend/cuda/tensor_memory.hpp"
#include "gpubench/errors.hpp"
#include "kernels/empty.hpp"

namespace gpubench::cuda {
namespace {

// For kernels that load later, CUDA graphs, and a desktop on the same card.
std::int64_t device_margin(const DeviceInfo& card) { return std::min<std::int64_t>(512 << 20, card.memory_bytes / 16); }

// One thread drives it: the one that opened it.
class CudaBackend final : public Backend {
 public:
  CudaBackend(Platform platform, int index, DeviceInfo card)
      : platform_(std::move(platform)), index_(index), card_(std::move(card)) {}

  const DeviceInfo& device() const override { return card_; }

  Layout image_layout(Precision precision) const override {
    return uses_tensor_cores(card_, storage_of(precision), math_of(precision)) ? Layout::channels_last
                                                                               : Layout::row_major;
  }

  std::int64_t available_bytes() const override {
    // There, CUDA's figure leaves out the page cache, which the kernel would give up.
    if (const auto spare = card_.integrated ? common::spare_host_bytes(platform_) : std::nullopt) return *spare;
    check(cudaSetDevice(index_), "cudaSetDevice");
    std::size_t free = 0, total = 0;
    check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
    return std::max<std::int64_t>(static_cast<std::int64_t>(free) - device_margin(card_), 0);
  }

  std::unique_ptr<Program> compile(const Graph& graph, const CompileOptions& options) override {
    check(cudaSetDevice(index_), "cudaSetDevice");
    const graph::MemoryPlan memory =
        options.separate_tensors ? plan_separate_tensors(graph) : graph::plan_memory(graph);
    const std::int64_t tensor_bytes = memory.device_bytes + (card_.integrated ? memory.host_bytes : 0);
    graph::require_memory(tensor_bytes, available_bytes());
    common::require_pinned(platform_, memory.host_bytes);

    GraphLowering context(*this, graph, options.team);
    Schedule schedule = make_schedule(context);
    std::unique_ptr<Collectives> collectives = context.take_collectives();
    // Less now, as the libraries have loaded.
    const std::int64_t available = available_bytes() - (collectives ? collectives->reserved_bytes(card_) : 0);
    const std::int64_t fixed_bytes = tensor_bytes + schedule.state_bytes();
    graph::require_memory(fixed_bytes + schedule.least_workspace_bytes(), available);
    std::int64_t workspace_bytes = schedule.fit_workspace(available - fixed_bytes);
    if (!options.excluded_plan.empty()) schedule.drop_plan(options.excluded_plan);
    if (schedule.needs_tuning() && eviction_bytes(card_) <= available - fixed_bytes) {
      workspace_bytes = std::max(workspace_bytes, eviction_bytes(card_));
    }
    return make_program(graph, card_, streams_, std::move(schedule), std::move(collectives), memory, workspace_bytes,
                        options.observer);
  }

  // Throws UnusableDevice unless the card runs our code.
  void try_a_kernel(const Installation& installation) {
    kernels::empty({streams_.main(), card_.sm_count, card_.compute_capability});
    cudaError_t status = cudaGetLastError();
    if (status == cudaSuccess) status = cudaStreamSynchronize(streams_.main());
    if (status != cudaSuccess) throw UnusableDevice(setup_problem(status, installation));
  }

 private:
  class GraphLowering final : public Lowering {
   public:
    GraphLowering(CudaBackend& backend, const Graph& graph, Team* team)
        : backend_(backend), graph_(graph), team_(team) {}
    const Graph& graph() const override { return graph_; }
    const DeviceInfo& device() const override { return backend_.card_; }
    CublasLt& cublaslt() override {
      if (!backend_.cublaslt_) backend_.cublaslt_.emplace(backend_.platform_, device());
      return *backend_.cublaslt_;
    }
    Cudnn& cudnn() override {
      if (!backend_.cudnn_) backend_.cudnn_.emplace(backend_.platform_, device(), backend_.streams_.main());
      return *backend_.cudnn_;
    }
    Collectives* collectives() override {
      if (team_ == nullptr || team_->size() == 1) return nullptr;
      if (!backend_.nccl_) backend_.nccl_.emplace(backend_.platform_, device());
      if (!collectives_) collectives_ = std::make_unique<Collectives>(*backend_.nccl_, *team_, backend_.streams_);
      return collectives_.get();
    }
    std::unique_ptr<Collectives> take_collectives() { return std::move(collectives_); }

   private:
    CudaBackend& backend_;
    const Graph& graph_;
    Team* team_;
    std::unique_ptr<Collectives> collectives_;
  };

  Platform platform_;
  int index_;
  DeviceInfo card_;
  Streams streams_;
  std::optional<CublasLt> cublaslt_;
  std::optional<Cudnn> cudnn_;
  std::optional<Nccl> nccl_;
};

}  // namespace

std::unique_ptr<Backend> open_backend(const Platform& platform, int index) {
  const Survey found = survey_cards();
  if (found.devices.empty()) throw UnusableDevice(found.problem);
  if (index < 0 || index >= std::ssize(found.devices)) {
    throw UnusableDevice(fmt::format("there is no cuda:{}: the last GPU is {}; `gpubench devices` lists them", index,
                                     found.devices.back().info.id));
  }
  const Survey::Device& gpu = found.devices[index];
  if (!gpu.problem.empty()) throw UnusableDevice(gpu.problem);

  const Installation installation = start_cuda();
  if (const cudaError_t status = cudaSetDevice(index); status != cudaSuccess) {  // This makes the context.
    cudaGetLastError();
    throw UnusableDevice(setup_problem(status, installation));
  }
  try {
    auto backend = std::make_unique<CudaBackend>(platform, index, gpu.info);
    backend->try_a_kernel(installation);
    return backend;
  } catch (const std::runtime_error& failure) {
    throw UnusableDevice(failure.what());
  }
}

}  // namespace gpubench::cuda
