#include "measure/consensus.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace gpubench::measure {
namespace {

// The first byte of each message. The greatest decides how a case ends, and its Cause and reason follow.
constexpr char kPresent = '0', kSkipped = '1', kFailed = '2';

using DoubleBytes = std::array<char, sizeof(double)>;

}  // namespace

std::vector<std::string> Consensus::exchange(const std::string& tagged) {
  return size() > 1 && !ended_ ? team_->gather(tagged) : std::vector{tagged};
}

void Consensus::throw_cause(const std::vector<std::string>& messages) {
  ended_ = true;
  const auto worst = std::ranges::max_element(messages, {}, [](const std::string& each) { return each.front(); });
  std::string reason = worst->substr(2);
  const auto cause = static_cast<Cause>(worst->at(1));
  if (std::ranges::count(messages, *worst) < std::ssize(messages)) {
    reason = team_->name_of(static_cast<int>(worst - messages.begin())) + ": " + reason;
  }
  if (worst->front() == kFailed) throw CaseFailed(reason, cause);
  throw Unsupported(reason, cause);
}

std::vector<std::string> Consensus::gather(const std::string& mine) {
  std::vector<std::string> messages = exchange(kPresent + mine);
  if (std::ranges::any_of(messages, [](const std::string& each) { return each.front() != kPresent; })) {
    throw_cause(messages);
  }
  for (std::string& message : messages) message.erase(0, 1);
  return messages;
}

std::vector<double> Consensus::gather(double mine) {
  auto bytes = std::bit_cast<DoubleBytes>(mine);
  std::vector<double> values;
  for (const std::string& message : gather(std::string(bytes.begin(), bytes.end()))) {
    message.copy(bytes.data(), bytes.size());
    values.push_back(std::bit_cast<double>(bytes));
  }
  return values;
}

double Consensus::max(double mine) { return std::ranges::max(gather(mine)); }

void Consensus::leave(const CaseError& error, bool failed) {
  throw_cause(exchange(std::string{failed ? kFailed : kSkipped, static_cast<char>(error.cause)} + error.what()));
}

}  // namespace gpubench::measure
