#include "plan/plan_output.hpp"

#include <fmt/format.h>

#include <cctype>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "io/json.hpp"
#include "io/text.hpp"
#include "io/units.hpp"
#include "plan/plan_wording.hpp"
#include "results/rates.hpp"
#include "results/table.hpp"

namespace gpubench::plan {
namespace {

using cards::Basis;
using results::Align;
using results::Table;
using Run = RigPlan::Run;
using MaybeFigure = std::optional<cards::Figure>;

constexpr std::string_view kMethod =
    "Speeds are llama.cpp's for one sequence, with an fp16 cache and whole layers on the fastest cards that hold the "
    "model. Watts are the cards' rating.";

io::Json number_or_null(std::optional<double> value) { return value ? io::json_number(*value) : io::Json(); }

io::Json figure_json(const MaybeFigure& figure) {
  if (!figure) return nullptr;
  return {{"value", figure->value},
          {"low", figure->low},
          {"high", figure->high},
          {"basis", name_of(figure->basis)},
          {"source", figure->origin}};
}

std::optional<double> per_price(const RigPlan& rig, const Run& run) {
  return rig.price && run.decode ? std::optional(run.decode->value / *rig.price) : std::nullopt;
}

// Why it has no figure, or what limits the one that it has.
std::string remark_on(const Run& run) {
  if (run.placement.gpus.empty()) return "does not fit";
  std::vector<std::string> remarks;
  if (run.placement.host_bytes > 0)
    remarks.push_back(fmt::format("{} of experts stay in host memory", io::human_bytes(run.placement.host_bytes)));
  for (const cards::Placement::Share& gpu : run.placement.gpus) {
    const std::string why = fmt::format("no estimate, as {}", cards::why_no_llm_estimate(*gpu.card));
    if ((!run.decode || !run.prefill) && !cards::why_no_llm_estimate(*gpu.card).empty() && !cards::lists(remarks, why))
      remarks.push_back(why);
  }
  return io::joined(remarks, "; ");
}

io::Json rig_json(const Question& question, const RigPlan& rig) {
  io::Json json{{"name", rig.rig.name()},
                {"cards", io::Json::array()},
                {"price", number_or_null(rig.price)},
                {"watts", number_or_null(rig.watts)},
                {"memory_bytes", io::json_number(rig.rig.memory_bytes())},
                {"within_limits", rig.merit.within_limits}};
  for (const cards::Rig::Board& board : rig.rig.boards) json["cards"].push_back(board.card->id);
  std::vector<std::string> cautions;
  for (const Caution& caution : cautions_of(question, rig)) {
    if (!cards::lists(cautions, caution.text)) cautions.push_back(caution.text);
  }
  json["cautions"] = cautions;
  for (std::size_t i = 0; i < rig.runs.size(); ++i) {
    const Run& run = rig.runs[i];
    io::Json& entry =
        json["models"].emplace_back(io::Json{{"model", question.models[i].name},
                                             {"weights", question.models[i].weights},
                                             {"fits", run.placement.fits()},
                                             {"memory_bytes", io::json_number(std::ceil(run.placement.memory_bytes))},
                                             {"decode", figure_json(run.decode)},
                                             {"prefill", figure_json(run.prefill)}});
    if (!run.placement.gpus.empty()) entry["gpus_used"] = run.placement.gpus.size();
    if (run.placement.host_bytes > 0) entry["host_memory_bytes"] = io::json_number(std::ceil(run.placement.host_bytes));
    if (const std::optional<double> rate = per_price(rig, run)) entry["decode_per_price"] = *rate;
    if (std::string remark = remark_on(run); !remark.empty()) entry["note"] = std::move(remark);
  }
  return json;
}

std::string plan_json(const Question& question, const Plan& plan) {
  io::Json json{{"summary", summary_of(question, plan)},
                {"best", plan.best ? io::Json(plan.rigs[*plan.best].rig.name()) : io::Json()},
                {"context", io::json_number(question.context)},
                {"depth", io::json_number(question.depth)},
                {"budget", number_or_null(question.budget)},
                {"max_watts", number_or_null(question.max_watts)},
                {"method", kMethod},
                {"rigs", io::Json::array()}};
  for (const RigPlan& rig : plan.rigs) json["rigs"].push_back(rig_json(question, rig));
  for (const cards::ModelSize& model : question.models) {
    json["models"].push_back({{"model", model.name},
                              {"weights", model.weights},
                              {"parameters", io::json_number(model.parameters())},
                              {"active_parameters", io::json_number(std::round(model.active_parameters()))},
                              {"weight_bytes", io::json_number(std::round(model.weight_bytes()))},
                              {"cache_bytes", io::json_number(std::round(model.cache_bytes(question.context)))},
                              {"assumptions", assumptions_of(question, model)}});
  }
  return io::json_text(json);
}

// A line for each model on each rig.
std::string plan_csv(const Question& question, const Plan& plan) {
  Table table;
  for (const char* title : {"rig", "price", "watts", "within_limits", "model", "weights", "fits", "memory_bytes",
                            "decode", "decode_low", "decode_high", "decode_basis", "prefill", "prefill_low",
                            "prefill_high", "prefill_basis", "decode_per_price", "note"}) {
    table.columns.push_back({title});
  }
  const auto text = [](std::optional<double> value) { return value ? fmt::format("{:.6g}", *value) : ""; };
  for (const RigPlan& rig : plan.rigs) {
    for (std::size_t i = 0; i < rig.runs.size(); ++i) {
      const Run& run = rig.runs[i];
      std::vector<std::string> cells{rig.rig.name(),
                                     rig.price ? price_text(*rig.price) : "",
                                     text(rig.watts),
                                     fmt::to_string(rig.merit.within_limits),
                                     question.models[i].name,
                                     question.models[i].weights,
                                     fmt::to_string(run.placement.fits()),
                                     fmt::format("{:.0f}", run.placement.memory_bytes)};
      for (const MaybeFigure* figure : {&run.decode, &run.prefill}) {
        if (*figure)
          cells.insert(cells.end(), {text((*figure)->value), text((*figure)->low), text((*figure)->high),
                                     std::string(name_of((*figure)->basis))});
        else
          cells.resize(cells.size() + 4);
      }
      cells.insert(cells.end(), {text(per_price(rig, run)), remark_on(run)});
      table.rows.push_back({.cells = std::move(cells)});
    }
  }
  return results::to_csv(table);
}

// Each cell is a rate and its mark, and the legend has only the marks that were used.
class Screen {
 public:
  Screen(const Question& question, const Plan& plan) : question_(question), plan_(plan) {}

  Table one_model() {
    Table table{.columns = {{"Rig"}}, .width = results::kScreenWidth};
    for (const char* title : {"GiB", "Price", "Watts", "Decode", "Prefill", "Per 100"})
      table.columns.push_back({title, Align::right});
    for (const RigPlan& rig : plan_.rigs) {
      const Run& run = rig.runs.front();
      table.rows.push_back(
          {.cells = {rig.rig.short_name(), fmt::format("{:.0f}", rig.rig.memory_bytes() / (1 << 30)),
                     rig.price ? price_text(*rig.price) : "", rig.watts ? fmt::format("{:g}", *rig.watts) : "",
                     cell(run, cards::Phase::decode), cell(run, cards::Phase::prefill), per_hundred(rig)}});
    }
    results::drop_empty_columns(table);
    return table;
  }

  Table several_models() {
    Table table{.columns = {{"Rig, price, power"}, {""}}, .width = results::kScreenWidth};
    for (const cards::ModelSize& model : question_.models) table.columns.push_back({model.name, Align::right});
    for (const RigPlan& rig : plan_.rigs) {
      std::vector<std::string> costs;
      if (rig.price) costs.push_back(price_text(*rig.price));
      if (rig.watts) costs.push_back(fmt::format("{:g} W", *rig.watts));
      if (const std::string rate = per_hundred(rig); !rate.empty()) costs.push_back(rate + "/100");
      Table::Row decode{.cells = {rig.rig.short_name(), "tg"}}, prefill{.cells = {" " + io::joined(costs), "pp"}};
      for (const Run& run : rig.runs) {
        decode.cells.push_back(cell(run, cards::Phase::decode));
        prefill.cells.push_back(cell(run, cards::Phase::prefill));
      }
      table.rows.insert(table.rows.end(), {decode, prefill});
    }
    return table;
  }

  std::string legend() const {
    const bool several = question_.models.size() > 1;
    std::string text = fmt::format("Tokens/s{}{}{}.", bases_.contains(Basis::measured) ? "" : " in llama.cpp",
                                   question_.depth > 0 ? fmt::format(" at depth {}", question_.depth) : "",
                                   several ? ": tg is decode, pp prefill" : "");
    if (priced_)
      text += several ? " N/100 is the first model's tg per 100 spent." : " Per 100 is decode per 100 spent.";
    constexpr std::array<std::string_view, 5> kMarks{
        "own: measured in your file", "tool: another program's, in your file", "pub: published",
        "~: estimated, with its range", "rough: experts offloaded to host memory"};
    std::vector<std::string> marks;
    for (const Basis basis : bases_) marks.emplace_back(kMarks.at(static_cast<std::size_t>(basis)));
    marks.insert(marks.end(), remarks_.begin(), remarks_.end());
    return marks.empty() ? text : fmt::format("{} {}.", text, io::joined(marks, "; "));
  }

 private:
  std::string cell(const Run& run, cards::Phase phase) {
    const MaybeFigure& figure = phase == cards::Phase::decode ? run.decode : run.prefill;
    if (run.placement.gpus.empty()) return phase == cards::Phase::decode ? "too big" : "";
    if (!figure) {
      for (const cards::Placement::Share& gpu : run.placement.gpus) {
        if (const std::string_view why = cards::why_no_llm_estimate(*gpu.card); !why.empty())
          remarks_.insert(fmt::format("?: {}", why));
      }
      return run.placement.fits() ? "fits, ?" : "offload, ?";
    }
    bases_.insert(figure->basis);
    if (figure->scaled_to_own) remarks_.insert("estimates for your cards are scaled to your own results");
    constexpr std::array<std::string_view, 5> kMarks{"own", "tool", "pub", "", "rough"};
    const std::string spread = fmt::format("\u00b1{:.0f}%", 50 * (figure->high - figure->low) / figure->value);
    return fmt::format("{} {}", cards::figure_text(*figure),
                       figure->basis == Basis::estimated ? spread : kMarks.at(static_cast<std::size_t>(figure->basis)));
  }

  std::string per_hundred(const RigPlan& rig) {
    const std::optional<double> rate = per_price(rig, rig.runs.front());
    priced_ |= rate.has_value();
    return rate ? cards::rounded_rate(100 * *rate) : "";
  }

  const Question& question_;
  const Plan& plan_;
  std::set<Basis> bases_;
  std::set<std::string> remarks_;
  bool priced_ = false;
};

// Each is said once, and those that are about the same cards share a line.
std::vector<std::string> caution_lines(const Question& question, const Plan& plan) {
  using Groups = std::vector<std::pair<std::string, std::vector<std::string>>>;
  const auto add = [](Groups& groups, const std::string& key, const std::string& member) {
    auto group = std::ranges::find(groups, key, &Groups::value_type::first);
    if (group == groups.end()) group = groups.insert(group, {key, {}});
    if (!cards::lists(group->second, member)) group->second.push_back(member);
  };
  Groups by_subject, by_text;
  for (const RigPlan& rig : plan.rigs) {
    for (const Caution& caution : cautions_of(question, rig)) add(by_subject, caution.subject, caution.text);
  }
  for (const auto& [subject, texts] : by_subject) add(by_text, io::joined(texts), subject);
  std::vector<std::string> lines;
  for (const auto& [texts, subjects] : by_text) lines.push_back(fmt::format("{}: {}.", io::joined(subjects), texts));
  return lines;
}

std::vector<std::string> assumption_lines(const Question& question, const Plan& plan) {
  std::vector<std::string> needs, lines;
  for (std::size_t i = 0; i < question.models.size(); ++i) {
    const cards::ModelSize& model = question.models[i];
    std::string weights = model.weights;
    for (char& letter : weights) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
    needs.push_back(
        fmt::format("{} {} {:.1f}", model.name, weights, cards::memory_needed(model, question.context) / (1 << 30)));
    if (const std::vector<std::string> assumed = assumptions_of(question, model); !assumed.empty())
      lines.push_back(fmt::format("Assumed of {}: {}.", model.name, io::joined(assumed, "; ")));
    double most = 0;
    for (const RigPlan& rig : plan.rigs) most = std::max(most, rig.runs[i].placement.host_bytes);
    if (most > 0) needs.back() += fmt::format(" (up to {:.0f} in the host)", std::ceil(most / (1 << 30)));
  }
  lines.insert(lines.begin(), fmt::format("GiB needed at {} tokens: {}.", question.context, io::joined(needs)));
  return lines;
}

Table details_of(const Question& question, const Plan& plan) {
  Table table{.columns = {{"Rig"}, {"Model"}, {"GPUs", Align::right}, {"Test"}, {"Range", Align::right}, {"Basis"}}};
  for (const RigPlan& rig : plan.rigs) {
    for (std::size_t i = 0; i < rig.runs.size(); ++i) {
      const Run& run = rig.runs[i];
      for (const auto& [test, figure] : {std::pair{"decode", &run.decode}, {"prefill", &run.prefill}}) {
        if (!*figure) continue;
        const cards::Figure& it = **figure;
        table.rows.push_back(
            {.cells = {rig.rig.short_name(), question.models[i].name, std::to_string(run.placement.gpus.size()), test,
                       fmt::format("{} to {}", results::rate_text(it.low), results::rate_text(it.high)),
                       fmt::format("{}: {}", name_of(it.basis), it.origin)}});
      }
    }
  }
  return table;
}

}  // namespace

std::string format_plan(const Question& question, const Plan& plan, std::string_view format, bool verbose) {
  if (format == "json") return plan_json(question, plan);
  if (format == "csv") return plan_csv(question, plan);
  const std::string_view gap = format == "markdown" ? "" : "\n";
  const auto line = [&](std::string_view words) { return results::render_line(words, format, results::kScreenWidth); };
  std::string text = line(summary_of(question, plan)).append(gap);
  Screen screen(question, plan);
  if (!plan.rigs.empty()) {
    text +=
        results::render(question.models.size() == 1 ? screen.one_model() : screen.several_models(), format).append(gap);
    for (const std::string& caution : caution_lines(question, plan)) text += line(caution);
    text += line(screen.legend());
  }
  for (const std::string& assumption : assumption_lines(question, plan)) text += line(assumption);
  if (!verbose) return text;
  return text + line(kMethod).append(gap) + results::render(details_of(question, plan), format);
}

}  // namespace gpubench::plan
