#include "process/worker.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <system_error>

#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "system/affinity.hpp"

namespace gpubench::process {
namespace {

constexpr int kChannelDescriptor = 3;
constexpr int kExitGraceS = 5;

// Runs between fork and exec, so it makes only system calls.
[[noreturn]] void become_worker(int socket, pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  std::signal(SIGINT, SIG_IGN);  // The terminal sends Ctrl-C to both, and the parent decides.
  dup2(socket, kChannelDescriptor);
  fcntl(kChannelDescriptor, F_SETFD, 0);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  execl("/proc/self/exe", "gpubench", "worker", nullptr);
  _exit(127);
}

Failure failure_of(std::optional<int> status) {
  if (!status) return {Cause::error, "the worker stopped answering"};
  if (WIFEXITED(*status))
    return {Cause::error, fmt::format("the worker ended early, with status {}", WEXITSTATUS(*status))};
  const int signal = WTERMSIG(*status);
  if (signal == SIGKILL)
    return {Cause::error, "the worker was killed (signal 9), most likely because the host ran out of memory"};
  constexpr std::array kCrashes = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
  return {std::ranges::count(kCrashes, signal) > 0 ? Cause::fault : Cause::error,
          fmt::format("the worker crashed with signal {} ({})", signal, strsignal(signal))};
}

}  // namespace

Worker::Worker() {
  auto [ours, theirs] = Channel::pair();
  channel_ = std::move(ours);
  const timeval timeout{.tv_sec = kExitGraceS};  // A stopped worker reads nothing.
  setsockopt(descriptor(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  const pid_t parent = getpid();
  const system::OpenMpPlaces binding;
  id_ = fork();
  if (id_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a worker");
  if (id_ == 0) {
    binding.unbind();
    become_worker(theirs.descriptor(), parent);
  }
  io::log_debug(fmt::format("worker {} started", id_));
}

Worker::Worker(const std::function<void(Channel)>& serve) {
  auto [ours, theirs] = Channel::pair();
  channel_ = std::move(ours);
  thread_ = std::jthread(serve, std::move(theirs));
}

Worker::~Worker() {
  channel_ = Channel();
  if (!io::interrupted()) wait_for_exit();
  kill();
}

std::vector<Reply> Worker::poll(double seconds) {
  if (failure_) return {*failure_};
  std::vector<Reply> replies;
  for (auto bytes = channel_.receive(seconds); bytes; bytes = channel_.receive(0))
    replies.push_back(deserialize<Reply>(std::move(*bytes)));
  if (!channel_.closed()) return replies;
  replies.emplace_back(failure_.emplace(failure_of(wait_for_exit())));
  kill();
  return replies;
}

void Worker::kill() {
  if (id_ == 0) return;
  ::kill(id_, SIGKILL);
  // A process stuck in the driver cannot be reaped, and must not hold back the results.
  if (!wait_for_exit()) io::log_warning(fmt::format("worker process {} was killed, but has not ended", id_));
  id_ = 0;
}

std::optional<int> Worker::wait_for_exit() {
  constexpr int kPausesPerS = 500;
  for (int pauses = kExitGraceS * kPausesPerS; id_ != 0 && pauses > 0; --pauses) {
    if (int status = 0; waitpid(id_, &status, WNOHANG) != 0) {
      id_ = 0;
      return status;
    }
    usleep(1'000'000 / kPausesPerS);
  }
  return std::nullopt;
}

Channel channel_to_parent() {
  if (struct stat status{}; fstat(kChannelDescriptor, &status) != 0 || !S_ISSOCK(status.st_mode))
    throw BadInput("'worker' is for gpubench's own use");
  fcntl(kChannelDescriptor, F_SETFD, FD_CLOEXEC);
  prctl(PR_SET_NAME, "gpubench");  // Or it would be listed as "exe".
  // If memory runs out, the kernel should take this process and not the one that holds the results.
  if (const io::Descriptor score(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)); score)
    io::write_all(score.get(), "1000");
  return Channel(io::Descriptor(kChannelDescriptor));
}

}  // namespace gpubench::process
