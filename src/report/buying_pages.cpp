#include "report/buying_pages.hpp"

#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>

#include "cards/card.hpp"
#include "cards/figure.hpp"
#include "gpubench/errors.hpp"
#include "io/json.hpp"
#include "io/text.hpp"
#include "io/units.hpp"
#include "report/html.hpp"
#include "report/plot.hpp"
#include "report/sections.hpp"
#include "results/build_info.hpp"
#include "results/rates.hpp"

namespace gpubench::report {
namespace {

// One rig's or column's figure for one case.
struct Offer {
  std::string name;
  std::size_t place = 0;
  std::optional<double> price;
  std::optional<cards::Figure> figure;
  std::string instead;  // Why it has no figure.
};

std::optional<double> number_at(const io::Json& object, const char* key) {
  return object.contains(key) && !object.at(key).is_null() ? std::optional(object.at(key).get<double>()) : std::nullopt;
}

std::optional<cards::Figure> figure_at(const io::Json& json) {
  if (!number_at(json, "value")) return std::nullopt;
  for (const cards::Basis basis : {cards::Basis::measured, cards::Basis::unverified, cards::Basis::published,
                                   cards::Basis::estimated, cards::Basis::rough}) {
    if (json.at("basis").get<std::string>() == name_of(basis))
      return cards::Figure{json.at("value"), json.at("low"), json.at("high"), basis, json.value("source", "")};
  }
  throw BadInput("a figure has an unknown basis");
}

// "~85 (70 to 100), estimated"
std::string offer_text(const Offer& offer) {
  if (!offer.figure) return offer.instead;
  const cards::Figure& it = *offer.figure;
  const std::string range =
      it.is_estimate() ? fmt::format(" ({} to {})", cards::rounded_rate(it.low), cards::rounded_rate(it.high)) : "";
  return fmt::format("{}{}, {}", cards::figure_text(it), range, name_of(it.basis));
}

std::string offer_bars(const std::vector<Offer>& offers) {
  double longest = 0;
  for (const Offer& offer : offers) longest = std::max(longest, offer.figure ? offer.figure->value : 0);
  std::string bars;
  for (const Offer& offer : offers) {
    if (offer.figure || !offer.instead.empty())
      bars += html::bar(offer.name, offer_text(offer), offer.figure ? offer.figure->value / longest : 0, offer.place);
  }
  return bars;
}

std::string price_plot(const std::string& title, const std::string& unit, const std::vector<Offer>& offers) {
  Plot plot{.x = {.title = "Price", .from_zero = true}, .y = {.title = unit, .from_zero = true}};
  for (const Offer& offer : offers) {
    if (!offer.price || !offer.figure) continue;
    const double price = *offer.price;
    const cards::Figure& it = *offer.figure;
    if (it.high > it.low) {
      plot.series.push_back({.colour = offer.place,
                             .style = it.basis == cards::Basis::rough ? Plot::Style::dashed : Plot::Style::line,
                             .points = {{price, it.low}, {price, it.high}}});
    }
    // Colours run out before rigs do.
    const std::string number = offers.size() > html::kColours ? std::to_string(offer.place + 1) : "";
    plot.series.push_back(
        {.name = std::string(io::trimmed(number + " " + offer.name)),
         .colour = offer.place,
         .style = Plot::Style::points,
         .points = {{price, it.value, fmt::format("{}: {}", offer.name, offer_text(offer)), number}}});
  }
  const std::string svg = draw(std::move(plot));
  return svg.empty() ? "" : html::panel(title, svg);
}

std::string buying_section(std::string_view title, const std::string& body_html) {
  return body_html.empty() ? "" : html::element("section", "", html::text("h2", "", title) + body_html);
}

std::string price_section(const std::string& plots_html) {
  if (plots_html.empty()) return html::note("With prices, this page would also plot speed against price.");
  return buying_section("Speed against price",
                        html::element("div", "grid pairs", plots_html) +
                            html::note("Up and to the left is better. A line is a figure's range, and a dashed one is "
                                       "rough. The prices are the author's own."));
}

std::string buying_frame(const std::string& title, const std::string& lead_html, const std::string& sections_html) {
  const std::string footer = html::note(fmt::format(
      "Published figures are others' measurements, and estimates are fitted to them; gpubench has verified only those "
      "marked as measured. Page written by gpubench {}.",
      results::build_info().version));
  return html::page(title, html::element("header", "", html::text("h1", "", title) + lead_html) +
                               html::element("main", "", sections_html) + html::element("footer", "", footer));
}

std::string optional_text(const io::Json& object, const char* key, std::string_view unit = "") {
  const std::optional<double> value = number_at(object, key);
  return value ? fmt::format("{:.10g}{}", *value, unit) : "";
}

std::string rigs_table(const io::Json& rigs) {
  results::Table table{.columns = {{"Rig"},
                                   {"Price", results::Align::right},
                                   {"Power", results::Align::right},
                                   {"Holds", results::Align::right},
                                   {"Cautions"}}};
  for (const io::Json& rig : rigs) {
    const io::Json& models = rig.at("models");
    const auto fitting =
        std::count_if(models.begin(), models.end(), [](const io::Json& it) { return it.at("fits").get<bool>(); });
    table.rows.push_back({.cells = {rig.at("name"), optional_text(rig, "price"), optional_text(rig, "watts", " W"),
                                    fmt::format("{} of {}", fitting, models.size()),
                                    io::joined(rig.value("cautions", std::vector<std::string>{}))}});
  }
  results::drop_empty_columns(table);
  return html::table(table);
}

std::string plan_page(const io::Json& plan, const std::string& title) {
  const io::Json& rigs = plan.at("rigs");
  std::string plots, bars, assumed;
  std::vector<std::string> names, sources;
  for (const io::Json& model : plan.at("models")) {
    const std::string name =
        fmt::format("{} {}", model.at("model").get<std::string>(), model.at("weights").get<std::string>());
    for (const std::string_view phase : {"decode", "prefill"}) {
      std::vector<Offer> offers;
      for (const io::Json& rig : rigs) {
        const io::Json& run = rig.at("models").at(names.size());
        const Offer& offer =
            offers.emplace_back(Offer{rig.at("name"), offers.size(), number_at(rig, "price"), figure_at(run.at(phase)),
                                      run.at("fits").get<bool>()          ? "fits; no estimate"
                                      : run.contains("host_memory_bytes") ? "experts in the host; no estimate"
                                                                          : "does not fit"});
        if (offer.figure && !offer.figure->is_estimate())
          sources.push_back(fmt::format("{}, {} {}: {}", offer.name, name, phase, offer.figure->origin));
      }
      if (phase == "decode") plots += price_plot(name, "Decode, tokens/s", offers);
      bars += html::panel(fmt::format("{}: {}, tokens/s", name, phase), offer_bars(offers));
    }
    const std::vector<std::string> assumptions = model.at("assumptions");
    assumed +=
        html::note(fmt::format("{}: {} parameters, {} of them active; {} of weights and {} of cache.{}", name,
                               io::human_count(model.at("parameters")), io::human_count(model.at("active_parameters")),
                               io::human_bytes(model.at("weight_bytes")), io::human_bytes(model.at("cache_bytes")),
                               assumptions.empty() ? "" : fmt::format(" Assumed: {}.", io::joined(assumptions, "; "))));
    names.push_back(model.at("model"));
  }
  std::vector<std::string> terms{"gpubench plan", optional_text(plan, "context", " tokens of context"),
                                 "speed at depth " + optional_text(plan, "depth")};
  if (number_at(plan, "budget")) terms.push_back("budget " + optional_text(plan, "budget"));
  if (number_at(plan, "max_watts")) terms.push_back("at most " + optional_text(plan, "max_watts", " W"));
  std::string credits;
  for (const std::string& source : sources) credits += html::note(source);
  return buying_frame(
      title.empty() ? "Rigs for " + (names.size() > 2 ? io::counted(names.size(), "model") : io::joined(names, " and "))
                    : title,
      html::text("p", "answer", plan.at("summary").get<std::string>()) + html::note(io::joined(terms, " \u00b7 ")),
      rigs_table(rigs) + price_section(plots) + buying_section("Speeds", html::element("div", "grid pairs", bars)) +
          buying_section(
              "Method", html::note(plan.value("method", "") + " A rough figure has experts in host memory.") + assumed +
                            (credits.empty() ? "" : html::folded("Sources", credits))));
}

std::string comparison_page(const io::Json& comparison, const std::string& title) {
  results::Table table{
      .columns = {{"Name"}, {"Device"}, {"Memory", results::Align::right}, {"Price", results::Align::right}}};
  std::map<std::string, Offer> columns;
  std::vector<std::string> names;
  for (const io::Json& column : comparison.at("columns")) {
    const std::string name = column.at("name");
    const std::optional<double> memory = number_at(column, "memory_bytes");
    table.rows.push_back(
        {.cells = {name, column.at("device"), memory ? io::human_bytes(*memory) : "", optional_text(column, "price")}});
    columns[name] = {name, names.size(), number_at(column, "price")};
    names.push_back(name);
  }
  results::drop_empty_columns(table);
  std::vector<std::string> panels;
  std::string plots, notes;
  for (const io::Json& row : comparison.at("rows")) {
    const std::string name = row.value("title", row.at("case").get<std::string>()), unit = row.at("unit");
    std::vector<Offer> offers;
    for (const io::Json& cell : row.at("cells")) {
      Offer& offer = offers.emplace_back(columns[cell.at("name")]);
      offer.figure = figure_at(cell);
      const std::string note = cell.value("note", "");
      offer.instead = cell.value("status", note);
      if (!note.empty() && note != offer.instead)
        notes += html::note(fmt::format("{}, {}: {}", offer.name, name, note));
    }
    const bool lower = row.value("better", "") == "lower";
    if (panels.size() < kMostPanels && !lower) plots += price_plot(name, unit, offers);
    panels.push_back(html::panel(fmt::format("{}, {}", name, unit),
                                 offer_bars(offers) + (lower ? html::note("Lower is better.") : "")));
  }
  for (const io::Json& difference : comparison.at("differences")) notes += html::note(difference.get<std::string>());
  const std::string usual = names.size() > 4 ? fmt::format("{} compared", names.size()) : io::joined(names, " vs ");
  return buying_frame(title.empty() ? usual : title, html::note("gpubench compare"),
                      html::table(table) + buying_section("Every case", limited_grid(panels)) + price_section(plots) +
                          (notes.empty() ? "" : html::folded("Sources and warnings", notes)));
}

}  // namespace

std::optional<std::string> buying_page(std::string_view json, const std::string& title) {
  // A result file may be large, and has neither key.
  if (json.find("\"rigs\"") == std::string_view::npos && json.find("\"columns\"") == std::string_view::npos)
    return std::nullopt;
  const io::Json file = io::parse_json(json);
  try {
    if (file.contains("rigs")) return plan_page(file, title);
    if (file.contains("columns") && file.contains("rows")) return comparison_page(file, title);
  } catch (const io::Json::exception&) {
    throw BadInput("a field is missing or of the wrong type; make it again with --format json");
  }
  return std::nullopt;
}

}  // namespace gpubench::report
