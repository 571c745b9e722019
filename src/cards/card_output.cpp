#include "cards/card_output.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "cards/advice.hpp"
#include "cards/equivalent.hpp"
#include "cards/estimates.hpp"
#include "io/json.hpp"
#include "io/text.hpp"
#include "results/rates.hpp"
#include "results/result_json.hpp"
#include "results/table.hpp"

namespace gpubench::cards {
namespace {

constexpr std::string_view kCaveats =
    "Figures are for one GPU, but power is for the board. Peaks are dense; ? marks a figure that is only derived, "
    "remembered or weakly sourced. A language model compiled this data from public sources, chiefly TechPowerUp, "
    "Wikipedia and NVIDIA's documents as others quote them; no person has reviewed it, and gpubench measured none of "
    "it.";

std::string capability_text(const Card& card) {
  return card.compute_capability > 0 ? fmt::format("{:.1f}", card.compute_capability / 10.0) : "";
}

// "" if not known.
std::string field_text(const Card& card, const std::string& field, double value, std::string_view unit = "") {
  return value > 0 ? fmt::format("{:g}{}{}", value, lists(card.unconfirmed, field) ? "?" : "", unit) : "";
}

std::string peak_text(const Card& card, std::string_view unit) {
  if (card.peak(unit) == 0) return lists(card.unknown, fmt::format("peak_tflops.{}", unit)) ? "unknown" : "-";
  return results::rate_text(card.peak(unit)) + (card.peak_is_confirmed(unit) ? "" : "?");
}

// With the names of the data files.
io::Json card_json(const Card& card) {
  const auto number = [](double value) { return value > 0 ? io::json_number(value) : io::Json(); };
  io::Json json = io::Json::object();
  for (auto& [key, value] : std::initializer_list<std::pair<const char*, io::Json>>{
           {"id", card.id},
           {"name", card.name},
           {"vendor", card.vendor},
           {"spec_only", card.spec_only},
           {"runnable", is_runnable(card)},
           {"compute_capability", capability_text(card)},
           {"architecture", card.architecture},
           {"rate_variant", card.rate_variant},
           {"form_factor", card.form_factor},
           {"cooling", card.cooling},
           {"power_plug", card.power_plug},
           {"idle", card.idle},
           {"gpus_per_board", card.gpus_per_board},
           {"sm_count", number(card.sm_count)},
           {"boost_mhz", number(card.boost_mhz)},
           {"memory_gib", number(card.memory_gib)},
           {"memory_options_gib", card.memory_options_gib.empty() ? io::Json() : io::Json(card.memory_options_gib)},
           {"memory_type", card.memory_type},
           {"bus_width_bits", number(card.bus_width_bits)},
           {"bandwidth_gbs", number(card.bandwidth_gbs)},
           {"tdp_w", number(card.tdp_w)},
           {"pcie_gen", number(card.pcie_gen)},
           {"pcie_lanes", number(card.pcie_lanes)},
           {"peak_tflops", card.peak_tflops},
           {"unconfirmed", card.unconfirmed},
           {"unknown", card.unknown},
           {"notes", card.notes},
           {"sources", card.sources},
           {"advice", buyer_advice(card)}}) {
    const bool blank = value.is_string() && value.get_ref<const std::string&>().empty();
    if (!value.is_null() && !blank) json[key] = value;
  }
  return json;
}

io::Json sources_json(const CardTable& table) {
  io::Json json = io::Json::object();
  for (const auto& [key, source] : table.sources) {
    json[key]["title"] = source.title;
    if (!source.url.empty()) json[key]["url"] = source.url;
  }
  return json;
}

struct Listed {
  const Card* card;
  std::optional<Figure> decode;
};

// Larger sorts first.
double sort_value(const Listed& entry, std::string_view key) {
  const Card& card = *entry.card;
  if (key == "memory") return card.memory_gib;
  if (key == "bandwidth") return card.bandwidth_gbs;
  if (key == "power") return card.tdp_w;
  if (key == "decode") return entry.decode ? entry.decode->value : 0;
  if (key == "generation") return card.compute_capability > 0 ? -card.compute_capability : -1000;
  return card.peak(key);
}

std::vector<Listed> select_cards(const CardTable& table, const CardQuery& query) {
  const Estimator estimator(table);
  std::vector<Listed> entries;
  for (const Card& card : table.cards) {
    if (card.memory_gib < query.min_memory_gib || card.memory_gib > query.max_memory_gib) continue;
    entries.push_back({&card, estimator.figure(estimated_case(kDecodeCase), card)});
  }
  std::ranges::sort(entries, {}, [&](const Listed& entry) {
    return std::pair(-sort_value(entry, query.sort), std::string_view(entry.card->id));
  });
  return entries;
}

// Plain numbers, with the doubts in a column of their own.
results::Table list_for_csv(const std::vector<Listed>& entries) {
  results::Table table{.columns = {{"id"},
                                   {"name"},
                                   {"runnable"},
                                   {"compute_capability"},
                                   {"gpus_per_board"},
                                   {"memory_gib"},
                                   {"bandwidth_gbs"},
                                   {"tdp_w"}}};
  for (const std::string_view unit : kComputeUnits) table.columns.push_back({std::string(unit)});
  table.columns.push_back({"unconfirmed"});
  const auto number = [](double value) { return value > 0 ? fmt::format("{:g}", value) : ""; };
  for (const Listed& entry : entries) {
    const Card& card = *entry.card;
    std::vector<std::string> cells{card.id,
                                   card.name,
                                   is_runnable(card) ? "true" : "false",
                                   capability_text(card),
                                   number(card.gpus_per_board),
                                   number(card.memory_gib),
                                   number(card.bandwidth_gbs),
                                   number(card.tdp_w)};
    for (const std::string_view unit : kComputeUnits) cells.push_back(number(card.peak(unit)));
    cells.push_back(io::joined(card.unconfirmed, " "));
    table.rows.push_back({.cells = std::move(cells)});
  }
  return table;
}

results::Table list_for_reading(const std::vector<Listed>& entries) {
  results::Table table{.columns = {{"Card"}}};
  for (const char* title : {"CC", "GiB", "GB/s", "fp32", "fp16", "W", "Decode"})
    table.columns.push_back({title, results::Align::right});
  table.columns.push_back({""});
  for (const auto& [card, decode] : entries) {
    const std::string boards = card->gpus_per_board > 1 ? fmt::format("{}x", card->gpus_per_board) : "";
    table.rows.push_back(
        {.cells = {card->id, capability_text(*card), boards + field_text(*card, "memory_gib", card->memory_gib),
                   field_text(*card, "bandwidth_gbs", std::round(card->bandwidth_gbs)),
                   card->peak("fp32") > 0 ? peak_text(*card, "fp32") : "-",
                   card->peak("fp16") > 0 ? peak_text(*card, "fp16") : "-", field_text(*card, "tdp_w", card->tdp_w),
                   decode ? figure_text(*decode) : "-", card->cooling == "passive" ? "no fan" : ""}});
  }
  return table;
}

results::Table specification_of(const Card& card) {
  results::Table table{.columns = {{card.id}, {card.name}}};
  const auto add = [&](const char* title, std::vector<std::string> parts) {
    std::erase(parts, "");
    if (!parts.empty()) table.rows.push_back({.cells = {title, io::joined(parts)}});
  };
  const Architecture* architecture = find_architecture(card.compute_capability);
  add("Chip",
      {architecture != nullptr ? architecture->name : std::string(io::trimmed(card.vendor + " " + card.architecture)),
       card.compute_capability > 0 ? "compute capability " + capability_text(card) : "",
       field_text(card, "sm_count", card.sm_count, card.spec_only ? " cores or compute units" : " SMs"),
       field_text(card, "boost_mhz", card.boost_mhz, " MHz boost")});
  const std::vector<double>& sizes = card.memory_options_gib;
  add("Memory", {sizes.empty() ? field_text(card, "memory_gib", card.memory_gib, " GiB")
                               : fmt::format("{:g} GiB", fmt::join(sizes, " or ")),
                 card.memory_type, field_text(card, "bus_width_bits", card.bus_width_bits, "-bit bus"),
                 field_text(card, "bandwidth_gbs", card.bandwidth_gbs, " GB/s")});
  std::vector<std::string> peaks;
  for (const std::string_view unit : kComputeUnits) {
    if (card.peak(unit) > 0) peaks.push_back(fmt::format("{} {}", unit, peak_text(card, unit)));
  }
  add("Dense TFLOP/s", peaks);
  const bool has_link = card.pcie_gen > 0 && card.pcie_lanes > 0;
  add("Board",
      {field_text(card, "tdp_w", card.tdp_w, " W"), card.form_factor == "PCIe" && has_link ? "" : card.form_factor,
       has_link ? fmt::format("PCIe {}.0 x{}", card.pcie_gen, card.pcie_lanes) : ""});
  return table;
}

std::string speed_text(const CardTable& table, const Card& card) {
  const Estimator estimator(table);
  std::vector<std::string> parts;
  for (const auto& [name, phase] : {std::pair{kDecodeCase, "decode"}, {kPrefillCase, "prefill"}}) {
    if (const std::optional<Figure> figure = estimator.figure(estimated_case(name), card))
      parts.push_back(fmt::format("{} {}", phase, figure_text(*figure)));
  }
  if (!parts.empty()) return io::joined(parts) + " tokens/s in llama.cpp";
  const std::string_view why = why_no_llm_estimate(card);
  return why.empty() ? "" : fmt::format("no estimate: {}", why);
}

results::Table paragraphs(const char* title, const std::vector<std::string>& texts) {
  results::Table table{.columns = {{""}, {title}}};
  for (const std::string& text : texts) table.rows.push_back({.cells = {"-", text}});
  return table;
}

results::Table published_of(const CardTable& cards, const Card& card) {
  results::Table table{
      .columns = {{"Published result"}, {"Rate", results::Align::right}, {"Unit"}, {"Source"}, {"Conditions"}}};
  for (const Published& row : cards.published) {
    if (row.card != card.id) continue;
    std::vector<std::string> conditions;
    for (const auto& [name, value] : row.conditions.entries()) conditions.push_back(name + " " + to_text(value));
    if (row.assumed) conditions.emplace_back("may be another variant");
    if (row.suspect) conditions.emplace_back("suspect, so left out of comparisons");
    if (!row.note.empty()) conditions.push_back(row.note);
    table.rows.push_back(
        {.cells = {row.metric, fmt::format("{:g}", row.value), row.unit, row.source, io::joined(conditions, "; ")}});
  }
  return table;
}

// Only the rows and the sources that speak of this card.
CardTable extract(const CardTable& table, const Card& card) {
  CardTable own{.cards = {card}};
  std::set<std::string> keys(card.sources.begin(), card.sources.end());
  for (const Published& row : table.published) {
    if (row.card != card.id) continue;
    own.published.push_back(row);
    keys.insert(row.source);
  }
  for (const auto& [key, source] : table.sources) {
    if (keys.contains(key)) own.sources.emplace(key, source);
  }
  return own;
}

results::Table credits_of(const CardTable& cards) {
  results::Table table{.columns = {{"Source"}, {""}}};
  for (const auto& [key, source] : cards.sources) {
    table.rows.push_back({.cells = {key, source.url.empty() ? source.title : source.title + ": " + source.url}});
  }
  return table;
}

io::Json published_json(const Published& row) {
  io::Json json{{"metric", row.metric},  {"value", row.value},
                {"unit", row.unit},      {"conditions", results::encode(row.conditions)},
                {"source", row.source},  {"device_match", row.assumed ? "assumed" : "exact"},
                {"suspect", row.suspect}};
  if (!row.note.empty()) json["note"] = row.note;
  return json;
}

std::string count_text(double count) {
  if (count < 100) return results::rate_text(count);
  std::string digits = fmt::format("{:.0f}", count);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

}  // namespace

std::vector<std::string> card_sort_keys() {
  return {"generation", "name", "memory", "bandwidth", "fp64", "fp32", "fp16", "bf16", "int8", "power", "decode"};
}

std::string format_card_list(const CardTable& table, const CardQuery& query, std::string_view format) {
  const std::vector<Listed> entries = select_cards(table, query);
  if (format == "csv") return to_csv(list_for_csv(entries));
  if (format == "json") {
    io::Json cards = io::Json::array();
    for (const Listed& entry : entries) cards.push_back(card_json(*entry.card));
    return io::json_text({{"cards", std::move(cards)}, {"sources", sources_json(table)}, {"caveats", kCaveats}});
  }
  if (entries.empty()) return results::render_line("No card has that much memory.", format);
  return render(list_for_reading(entries), format) + (format == "markdown" ? "" : "\n") +
         results::render_line(
             "Decode is tokens/s of Llama 2 7B Q4_0 in llama.cpp, and fp32 and fp16 are dense TFLOP/s; ~ is estimated "
             "and ? unconfirmed. gpubench runs on NVIDIA cards from compute capability (CC) 5.0. `gpubench cards NAME` "
             "shows one card.",
             format, results::kScreenWidth);
}

std::string format_card(const CardTable& table, const Card& card, std::string_view format, bool verbose) {
  if (format == "csv") return to_csv(list_for_csv({{.card = &card}}));
  const CardTable own = extract(table, card);
  if (format == "json") {
    io::Json json = card_json(card);
    json["published"] = io::Json::array();
    for (const Published& row : own.published) json["published"].push_back(published_json(row));
    json["credits"] = sources_json(own);
    json["caveats"] = kCaveats;
    return io::json_text(json);
  }
  std::vector<results::Table> parts{specification_of(card), paragraphs("Before you buy", buyer_advice(card))};
  if (const std::string speed = speed_text(table, card); !speed.empty())
    parts[0].rows.insert(parts[0].rows.begin(), {.cells = {"Llama 2 7B Q4_0", speed}});
  for (results::Table& part : parts) part.width = results::kScreenWidth;
  if (verbose) parts.insert(parts.end(), {paragraphs("Notes", card.notes), published_of(own, card), credits_of(own)});
  std::string text;
  for (const results::Table& part : parts) {
    if (!part.rows.empty()) text += results::render(part, format) + (format == "markdown" ? "" : "\n");
  }
  if (verbose) return text + results::render_line(kCaveats, format);
  return text +
         results::render_line(fmt::format("~ is estimated and ? unconfirmed. --verbose adds {}, notes and sources.",
                                          io::counted(own.published.size(), "published result")),
                              format, results::kScreenWidth);
}

std::string format_equivalent(const Card& card, double claimed_tflops, std::string_view dtype,
                              std::string_view format) {
  const Equivalent peaks = peaks_for_claim(card, dtype);
  std::vector<std::pair<std::string, double>> readings{{"dense", peaks.dense_tflops}};
  if (peaks.sparse_tflops) readings.emplace_back("sparse", *peaks.sparse_tflops);

  io::Json json{{"card", card.id}, {"claimed_tflops", claimed_tflops}, {"dtype", dtype}, {"unit", peaks.unit}};
  results::Table table{.columns = {{"card"}, {"dtype"}, {"claim"}, {"tflops_each"}, {"gpus"}, {"boards"}}};
  std::string text =
      results::render_line(fmt::format("{} TFLOP/s of {} is about:", count_text(claimed_tflops), dtype), format);
  for (const auto& [reading, each] : readings) {
    const double gpus = claimed_tflops / each;
    const double boards = gpus / card.gpus_per_board;
    json[reading] = {{"tflops_each", each}, {"gpus", gpus}, {"boards", boards}};
    table.rows.push_back({.cells = {card.id, std::string(dtype), reading, fmt::format("{:g}", each),
                                    fmt::format("{:g}", gpus), fmt::format("{:g}", boards)}});
    text += results::render_line(
        fmt::format("{} x {}{} if the claim is {} ({:g} TFLOP/s each{})", count_text(gpus), card.name,
                    card.gpus_per_board > 1 ? fmt::format(" GPUs, on {} boards,", count_text(boards)) : "",
                    reading == "dense" ? "dense" : "as marketed, with sparsity", each,
                    peaks.unit == dtype ? "" : ", as " + peaks.unit),
        format);
  }
  if (!peaks.sparse_tflops)
    text += results::render_line("The table has no figure with sparsity for this card and type.", format);
  if (format == "json") return io::json_text(json);
  return format == "csv" ? results::to_csv(table) : text;
}

}  // namespace gpubench::cards
