#include "tools/child.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <system_error>

#include "io/files.hpp"
#include "io/text.hpp"
#include "io/units.hpp"
#include "system/affinity.hpp"
#include "system/system_files.hpp"
#include "tools/output.hpp"

namespace gpubench::tools {
namespace {

namespace fs = std::filesystem;

constexpr int kPollMs = 20;

struct Pipe {
  io::Descriptor reader, writer;

  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot open a pipe");
    reader = io::Descriptor(ends[0]);
    writer = io::Descriptor(ends[1]);
  }
};

// Runs between fork and exec, so it makes only system calls. If it fails, errno goes down `failure`.
[[noreturn]] void become_program(char* const* argv, const char* folder, const std::array<Pipe, 2>& streams,
                                 int failure) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const int ignored : {SIGINT, SIGPIPE, SIGXFSZ}) std::signal(ignored, SIG_DFL);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  fcntl(STDIN_FILENO, F_SETFD, 0);
  dup2(streams[0].writer.get(), STDOUT_FILENO);
  dup2(streams[1].writer.get(), STDERR_FILENO);
  if (*folder == '\0' || chdir(folder) == 0) execvp(argv[0], argv);
  const int cause = errno;
  io::write_all(failure, {reinterpret_cast<const char*>(&cause), sizeof cause});
  _exit(127);
}

std::vector<pid_t> own_children() {
  std::vector<pid_t> children;
  for (const fs::path& entry : system::folder_entries("/proc")) {
    const std::optional<std::int64_t> id = system::leading_integer(entry.filename());
    if (id && system::leading_integer(system::field_of(system::file_text(entry / "status"), "PPid")) == getpid())
      children.push_back(static_cast<pid_t>(*id));
  }
  return children;
}

// While one of these lives, the process outlives its own parent, and orphans among its descendants become its children.
// So it can end those that have left the group too, as `timeout` and daemons do.
class Custody {
 public:
  Custody() {
    prctl(PR_GET_PDEATHSIG, &death_signal_);
    prctl(PR_SET_PDEATHSIG, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
  }
  Custody(const Custody&) = delete;
  Custody& operator=(const Custody&) = delete;

  ~Custody() {
    constexpr int kPauses = 1000, kPauseUs = 3000;  // A process that is stuck in the driver never ends.
    if (group > 0) kill(-group, SIGKILL);
    for (int pauses = 0; pauses < kPauses;) {
      const pid_t reaped = waitpid(-1, nullptr, WNOHANG);
      if (reaped < 0) break;
      if (reaped > 0) continue;
      for (const pid_t child : own_children()) kill(child, SIGKILL);
      usleep(kPauseUs);
      ++pauses;
    }
    prctl(PR_SET_PDEATHSIG, death_signal_);
  }

  pid_t group = 0;

 private:
  int death_signal_ = 0;
};

// Waits that long for something to read. False if nothing came.
bool read_some(std::array<Pipe, 2>& streams, ChildOutput& output, int milliseconds) {
  std::array<pollfd, 2> waiting = {
      {{.fd = streams[0].reader.get(), .events = POLLIN}, {.fd = streams[1].reader.get(), .events = POLLIN}}};
  if (poll(waiting.data(), waiting.size(), milliseconds) <= 0) return false;
  for (std::size_t i = 0; i < waiting.size(); ++i) {
    if (waiting[i].revents == 0) continue;
    std::array<char, 1 << 16> block{};
    const ssize_t count = read(waiting[i].fd, block.data(), block.size());
    if (count > 0) (i == 0 ? output.out : output.err).append(block.data(), static_cast<std::size_t>(count));
    if (count == 0) streams[i].reader = io::Descriptor();
  }
  return true;
}

bool is_too_long(const ChildOutput& output) { return output.out.size() + output.err.size() > kMaxOutputBytes; }

// Leaves it unreaped, so that its id stays that of its group.
std::optional<std::string> ending_of(pid_t child) {
  siginfo_t ending{};
  if (waitid(P_PID, static_cast<id_t>(child), &ending, WEXITED | WNOHANG | WNOWAIT) != 0 || ending.si_pid == 0)
    return std::nullopt;
  if (ending.si_code != CLD_EXITED)
    return fmt::format("was ended by signal {} ({})", ending.si_status, strsignal(ending.si_status));
  return ending.si_status == 0 ? "" : fmt::format("exited with status {}", ending.si_status);
}

void watch(pid_t child, std::array<Pipe, 2>& streams, ChildOutput& output,
           const std::function<std::string(const ChildOutput&)>& why_stop) {
  const auto start = std::chrono::steady_clock::now();
  while (!output.stopped && !is_too_long(output)) {
    read_some(streams, output, streams[0].reader || streams[1].reader ? kPollMs : 2);
    output.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    const std::optional<std::string> ending = ending_of(child);
    output.problem = ending ? *ending : why_stop(output);
    if (ending) return;
    output.stopped = !output.problem.empty();
  }
}

}  // namespace

std::optional<fs::path> find_program(const std::string& name, const fs::path& folder) {
  std::error_code error;
  if (has(name, "/")) {
    const fs::path path = fs::absolute(folder / name, error);
    return fs::exists(path, error) ? std::optional(path) : std::nullopt;
  }
  const char* variable = std::getenv("PATH");
  for (const std::string& place : io::split(variable != nullptr ? variable : "/usr/bin:/bin", ':')) {
    fs::path path = fs::absolute(fs::path(place) / name, error);
    if (fs::is_regular_file(path, error) && (name.ends_with(".py") || access(path.c_str(), X_OK) == 0)) return path;
  }
  return std::nullopt;
}

ChildOutput run_child(const std::vector<std::string>& words, const fs::path& folder,
                      const std::function<std::string(const ChildOutput&)>& why_stop) {
  std::vector<std::string> copies = words;
  std::vector<char*> argv;
  for (std::string& word : copies) argv.push_back(word.data());
  argv.push_back(nullptr);
  std::array<Pipe, 2> streams;
  Pipe failure;
  const system::OpenMpPlaces places;
  ChildOutput output;
  {
    Custody custody;
    custody.group = fork();
    if (custody.group < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
    if (custody.group == 0) {
      places.unbind();
      become_program(argv.data(), folder.c_str(), streams, failure.writer.get());
    }
    for (Pipe* pipe : {&streams.front(), &streams.back(), &failure}) pipe->writer = io::Descriptor();
    if (int cause = 0; read(failure.reader.get(), &cause, sizeof cause) > 0)
      return {.problem = fmt::format("could not be started: {}", std::strerror(cause)), .stopped = true};
    watch(custody.group, streams, output, why_stop);
  }
  while (!is_too_long(output) && read_some(streams, output, 0)) {
  }
  if (is_too_long(output)) {
    output.problem = fmt::format("printed more than the limit of {}", io::human_bytes(kMaxOutputBytes));
    output.stopped = true;
  }
  return output;
}

}  // namespace gpubench::tools
