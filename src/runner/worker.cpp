#include "runner/worker.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <csignal>
#include <cstring>
#include <nlohmann/json.hpp>
#include <system_error>

#include "gpubench/errors.hpp"
#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "system/affinity.hpp"

namespace gpubench::runner {
namespace {

constexpr int kChannelDescriptor = 3;
constexpr double kPollSliceS = 0.1;
constexpr double kExitGraceS = 5;

// Runs between fork and exec, so it makes only system calls.
[[noreturn]] void become_worker(int socket, pid_t parent, char* const* argv) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  std::signal(SIGINT, SIG_IGN);  // The terminal sends Ctrl-C to both, and the parent decides.
  dup2(socket, kChannelDescriptor);
  fcntl(kChannelDescriptor, F_SETFD, 0);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  execv("/proc/self/exe", argv);
  _exit(127);
}

bool is_crash(int status) {
  constexpr std::array kSignals = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
  return WIFSIGNALED(status) && std::ranges::count(kSignals, WTERMSIG(status)) > 0;
}

std::string cause_of_exit(std::optional<int> status) {
  if (!status) return "the worker stopped answering";
  if (WIFEXITED(*status)) return fmt::format("the worker ended early, with status {}", WEXITSTATUS(*status));
  if (WTERMSIG(*status) == SIGKILL)
    return "the worker was killed (signal 9), most likely because the host ran out of memory";
  return fmt::format("the worker crashed with signal {} ({})", WTERMSIG(*status), strsignal(WTERMSIG(*status)));
}

}  // namespace

void Channel::send(const io::Json& message) {
  // MessagePack, since a path need not be UTF-8 and must arrive as it is.
  std::string bytes(sizeof(std::size_t), '\0');
  io::Json::to_msgpack(message, bytes);
  const std::size_t length = bytes.size();
  std::memcpy(bytes.data(), &length, sizeof length);
  io::write_all(socket_.get(), bytes);
}

std::optional<io::Json> Channel::receive(double seconds) {
  while (true) {
    std::size_t length = sizeof length;
    if (unread_.size() >= length) std::memcpy(&length, unread_.data(), sizeof length);
    if (unread_.size() >= length) {
      io::Json message = io::Json::from_msgpack(unread_.data() + sizeof length, unread_.data() + length);
      unread_.erase(0, length);
      return message;
    }
    pollfd readable{.fd = socket_.get(), .events = POLLIN};
    if (closed_ || ::poll(&readable, 1, static_cast<int>(std::ceil(seconds * 1000))) <= 0) return std::nullopt;
    std::array<char, 1 << 14> block{};
    const ssize_t count = read(socket_.get(), block.data(), block.size());
    closed_ = count <= 0;
    if (!closed_) unread_.append(block.data(), static_cast<std::size_t>(count));
  }
}

std::optional<io::Json> Channel::receive() {
  std::optional<io::Json> message;
  while (!message && !closed_) message = receive(60);
  return message;
}

std::array<io::Descriptor, 2> socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot start a worker");
  }
  return {io::Descriptor(ends[0]), io::Descriptor(ends[1])};
}

Worker::Worker(std::string_view task) {
  auto [ours, theirs] = socket_pair();
  const timeval patience{.tv_sec = static_cast<time_t>(kExitGraceS)};  // A stopped worker reads nothing.
  setsockopt(ours.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  channel_ = Channel(std::move(ours));
  std::array<std::string, 3> words = {"gpubench", "worker", std::string(task)};
  const std::array<char*, 4> argv = {words[0].data(), words[1].data(), words[2].data(), nullptr};
  const pid_t parent = getpid();
  const system::OpenMpPlaces places;
  id_ = fork();
  if (id_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a worker");
  if (id_ == 0) {
    places.unbind();
    become_worker(theirs.get(), parent, argv.data());
  }
  io::log_debug(fmt::format("worker {} started for {}", id_, task));
}

Worker::~Worker() {
  channel_ = Channel();
  if (id_ != 0 && (io::interrupted() || !wait_for_exit(kExitGraceS))) kill();
}

std::optional<io::Json> Worker::poll(double seconds) {
  std::optional<io::Json> message = channel_.receive(seconds);
  if (message || !channel_.closed()) return message;
  const std::optional<int> status = wait_for_exit(kExitGraceS);
  kill();
  if (io::interrupted()) throw io::Interrupted();  // A signal to the whole process group ended it.
  throw WorkerLost(cause_of_exit(status), status && is_crash(*status));
}

void Worker::await_any(const std::vector<Worker*>& workers, double seconds) {
  std::vector<pollfd> sockets;
  sockets.reserve(workers.size());
  for (const Worker* worker : workers) sockets.push_back({.fd = worker->channel_.descriptor(), .events = POLLIN});
  ::poll(sockets.data(), sockets.size(), static_cast<int>(std::ceil(seconds * 1000)));
}

io::Json Worker::receive(double timeout_s) {
  // Counting slices, not reading a clock, leaves out the time that Ctrl-Z or a suspended machine took.
  const auto slices = static_cast<std::int64_t>(std::ceil(timeout_s / kPollSliceS));
  for (std::int64_t slice = 0; slice < slices && !io::interrupted(); ++slice) {
    if (std::optional<io::Json> message = poll(timeout_s / static_cast<double>(slices))) return std::move(*message);
  }
  kill();
  if (io::interrupted()) throw io::Interrupted();
  throw WorkerLost(fmt::format("the worker made no progress for {:g} s (timeout), and was stopped", timeout_s));
}

void Worker::kill() {
  if (id_ == 0) return;
  ::kill(id_, SIGKILL);
  // A process stuck in the driver cannot be reaped, and must not hold back the results.
  if (!wait_for_exit(kExitGraceS)) io::log_warning(fmt::format("worker process {} was killed, but has not ended", id_));
  id_ = 0;
}

std::optional<int> Worker::wait_for_exit(double seconds) {
  constexpr int kPauseUs = 2000;
  for (int pauses = static_cast<int>(seconds * 1e6 / kPauseUs); id_ != 0 && pauses > 0; --pauses) {
    if (int status = 0; waitpid(id_, &status, WNOHANG) != 0) {
      id_ = 0;
      return status;
    }
    usleep(kPauseUs);
  }
  return std::nullopt;
}

Channel channel_to_parent() {
  if (struct stat status{}; fstat(kChannelDescriptor, &status) != 0 || !S_ISSOCK(status.st_mode)) {
    throw BadInput("'worker' is for gpubench's own use");
  }
  prctl(PR_SET_NAME, "gpubench");  // Or it would be listed as "exe".
  // If memory runs out, the kernel should take this process and not the one that holds the results.
  if (const io::Descriptor score(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)); score)
    io::write_all(score.get(), "1000");
  return Channel(io::Descriptor(kChannelDescriptor));
}

}  // namespace gpubench::runner
