#include "system/mpi.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <numeric>
#include <set>
#include <thread>

#include "gpubench/errors.hpp"
#include "system/system_files.hpp"

namespace gpubench::system {
namespace {

constexpr const char* kSoname = "libmpi.so.40";

std::optional<int> variable(const char* name) {
  const char* text = std::getenv(name);
  const std::optional<std::int64_t> number = leading_integer(text != nullptr ? text : "");
  return number ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

// Open MPI 5 says where its own library is, which need not be the one that the system would find.
SharedLibrary open_mpi(const Platform& platform) {
  const char* folder = std::getenv("OMPI_LIBDIR_LOC");
  std::optional<SharedLibrary> library;
  if (folder != nullptr && folder[0] == '/') library = platform.open_library(fmt::format("{}/{}", folder, kSoname));
  if (!library) library = platform.open_library(kSoname);
  if (library) return *library;
  throw std::runtime_error(
      fmt::format("this is an MPI rank, but Open MPI's {} was not found; put its folder in LD_LIBRARY_PATH", kSoname));
}

mpi::Api load_api(const SharedLibrary& library) {
  const auto find = [&](const char* name) {
    if (void* symbol = library.symbol(name)) return symbol;
    throw std::runtime_error(fmt::format("{} is not Open MPI's library: it lacks {}", library.path, name));
  };
  mpi::Api api;
#define GPUBENCH_MPI_LOAD(name, ...) api.name = reinterpret_cast<decltype(api.name)>(find(#name));
  GPUBENCH_MPI_CALLS(GPUBENCH_MPI_LOAD)
#undef GPUBENCH_MPI_LOAD
#define GPUBENCH_MPI_LOAD(Type, name, macro) api.mpi_##name = static_cast<mpi::Type>(find("ompi_mpi_" #name));
  GPUBENCH_MPI_HANDLES(GPUBENCH_MPI_LOAD)
#undef GPUBENCH_MPI_LOAD
  return api;
}

}  // namespace

std::optional<Launcher> find_launcher() {
  if (const std::optional<int> ranks = variable("OMPI_COMM_WORLD_SIZE")) {
    return Launcher{variable("OMPI_COMM_WORLD_RANK").value_or(0), *ranks,
                    variable("OMPI_COMM_WORLD_LOCAL_SIZE").value_or(1)};
  }
  // SLURM_NTASKS is no sign: the batch script has it too.
  if (const int tasks = variable("SLURM_STEP_NUM_TASKS").value_or(1); tasks > 1) {
    const int hosts = std::max(variable("SLURM_STEP_NUM_NODES").value_or(1), 1);
    if (const std::optional<int> rank = variable("PMIX_RANK"))
      return Launcher{*rank, tasks, (tasks + hosts - 1) / hosts};
    throw BadInput(fmt::format(
        "srun started {} tasks that Open MPI cannot join; use `srun --mpi=pmix`, Open MPI's mpirun, or one task",
        tasks));
  }
  for (const char* name : {"PMI_SIZE", "MV2_COMM_WORLD_SIZE"}) {
    if (variable(name).value_or(1) <= 1) continue;
    throw BadInput(fmt::format("another MPI's launcher started these ranks ({} is set); use Open MPI's mpirun", name));
  }
  return std::nullopt;
}

Mpi::Mpi(const Platform& platform, const Launcher& launcher) : api_(load_api(open_mpi(platform))) {
  int threading = 0;
  check(api_.MPI_Init_thread(nullptr, nullptr, mpi::kThreadMultiple, &threading));
  check(api_.MPI_Comm_set_errhandler(everyone(), api_.mpi_errors_return));
  int rank = 0;
  check(api_.MPI_Comm_rank(everyone(), &rank));
  if (size_of(everyone()) != launcher.ranks || rank != launcher.rank) {
    throw std::runtime_error(fmt::format(
        "{} ranks were started, but Open MPI {} joined {}; put the folder of the launcher's own {} first in "
        "LD_LIBRARY_PATH",
        launcher.ranks, version(), size_of(everyone()), kSoname));
  }
  if (threading < mpi::kThreadMultiple) throw std::runtime_error("this Open MPI was built without MPI_THREAD_MULTIPLE");
}

void Mpi::check(int code) const {
  if (code == mpi::kSuccess) return;
  std::array<char, mpi::kMaxText> text{};
  int length = 0;
  api_.MPI_Error_string(code, text.data(), &length);
  throw TeamBroken(fmt::format("MPI failed with {}", text.data()));
}

bool Mpi::has_ended(mpi::Request& request) const {
  int ended = 0;
  check(api_.MPI_Test(&request, &ended, nullptr));
  return ended != 0;
}

// "Open MPI v4.1.4, package: ..." goes on to name whoever built it.
std::string Mpi::version() const {
  std::array<char, mpi::kMaxText> text{};
  int length = 0;
  api_.MPI_Get_library_version(text.data(), &length);
  const std::string all = text.data();
  const std::string first = all.substr(0, all.find(','));
  return first.substr(first.find('v') + 1);
}

int Mpi::size_of(mpi::Comm comm) const {
  int size = 0;
  check(api_.MPI_Comm_size(comm, &size));
  return size;
}

mpi::Comm Mpi::this_host() const {
  mpi::Comm host = nullptr;
  check(api_.MPI_Comm_split_type(everyone(), mpi::kCommTypeShared, 0, api_.mpi_info_null, &host));
  return host;
}

mpi::Comm Mpi::subset(const std::vector<int>& ranks) const {
  mpi::Group all = nullptr;
  mpi::Group some = nullptr;
  mpi::Comm comm = nullptr;
  check(api_.MPI_Comm_group(everyone(), &all));
  check(api_.MPI_Group_incl(all, static_cast<int>(ranks.size()), ranks.data(), &some));
  check(api_.MPI_Comm_create_group(everyone(), some, 0, &comm));
  check(api_.MPI_Group_free(&some));
  check(api_.MPI_Group_free(&all));
  check(api_.MPI_Comm_set_errhandler(comm, api_.mpi_errors_return));
  return comm;
}

std::vector<std::string> Mpi::gather(mpi::Comm among, const std::string& mine) const {
  using namespace std::chrono_literals;
  // With its final zero none is empty, so nobody leaves the second call before the last sleeper has woken.
  const int size = static_cast<int>(mine.size()) + 1;
  std::vector<int> sizes(static_cast<std::size_t>(size_of(among)));
  mpi::Request request = nullptr;
  check(api_.MPI_Iallgather(&size, sizeof size, api_.mpi_byte, sizes.data(), sizeof size, api_.mpi_byte, among,
                            &request));
  for (const auto start = std::chrono::steady_clock::now(); !has_ended(request);) {
    if (std::chrono::steady_clock::now() - start > 1ms) std::this_thread::sleep_for(200us);
  }
  std::vector<int> offsets(sizes.size());
  std::exclusive_scan(sizes.begin(), sizes.end(), offsets.begin(), 0);
  std::string bytes(static_cast<std::size_t>(offsets.back()) + static_cast<std::size_t>(sizes.back()), '\0');
  check(api_.MPI_Allgatherv(mine.c_str(), size, api_.mpi_byte, bytes.data(), sizes.data(), offsets.data(),
                            api_.mpi_byte, among));
  std::vector<std::string> all;
  all.reserve(sizes.size());
  for (std::size_t rank = 0; rank < sizes.size(); ++rank) all.push_back(bytes.substr(offsets[rank], sizes[rank] - 1));
  return all;
}

void Mpi::abort(int status) const {
  api_.MPI_Abort(everyone(), status);
  _exit(status);
}

void Mailbox::send(int to, std::string bytes) {
  Message& message = outgoing_.emplace_back(Message{to, std::move(bytes)});
  const mpi::Api& api = mpi_.api();
  if (api.MPI_Isend(message.bytes.data(), static_cast<int>(message.bytes.size()), api.mpi_byte, to, tag_,
                    mpi_.everyone(), &message.request) != mpi::kSuccess)
    outgoing_.pop_back();
}

bool Mailbox::start_receiving() {
  const mpi::Api& api = mpi_.api();
  mpi::Envelope envelope;
  int found = 0;
  int size = 0;
  // A probe that finds nothing is what lets new messages in.
  for (int probe = 0; probe < 2 && found == 0; ++probe)
    mpi_.check(api.MPI_Iprobe(mpi::kAnySource, tag_, mpi_.everyone(), &found, &envelope));
  if (found == 0) return false;
  mpi_.check(api.MPI_Get_count(&envelope, api.mpi_byte, &size));
  Message& message =
      incoming_.emplace_back(Message{envelope.source, std::string(static_cast<std::size_t>(size), '\0')});
  mpi_.check(
      api.MPI_Irecv(message.bytes.data(), size, api.mpi_byte, message.rank, tag_, mpi_.everyone(), &message.request));
  return true;
}

// A message that failed is emptied.
bool Mailbox::is_settled(Message& message) const {
  try {
    return mpi_.has_ended(message.request);
  } catch (const TeamBroken&) {
    message.bytes.clear();
    return true;
  }
}

std::vector<Mailbox::Message> Mailbox::collect() {
  outgoing_.remove_if([&](Message& message) { return is_settled(message); });
  while (start_receiving()) {
  }
  std::vector<Message> arrived;
  std::set<int> held_up;
  for (auto message = incoming_.begin(); message != incoming_.end();) {
    if (held_up.contains(message->rank) || !is_settled(*message)) {
      held_up.insert(message++->rank);
      continue;
    }
    if (!message->bytes.empty()) arrived.push_back(std::move(*message));
    message = incoming_.erase(message);
  }
  return arrived;
}

}  // namespace gpubench::system
