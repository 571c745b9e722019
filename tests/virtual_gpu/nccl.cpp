// NCCL with one card in each process: its functions, and the rules for calling them.
#include <fmt/core.h>
#include <nccl.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <optional>
#include <set>
#include <system_error>
#include <utility>

#include "tests/virtual_gpu/library.hpp"
#include "tests/virtual_gpu/nccl_traffic.hpp"
#include "tests/virtual_gpu/runtime_call.hpp"

using namespace gpubench::virtual_gpu;
using Kind = NcclCall::Kind;

struct ncclComm {
  Device* device = nullptr;
  std::shared_ptr<Traffic> traffic;  // Queued work and graphs hold it too.
  void* buffers = nullptr;
  cudaEvent_t last_launch = nullptr;
  std::set<std::pair<Kind, int>> routes;  // Each is set up when it is first used.
};

namespace {

constexpr int kVersion = NCCL_VERSION(2, 28, 9);  // Whichever the header is.
constexpr std::size_t kBufferBytes = 64 << 10;

struct OpenGroup {
  int depth = 0;
  std::vector<NcclCall> calls;
  ncclComm_t comm = nullptr;
  cudaStream_t stream = nullptr;
};

thread_local OpenGroup open_group;
std::set<ncclComm_t> living;
std::string last_error;

ncclResult_t fail(ncclResult_t status, std::string why) {
  last_error = std::move(why);
  return status;
}

ncclResult_t misuse(ncclResult_t status, const std::string& why) { return fail(refuse(status, why), why); }

ncclResult_t cuda_failure(cudaError_t error) {
  return fail(ncclUnhandledCudaError, fmt::format("Cuda failure '{}'", cudaGetErrorString(error)));
}

ncclResult_t not_living() { return misuse(ncclInvalidArgument, "the communicator was never made, or has been freed"); }

std::optional<cudaDataType> data_type(ncclDataType_t type) {
  switch (type) {
    case ncclInt8:
    case ncclUint8: return CUDA_R_8I;
    case ncclFloat16: return CUDA_R_16F;
    case ncclBfloat16: return CUDA_R_16BF;
    case ncclFloat32: return CUDA_R_32F;
    case ncclFloat64: return CUDA_R_64F;
    default: return std::nullopt;
  }
}

// The environment comes before the configuration file.
bool is_turned_off(const std::string& setting) {
  if (const char* value = std::getenv(setting.c_str())) return std::strcmp(value, "0") == 0;
  const char* path = std::getenv("NCCL_CONF_FILE");
  std::ifstream file(path != nullptr ? path : "");
  for (std::string line; std::getline(file, line);) {
    if (line == setting + "=0") return true;
  }
  return false;
}

ncclResult_t check_setup() {
  for (const std::string setting : {"NCCL_COMM_BLOCKING", "NCCL_GRAPH_MIXING_SUPPORT"}) {
    if (is_turned_off(setting)) return misuse(ncclInvalidUsage, setting + "=0 has rules of its own, and no double");
  }
  int device = 0, has_memory_pools = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&has_memory_pools, cudaDevAttrMemoryPoolsSupported, device);
  if (has_memory_pools != 0) return ncclSuccess;
  return fail(ncclUnhandledCudaError, "Cuda failure 'operation not supported'");
}

ncclResult_t check_members(const Traffic& traffic) {
  std::set<int> cards;
  for (int rank = 0; rank < traffic.ranks(); ++rank) {
    const Meeting::RankInfo info = traffic.meeting().info(rank);
    if (info.ranks != traffic.ranks()) return misuse(ncclInvalidUsage, "the ranks disagree on how many they are");
    if (!cards.insert(info.card).second) return misuse(ncclInvalidUsage, "two ranks are on one card");
  }
  return ncclSuccess;
}

ncclResult_t launch(ncclComm& comm, std::vector<NcclCall> calls, cudaStream_t handle) {
  const cudaError_t error = stream_call(handle, [&](Stream& stream) {
    const bool captured = stream.capture != nullptr;
    for (const NcclCall& call : calls) {
      if (captured && !comm.routes.contains({call.kind, call.peer})) {
        stream.capture->invalid = true;
        return refuse(cudaErrorStreamCaptureUnsupported, "NCCL allocates for a new route during a capture");
      }
      comm.routes.insert({call.kind, call.peer});
    }
    const NcclGroup group = comm.traffic->plan(std::move(calls), captured);
    // A communicator's work runs in the order of its calls, on whichever streams.
    if (!captured) cudaStreamWaitEvent(handle, comm.last_launch, 0);
    stream.enqueue({[traffic = comm.traffic, group] { traffic->run(group); }, comm.traffic->seconds_for(group)});
    return captured ? cudaSuccess : cudaEventRecord(comm.last_launch, handle);
  });
  return error == cudaSuccess ? ncclSuccess : cuda_failure(error);
}

ncclResult_t check_memory(const Memory& memory, const NcclCall& call, int rank) {
  const bool reads = call.kind != Kind::receive && (call.kind != Kind::broadcast || call.peer == rank);
  if ((reads && !memory.holds(call.x, call.bytes())) ||
      (call.kind != Kind::send && !memory.holds(call.out, call.bytes()))) {
    return misuse(ncclInvalidArgument, "a collective's data is not within an allocation on its card");
  }
  const std::ptrdiff_t apart = reinterpret_cast<std::intptr_t>(call.x) - reinterpret_cast<std::intptr_t>(call.out);
  if (apart != 0 && std::cmp_less(std::abs(apart), call.bytes())) {
    return misuse(ncclInvalidArgument, "a collective's input and output overlap without being the same");
  }
  return ncclSuccess;
}

ncclResult_t issue(NcclCall call, ncclDataType_t type, ncclComm_t comm, cudaStream_t stream) {
  const std::scoped_lock lock(machine().mutex);
  if (!living.contains(comm)) return not_living();
  if (&machine().current() != comm->device) return misuse(ncclInvalidUsage, "the communicator is another card's");
  if (call.peer < 0 || call.peer >= comm->traffic->ranks()) return misuse(ncclInvalidArgument, "there is no such rank");
  const std::optional<cudaDataType> element = data_type(type);
  if (!element || (call.kind == Kind::all_reduce && element == CUDA_R_8I)) {
    return misuse(ncclInvalidArgument, "this type has no double");
  }
  call.type = *element;
  if (call.count == 0) return ncclSuccess;
  if (const ncclResult_t status = check_memory(comm->device->memory, call, comm->traffic->rank())) return status;
  if (call.kind == Kind::broadcast && call.peer != comm->traffic->rank()) call.x = nullptr;
  if (open_group.depth == 0) return launch(*comm, {call}, stream);

  if (!open_group.calls.empty() && (comm != open_group.comm || stream != open_group.stream)) {
    return misuse(ncclInvalidUsage, "a group with several communicators or streams has no double");
  }
  open_group.calls.push_back(call);
  open_group.comm = comm;
  open_group.stream = stream;
  return ncclSuccess;
}

}  // namespace

ncclResult_t ncclGetVersion(int* version) {
  *version = kVersion;
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t result) {
  switch (result) {
    case ncclSuccess: return "no error";
    case ncclUnhandledCudaError: return "unhandled cuda error (run with NCCL_DEBUG=INFO for details)";
    case ncclSystemError: return "unhandled system error (run with NCCL_DEBUG=INFO for details)";
    case ncclInvalidArgument: return "invalid argument (run with NCCL_DEBUG=WARN for details)";
    case ncclInvalidUsage: return "invalid usage (run with NCCL_DEBUG=WARN for details)";
    default: return "unknown result code";
  }
}

const char* ncclGetLastError(ncclComm_t /*comm*/) { return last_error.c_str(); }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  *id = {};
  Meeting::announce().copy(id->internal, sizeof id->internal - 1);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank) {
  if (rank < 0 || rank >= ranks || ranks > Meeting::kMostRanks)
    return misuse(ncclInvalidArgument, "there is no such rank");
  if (open_group.depth > 0) return misuse(ncclInvalidUsage, "a communicator is made within a group");
  if (const ncclResult_t status = check_setup()) return status;
  if (std::getenv("NCCL_DEBUG") != nullptr) {  // On standard output, as the real one.
    fmt::print("NCCL version {}, virtual\n", kVersion);
    std::fflush(stdout);
  }
  auto made = std::make_unique<ncclComm>();
  if (const cudaError_t error = cudaMalloc(&made->buffers, kBufferBytes); error != cudaSuccess) {
    return cuda_failure(error);
  }
  made->device = &machine().current();
  ncclResult_t status = ncclSuccess;
  try {
    made->traffic = std::make_shared<Traffic>(
        *made->device, std::string(id.internal, strnlen(id.internal, sizeof id.internal)), rank, ranks);
    status = check_members(*made->traffic);
  } catch (const std::system_error& failure) {
    status = misuse(ncclSystemError, failure.what());
  }
  if (status != ncclSuccess) {
    cudaFree(made->buffers);
    return status;
  }
  cudaEventCreateWithFlags(&made->last_launch, cudaEventDisableTiming);
  *comm = *living.insert(made.release()).first;
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* error) {
  if (!living.contains(comm)) return not_living();
  const Traffic& traffic = *comm->traffic;
  *error = traffic.error().empty() ? ncclSuccess
                                   : fail(traffic.was_misused() ? ncclInvalidUsage : ncclSystemError, traffic.error());
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  const std::scoped_lock lock(machine().mutex);
  if (!living.contains(comm)) return not_living();
  comm->traffic->abort();
  machine().wait_for(*comm->device);
  if (comm->traffic.use_count() > 1) {
    return misuse(ncclInvalidUsage, "a CUDA graph holds the communicator, so freeing it would wait for ever");
  }
  cudaEventDestroy(comm->last_launch);
  comm->device->memory.release(comm->buffers);
  living.erase(comm);
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() {
  ++open_group.depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  if (open_group.depth == 0) return misuse(ncclInvalidUsage, "no group was started");
  if (--open_group.depth > 0 || open_group.calls.empty()) return ncclSuccess;
  OpenGroup ended = std::exchange(open_group, {});
  return living.contains(ended.comm) ? launch(*ended.comm, std::move(ended.calls), ended.stream) : not_living();
}

ncclResult_t ncclAllReduce(const void* x, void* out, size_t count, ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream) {
  if (op != ncclSum && op != ncclAvg) return misuse(ncclInvalidArgument, "this reduction has no double");
  return issue({.kind = Kind::all_reduce, .x = x, .out = out, .count = count, .mean = op == ncclAvg}, type, comm,
               stream);
}

ncclResult_t ncclBroadcast(const void* x, void* out, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                           cudaStream_t stream) {
  return issue({.kind = Kind::broadcast, .x = x, .out = out, .count = count, .peer = root}, type, comm, stream);
}

ncclResult_t ncclSend(const void* x, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return issue({.kind = Kind::send, .x = x, .count = count, .peer = peer}, type, comm, stream);
}

ncclResult_t ncclRecv(void* out, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, cudaStream_t stream) {
  return issue({.kind = Kind::receive, .out = out, .count = count, .peer = peer}, type, comm, stream);
}

const Symbols& gpubench::virtual_gpu::nccl_symbols() {
  static const Symbols symbols = {
      GPUBENCH_SYMBOL(ncclGetVersion),  GPUBENCH_SYMBOL(ncclGetErrorString), GPUBENCH_SYMBOL(ncclGetLastError),
      GPUBENCH_SYMBOL(ncclGetUniqueId), GPUBENCH_SYMBOL(ncclCommInitRank),   GPUBENCH_SYMBOL(ncclCommGetAsyncError),
      GPUBENCH_SYMBOL(ncclCommAbort),   GPUBENCH_SYMBOL(ncclGroupStart),     GPUBENCH_SYMBOL(ncclGroupEnd),
      GPUBENCH_SYMBOL(ncclAllReduce),   GPUBENCH_SYMBOL(ncclBroadcast),      GPUBENCH_SYMBOL(ncclSend),
      GPUBENCH_SYMBOL(ncclRecv)};
  return symbols;
}
