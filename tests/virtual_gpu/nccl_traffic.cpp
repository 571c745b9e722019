#include "tests/virtual_gpu/nccl_traffic.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "tests/virtual_gpu/arithmetic.hpp"

namespace gpubench::virtual_gpu {
namespace {

using Kind = NcclCall::Kind;
using Errand = NcclGroup::Errand;

constexpr double kLaneBytesPerSecond = 0.4e9;

std::string description_of(const NcclCall& call) {
  const std::string data = fmt::format("{} of type {}", call.count, static_cast<int>(call.type));
  if (call.kind == Kind::all_reduce) return fmt::format("{} of {}; ", call.mean ? "mean" : "sum", data);
  return fmt::format("{} of {}; ", call.kind == Kind::broadcast ? "broadcast" : "transfer", data);
}

// Each link's captures are numbered, so that graphs from different captures do not match.
void add_errand(std::vector<Errand>& errands, const std::vector<NcclCall>& calls, int from, int to, int own_rank,
                std::int64_t* captures) {
  Errand errand{.peer = from == own_rank ? to : from};
  for (std::size_t index = 0; index < calls.size(); ++index) {
    if (!calls[index].carries(from, to, own_rank)) continue;
    errand.description += description_of(calls[index]);
    errand.calls.push_back(index);
  }
  if (errand.calls.empty()) return;
  errand.description += captures != nullptr ? fmt::format("from capture {}", ++*captures) : "not captured";
  errands.push_back(std::move(errand));
}

double rounded(double value, cudaDataType type) {
  double stored = 0;
  store(&stored, type, 0, value);
  return load(&stored, type, 0);
}

// As in a ring, each share of the elements starts at another rank, and every partial sum is rounded. For a mean, each
// term is first multiplied by the rounded reciprocal.
void reduce(const NcclCall& call, const std::vector<std::string>& by_rank) {
  const std::size_t ranks = by_rank.size();
  const double factor = call.mean ? rounded(1.0 / ranks, call.type) : 1;
  for (std::size_t i = 0; i < call.count; ++i) {
    double sum = 0;
    for (std::size_t turn = 0; turn < ranks; ++turn) {
      const double term = load(by_rank[(i * ranks / call.count + turn) % ranks].data(), call.type, i);
      sum = rounded(sum + (call.mean ? rounded(term * factor, call.type) : term), call.type);
    }
    store(call.out, call.type, i, sum);
  }
}

}  // namespace

std::size_t NcclCall::bytes() const { return count * bytes_of(type); }

bool NcclCall::carries(int from, int to, int own_rank) const {
  switch (kind) {
    case Kind::all_reduce: return true;
    case Kind::broadcast: return from == peer;
    case Kind::send: return from == own_rank && to == peer;
    case Kind::receive: return from == peer && to == own_rank;
  }
  return false;
}

Traffic::Traffic(Device& device, const std::string& address, int rank, int ranks)
    : device_(device), rank_(rank), ranks_(ranks), meeting_(address, rank, {ranks, device.card.pci_index}) {}

// A rank also posts to itself, which spares collectives a special case.
NcclGroup Traffic::plan(std::vector<NcclCall> calls, bool captured) {
  NcclGroup group{std::move(calls)};
  for (int peer = 0; peer < ranks_; ++peer) {
    add_errand(group.outgoing, group.calls, rank_, peer, rank_, captured ? &captures_to_[peer] : nullptr);
    add_errand(group.incoming, group.calls, peer, rank_, rank_, captured ? &captures_from_[peer] : nullptr);
  }
  return group;
}

// Each process has a clock of its own, so waiting for another rank takes no virtual time.
double Traffic::seconds_for(const NcclGroup& group) const {
  int lanes = device_.card.link_width();
  for (const auto* errands : {&group.outgoing, &group.incoming}) {
    for (const Errand& errand : *errands) lanes = std::min(lanes, card_of(errand.peer).link_width());
  }
  double bytes = 0;
  for (const NcclCall& call : group.calls) bytes += call.bytes();
  return kLaunchSeconds + bytes / (kLaneBytesPerSecond * lanes);
}

void Traffic::run(const NcclGroup& group) {
  if (aborted_) return;
  const auto is_allocated = [&](const NcclCall& call) {
    return (call.x == nullptr || device_.memory.holds(call.x, call.bytes())) &&
           (call.out == nullptr || device_.memory.holds(call.out, call.bytes()));
  };
  if (!std::ranges::all_of(group.calls, is_allocated)) {
    return device_.fail(cudaErrorIllegalAddress, "a collective's memory was freed before it ran");
  }
  if (stage_ == Stage::posting) {
    for (const Errand& errand : group.outgoing) post(group, errand);
    stage_ = Stage::receiving;
  }
  if (stage_ == Stage::receiving) {
    wait_for([&] {
      return std::ranges::all_of(group.incoming, [&](const Errand& errand) { return meeting_.has_mail(errand.peer); });
    });
    receive(group);
    stage_ = Stage::leaving;
  }
  wait_for([&] {
    return !lost_ &&
           std::ranges::all_of(group.outgoing, [&](const Errand& errand) { return meeting_.was_taken(errand.peer); });
  });
  stage_ = Stage::posting;
}

void Traffic::post(const NcclGroup& group, const Errand& errand) {
  const std::int64_t earlier = sent_to_[errand.peer]++;
  const auto suffers = [&](Fault fault) {
    return errand.peer != rank_ && device_.card.link_has(fault, card_of(errand.peer), earlier);
  };
  if (suffers(Fault::link_error)) error_ = fmt::format("the connection to rank {} was reset", errand.peer);
  if (suffers(Fault::link_error) || suffers(Fault::hung_link)) {
    lost_ = true;
    return;
  }
  std::string message = errand.description + '\n';
  for (const std::size_t index : errand.calls) {
    const NcclCall& call = group.calls[index];
    const std::size_t start = message.size();
    device_.memory.open(call.x, call.bytes());
    message.append(static_cast<const char*>(call.x), call.bytes());
    // One bit, in the exponent of any real type.
    if (suffers(Fault::corrupt_link)) message[start + std::min(call.bytes() / 3 | 7, call.bytes() - 1)] ^= 0x40;
  }
  meeting_.post(errand.peer, message);
}

void Traffic::receive(const NcclGroup& group) {
  std::vector<std::vector<std::string>> arrived(group.calls.size());  // For each call, by sender.
  for (const Errand& errand : group.incoming) {
    const std::string message = meeting_.take(errand.peer);
    std::size_t at = message.find('\n') + 1;
    if (const std::string theirs = message.substr(0, at - 1); theirs != errand.description) {
      error_ =
          fmt::format("rank {} issued [{}] where rank {} issued [{}]", errand.peer, theirs, rank_, errand.description);
      misused_ = true;
      return complain(error_);
    }
    for (const std::size_t index : errand.calls) {
      arrived[index].push_back(message.substr(at, group.calls[index].bytes()));
      at += group.calls[index].bytes();
    }
  }
  for (std::size_t index = 0; index < group.calls.size(); ++index) {
    const NcclCall& call = group.calls[index];
    if (arrived[index].empty()) continue;
    device_.memory.open(call.out, call.bytes());
    if (call.kind == Kind::all_reduce) {
      reduce(call, arrived[index]);
    } else {
      std::memcpy(call.out, arrived[index].front().data(), call.bytes());
    }
  }
}

void Traffic::wait_for(const std::function<bool()>& condition) {
  if (!meeting_.wait_briefly([&] { return error_.empty() && condition(); })) throw Stalled{};
}

const Card& Traffic::card_of(int rank) const { return machine().devices.at(meeting_.info(rank).card).card; }

}  // namespace gpubench::virtual_gpu
