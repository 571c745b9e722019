#include "plan/plan_wording.hpp"

#include <fmt/format.h>

#include <cmath>

#include "cards/advice.hpp"
#include "io/text.hpp"

namespace gpubench::plan {
namespace {

constexpr double kHostWatts = 150;  // About what a processor, a board and disks draw under load.
constexpr double kTight = 0.97;     // A desktop on the same card would take the rest.

std::string held_models(const Question& question, const Merit& merit) {
  const std::size_t all = question.models.size();
  if (all == 1) return question.models.front().name;
  if (merit.fitting == all) return all == 2 ? "both models" : fmt::format("all {} models", all);
  return fmt::format("{} of the {} models", merit.fitting, all);
}

std::string with_costs(const RigPlan& rig) {
  std::vector<std::string> costs;
  if (rig.price) costs.push_back(price_text(*rig.price));
  if (rig.watts) costs.push_back(fmt::format("{:g} W", *rig.watts));
  return costs.empty() ? rig.rig.short_name() : fmt::format("{} ({})", rig.rig.short_name(), io::joined(costs));
}

}  // namespace

std::string price_text(double price) { return fmt::format("{:.{}f}", price, price == std::round(price) ? 0 : 2); }

std::string summary_of(const Question& question, const Plan& plan) {
  const char* within = question.budget || question.max_watts ? " within the limits" : "";
  const std::string any = question.models.size() == 1 ? question.models.front().name : "any of the models";
  if (!plan.best) {
    if (plan.considered == 0 && !question.search) return "No rig is known to be within the limits.";
    return fmt::format("No rig{} holds {} at {} tokens of context.", within, any, question.context);
  }
  const RigPlan& best = plan.rigs[*plan.best];
  const std::string held = held_models(question, best.merit);
  const bool alone = plan.rigs.size() == 1 && !question.search;
  if (best.merit.fitting == 0) {
    return alone
               ? fmt::format("{} does not hold {}: experts have to stay in host memory.", with_costs(best), any)
               : fmt::format("No rig{} holds {}. Best with experts in host memory: {}.", within, any, with_costs(best));
  }
  if (alone) return fmt::format("{} holds {}.", with_costs(best), held);
  if (plan.peers == 1) return fmt::format("Best: {}, the only rig{} that holds {}.", with_costs(best), within, held);
  if (best.merit.decode == 0)
    return fmt::format("{} rigs{} hold {}, but no speed is known for them.", plan.peers, within, held);
  const bool unknown = std::ranges::any_of(plan.rigs, [&](const RigPlan& it) {
    return it.merit.within_limits && it.merit.fitting == best.merit.fitting && it.merit.decode == 0;
  });
  std::string summary = fmt::format("Best: {}, the fastest{} of {} rigs{} that hold {}.", with_costs(best),
                                    unknown ? " known" : "", plan.peers, within, held);
  if (plan.best_value && plan.best_value != plan.best)
    summary += fmt::format(" Most for the money: {}.", with_costs(plan.rigs[*plan.best_value]));
  return summary;
}

std::vector<Caution> cautions_of(const Question& question, const RigPlan& rig) {
  std::vector<Caution> cautions;
  const auto add = [&](bool applies, std::string text) {
    if (applies) cautions.push_back({std::move(text), rig.rig.short_name()});
  };
  add(rig.over_budget, "over budget");
  add(rig.over_watts, "over the power limit");
  add(question.budget && !rig.price, "no price given");
  add(question.max_watts && !rig.watts, "power not known");
  add(question.max_watts && rig.watts && !rig.over_watts && *rig.watts + kHostWatts > *question.max_watts &&
          !rig.rig.boards.front().card->shares_memory(),
      fmt::format("under {} W left for the host", kHostWatts));
  double room = 0;
  for (const cards::Rig::Board& board : rig.rig.boards) room += board.card->gpus_per_board * board.usable_bytes();
  for (std::size_t i = 0; i < rig.runs.size(); ++i) {
    const cards::Placement& placement = rig.runs[i].placement;
    add(placement.fits() && placement.memory_bytes > kTight * room,
        fmt::format("{} only just fits", question.models[i].name));
    add(rig.runs[i].shorter_context > 0,
        fmt::format("{} fits at {} tokens", question.models[i].name, rig.runs[i].shorter_context));
  }
  const auto other_vendor = [&](const cards::Rig::Board& it) {
    return it.card->vendor != rig.rig.boards.front().card->vendor;
  };
  add(std::ranges::any_of(rig.rig.boards, other_vendor), "two vendors, which needs Vulkan");
  for (const cards::Rig::Board& board : rig.rig.boards) {
    for (std::string& text : cards::cautions_of(*board.card))
      cautions.push_back({std::move(text), cards::short_id(*board.card)});
  }
  return cautions;
}

std::vector<std::string> assumptions_of(const Question& question, const cards::ModelSize& model) {
  std::vector<std::string> assumptions = model.assumptions;
  if (model.trained_context > 0 && question.context > model.trained_context)
    assumptions.push_back(fmt::format("it works past the {} tokens that it is made for", model.trained_context));
  return assumptions;
}

}  // namespace gpubench::plan
