#include "tests/virtual_gpu/nccl_meeting.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <system_error>

namespace gpubench::virtual_gpu {

// It starts as zeros. The messages follow it in the file, which is sparse.
struct Meeting::Room {
  struct Slot {
    sem_t bell;
    std::atomic<bool> claimed, present;
    RankInfo info;
  };
  struct Mailbox {
    std::atomic<bool> full;
    std::size_t bytes;
  };
  std::array<Slot, kMostRanks> slots;
  std::array<std::array<Mailbox, kMostRanks>, kMostRanks> mailboxes;  // [from][to]

  static Room* in(int file) {
    void* const mapping = mmap(nullptr, sizeof(Room), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapping == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "no meeting has this id");
    return static_cast<Room*>(mapping);
  }
};

namespace {

constexpr std::chrono::milliseconds kBrief{20};

std::map<std::string, int> announced;  // Files that stay open so that others can find them.

off_t message_offset(int from, int to) { return off_t{1 + from * Meeting::kMostRanks + to} << 32; }

void require(bool succeeded, const char* what) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), what);
}

}  // namespace

std::string Meeting::announce() {
  const int file = memfd_create("virtual-nccl", MFD_CLOEXEC);
  require(ftruncate(file, sizeof(Room)) == 0, "cannot make shared memory");
  Room* const room = Room::in(file);
  for (Room::Slot& slot : room->slots) sem_init(&slot.bell, 1, 0);
  munmap(room, sizeof(Room));
  return announced.emplace(fmt::format("/proc/{}/fd/{}", getpid(), file), file).first->first;
}

Meeting::Meeting(const std::string& address, int rank, RankInfo as)
    : rank_(rank), file_(open(address.c_str(), O_RDWR | O_CLOEXEC)), room_(Room::in(file_)) {
  Room::Slot& slot = room_->slots.at(rank);
  if (slot.claimed.exchange(true)) {
    munmap(room_, sizeof(Room));
    close(file_);
    throw std::system_error(EEXIST, std::generic_category(), "another process has this rank");
  }
  slot.info = as;
  slot.present = true;
  for (int other = 0; other < kMostRanks; ++other) wake(other);
  for (int other = 0; other < as.ranks;) {
    if (wait_briefly([&] { return room_->slots[other].present.load(); })) ++other;
  }
  if (const auto ours = announced.extract(address)) close(ours.mapped());
}

Meeting::~Meeting() {
  munmap(room_, sizeof(Room));
  close(file_);
}

Meeting::RankInfo Meeting::info(int rank) const { return room_->slots.at(rank).info; }

void Meeting::post(int to, const std::string& message) {
  require(pwrite(file_, message.data(), message.size(), message_offset(rank_, to)) == std::ssize(message),
          "cannot write to shared memory");
  Room::Mailbox& mailbox = room_->mailboxes[rank_][to];
  mailbox.bytes = message.size();
  mailbox.full = true;
  wake(to);
}

bool Meeting::has_mail(int from) const { return room_->mailboxes[from][rank_].full; }

std::string Meeting::take(int from) {
  Room::Mailbox& mailbox = room_->mailboxes[from][rank_];
  std::string message(mailbox.bytes, '\0');
  require(pread(file_, message.data(), message.size(), message_offset(from, rank_)) == std::ssize(message),
          "cannot read from shared memory");
  mailbox.full = false;
  wake(from);
  return message;
}

bool Meeting::was_taken(int to) const { return !room_->mailboxes[rank_][to].full; }

bool Meeting::wait_briefly(const std::function<bool()>& condition) {
  const std::int64_t until =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch() + kBrief).count();
  const timespec deadline{until / std::nano::den, until % std::nano::den};
  while (!condition()) {
    if (sem_timedwait(&room_->slots[rank_].bell, &deadline) != 0) return false;
  }
  return true;
}

void Meeting::wake(int rank) { sem_post(&room_->slots[rank].bell); }

}  // namespace gpubench::virtual_gpu
