// Rank 0's side of an MPI job: it hands out the cases, and calls the roll. A rank cannot be replaced, so one that dies,
// hangs or faults ends the job.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "runner/rank.hpp"
#include "runner/runner.hpp"

namespace gpubench::runner {

class MpiRunner final : public Runner {
 public:
  MpiRunner(Rank& self, RunOptions options);
  ~MpiRunner() override;

  std::vector<Result> run(const Task& task, const Progress& progress) override;
  void rest() override;
  bool broken() const override { return broken_; }

  // Dismisses the ranks and returns the status, or if they cannot all be reached, ends the job with it.
  int end_job(int status);

 private:
  struct RankState {
    double heard_s = 0;
    int call = 0, answer = 0;  // The last that it was sent, and the last that it answered.
    bool waiting = false, signalled = false;
    std::vector<io::Json> work;  // For its next call.
  };

  void start_call();
  void hand_over(int rank, io::Json message);
  // What the ranks' threads have said in the next tick.
  std::vector<std::pair<int, io::Json>> listen();
  bool in_trouble();
  void open_devices();
  std::string follow(const Task& task, Watchdog& seats, const Progress& progress);
  std::vector<int> absent_ranks(double silence_s);
  std::string cause_of_end(const Task& task, const Watchdog& seats, std::string fault);

  Rank& self_;
  RunOptions options_;
  std::vector<RankState> ranks_;
  AwakeClock clock_;
  double patience_s_ = kOpenTimeoutS;  // With a rank that does not answer.
  double called_s_ = 0;
  int calls_ = 0;
  bool opened_ = false, resting_ = false, broken_ = false, given_up_on_ = false;
};

}  // namespace gpubench::runner
