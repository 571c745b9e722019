#include "tests/virtual_gpu/teams/forked_team.hpp"

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <numeric>

#include "tests/virtual_gpu/machine.hpp"
#include "tests/virtual_gpu/platform.hpp"

namespace gpubench::virtual_gpu {
namespace {

constexpr unsigned kPatienceS = 60;

struct Table {
  struct Note {
    std::size_t size;
    std::array<char, 4096> text;
  };
  pthread_barrier_t barrier;
  std::array<Note, 8> notes;
};

class ForkedTeam final : public Team {
 public:
  ForkedTeam(Table& table, int rank, int size) : table_(table), rank_(rank), global_ranks_(size) {
    std::iota(global_ranks_.begin(), global_ranks_.end(), 0);
  }

  int rank() const override { return rank_; }
  const std::vector<int>& global_ranks() const override { return global_ranks_; }
  std::string name_of(int rank) const override { return "cuda:" + std::to_string(rank); }
  HostLink* host_link() override { return nullptr; }

  std::vector<std::string> gather(const std::string& mine) override {
    Table::Note& note = table_.notes.at(rank_);
    note.size = mine.copy(note.text.data(), note.text.size());
    pthread_barrier_wait(&table_.barrier);
    std::vector<std::string> all;
    all.reserve(global_ranks_.size());
    for (const int rank : global_ranks_) all.emplace_back(table_.notes[rank].text.data(), table_.notes[rank].size);
    pthread_barrier_wait(&table_.barrier);
    return all;
  }

 private:
  Table& table_;
  int rank_;
  std::vector<int> global_ranks_;
};

[[noreturn]] void play(ForkedTeam team, const std::string& profile_text, const std::function<void(Team&)>& body) {
  alarm(kPatienceS);
  setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);
  install(profile_text);
  EXPECT_EQ(cudaSetDevice(team.rank()), cudaSuccess);
  SCOPED_TRACE(team.name_of(team.rank()));
  EXPECT_NO_THROW(body(team));
  std::fflush(stdout);
  _exit(::testing::Test::HasFailure() ? 1 : 0);
}

}  // namespace

void on_each_card(const std::string& profile_text, const std::function<void(Team&)>& body) {
  const auto size = static_cast<int>(parse_profile(profile_text).cards.size());
  auto* const table =
      static_cast<Table*>(mmap(nullptr, sizeof(Table), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  pthread_barrierattr_t shared;
  pthread_barrierattr_init(&shared);
  pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(&table->barrier, &shared, size);

  virtual_platform();  // Its folder is then this process's to remove.
  std::fflush(stdout);
  std::vector<pid_t> children;
  for (int rank = 0; rank < size; ++rank) {
    if (children.emplace_back(fork()) == 0) play({*table, rank, size}, profile_text, body);
  }
  for (int rank = 0; rank < size; ++rank) {
    int status = -1;
    waitpid(children[rank], &status, 0);
    EXPECT_EQ(status, 0) << "rank " << rank << " of " << profile_text;
  }
  munmap(table, sizeof(Table));
}

}  // namespace gpubench::virtual_gpu
