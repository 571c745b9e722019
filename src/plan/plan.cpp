#include "plan/plan.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "cards/fit.hpp"

namespace gpubench::plan {
namespace {

constexpr std::size_t kMostCards = 4;
constexpr std::size_t kMostShown = 6;
constexpr std::int64_t kShortestContext = 2048;
constexpr double kWorthACard = 1.05;  // One more card must hold another model, or give this much more speed.

// So that a search stays under about ten thousand rigs.
std::size_t most_kinds(std::size_t priced_cards) {
  return priced_cards <= 16 ? kMostCards : priced_cards <= 48 ? 2 : 1;
}

bool ranks_above(const RigPlan& a, const RigPlan& b) {
  const auto order = [](const RigPlan& it) {
    return std::tuple(it.merit, -it.price.value_or(1e18), -std::ssize(it.rig.boards));
  };
  return order(a) > order(b);
}

double value_for_money(const RigPlan& rig) { return rig.price ? rig.merit.decode / *rig.price : 0; }

class Planner {
 public:
  Planner(const Question& question, const cards::CardTable& table) : question_(question), estimator_(table) {}

  RigPlan weigh(cards::Rig rig) const {
    RigPlan plan = costed(std::move(rig));
    std::vector<double> rates;
    for (const cards::ModelSize& model : question_.models) {
      RigPlan::Run& run = plan.runs.emplace_back(RigPlan::Run{estimator_.place(plan.rig, model, question_.context)});
      run.decode = figure(plan.rig, run.placement, model, cards::Phase::decode);
      plan.merit.fitting += run.placement.fits() ? 1 : 0;
      plan.merit.running += run.placement.gpus.empty() ? 0 : 1;
      if (run.decode) rates.push_back(run.decode->value);
    }
    if (!rates.empty() && rates.size() == plan.merit.running) plan.merit.decode = cards::geometric_mean(rates);
    return plan;
  }

  // What the ranking does not need.
  void add_details(RigPlan& plan) const {
    for (std::size_t i = 0; i < plan.runs.size(); ++i) {
      RigPlan::Run& run = plan.runs[i];
      run.prefill = figure(plan.rig, run.placement, question_.models[i], cards::Phase::prefill);
      for (std::int64_t tokens = kShortestContext; !run.placement.fits(); tokens *= 2) {
        const auto context = static_cast<double>(tokens);
        if (context >= question_.context || !estimator_.place(plan.rig, question_.models[i], context).fits()) break;
        run.shorter_context = context;
      }
    }
  }

  // A computer that was named without its size has that of its price, or else the least that holds the most models.
  RigPlan weigh_named(cards::Rig rig) const {
    cards::Rig::Board& board = rig.boards.front();
    if (board.memory_gib > 0 || board.card->memory_options_gib.empty()) return weigh(std::move(rig));
    std::vector<RigPlan> sizes;
    for (const double gib : board.card->memory_options_gib) {
      board.memory_gib = gib;
      sizes.push_back(weigh(rig));
    }
    return std::ranges::max(sizes, {}, [](const RigPlan& it) {
      return std::tuple(it.price.has_value(), it.merit.within_limits, it.merit.fitting);
    });
  }

  // Every rig within the limits that runs a model and has no card to spare. Cards of two vendors are not mixed.
  std::vector<RigPlan> search() const {
    std::map<std::string, std::vector<cards::Rig::Board>> by_vendor;
    std::vector<RigPlan> found;
    for (const Price& price : question_.prices) {
      const cards::Rig::Board& board = price.rig.boards.front();
      if (price.rig.boards.size() > 1 || board.card->shares_memory()) {
        found.push_back(weigh(price.rig));
      } else {
        by_vendor[board.card->vendor].push_back(board);
      }
    }
    for (const auto& [vendor, boards] : by_vendor) add_mixtures(boards, found);
    std::erase_if(found, [](const RigPlan& it) { return !it.merit.within_limits || it.merit.running == 0; });
    return found;
  }

 private:
  RigPlan costed(cards::Rig rig) const {
    RigPlan plan{.price = price_of(rig, question_.prices), .watts = rig.watts()};
    plan.rig = std::move(rig);
    plan.over_budget = question_.budget && plan.price > question_.budget;
    plan.over_watts = question_.max_watts && plan.watts > question_.max_watts;
    // What is not known cannot be said to be within a limit.
    plan.merit.within_limits = !plan.over_budget && !plan.over_watts && (!question_.budget || plan.price) &&
                               (!question_.max_watts || plan.watts);
    return plan;
  }

  std::optional<cards::Figure> figure(const cards::Rig& rig, const cards::Placement& placement,
                                      const cards::ModelSize& model, cards::Phase phase) const {
    const cards::LlmTest test{phase, question_.depth};
    if (auto own = question_.own.measured(placement, model, test)) return own;
    std::optional<cards::Figure> known = estimator_.figure(rig, placement, model, test);
    if (known && known->basis == cards::Basis::estimated)
      question_.own.scale(*known, estimator_, placement, model, phase);
    return known;
  }

  // Smaller rigs first, so that each can be compared with those that it contains.
  void add_mixtures(const std::vector<cards::Rig::Board>& boards, std::vector<RigPlan>& found) const {
    using Choice = std::vector<std::size_t>;  // Places in `boards`, in order.
    std::map<Choice, Merit> merits;
    std::vector<Choice> queue{{}};
    for (std::size_t next = 0; next < queue.size(); ++next) {
      const Choice smaller = queue[next];
      for (std::size_t added = smaller.empty() ? 0 : smaller.back(); added < boards.size(); ++added) {
        Choice choice = smaller;
        choice.push_back(added);
        cards::Rig rig;
        std::size_t kinds = 0;
        for (const std::size_t place : choice) {
          kinds += rig.boards.empty() || rig.boards.back() != boards[place] ? 1 : 0;
          rig.boards.push_back(boards[place]);
        }
        if (kinds > most_kinds(boards.size()) || !costed(rig).merit.within_limits) continue;
        RigPlan plan = weigh(std::move(rig));
        merits[choice] = plan.merit;
        if (choice.size() < kMostCards) queue.push_back(choice);
        bool has_spare = choice.size() > 1 && std::ranges::any_of(question_.prices, [&](const Price& it) {
                           return it.rig.has_same_boards(plan.rig);
                         });
        for (std::size_t without = 0; without < choice.size() && choice.size() > 1; ++without) {
          Choice rest = choice;
          rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(without));
          Merit merit = merits[rest];
          merit.decode *= kWorthACard;
          has_spare |= merit >= plan.merit;
        }
        if (!has_spare) found.push_back(std::move(plan));
      }
    }
  }

  const Question& question_;
  cards::LlmEstimator estimator_;
};

bool is_peer(const RigPlan& rig, const RigPlan& best) {
  return rig.merit.within_limits && rig.merit.fitting == best.merit.fitting && rig.merit.running == best.merit.running;
}

const RigPlan* best_value_of(const std::vector<RigPlan>& rigs, const RigPlan& best) {
  const auto found = std::ranges::max_element(
      rigs, {}, [&](const RigPlan& it) { return is_peer(it, best) ? value_for_money(it) : 0; });
  return is_peer(*found, best) && value_for_money(*found) > 0 ? &*found : nullptr;
}

// Of ranked rigs: the best for the money, then each that is cheaper than all above it, then the next best.
std::vector<RigPlan> best_few(const std::vector<RigPlan>& ranked) {
  const RigPlan* best_value = best_value_of(ranked, ranked.front());
  std::vector<std::pair<int, std::size_t>> order;
  double cheapest = 1e18;
  for (std::size_t i = 0; i < ranked.size(); ++i) {
    const double price = ranked[i].price.value_or(0);
    order.emplace_back(&ranked[i] == best_value || i < 2 ? 0 : price < cheapest ? 1 : 2, i);
    cheapest = std::min(cheapest, price);
  }
  std::ranges::sort(order);
  order.resize(std::min(order.size(), kMostShown));
  std::vector<RigPlan> few;
  for (const auto& [priority, place] : order) few.push_back(ranked[place]);
  return few;
}

}  // namespace

Plan make_plan(const Question& question, const cards::CardTable& table) {
  const Planner planner(question, table);
  std::vector<RigPlan> named;
  for (const cards::Rig& rig : question.rigs) named.push_back(planner.weigh_named(rig));
  std::vector<RigPlan> all = question.search ? planner.search() : std::vector<RigPlan>{};
  const auto is_named = [&](const RigPlan& rig) {
    return std::ranges::any_of(named, [&](const RigPlan& it) { return it.rig.has_same_boards(rig.rig); });
  };
  std::erase_if(all, is_named);
  all.insert(all.end(), named.begin(), named.end());
  if (all.empty()) return {};
  std::ranges::stable_sort(all, ranks_above);

  Plan plan{.rigs = named};
  if (question.search) {
    for (RigPlan& rig : best_few(all)) {
      if (!is_named(rig)) plan.rigs.push_back(std::move(rig));
    }
  }
  if (question.search || question.budget || question.max_watts) std::ranges::stable_sort(plan.rigs, ranks_above);
  for (RigPlan& rig : plan.rigs) planner.add_details(rig);
  plan.considered = std::ranges::count_if(all, [](const RigPlan& it) { return it.merit.within_limits; });
  const RigPlan& best = *std::ranges::min_element(plan.rigs, ranks_above);
  if (!best.merit.within_limits || best.merit.running == 0) return plan;
  plan.best = &best - plan.rigs.data();
  plan.peers = std::ranges::count_if(all, [&](const RigPlan& it) { return is_peer(it, best); });
  if (const RigPlan* value = best_value_of(plan.rigs, best)) plan.best_value = value - plan.rigs.data();
  return plan;
}

}  // namespace gpubench::plan
