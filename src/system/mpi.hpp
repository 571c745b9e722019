// Open MPI, opened at run time. Any thread may call it, and a call that fails throws TeamBroken.
#pragma once

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "gpubench/platform.hpp"
#include "system/mpi_api.hpp"

namespace gpubench::system {

// What the launcher that started this process says.
struct Launcher {
  int rank = 0, ranks = 1;
  int ranks_on_host = 1;
};

// Nothing for an ordinary run. Throws BadInput if this is one of several ranks that Open MPI cannot join.
std::optional<Launcher> find_launcher();

class Mpi {
 public:
  // Returns once every rank has come this far. Throws std::runtime_error if there is no library that fits the launcher.
  Mpi(const Platform& platform, const Launcher& launcher);

  const mpi::Api& api() const { return api_; }
  void check(int code) const;
  // Moves it along, too.
  bool has_ended(mpi::Request& request) const;

  std::string version() const;  // "4.1.4"
  mpi::Comm everyone() const { return api_.mpi_comm_world; }
  mpi::Comm this_host() const;
  // Only those ranks call this.
  mpi::Comm subset(const std::vector<int>& ranks) const;
  // As Team::gather. A rank that has to wait long sleeps.
  std::vector<std::string> gather(mpi::Comm among, const std::string& mine) const;

  void finalize() const { api_.MPI_Finalize(); }
  // Has the launcher end every rank.
  [[noreturn]] void abort(int status) const;

 private:
  int size_of(mpi::Comm comm) const;

  mpi::Api api_;
};

// Messages with one tag between any ranks. No call waits, whatever has become of the other rank.
class Mailbox {
 public:
  struct Message {
    int rank = 0;
    std::string bytes;
    mpi::Request request = nullptr;
  };

  Mailbox(const Mpi& mpi, int tag) : mpi_(mpi), tag_(tag) {}

  // What cannot be delivered is dropped: the silence tells.
  void send(int to, std::string bytes);
  // All that have come, each sender's in order. It also moves along those that were sent.
  std::vector<Message> collect();

 private:
  bool start_receiving();
  bool is_settled(Message& message) const;

  const Mpi& mpi_;
  int tag_;
  std::list<Message> outgoing_, incoming_;
};

}  // namespace gpubench::system
