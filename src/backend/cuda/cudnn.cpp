#include "backend/cuda/cudnn.hpp"

#include <fmt/format.h>

#include <utility>

#include "backend/cuda/conv_graph.hpp"
#include "backend/cuda/setup_problems.hpp"
#include "backend/nvidia/libraries.hpp"
#include "gpubench/errors.hpp"
#include "graph/describe.hpp"

namespace gpubench::cuda {
namespace {

// Every release of cuDNN 9, for CUDA 12 and for 13, has the same file name.
void require_suitable(const CudnnApi& api, const DeviceInfo& card) {
  const auto toolkit = static_cast<int>(api.cudnnGetCudartVersion());
  const std::string found = fmt::format("cuDNN {} for CUDA {}", api.version_name(), toolkit / 1000);
  if (card.compute_capability < 75 && (api.cudnnGetVersion() >= 91100 || toolkit >= 13000)) {
    throw Unsupported(
        fmt::format("{} does not run on compute capability {}; install cuDNN 9.10 for CUDA 12 "
                    "(GPUBENCH_TOOLCHAIN=conda scripts/build does)",
                    found, capability_name(card.compute_capability)));
  }
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "cudaDriverGetVersion");
  if (toolkit / 1000 > driver / 1000) {
    throw Unsupported(
        fmt::format("{} needs a newer driver than this one, which runs CUDA {}; install cuDNN for CUDA {}", found,
                    cuda_version_name(driver), driver / 1000));
  }
}

// cuDNN opens these by name when an engine first needs them, and aborts the process if it cannot find cuBLASLt. It
// does not search the folders that we do, but it is given a library that is already loaded.
void load_companions(const Platform& platform, const CudnnApi& api) {
  const std::size_t major = api.cudnnGetCudartVersion() / 1000;
  nvidia::open_library(platform, fmt::format("libcublasLt.so.{}", major));
  const std::optional<SharedLibrary> nvrtc = nvidia::open_library(platform, fmt::format("libnvrtc.so.{}", major));
  if (!nvrtc) return;
  // NVRTC in turn opens this one by name, and a toolkit's copy does not look in its own folder.
  const auto get_version = reinterpret_cast<int (*)(int*, int*)>(nvrtc->symbol("nvrtcVersion"));
  int release = 0, update = 0;
  if (get_version != nullptr && get_version(&release, &update) == 0) {
    nvidia::open_library(platform, fmt::format("libnvrtc-builtins.so.{}.{}", release, update));
  }
}

}  // namespace

Cudnn::Cudnn(const Platform& platform, const DeviceInfo& card, cudaStream_t stream) : api_(platform) {
  require_suitable(api_, card);
  load_companions(platform, api_);
  try {
    cudnnHandle_t handle = nullptr;
    api_.check(api_.cudnnCreate(&handle), "cudnnCreate");
    handle_.reset(handle, api_.cudnnDestroy);
    api_.check(api_.cudnnSetStream(handle, stream), "cudnnSetStream");
  } catch (const PlanRefused& refusal) {
    throw Unsupported(
        fmt::format("cuDNN {} did not start: {}; check that the card has free memory and that all of "
                    "cuDNN's libraries come from one release",
                    api_.version_name(), refusal.what()));
  }
}

const std::vector<ConvPlan>& Cudnn::plans(const Graph& graph, const Conv& op, int most) {
  std::string key = fmt::format("{} {}", graph::signature(graph, op), most);
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  return known_.emplace(std::move(key), plan_convolution(api_, handle_.get(), graph, op, most)).first->second;
}

void Cudnn::execute(const ConvPlan& plan, const Conv& op, const Bindings& at) const {
  std::vector<std::int64_t> uids;
  std::vector<void*> pointers;
  for (const auto& [uid, tensor] : conv_operands(op)) {
    uids.push_back(uid);
    pointers.push_back(at.address(tensor));
  }
  Descriptor operands(api_, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  operands.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, uids)
      .set_array(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, std::ssize(pointers),
                 static_cast<const void*>(pointers.data()))
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, static_cast<void*>(at.workspace))
      .finalize();
  api_.check(api_.cudnnBackendExecute(handle_.get(), plan.plan.raw(), operands.raw()), "cudnnBackendExecute");
}

}  // namespace gpubench::cuda
