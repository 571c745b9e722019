#include "backend/cuda/collectives.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "backend/cuda/peer.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::cuda {
namespace {

using Status = NcclApi::Status;

// For a program that ends with collectives under way. They have ended long before, unless a member is gone.
constexpr std::chrono::seconds kLeavingGrace{2};

std::string_view advice_for(Status status) {
  switch (status) {
    case Status::cuda_error:
      return "check that the cards have free memory and that this NCCL was built for them, then try "
             "NCCL_P2P_DISABLE=1";
    case Status::remote_error: return "another rank has ended, or the network to it has failed";
    default:
      return "try NCCL_P2P_DISABLE=1, and if that helps, turn off the IOMMU or ACS; a container needs more shared "
             "memory (--shm-size=1g)";
  }
}

// These releases make a memory pool for each communicator, and have no other way. Maxwell and some vGPUs have no pools.
void require_memory_pools(const NcclApi& api) {
  if (api.version() < 22300 || api.version() >= 23100) return;
  int supported = 0;
  check(cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported, current_device()),
        "cudaDeviceGetAttribute");
  if (supported != 0) return;
  throw Unsupported(
      fmt::format("NCCL {} needs CUDA's memory pools, which this card lacks; install NCCL 2.32 or newer "
                  "(GPUBENCH_TOOLCHAIN=conda scripts/build does)",
                  api.version_name()));
}

}  // namespace

Nccl::Nccl(const Platform& platform, const DeviceInfo& card) : api_(platform) {
  require_memory_pools(api_);
  const std::optional<int> toolkit = api_.cuda_major();
  if (!toolkit) return;
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "cudaDriverGetVersion");
  const std::string problem = nccl_problem(*toolkit, card.compute_capability, driver);
  if (!problem.empty()) throw Unsupported(problem);
}

void Nccl::keep(NcclApi::Comm communicator, const Team& team) {
  communicator_ = communicator;
  global_ranks_ = team.global_ranks();
}

// ncclCommDestroy would wait for the other members, which may be gone or at other work.
void Nccl::discard() {
  if (communicator_ != nullptr) api_.ncclCommAbort(std::exchange(communicator_, nullptr));
}

std::int64_t Collectives::reserved_bytes(const DeviceInfo& card) const {
  const std::int64_t in_all = std::min<std::int64_t>(1 << 30, card.memory_bytes / 16);
  return nccl_.connects(team_) ? in_all / 4 : in_all;
}

// A member may have been started anew, or in another team since, so the old one serves only if all still have it.
void Collectives::connect() {
  if (connected_) return;
  const std::vector<std::string> kept = gather(nccl_.connects(team_) ? "kept" : "none");
  if (std::ranges::count(kept, "kept") != team_.size()) {
    nccl_.discard();
    NcclApi::UniqueId id{};
    if (team_.rank() == 0) require(api_.ncclGetUniqueId(&id), "ncclGetUniqueId");
    gather({id.data(), id.size()}).front().copy(id.data(), id.size());
    NcclApi::Comm made = nullptr;
    require(api_.ncclCommInitRank(&made, team_.size(), id, team_.rank()), "ncclCommInitRank");
    nccl_.keep(made, team_);
  }
  connected_ = true;
}

std::vector<std::string> Collectives::gather(const std::string& mine) {
  streams_.settle();  // Or an error in what is under way would go unseen while the others wait for it.
  return team_.gather(mine);
}

void Collectives::all_reduce(std::span<const Part> parts, bool mean, cudaStream_t stream) {
  watch(std::nullopt);
  const auto reduction = mean ? NcclApi::Reduction::mean : NcclApi::Reduction::sum;
  require(api_.ncclGroupStart(), "ncclGroupStart");
  Status queued = Status::success;
  for (const Part& part : parts) {
    queued = api_.ncclAllReduce(part.x, part.out, part.elements, part.type, reduction, nccl_.communicator(), stream);
    if (queued != Status::success) break;
  }
  const Status ended = api_.ncclGroupEnd();
  require(queued != Status::success ? queued : ended, "ncclAllReduce");
}

void Collectives::broadcast(void* data, std::size_t bytes, int from, cudaStream_t stream) {
  watch(std::nullopt);
  require(api_.ncclBroadcast(data, data, bytes, NcclApi::Type::bytes, from, nccl_.communicator(), stream),
          "ncclBroadcast");
}

void Collectives::send(const void* x, std::size_t bytes, int to, cudaStream_t stream) {
  watch(Route{team_.rank(), to});
  require(api_.ncclSend(x, bytes, NcclApi::Type::bytes, to, nccl_.communicator(), stream), "ncclSend");
}

void Collectives::receive(void* out, std::size_t bytes, int from, cudaStream_t stream) {
  watch(Route{from, team_.rank()});
  require(api_.ncclRecv(out, bytes, NcclApi::Type::bytes, from, nccl_.communicator(), stream), "ncclRecv");
}

void Collectives::leave() noexcept {
  if (!broken_ && streams_.is_watched()) {
    const auto deadline = std::chrono::steady_clock::now() + kLeavingGrace;
    try {
      streams_.watch([deadline] {
        if (std::chrono::steady_clock::now() > deadline) throw TeamBroken("the collectives did not end");
      });
      streams_.settle();
    } catch (const std::runtime_error&) {
      broken_ = true;
    }
  }
  streams_.watch(nullptr);
  if (broken_) nccl_.discard();
}

void Collectives::watch(std::optional<Route> route) {
  only_route_ = !streams_.is_watched() || only_route_ == route ? route : std::nullopt;
  streams_.watch([this] { require_no_error(); });
}

void Collectives::require_no_error() {
  Status state = Status::success;
  require(api_.ncclCommGetAsyncError(nccl_.communicator(), &state), "ncclCommGetAsyncError");
  require(state, "NCCL");
}

void Collectives::require(Status status, std::string_view call) {
  if (status == Status::success) return;
  broken_ = true;
  // The library's own text ends with advice on its logs.
  const std::string_view text = api_.ncclGetErrorString(status), last = api_.ncclGetLastError(nccl_.communicator());
  const std::string_view detail = last.substr(0, last.find('\n'));
  throw TeamBroken(fmt::format("{} failed {}: {}{}{}; {}; NCCL_DEBUG=INFO tells more", call, parties(),
                               text.substr(0, text.find(" (")), detail.empty() ? "" : ": ", detail,
                               advice_for(status)));
}

std::string Collectives::parties() const {
  if (only_route_) {
    return fmt::format("on the link from {} to {}", team_.name_of(only_route_->from), team_.name_of(only_route_->to));
  }
  if (team_.size() == 2) return fmt::format("between {} and {}", team_.name_of(0), team_.name_of(1));
  return fmt::format("on {}, in a team of {}", team_.name_of(team_.rank()), team_.size());
}

}  // namespace gpubench::cuda
