// Where the processes of a virtual NCCL communicator meet: shared memory with a mailbox for each ordered pair of ranks.
// It has no name in any folder, so it goes with the last process, however that ends.
#pragma once

#include <functional>
#include <string>

namespace gpubench::virtual_gpu {

class Meeting {
 public:
  static constexpr int kMostRanks = 8;

  struct RankInfo {
    int ranks = 0;  // How many it expects.
    int card = 0;   // In PCI order.
  };

  // The address of a new one. It holds until this process has attended, or has ended.
  static std::string announce();

  // Returns once all have come. Throws std::system_error for a wrong address or a rank that is taken.
  Meeting(const std::string& address, int rank, RankInfo as);
  Meeting(const Meeting&) = delete;
  Meeting& operator=(const Meeting&) = delete;
  ~Meeting();

  RankInfo info(int rank) const;

  // A mailbox holds one message at a time.
  void post(int to, const std::string& message);
  bool has_mail(int from) const;
  std::string take(int from);
  bool was_taken(int to) const;

  // Sleeps until the others have made it true, or for a few milliseconds.
  bool wait_briefly(const std::function<bool()>& condition);

 private:
  struct Room;

  void wake(int rank);

  int rank_;
  int file_;
  Room* room_ = nullptr;
};

}  // namespace gpubench::virtual_gpu
