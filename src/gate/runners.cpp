#include "gate/runners.hpp"

#include <algorithm>
#include <iterator>

namespace gpubench::gate {
namespace {

constexpr std::ptrdiff_t kEnoughBaselines = 5;

bool is_runner_tag(const std::string& tag) { return tag.starts_with("runner="); }

bool have_same_runner_tag(const results::ResultFile& a, const results::ResultFile& b) {
  const auto one = std::ranges::find_if(a.tags, is_runner_tag), other = std::ranges::find_if(b.tags, is_runner_tag);
  return one == a.tags.end() || other == b.tags.end() || *one == *other;
}

bool is_same_slot(const CardRun& a, const CardRun& b) {
  return a.device->id == b.device->id && is_same_card(*a.device, *b.device);
}

bool is_same_card_and_runner(const CardRun& a, const CardRun& b) {
  return is_same_slot(a, b) && is_same_runner(*a.file, *b.file);
}

// A card that turns up in a new host after its last run in the old one keeps its history. A set of baselines made in
// one day is that of a new runner.
bool continues(const CardRuns& earlier, const CardRuns& later) {
  const bool has_own_baselines =
      std::ssize(later) >= kEnoughBaselines && date_of(*later[0].file) == date_of(*later[kEnoughBaselines - 1].file);
  return !has_own_baselines && is_same_slot(earlier.back(), later.front()) &&
         have_same_runner_tag(*earlier.back().file, *later.front().file) &&
         earlier.back().file->started < later.front().file->started;
}

}  // namespace

bool names_its_runner(const results::ResultFile& file) { return std::ranges::any_of(file.tags, is_runner_tag); }

bool is_same_runner(const results::ResultFile& a, const results::ResultFile& b) {
  return a.host.cpu == b.host.cpu && a.host.cores == b.host.cores &&
         is_same_memory(a.host.memory_bytes, b.host.memory_bytes) && have_same_runner_tag(a, b);
}

std::vector<CardRuns> runs_by_card(const CardRuns& runs) {
  std::vector<CardRuns> in_one_host;
  for (const CardRun& run : runs) {
    const auto card = std::ranges::find_if(
        in_one_host, [&](const CardRuns& earlier) { return is_same_card_and_runner(earlier.back(), run); });
    (card != in_one_host.end() ? *card : in_one_host.emplace_back()).push_back(run);
  }
  std::vector<CardRuns> cards;
  for (const CardRuns& later : in_one_host) {
    const auto card =
        std::find_if(cards.rbegin(), cards.rend(), [&](const CardRuns& earlier) { return continues(earlier, later); });
    std::ranges::copy(later, std::back_inserter(card != cards.rend() ? *card : cards.emplace_back()));
  }
  return cards;
}

CardRuns nearest_baselines(const CardRuns& matching, const CardRun& now) {
  CardRuns in_slot;
  std::ranges::copy_if(matching, std::back_inserter(in_slot),
                       [&](const CardRun& run) { return is_same_slot(run, now); });
  const auto is_own = [&](const CardRun& run) { return is_same_runner(*run.file, *now.file); };
  const auto accepts = [&](const CardRun& run) { return is_own(run) && !run.file->accepted.empty(); };
  if (std::ranges::count_if(in_slot, is_own) >= kEnoughBaselines || std::ranges::any_of(in_slot, accepts)) {
    const results::ResultFile* newest = std::find_if(in_slot.rbegin(), in_slot.rend(), is_own)->file;
    for (CardRuns& card : runs_by_card(in_slot)) {
      if (std::ranges::count(card, newest, &CardRun::file) > 0) return std::move(card);
    }
  }
  return std::ssize(in_slot) >= kEnoughBaselines ? in_slot : matching;
}

}  // namespace gpubench::gate
