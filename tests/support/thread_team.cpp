#include "tests/support/thread_team.hpp"

#include <gtest/gtest.h>

#include <condition_variable>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <numeric>
#include <set>
#include <thread>
#include <tuple>
#include <utility>

#include "gpubench/errors.hpp"

namespace gpubench::testing {
namespace {

enum class Lane : std::uint8_t { control, data };

class Mail {
 public:
  void send(Lane lane, int from, int to, std::string bytes) {
    const std::scoped_lock lock(mutex_);
    queues_[{lane, from, to}].push_back(std::move(bytes));
    changed_.notify_all();
  }

  std::string receive(Lane lane, int from, int to) {
    std::unique_lock lock(mutex_);
    std::deque<std::string>& queue = queues_[{lane, from, to}];
    const auto settled = [&] { return !queue.empty() || ended_.contains(from); };
    if (!changed_.wait_for(lock, std::chrono::minutes(2), settled) || queue.empty()) {
      throw TeamBroken("rank " + std::to_string(to) + " waited in vain for rank " + std::to_string(from));
    }
    std::string bytes = std::move(queue.front());
    queue.pop_front();
    return bytes;
  }

  void end(int rank) {
    const std::scoped_lock lock(mutex_);
    ended_.insert(rank);
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::tuple<Lane, int, int>, std::deque<std::string>> queues_;
  std::set<int> ended_;
};

std::string text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Buffers are touched as late as the contract allows, so that a missing wait shows.
class ThreadRank final : public Team, public HostLink {
 public:
  ThreadRank(Mail& mail, int rank, int size, const Tamper& tamper)
      : mail_(mail), rank_(rank), global_ranks_(size), tamper_(tamper) {
    std::iota(global_ranks_.begin(), global_ranks_.end(), 0);
  }

  int rank() const override { return rank_; }
  const std::vector<int>& global_ranks() const override { return global_ranks_; }
  std::string name_of(int rank) const override { return "rank " + std::to_string(rank); }
  std::vector<std::string> gather(const std::string& mine) override { return exchange(Lane::control, mine); }
  HostLink* host_link() override { return this; }

  void start_sum(std::span<const float> x, std::span<float> out) override {
    pending_.emplace_back([=, this] {
      const std::vector<std::string> all = exchange(Lane::data, text_of(std::as_bytes(x)));
      std::ranges::fill(out, 0.0F);
      std::vector<float> terms(out.size());
      for (const std::string& bytes : all) {
        std::memcpy(terms.data(), bytes.data(), out.size_bytes());
        for (std::size_t i = 0; i < out.size(); ++i) out[i] += terms[i];
      }
      if (tamper_) tamper_(-1, rank_, std::as_writable_bytes(out));
    });
  }

  void start_send(std::span<const std::byte> bytes, int to) override {
    pending_.emplace_back([=, this] { mail_.send(Lane::data, rank_, to, text_of(bytes)); });
  }

  void start_receive(std::span<std::byte> bytes, int from) override {
    pending_.emplace_back([=, this] {
      const std::string sent = mail_.receive(Lane::data, from, rank_);
      if (sent.size() != bytes.size()) throw TeamBroken("a transfer has another size at each end");
      std::memcpy(bytes.data(), sent.data(), bytes.size());
      if (tamper_) tamper_(from, rank_, bytes);
    });
  }

  void wait() override {
    for (const auto& work : std::exchange(pending_, {})) work();
  }

 private:
  std::vector<std::string> exchange(Lane lane, const std::string& mine) {
    for (const int other : global_ranks_) mail_.send(lane, rank_, other, mine);
    std::vector<std::string> all;
    all.reserve(global_ranks_.size());
    for (const int other : global_ranks_) all.push_back(mail_.receive(lane, other, rank_));
    return all;
  }

  Mail& mail_;
  int rank_;
  std::vector<int> global_ranks_;
  const Tamper& tamper_;
  std::vector<std::function<void()>> pending_;
};

}  // namespace

void run_as_team(int size, const std::function<void(Team&)>& body, const Tamper& tamper) {
  Mail mail;
  std::vector<std::jthread> threads;
  threads.reserve(size);
  for (int rank = 0; rank < size; ++rank) {
    threads.emplace_back([&, rank] {
      ThreadRank team(mail, rank, size, tamper);
      EXPECT_NO_THROW(body(team));
      mail.end(rank);
    });
  }
}

}  // namespace gpubench::testing
